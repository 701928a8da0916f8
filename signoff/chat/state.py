"""A chat: what is said, the commands that it proposes, and where its graph stands."""

import re
from itertools import pairwise
from typing import Any, Literal, TypedDict

from signoff.state.commands import join, split
from signoff.state.contract import Contract
from signoff.state.display import address

SUPERVISOR = "supervisor"
CHANGES = ("revise", "fork")
"""Commands that name a run, and then take the flags of its team."""
_WEBHOOK = re.compile(r"([\w-]*hook[\w-]*=)(https?://.*)", re.IGNORECASE)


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
        """As it is shown: a webhook by its host and fingerprint."""
        return "/" + join([self._shown.get(word, word) for word in self.words])

    def edited(self, text: str) -> list[str]:
        """The words of `text`, which a person made from this command's."""
        whole = {shown: word for word, shown in self._shown.items()}
        return [whole.get(word, word) for word in split(text[1:])]

    @property
    def _shown(self) -> dict[str, str]:
        shown = {word: address(word) for flag, word in pairwise(self.words) if flag == "--webhook" and "://" in word}
        return shown | {each[0]: each[1] + address(each[2]) for each in map(_WEBHOOK.fullmatch, self.words) if each}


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
