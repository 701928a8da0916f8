"""What a chat's nodes are given: the ledger, the runs, and the front end that the person sits at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from signoff.agents.context import Context
from signoff.chat.state import CHANGES, Form, Line, Place
from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord
from signoff.state.views import RunView
from signoff.tools.secrets import redact

Fields = Mapping[str, Any]


class Runs(Protocol):
    """The part of the API's client that a chat may use. Deciding is no part of it, so no model can approve."""

    def get(self, run: str) -> RunView: ...
    async def create(self, kind: str, fields: Fields, options: Fields | None = None, key: str | None = None) -> str: ...
    async def revise(self, run: str, fields: Fields, options: Fields | None = None) -> str: ...
    async def fork(self, run: str, fields: Fields, options: Fields | None = None) -> str: ...


class Front(Protocol):
    forms: dict[str, Form]

    def parse(self, command: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
        """A team's kind, its request's fields and the run's options. Raises BadInput."""

    def show(self, line: Line) -> None: ...

    def drafting(self, text: str) -> None:
        """All of the reply that the model has written so far."""


@dataclass(frozen=True)
class Order:
    """A command, parsed."""

    kind: str
    fields: Fields
    options: Fields
    target: RunRecord | None
    """The run to revise or fork."""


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

    def form_of(self, kind: str) -> Form:
        return next(form for form in self.front.forms.values() if form.kind == kind)

    def order(self, words: Sequence[str]) -> Order:
        name, *arguments = words
        target = None
        if name in CHANGES:
            if not arguments:
                raise BadInput(f"Name a run: /{name} RUN, then its team's flags.")
            target = self.ledger.runs.find(arguments.pop(0))
            name = self.form_of(target.kind).name
        return Order(*self.front.parse(name, arguments), target)


def transcript(ledger: Ledger, chat: str) -> list[Line]:
    return [Line(**event.data) for event in ledger.events.of_kind(chat, "said")]


def seconds(ledger: Ledger, chat: str) -> float:
    """The time that the chat's runs have been driven."""
    return sum(run.seconds for run in ledger.runs.of_chat(chat))
