"""What the model of a chat can do. It gives jobs to the supervisor, and has no tool that decides anything."""

from dataclasses import dataclass, replace
from typing import Any

from signoff.agents.job import Suspend
from signoff.agents.toolbox import Tool, tool
from signoff.chat.commands import arguments_of
from signoff.chat.context import ChatContext
from signoff.chat.state import ChatState, Line, ProposedCommand
from signoff.chat.turn import propose
from signoff.graphs import registry
from signoff.state.errors import BadInput, nearest
from signoff.state.stages import ROUTED
from signoff.teams.do.tools import Reading, fields_of, flag_schemas

DO = "Give a new job to the supervisor, who routes it between the teams. Returns the run when it pauses or ends."
REVISE = (
    "Change an earlier run of this chat, keeping its verified work. Give only what is new. For a run of `do`: `then` "
    "adds work on top of its stages, and `stage` with that team's flags changes one stage."
)


@dataclass
class Turn:
    """One stretch of the model's work, until it replies or proposes a command."""

    ctx: ChatContext
    state: ChatState
    words: str = ""
    proposal: ProposedCommand | None = None

    def tools(self) -> list[Tool]:
        flags, text = flag_schemas(registry.request(ROUTED)), {"type": "string"}
        new = {name: shape for name, shape in flags.items() if name != "then"}
        reading = Reading(self.ctx.ledger, self.ctx.project, self.state.get("runs", []))
        return [
            Tool("do", DO, _schema(new, "goal"), self._do),
            Tool("revise", REVISE, _schema({"run": text, "stage": text} | flags, "run"), self._revise),
            *map(self._after_words, map(tool, reading.tools())),
        ]

    def write(self, text: str) -> None:
        self.words += text
        self.ctx.front.drafting(self.words)

    def next(self) -> ChatState:
        """Of several calls at once, one goes ahead now. The others are made again when it is over."""
        self._keep_words()
        assert self.proposal
        return propose(self.proposal)

    def _keep_words(self) -> None:
        """What the model said before it called a tool."""
        words, self.words = self.words.strip(), ""
        if words:
            self.ctx.say(Line(kind="reply", text=words))

    def _after_words(self, reader: Tool) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> Any:
            self._keep_words()
            return await reader.run(arguments, key)

        return replace(reader, run=run)

    async def _do(self, arguments: dict[str, Any], key: str) -> str:
        return self._call(["do"], ROUTED, arguments, key)

    async def _revise(self, arguments: dict[str, Any], key: str) -> str:
        flags = dict(arguments)
        run, stage = flags.pop("run"), flags.pop("stage", None)
        if run not in (runs := self.state.get("runs", [])):
            raise BadInput(f"This chat has no run '{run}'. {nearest(run, runs)}")
        head = ["revise", run, *(["--stage", stage] if stage else [])]
        return self._call(head, self.ctx.runs.kind(run, stage), flags, key)

    def _call(self, head: list[str], kind: str, flags: dict[str, Any], key: str) -> str:
        if key in self.state["outcomes"]:
            return self.state["outcomes"][key]
        words = [*head, *arguments_of(kind, fields_of(registry.request(kind), flags))]
        self.proposal = self.proposal or ProposedCommand(words=words, by="model", call=key)
        raise Suspend


def _schema(properties: dict[str, Any], required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}
