"""The sections of a case file, and how the value of each is written and read."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json

EMPTY = {"- not specified", "(no log provided)", "(not yet diagnosed)", "- (pending)", "(pending)", "none"}
"""What DebugMind writes in a section that has no content."""
_STRUCTURE = re.compile(r"\\*(?:##\s|```|~~~|---+\s*$)")
_FENCE = re.compile(r"(`{3,}+)[^`]*$|(~{3,}+)")


def outside_fences(lines: list[str]) -> Iterator[int]:
    """Indexes of the lines outside code blocks. A fence that is never closed is ordinary text."""
    index, unclosed = 0, set()
    while index < len(lines):
        if (match := _FENCE.match(lines[index])) and (fence := match[1] or match[2]) not in unclosed:
            closers = (n for n in range(index + 1, len(lines)) if _closes(lines[n], fence))
            if end := next(closers, None):
                index = end + 1
                continue
            unclosed.add(fence)
        yield index
        index += 1


def _closes(line: str, fence: str) -> bool:
    return line.startswith(fence) and not line.rstrip().strip(fence[0])


def write_prose(text: str) -> str:
    """Lines that would read as the file's own structure get a backslash."""
    lines = text.strip().split("\n")
    for index in list(outside_fences(lines)):
        if _STRUCTURE.match(lines[index]):
            lines[index] = "\\" + lines[index]
    return "\n".join(lines)


def read_prose(body: str) -> str:
    lines = body.split("\n")
    for index in list(outside_fences(lines)):
        if _STRUCTURE.match(lines[index]):
            lines[index] = lines[index].removeprefix("\\")
    return "\n".join(lines).strip()


def _write_code(text: str, language: str = "") -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def _read_code(body: str) -> str:
    first, *rest = body.split("\n")
    if rest and (match := _FENCE.match(first)) and _closes(rest[-1], match[1] or match[2]):
        body = "\n".join(rest[:-1])
    return "" if body in EMPTY else body


def _write_items(items: list[str], marker: str = "-") -> str:
    marked = (f"{marker.format(number)} {item.strip()}" for number, item in enumerate(items, 1))
    return "\n".join(item.replace("\n", "\n   ") for item in marked)


def _read_items(body: str) -> list[str]:
    items = re.split(r"^(?:[-*]|\d+[.)])[ \xa0]", body, flags=re.MULTILINE)
    return [item.strip().replace("\n   ", "\n") for item in items if item.strip()]


def _write_pairs(pairs: dict[str, str]) -> str:
    return _write_items([f"{key}: {value}" for key, value in pairs.items()])


def _read_pairs(body: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in _read_items(body):
        key, value, *_ = [*re.split(r":\s|:$|：", item, maxsplit=1), ""]
        pairs[key] = f"{pairs[key]}, {value}" if key in pairs else value
    return pairs


def _write_cites(cites: dict[str, str]) -> str:
    """Not `place: digest`, which for a function named `refresh_token` would look like a secret."""
    return _write_items([f"{place} @ {digest}" for place, digest in cites.items()])


def _read_cites(body: str) -> dict[str, str]:
    return {place: digest for place, _, digest in (item.partition(" @ ") for item in _read_items(body))}


def _read_attempts(body: str) -> list[dict[str, Any]]:
    try:
        attempts = from_json(_read_code(body))
    except ValueError:
        attempts = None
    is_list = isinstance(attempts, list) and all(isinstance(attempt, dict) for attempt in attempts)
    return list(attempts) if is_list else [{"reason": body}]


def _write_attempts(attempts: list[dict[str, Any]]) -> str:
    return _write_code(json.dumps(attempts, ensure_ascii=False, indent=2), "json")


def _read_tags(body: str) -> list[str]:
    return [tag.strip() for item in _read_items(read_prose(body)) for tag in re.split("[,，\n]", item) if tag.strip()]


class Section(NamedTuple):
    field: str
    read: Callable[[str], Any]
    write: Callable[[Any], str]


SECTIONS = {
    "Environment": Section("environment", _read_pairs, _write_pairs),
    "Symptoms": Section("symptoms", read_prose, write_prose),
    "Error Log": Section("error_log", _read_code, _write_code),
    "Root Cause": Section("root_cause", read_prose, write_prose),
    "Diagnosis Steps": Section("diagnosis_steps", _read_items, lambda steps: _write_items(steps, "{}.")),
    "Fix Suggestion": Section("fix", read_prose, write_prose),
    "Patch Attempts": Section("patch_attempts", _read_attempts, _write_attempts),
    "Ruled Out": Section("ruled_out", _read_items, _write_items),
    "Evidence": Section("evidence", _read_items, _write_items),
    "Cited Code": Section("cites", _read_cites, _write_cites),
    "Tags": Section("tags", _read_tags, lambda tags: write_prose(", ".join(tags))),
}
