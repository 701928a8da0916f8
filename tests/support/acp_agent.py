"""A coding agent built on the Agent Client Protocol's own SDK. It reaches its tools through the MCP SDK's client.

The file that $AGENT_SCRIPT names holds a list of steps for each prompt. What it saw is added to that name with `.log`.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

SCRIPT = Path(os.environ["AGENT_SCRIPT"])
LOG = SCRIPT.with_suffix(".log")
OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def note(**seen):
    with LOG.open("a") as file:
        print(json.dumps(seen), file=file)


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(
            protocol_version=1, agent_capabilities=schema.AgentCapabilities(load_session=True)
        )

    async def new_session(self, cwd, mcp_servers, **meta):
        if os.environ.get("AGENT_LOGGED_OUT"):
            raise acp.RequestError.auth_required()
        [self.server] = mcp_servers
        note(new=cwd, words=sys.argv[1:], files=[each.name for each in Path(cwd).iterdir()])
        return schema.NewSessionResponse(session_id="s")

    async def load_session(self, cwd, session_id, mcp_servers, **_):
        [self.server] = mcp_servers
        note(loaded=cwd)
        await self.tell(schema.AgentMessageChunk(content=schema.TextContentBlock(text="Replayed.")))

    async def cancel(self, session_id, **_):
        pass

    async def prompt(self, session_id, prompt, **_):
        turn = LOG.read_text().count('{"prompt"')
        note(prompt=prompt[0].text)
        for name, *arguments in json.loads(SCRIPT.read_text())[turn]:
            if await getattr(self, name)(*arguments) == "cancelled":
                return schema.PromptResponse(stop_reason="cancelled")
        return schema.PromptResponse(stop_reason="end_turn")

    async def tell(self, update):
        await self.client.session_update(session_id="s", update=update)

    async def say(self, text):
        await self.tell(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))

    async def spend(self, dollars, tokens):
        cost, usage = schema.Cost(amount=dollars, currency="USD"), schema.CumulativeUsage(total_tokens=tokens)
        await self.tell(
            schema.UsageUpdate(session_update="usage_update", used=1, size=9, cost=cost, cumulative_usage=usage)
        )

    async def ask(self, kind, title, **fields):
        await self.tell(
            schema.ToolCallStart(session_update="tool_call", tool_call_id=title, title=title, kind=kind, **fields)
        )
        call = schema.ToolCallUpdate(tool_call_id=title)
        reply = await self.client.request_permission(session_id="s", tool_call=call, options=OPTIONS)
        note(asked=title, got=(got := getattr(reply.outcome, "option_id", "cancelled")))
        return got

    async def write(self, path, text):
        got = await self.ask(
            "edit", f"Write {path}", locations=[schema.ToolCallLocation(path=str(Path(path).absolute()))]
        )
        if got == "allow_once":
            await self.write_unasked(path, text)
        return got

    async def write_unasked(self, path, text):
        Path(path).write_text(text)
        done = {"tool_call_id": f"Write {path}", "status": "completed"}
        await self.tell(schema.ToolCallProgress(session_update="tool_call_update", **done))

    async def execute(self, command):
        return await self.ask("execute", command, raw_input={"command": command, "description": os.urandom(4).hex()})

    async def shell(self, command):
        from mcp import ClientSession, StdioServerParameters, stdio_client

        relay = StdioServerParameters(command=self.server.command, args=self.server.args)
        async with stdio_client(relay) as streams, ClientSession(*streams) as session:
            await session.initialize()
            note(shell=(await session.call_tool("shell", {"command": command})).content[0].text)

    async def crash(self):
        print("Out of memory", file=sys.stderr, flush=True)
        os._exit(1)


asyncio.run(acp.run_agent(Agent()))
