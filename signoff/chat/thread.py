"""A chat: one durable thread, driven by one process. LangGraph is imported when the first message is sent."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signoff.api.client import Client, Fields, options_from
from signoff.api.settings import with_defaults
from signoff.chat.context import ChatContext, Front, seconds, transcript
from signoff.chat.state import SUPERVISOR, Line, Place, Stop, is_command
from signoff.ledger.database import Disconnected
from signoff.state.errors import BadInput
from signoff.state.runs import Options, RunRecord
from signoff.state.views import Spend
from signoff.teams.do.project import secret_in
from signoff.tools.secrets import redact

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

STEPS = 200
LONGEST_MESSAGE = 20_000
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Chat:
    """Nothing is stored until something is said. `name` is a chat's id, `last`, or a name of the person's choice."""

    def __init__(self, client: Client, name: str | None, flags: Fields, folder: Path | None = None) -> None:
        self.client, self.ledger = client, client.ledger
        self._release: Callable[[], None] | None = None
        record = self._find(name) if name else None
        self.id = record.id if record else None
        self.name = self.id if name == "last" else name
        self.folder = Path(self.ledger.artifacts.load(record.request, Place).folder) if record else folder or Path.cwd()
        old = record.options if record else Options()
        self.options = old.model_copy(update={"yes": False, "granted": None})  # each lasts for one sitting
        self.configure(flags if record else with_defaults(flags))

    def _find(self, name: str) -> RunRecord | None:
        if not _NAME.fullmatch(name):
            raise BadInput(f"A chat cannot be named '{name[:80]}'. Use up to 64 letters, digits, '.', '_' and '-'.")
        chats = self.ledger.runs.chats()
        if name == "last":
            if not chats:
                raise BadInput("There are no chats yet. `signoff` starts one.")
            return chats[0]
        if self.ledger.runs.exists(name) and (run := self.ledger.runs.get(name)).kind != "chat":
            if not run.chat:
                raise BadInput(f"{name} is a run, not a chat. To go on with it: signoff resume {name}")
            name = run.chat
        return next((chat for chat in chats if name in (chat.id, chat.team)), None)

    def _lock(self, id: str) -> None:
        """Take the lock, or take it again: PostgreSQL ends an idle session, as a chat's often is, and its locks."""
        try:
            self.ledger.runs.get(id)  # finds out whether the session has ended
            self.ledger.db.confirm_lock(id)
        except Disconnected:
            self.close()
        self._release = self._release or self.ledger.runs.lock(id)
        if not self._release:
            raise BadInput(f"Chat {self.name or id} is open in another terminal. Leave it there first.")

    def close(self) -> None:
        if release := self._release:
            self._release = None
            release()

    def configure(self, flags: Fields) -> None:
        """Change the model or the limits. A base URL does not follow the chat to another provider."""
        self.options = options_from(self.options, flags)
        if self.id:
            self._lock(self.id)
            self._change(options=self.options.model_dump_json())

    def _change(self, **columns: Any) -> None:
        assert self.id
        with self.ledger.transaction(self.id):
            self.ledger.runs.change(self.id, **columns)

    def lines(self) -> list[Line]:
        """All that was said. Summaries shorten only what a model is shown."""
        return transcript(self.ledger, self.id) if self.id else []

    def runs(self) -> list[str]:
        """The latest comes last."""
        latest_first = dict.fromkeys(line.run for line in reversed(self.lines()) if line.run)
        return [id for id in reversed(latest_first) if self.ledger.runs.exists(id)]

    def budget(self) -> dict[str, Spend]:
        """The spending of the chat and its runs together."""
        used = self.ledger.budget.used(self.id) if self.id else {}
        budget = {name: Spend(used=used.get(name, 0), limit=limit) for name, limit in self.options.limits}
        driven = seconds(self.ledger, self.id) if self.id else 0
        return budget | {"seconds": Spend(used=round(driven, 2), limit=self.options.deadline)}

    @property
    def speaker(self) -> str:
        """The team whose question is open, or else the supervisor."""
        turns = self.ledger.events.of_kind(self.id, "turned") if self.id else []
        return str(turns[-1].data["speaker"]) if turns else SUPERVISOR

    @property
    def mid_turn(self) -> bool:
        """Whether a turn was cut short, or stands at a stop."""
        return bool(self.id and self.ledger.runs.get(self.id).status == "running")

    async def send(self, text: str, front: Front, shown: str | None = None) -> Stop | None:
        """Take a message as far as it goes.

        If the turn under way waits to have `shown` confirmed, the message is the answer. Any other turn is dropped.
        """
        from langgraph.types import Command

        if len(text) > LONGEST_MESSAGE:
            raise BadInput(f"A message takes up to {LONGEST_MESSAGE:,} characters. Save it as a file, and name that.")
        if name := secret_in(text, self.folder):
            raise BadInput(f"A chat is stored, so the secret input '{name}' cannot be typed here. Set its variable.")
        text = text if is_command(text) else redact(text)
        if not self.id:
            self._create(redact(text))
        async with self._thread(front) as thread:
            stop = await thread.stop()
            answers = shown and stop and stop.confirm == shown
            return await self._advance(thread, Command(resume={"reply": text}) if answers else {"message": text})

    async def go_on(self, front: Front, *, followed: bool = False) -> Stop | None:
        """Finish a turn that was cut short. `followed` says that the run of the last stop has paused or ended."""
        from langgraph.types import Command

        async with self._thread(front) as thread:
            if not (await thread.graph.aget_state(thread.config)).tasks:
                self._change(status="waiting")
                return None
            return await self._advance(thread, Command(resume={"followed": True}) if followed else None)

    def _create(self, title: str) -> None:
        place, key = Place(folder=str(self.folder)), self.name and f"chat:{self.name}"
        record = self.ledger.runs.create("chat", self.name or "", title[:200], place, self.options, key)
        self._lock(record.id)
        self.id, self.name = record.id, self.name or record.id
        self.ledger.runs.add_thread(record.id, record.thread)

    async def _advance(self, thread: "_Thread", start: Any) -> Stop | None:
        from signoff.agents import tracing

        self._change(status="running")
        with tracing.of_chat():
            state = await thread.graph.ainvoke(start, thread.config, context=thread.ctx, durability="sync")
        self.ledger.events.add(thread.ctx.chat, "turned", speaker=state["speaker"])
        if not (stop := await thread.stop()):
            self._change(status="waiting")
        return stop

    @asynccontextmanager
    async def _thread(self, front: Front) -> AsyncIterator["_Thread"]:
        assert self.id
        self._lock(self.id)
        async with self.client.context() as context:
            yield _Thread(ChatContext(context, self.client, front, self.id))


class _Thread:
    def __init__(self, ctx: ChatContext) -> None:
        from signoff.chat.graph import build

        self.ctx, self.graph = ctx, build().compile(ctx.context.checkpointer, name="signoff chat")
        self.config: RunnableConfig = {"configurable": {"thread_id": ctx.chat}, "recursion_limit": STEPS}

    async def stop(self) -> Stop | None:
        interrupts = (await self.graph.aget_state(self.config)).interrupts
        return Stop(**interrupts[0].value) if interrupts else None
