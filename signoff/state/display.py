"""Text from users and models, made safe to show."""

import json
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from signoff.state.contract import digest

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Control characters are shown, so that content cannot redraw or reorder what a person approves."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def clipped(text: str, width: int) -> str:
    """On one line, of at most `width` characters."""
    flat = " ".join(text.split())
    return flat if len(flat) <= width else flat[: width - 1].rstrip() + "…"


def listed(names: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def mentions(text: str, names: Sequence[str]) -> bool:
    """As a whole word, and not as a part of a longer path."""
    return any(re.search(rf"(?<![\w/.-])(\./)?{re.escape(name)}(?![\w/-]|\.\w)", text) for name in names)


def plan_rows(text: str) -> list[list[str]]:
    """A plan in JSON as a table, with its headings first. Empty for any other text, so that nothing goes unseen."""
    try:
        [(name, tasks)] = json.loads(text).items()
        columns = list(dict.fromkeys(key for task in tasks for key, _ in task.items()))
        cells = ([task.get(column, "") for column in columns] for task in tasks)
        rows = [[plain(cell if isinstance(cell, str) else "\n".join(list.copy(cell))) for cell in row] for row in cells]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []
    return [[plain(column.capitalize()) for column in columns], *rows] if name == "tasks" and rows else []


def address(url: str) -> str:
    """A webhook as it is shown: its host and a fingerprint. Any other part of its URL may be its password."""
    return f"{host(url)} (#{digest(url)[:8]})"


def host(url: str) -> str:
    """With its port. Empty if the URL is malformed."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return ""
