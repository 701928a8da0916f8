"""Our side of a session: the agent's progress goes to the trace, its cost to the budget, its requests to a person."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from acp.connection import StreamEvent
from acp.schema import AllowedOutcome, DeniedOutcome, PermissionOption, RequestPermissionResponse
from pydantic import BaseModel

from signoff.agents.acp import permissions
from signoff.agents.draft import Draft
from signoff.agents.job import Suspend
from signoff.agents.toolbox import clip
from signoff.state.contract import Contract, digest
from signoff.state.errors import Denied
from signoff.state.runs import Ask
from signoff.state.tasks import Resource

MAX_REPLY = 4_000


class Session(Contract):
    """What outlasts a wait for a person, or a crash."""

    id: str | None = None
    asked: Ask | None = None
    """The request that it was stopped at."""
    granted: dict[str, int] = {}
    reported: dict[Resource, float] = {}
    """The agent's last running totals."""


@dataclass
class Client:
    name: str
    draft: Draft
    session: Session
    stopped: "asyncio.Future[Exception]"
    """Why the agent's turn must end early."""
    listening: bool = False
    """False while a session is replayed."""
    words: str = ""
    """What it has said since its last tool call."""
    refused: bool = False
    """It has done nothing since a request was refused."""
    turn_tokens: int = 0
    calls: dict[str, permissions.Call] = field(default_factory=dict)

    def stop(self, error: Exception) -> None:
        if not self.stopped.done():
            self.stopped.set_result(error)

    async def save(self) -> None:
        self.draft.journal.extra["session"] = self.session.plain()
        await self.draft.checkpoint()

    async def session_update(self, session_id: str, update: BaseModel, **_: Any) -> None:
        try:
            if self.listening:
                await self._take(_plain(update))
        except Exception as error:  # the protocol's library would only log it
            self.stop(error)

    async def _take(self, update: dict[str, Any]) -> None:
        job, kind = self.draft.job, update["sessionUpdate"]
        if kind == "agent_message_chunk":
            self.words += update["content"].get("text", "")
        elif kind in ("tool_call", "tool_call_update"):
            self.log_words()
            self.words, call = "", self._updated(update)
            if update.get("status") in ("completed", "failed"):
                self.refused &= update["status"] == "failed"
                self._log(call)
                if call.get("kind") not in ("read", "search"):
                    await self.save()
        elif kind == "plan":
            steps = "; ".join(f"{each['content']} ({each['status']})" for each in update["entries"])
            job.log("note", text=f"{job.task.id}: {self.name} plans: {steps[:600]}")
        elif kind == "usage_update":
            if (cost := update.get("cost")) and cost["currency"] == "USD":
                self._charge("cost", cost["amount"])
            if usage := update.get("cumulativeUsage"):
                self._charge("tokens", usage["totalTokens"])
            await self.save()
            job.reserve({})  # raises once a limit is passed

    def log_words(self) -> None:
        if self.words.strip():
            self.draft.job.log("model", model=self.name, text=self.words)

    def observe(self, event: StreamEvent) -> None:
        """Today's agents give a turn's tokens with its result, in a field that the library drops."""
        result = event.message.get("result")
        if isinstance(result, dict) and "stopReason" in result:
            self.turn_tokens = (result.get("usage") or {}).get("totalTokens") or 0

    def charge_the_turn(self) -> None:
        if self.turn_tokens and "tokens" not in self.session.reported:
            self.draft.job.settle({"tokens": self.turn_tokens})

    def _charge(self, resource: Resource, total: float) -> None:
        last = self.session.reported.get(resource, 0)
        self.draft.job.settle({resource: total - last if total >= last else total})  # it began to count anew
        self.session.reported[resource] = total

    def _updated(self, update: dict[str, Any]) -> permissions.Call:
        call = self.calls.setdefault(update["toolCallId"], {})
        call.update(update)
        return call

    def _log(self, call: permissions.Call) -> None:
        job, failed = self.draft.job, call["status"] == "failed"
        title = " ".join((call.get("title") or "a tool").replace(f"{self.draft.worktree.path}/", "").split())[:200]
        texts = (each["content"].get("text", "") for each in call.get("content", []) if each["type"] == "content")
        reply = clip("\n".join(texts).strip(), MAX_REPLY)
        job.log("note", text=f"{job.task.id}: {self.name}: {title}" + " (failed)" * failed)
        job.log("tool", name=title, arguments=call.get("rawInput", {}), reply=reply, failed=failed)

    async def request_permission(
        self, session_id: str, tool_call: BaseModel, options: list[PermissionOption], **_: Any
    ) -> RequestPermissionResponse:
        """Never an "always" option, which would change the user's settings."""
        try:
            allowed = not self.stopped.done() and await self._allows(self._updated(_plain(tool_call)))
        except Exception as error:
            self.stop(error)
        if not self.stopped.done():
            self.refused = not allowed
            for option in options:
                if option.kind == ("allow_once" if allowed else "reject_once"):
                    return RequestPermissionResponse(
                        outcome=AllowedOutcome(option_id=option.option_id, outcome="selected")
                    )
        return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))

    async def _allows(self, call: permissions.Call) -> bool:
        if (ruled := permissions.by_rule(call, self.draft)) is not None:
            return ruled
        ask, granted = permissions.question(self.name, call, self.draft, self.session.granted), self.session.granted
        try:
            self.draft.job.pause(ask)
        except Suspend:
            self.session.asked = ask
            raise
        except Denied:
            return False
        granted[digest(ask.content)] = granted.get(digest(ask.content), 0) + 1
        await self.save()  # before it acts, so that a crash cannot let it act twice
        return True


def _plain(message: BaseModel) -> dict[str, Any]:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)
