"""What a team is asked. Each field that a user may set is marked with a `Flag`.

The team's command, its chat tool, its MCP tool and its A2A skill are all made from those marks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import PositiveFloat

from signoff.state.contract import Contract
from signoff.state.errors import BadInput
from signoff.state.graph import Commit

Right = Literal["execute", "network"]


@dataclass(frozen=True)
class Flag:
    metavar: str
    """Empty for a switch."""
    help: str
    positional: bool = False
    name: str | None = None
    """On the command line, where that is not the field's."""
    parse: Callable[[list[str]], Any] | None = None
    """From the words of a repeated flag to the field's value."""
    names: Literal["path", "repo", "sources", "grid"] | None = None
    """What the value names outside signoff. A server confines it to the operator's roots."""
    sources_in: Callable[[Path], list[str]] | None = None
    """For a file that names further sources: reads those from it."""
    needs: Right | None = None
    """What a server's operator must grant before a caller may set it."""


def pairs(given: list[str]) -> dict[str, str]:
    """The words of `--input`. A bad one is not quoted, because it may be a secret."""
    if any("=" not in pair for pair in given):
        raise BadInput("--input takes NAME=VALUE, and one that was given has no '='.")
    return dict(pair.split("=", 1) for pair in given)


class TeamRequest(Contract):
    """A field without a `Flag` is pinned by the team, when it resolves the request."""

    examples: ClassVar[tuple[str, ...]] = ()
    """Command lines, for `--help`."""
    needs: ClassVar[Right | None] = None
    """What a server's operator must grant before a caller may start the team at all."""

    def webhooks(self) -> list[str]:
        """The addresses that it would post to, as far as they are known. They are masked wherever the run is read."""
        return [url] if (url := getattr(self, "webhook", None)) else []

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        """By field. A number's default is added to its help."""
        found = {}
        for name, field in cls.model_fields.items():
            for flag in (mark for mark in field.metadata if isinstance(mark, Flag)):
                is_number = type(field.default) in (int, float)
                found[name] = replace(flag, help=f"{flag.help} Default: {field.default}.") if is_number else flag
        return found


class CodeRequest(TeamRequest):
    """What the teams that work on a git repository share. Each says what its commands are for."""

    repo: Annotated[str, Flag("DIR", "A git checkout. Default: the current folder.", names="repo")] = "."
    test: str | None = None
    worker: str | None = None
    branch: str | None = None
    timeout: PositiveFloat
    base: Annotated[str | None, Flag("REV", "The commit, branch or run to start from. Default: HEAD.")] = None
    dirty: Annotated[bool, Flag("", "Take your uncommitted work along.")] = False
    pr: Annotated[bool, Flag("", "On approval, also push and open a pull request with gh.", needs="execute")] = False

    head: str = ""
    """The commit that the work starts from, beneath any uncommitted work."""
    follows: str = ""
    """The branch that stood there, as a ref."""
    folder: str = ""
    """Where the test command starts, from the root."""
    start: Commit | None = None
    """The work of earlier stages or of another run, in place of the checkout."""
    sealed: bool = False
    """Agents see no commit that is not in the history of `head`. For an eval, whose answer is a later one."""

    @property
    def takes_uncommitted(self) -> bool:
        return self.dirty and not self.start
