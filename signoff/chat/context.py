"""What a chat's nodes are given: the ledger, the runs, and the front end that the person sits at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from signoff.agents.context import Context
from signoff.chat import commands
from signoff.chat.state import CHANGES, Line, Place
from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord
from signoff.state.views import RunView
from signoff.teams.do.project import Project
from signoff.tools.secrets import redact

Fields = Mapping[str, Any]


class Runs(Protocol):
    """The part of the API's client that a chat may use. Deciding is no part of it, so no model can approve."""

    def get(self, run: str) -> RunView: ...
    def kind(self, run: str, stage: str | None = None) -> str: ...
    async def create(self, kind: str, fields: Fields, options: Fields | None = None, key: str | None = None) -> str: ...
    async def revise(self, run: str, fields: Fields, options: Fields | None, stage: str | None) -> str: ...
    async def fork(self, run: str, fields: Fields, options: Fields | None, stage: str | None) -> str: ...


class Front:
    """Where the person sits. As it is, it shows nothing: every line is also in `Chat.lines`."""

    def parse(self, command: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
        """A team's kind, its request's fields and the run's options. Raises BadInput."""
        return commands.parse(command, arguments)

    def show(self, line: Line) -> None:
        """A line that was just added to the transcript."""

    def drafting(self, text: str) -> None:
        """All of the reply that the model has written so far."""


@dataclass(frozen=True)
class Order:
    """A command, parsed."""

    kind: str
    fields: Fields
    options: Fields
    target: RunRecord | None = None
    """The run to revise or fork."""
    stage: str | None = None


@dataclass
class ChatContext:
    context: Context
    runs: Runs
    front: Front
    chat: str

    @property
    def ledger(self) -> Ledger:
        return self.context.ledger

    @property
    def record(self) -> RunRecord:
        return self.ledger.runs.get(self.chat)

    @property
    def folder(self) -> Path:
        return Path(self.ledger.artifacts.load(self.record.request, Place).folder)

    def say(self, line: Line) -> None:
        self.ledger.events.add(self.chat, "said", **line.plain() | {"text": redact(line.text)})
        self.front.show(line)

    def views(self, runs: Sequence[str]) -> list[RunView]:
        """Those of the runs that have not been pruned."""
        return [self.runs.get(id) for id in runs if self.ledger.runs.exists(id)]

    @property
    def project(self) -> Project:
        return Project.of(str(self.folder), self.record.options)

    def order(self, words: Sequence[str]) -> Order:
        name, *arguments = words
        if name not in CHANGES:
            return Order(*self.front.parse(name, arguments))
        if not arguments:
            raise BadInput(f"Name a run: /{name} RUN, then its team's flags.")
        target, stage = self.ledger.runs.find(arguments.pop(0)), None
        if self.project.permissions and target.chat != self.chat:
            raise BadInput(f"Run {target.id} is not of this chat, so it cannot be changed from here.")
        if arguments[:1] == ["--stage"] and arguments[1:]:
            _, stage, *arguments = arguments
        return Order(*self.front.parse(commands.NAMES[self.runs.kind(target.id, stage)], arguments), target, stage)


def transcript(ledger: Ledger, chat: str) -> list[Line]:
    return [Line(**event.data) for event in ledger.events.of_kind(chat, "said")]


def seconds(ledger: Ledger, chat: str) -> float:
    """The time that the chat's runs have been driven."""
    return sum(run.seconds for run in ledger.runs.of_chat(chat))
