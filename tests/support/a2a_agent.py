"""An agent on the A2A SDK's own server. The first word of a message says what it does.

python -m tests.support.a2a_agent FOLDER
"""

import asyncio
import copy
import json
import sys
from pathlib import Path

from a2a import types as wire
from a2a.helpers import get_data_parts, new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils.errors import TaskNotFoundError
from starlette.applications import Starlette

from signoff.serve.loopback import listen, serve

FOLDER = Path(sys.argv[1])


def note(**entry):
    with (FOLDER / "heard.jsonl").open("a") as file:
        file.write(json.dumps(entry) + "\n")


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        text, update = context.get_user_input(), TaskUpdater(event_queue, context.task_id, context.context_id)
        note(text=text)
        if context.current_task:
            await update.add_artifact([new_text_part(f"painted {text}")])
            return await update.complete()
        verb, name, *_ = [*text.split(), ""]
        if verb == "chat":
            return await event_queue.enqueue_event(new_text_message("hello"))
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        if verb == "ask":
            return await update.requires_input(update.new_agent_message([new_text_part("Which colour?")]))
        if verb == "fail":
            return await update.failed(update.new_agent_message([new_text_part("Out of paint.")]))
        if verb == "say":
            await update.start_work(update.new_agent_message([new_text_part("It is dry.")]))
            return await update.complete()
        await update.start_work()
        while verb == "wait" and not (FOLDER / name).exists():
            await asyncio.sleep(0.02)
        if data := get_data_parts(context.message.parts):
            await update.add_artifact([new_data_part(data[0])])
        else:
            await update.add_artifact([new_text_part("do")], artifact_id="a")
            await update.add_artifact([new_text_part("ne")], artifact_id="a", append=True)
        return await update.complete()

    async def cancel(self, context, event_queue):
        note(cancelled=context.current_task.history[0].parts[0].text)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


class Handler(DefaultRequestHandler):
    async def on_message_send(self, params, context):
        reply = await super().on_message_send(params, context)
        if "mute" in params.message.parts[0].text and not (FOLDER / "muted").exists():
            (FOLDER / "muted").touch()
            await asyncio.sleep(0.1)  # by then the task has ended
            raise RuntimeError("The reply is lost.")
        return reply

    async def on_get_task(self, params, context):
        if (FOLDER / "forget").exists():  # as after a restart
            await self.task_store.delete(params.id, context)
            (FOLDER / "forget").unlink()
            raise TaskNotFoundError
        return await super().on_get_task(params, context)


listener, url = listen(0)
card = wire.AgentCard(
    name="painter",
    description="Paints things",
    version="1",
    supported_interfaces=[wire.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    capabilities=wire.AgentCapabilities(streaming=True),
    default_input_modes=["text/plain", "application/json"],
    default_output_modes=["text/plain"],
    skills=[wire.AgentSkill(id="paint", name="Paint", description="Paints walls", tags=["decorating"])],
)
older = copy.deepcopy(card)
older.supported_interfaces[0].protocol_version = "0.3"
routes = [
    *create_agent_card_routes(card),
    *create_agent_card_routes(older, card_url="/older.json"),
    *create_jsonrpc_routes(Handler(Executor(), InMemoryTaskStore(), card), "/", enable_v0_3_compat=True),
]
print(url, flush=True)
asyncio.run(serve(Starlette(routes=routes), listener))
