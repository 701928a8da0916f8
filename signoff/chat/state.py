"""A chat: what is said, the commands that it proposes, and where its graph stands."""

import re
from typing import Any, Literal, TypedDict

from signoff.state.commands import join
from signoff.state.contract import Contract

SUPERVISOR = "supervisor"
CHANGES = ("revise", "fork")
"""Commands that name a run, and then take the flags of its team."""


class Place(Contract):
    """What a chat's ledger record holds in place of a request."""

    folder: str


class Line(Contract):
    """One entry of the transcript."""

    kind: Literal["person", "reply", "note", "error", "command", "result"]
    text: str
    speaker: str = SUPERVISOR
    run: str | None = None


class ProposedCommand(Contract):
    """A command on its way to a run."""

    words: list[str]
    by: Literal["person", "rules", "model"]
    call: str | None = None
    """The model's tool call that waits for its outcome."""
    revision: int | None = None
    """That of the run to revise, so that a step that runs twice revises once."""
    run: str | None = None

    @property
    def text(self) -> str:
        return "/" + join(self.words)


class Stop(Contract):
    """Where the graph needs its front end: to confirm a command, or to drive a run while a person watches."""

    confirm: str | None = None
    follow: str | None = None


class ChatState(TypedDict, total=False):
    """Ids and the turn under way. The transcript is in the ledger."""

    turn: int
    message: str
    speaker: str
    """The command that `draft` is for, or else the supervisor."""
    next: str
    proposal: dict[str, Any] | None
    outcomes: dict[str, str]
    """What the model's calls to teams came to, in this turn."""
    draft: list[str]
    """The words of a command that still lacks something."""
    runs: list[str]
    """The latest comes last."""
    summary: str
    folded: int
    """How many lines of the transcript the summary stands for."""


def is_command(message: str) -> bool:
    """`/tmp/report.pdf` and `/notes.md` are paths."""
    return bool(re.match(r"/[a-z][a-z0-9_]*(\s|$)", message))
