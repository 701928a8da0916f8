"""Whether the files that a result quotes are still as they were read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput
from signoff.state.runs import Event
from signoff.tools.files import fingerprints

GONE = "has been moved or deleted"


def stale_sources(result: Any, since: float, events: Sequence[Event]) -> list[str]:
    """A sentence for each quoted file that is gone or has changed.

    Research names its documents in `result`, and those untouched after `since` are not read. The tasks of a team file
    log their files' fingerprints in `quoted` events.
    """
    quoted = dict(_quoted(result)).items()
    fates = {file: _fate(file, document, since) for file, document in quoted if Path(file).is_absolute()}
    then = {file: mark for event in events for file, mark in event.data["files"]}
    now = fingerprints(then)
    fates |= {file: "has changed" if file in now else GONE for file in then if now.get(file) != then[file]}
    return [f"{file} {what} since it was quoted." for file, what in fates.items() if what]


def _quoted(value: Any) -> Iterator[tuple[str, str]]:
    match value:
        case {"source": str(source), "quote": str(), "document": str(document)}:
            yield source, document
        case dict() | list():
            for inner in value.values() if isinstance(value, dict) else value:
                if isinstance(inner, (dict, list)):
                    yield from _quoted(inner)


def _fate(file: str, document: str, since: float) -> str | None:
    path = Path(file)
    try:
        if not path.is_file():
            return GONE
        if max(path.stat().st_mtime, path.stat().st_ctime) <= since:  # a file moved into place keeps its mtime
            return None
        from signoff.tools.documents.parse import is_read_from  # slow to import

        return None if is_read_from(document, path.read_bytes(), file) else "has changed"
    except BadInput:
        return "has changed"
    except (OSError, ValueError):
        return "has become unreadable"
