"""What a model is told of the past: recent lines, and a summary of the rest."""

import json
from collections.abc import Iterable, Sequence

from signoff.chat.state import Line
from signoff.teams.do.results import evidence_ids

WINDOW = 24_000
"""Characters of transcript that a model is shown. Beyond that, the older half is summarised."""
GLIMPSE = 2_500


def as_text(lines: Sequence[Line]) -> str:
    """A JSON object a line, so that no text can pass itself off as the person's."""
    names = {"person": "person", "command": "command run", "result": "team result"}
    entries = ({line.speaker if line.kind == "reply" else names.get(line.kind, "runtime"): line.text} for line in lines)
    return "\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)


def to_fold(lines: Sequence[Line]) -> int:
    """How many of the oldest lines to summarise."""
    sizes = [len(line.text) for line in lines]
    if (left := sum(sizes)) <= WINDOW:
        return 0
    count = 0
    while left > WINDOW // 2:
        left, count = left - sizes[count], count + 1
    return count


def outline(summary: str, lines: Sequence[Line]) -> str:
    """A summary that needs no model: the latest of what the person asked."""
    asked = [f"The person said: {line.text[:200]}" for line in lines if line.kind == "person"]
    return "\n".join([summary, *asked]).strip()[-WINDOW // 6 :]


def with_evidence(summary: str, sources: Iterable[str]) -> str:
    """The summary, and every evidence id of its sources that it left out."""
    kept = set(evidence_ids([summary]))
    lost = [id for id in evidence_ids(sources) if id not in kept]
    return f"{summary}\nOther evidence seen earlier: {' '.join(lost)}" if lost else summary
