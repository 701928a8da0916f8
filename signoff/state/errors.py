"""Expected failures. Each message is a sentence that names the cause and the way out."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

from signoff.state.display import plain

if TYPE_CHECKING:
    from pydantic import ValidationError


class SignoffError(Exception):
    """A failure that is shown as its message, never as a traceback."""

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show."""
        return [plain(f"{type(self).__name__}: {self}")]


class BadInput(SignoffError):
    """Bad input or a refused request. Nothing changed."""


class Stale(BadInput):
    """A decision about an item that has been settled or replaced since it was shown."""


class NothingToDo(BadInput):
    """Bad input that shows only once the run has begun, such as a test command that was to fail and passes."""

    cause = "nothing_to_do"


class OverBudget(SignoffError):
    """A request would pass a limit, so it was not made."""


class Denied(SignoffError):
    """An action was refused, by an agent's permissions or by a person."""


class Rejected(SignoffError):
    """A person turned down what a team cannot go on without, such as its plan."""


class Fenced(SignoffError):
    """The attempt is no longer the current one, so nothing that it does is recorded."""


class NotSent(SignoffError):
    """An effect certainly did not happen. A `passing` cause is worth another try."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


class Elsewhere(SignoffError):
    """This process cannot do the next task. The run stays as it is, for a process that can."""


def describe(error: Exception) -> str:
    """An expected failure's own sentence. Any other is named by its type."""
    return str(error) if isinstance(error, SignoffError) else f"Unexpected {type(error).__name__}: {error}"


def nearest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or else lists them."""
    names = sorted(valid)
    if close := get_close_matches(str(name).lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names[:30])}." if names else "None is defined."


def explain(error: "ValidationError", called: Mapping[str, str] | None = None) -> str:
    """A validation error as plain sentences. `called` has the names that the user knows some places by."""
    sentences = []
    for fault in error.errors()[:5]:
        place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        sentences.append(f"{(called or {}).get(place, place)}: {message}." if place else message)
    return " ".join(sentences)


def explain_path(error: OSError) -> str:
    if error.filename:
        return f"Cannot use {str(error.filename)[:300]}: {error.strerror}. Check the path."
    if isinstance(error, FileNotFoundError):  # only asking for the current folder fails so, with no name
        return "The current folder no longer exists. Go to one that does."
    return f"{error.strerror or error}. Put that right, and try again."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional part into its install command."""
    try:
        yield
    except ImportError as error:
        raise BadInput(
            f"This needs the '{extra}' extra ({error.name or error} is not installed). "
            f'In your clone of signoff, run: pip install ".[{extra}]"\n'
            f'With no clone: pip install "signoff[{extra}] @ git+URL", with the URL that you installed from.'
        ) from None
