"""What the model of a chat can do. It proposes commands, and has no tool that decides anything."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from signoff.agents.job import Suspend
from signoff.agents.toolbox import Tool, ToolLike
from signoff.chat import memory
from signoff.chat.context import ChatContext
from signoff.chat.state import SUPERVISOR, ChatState, Form, Line, ProposedCommand, Slot
from signoff.chat.turn import hand_to, propose
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.views import RunView
from signoff.tools.concurrency import in_thread
from signoff.tools.workspace import Workspace

HANDOFFS = 2
"""In one turn: enough for a specialist to hand back, and the supervisor to hand on."""
REVISE = "The id of an earlier run of this team, to change it instead of starting anew. Give only what is new."


@dataclass
class Turn:
    """One stretch of the model's work, until it replies or wants the graph to move on."""

    ctx: ChatContext
    state: ChatState
    words: str = ""
    proposal: ProposedCommand | None = None
    handoff: tuple[str, str, list[str]] | None = None

    def tools(self) -> list[ToolLike]:
        speaker = self.state["speaker"]
        forms = [form for form in self.ctx.front.forms.values() if speaker in (SUPERVISOR, form.name)]
        teams = [Tool(form.name, form.about, _schema(form), partial(self._call, form)) for form in forms]
        passing: ToolLike = self.hand_over if speaker == SUPERVISOR else self.hand_back
        reading: list[ToolLike] = [self.read_run, self.read_evidence, self.list_files]
        return [*teams, *reading, *([passing] if self.state["hops"] < HANDOFFS else [])]

    def write(self, text: str) -> None:
        self.words += text
        self.ctx.front.drafting(self.words)

    def next(self) -> ChatState:
        """Of several calls at once, one goes ahead now. The others are made again when it is over."""
        self._keep_words()
        if self.proposal:
            return propose(self.proposal)
        assert self.handoff
        moved = hand_to(self.ctx, self.state["speaker"], *self.handoff)
        return moved | {"hops": self.state["hops"] + 1, "outcomes": {}, "next": "speak"}

    def _keep_words(self) -> None:
        """What the model said before it called a tool."""
        words, self.words = self.words.strip(), ""
        if words:
            self.ctx.say(Line(kind="reply", text=words, speaker=self.state["speaker"]))

    async def _call(self, form: Form, arguments: dict[str, Any], key: str) -> str:
        if key in self.state["outcomes"]:
            return self.state["outcomes"][key]
        head = [form.name]
        if run := arguments.get("revise"):
            record = self.ctx.ledger.runs.get(self._run(run).run)
            if record.kind != form.kind:
                raise BadInput(f"Run {record.id} belongs to the tool '{self.ctx.form_of(record.kind).name}'.")
            head = ["revise", record.id]
        self.proposal = self.proposal or ProposedCommand(words=[*head, *_words(form, arguments)], by="model", call=key)
        raise Suspend

    def _run(self, id: str) -> RunView:
        if id not in (runs := self.state.get("runs", [])):
            raise BadInput(f"This chat has no run '{id}'. {nearest(id, runs)}")
        return self.ctx.runs.get(id)

    async def read_run(self, run: str, start: int = 0) -> str:
        """A run of this chat as it stands now, and its result with evidence ids, from the character `start` on."""
        self._keep_words()
        return memory.describe(self._run(run), start=max(start, 0))

    async def read_evidence(self, id: str) -> str:
        """The quote that an evidence id stands for, with its source and the text around it."""
        self._keep_words()
        return pretty(memory.evidence(self._run(id.partition(":")[0]), id))

    async def list_files(self, glob: str = "**") -> str:
        """The names of the project's files. `glob` is a folder, or a pattern such as `docs/**/*.pdf` or `*.md`."""
        self._keep_words()
        return await in_thread(Workspace(self.ctx.folder).list_files, glob)

    async def hand_over(self, team: str, goal: str, established: list[str] | None = None) -> None:
        """Give the conversation to a team's specialist, who keeps it until handing back.

        `team` is the name of a team's tool. `established` lists what is already known or agreed.
        """
        if team not in self.ctx.front.forms:
            raise BadInput(f"There is no team '{team}'. {nearest(team, self.ctx.front.forms)}")
        self.handoff = (team, goal, established or [])
        raise Suspend

    async def hand_back(self, why: str, established: list[str] | None = None) -> None:
        """Return the conversation to the supervisor, who then replies to the last message.

        `established` lists what you and the person found out or agreed.
        """
        self.handoff = (SUPERVISOR, why, established or [])
        raise Suspend


def _schema(form: Form) -> dict[str, Any]:
    def of(slot: Slot) -> dict[str, Any]:
        shape = {"type": "array", "items": {"type": slot.type}} if slot.repeats else {"type": slot.type}
        return shape | {"description": slot.help}

    properties = {slot.name: of(slot) for slot in form.slots} | {"revise": {"type": "string", "description": REVISE}}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _words(form: Form, arguments: dict[str, Any]) -> list[str]:
    """The call as a person would type it. No value can be read as a flag."""
    leading, flags = [], []
    for slot in form.slots:
        given = arguments.get(slot.name)
        for value in given if isinstance(given, list) else [given]:
            if value is None or value is False or value == "":
                continue
            if slot.flag is None:
                leading.append(str(value))
            else:
                flags += [slot.flag] if value is True else [slot.flag, str(value)]
    return [*flags, "--", *leading] if any(word.startswith("-") for word in leading) else [*leading, *flags]
