"""A chat: what is said, the commands that it proposes, and where its graph stands."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from signoff.state.contract import Contract
from signoff.state.request import TeamRequest

SUPERVISOR = "supervisor"
CHANGES = ("revise", "fork")
"""Commands that name a run, and then take the flags of its team."""

_PIECE = (
    r'"((?:[^"\\]|\\.)*)"'  # in double quotes, with escapes
    r"|(?<!\w)'(.*?)'(?!\w)"  # in single quotes that are no apostrophes
    r"|\\( )|(\S)"  # an escaped space, or any other character
)
_WORD = re.compile(f"(?:{_PIECE})+", re.DOTALL)


class Place(Contract):
    """What a chat's ledger record holds in place of a request."""

    folder: str


class Line(Contract):
    """One entry of the transcript."""

    kind: Literal["person", "reply", "note", "error", "command", "result"]
    text: str
    speaker: str = SUPERVISOR
    run: str | None = None


@dataclass(frozen=True)
class Slot:
    """A flag of a team's command, or its argument."""

    name: str
    """In the model's tool."""
    field: str
    """In the team's request."""
    flag: str | None
    """None for the argument."""
    help: str
    type: Literal["string", "integer", "number", "boolean"]
    repeats: bool


@dataclass(frozen=True)
class Form:
    """A command that starts a team, with its own flags. Those for models, limits and `--yes` are not among them."""

    name: str
    kind: str
    about: str
    slots: list[Slot]
    request: type[TeamRequest]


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
    handoff: dict[str, Any] | None
    hops: int
    """Handoffs in this turn."""
    next: str
    proposal: dict[str, Any] | None
    outcomes: dict[str, str]
    """What the model's calls to teams came to, in this turn."""
    draft: list[str]
    """The words of a command that still lacks something, when there is no model."""
    runs: list[str]
    """The latest comes last."""
    summary: str
    folded: int
    """How many lines of the transcript the summary stands for."""


def is_command(message: str) -> bool:
    """`/tmp/report.pdf` and `/notes.md` are paths."""
    return bool(re.match(r"/[a-z][a-z0-9_]*(\s|$)", message))


def split(text: str) -> list[str]:
    """Words as a shell would split them, but the apostrophe of "what's" and the backslashes of a path are text."""
    return [re.sub(_PIECE, _unquoted, word[0], flags=re.DOTALL) for word in _WORD.finditer(text)]


def _unquoted(piece: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', r"\1", piece[1]) if piece[1] is not None else piece[2] or piece[3] or piece[4] or ""


def join(words: Iterable[str]) -> str:
    """The text that `split` turns back into these words."""
    return " ".join(word if re.fullmatch(r"""[^\s"'\\]+""", word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'
