"""Whether the files that a result quotes are still as they were read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput


def stale_sources(result: Any, since: float) -> list[str]:
    """A sentence for each quoted file that is gone or has changed. Only files modified after `since` are read."""
    quoted = dict(_quoted(result))
    return [f"{file} {what} since it was quoted." for file in quoted if (what := _fate(file, quoted[file], since))]


def _quoted(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and all(isinstance(value.get(key), str) for key in ("source", "quote", "document")):
        if Path(value["source"]).is_absolute():
            yield value["source"], value["document"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _quoted(inner)


def _fate(file: str, document: str, since: float) -> str | None:
    path = Path(file)
    try:
        if not path.is_file():
            return "has been moved or deleted"
        if path.stat().st_mtime <= since:
            return None
        from signoff.tools.documents.parse import format_of, identify  # slow to import

        data = path.read_bytes()
        return None if identify(data, format_of(data, file)) == document else "has changed"
    except BadInput:
        return "has changed"
    except (OSError, ValueError):
        return "has become unreadable"
