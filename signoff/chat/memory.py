"""What a model is told of the past: runs with ids for their evidence, recent lines, and a summary of the rest."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from signoff.chat.state import Line
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.views import RunView, tally

WINDOW = 24_000
"""Characters of transcript that a model is shown. Beyond that, the older half is summarised."""
GLIMPSE = 2_500
PAGE = 16_000
EVIDENCE_ID = re.compile(r"\b[a-z2-9]{6}:[0-9a-f]{6}\b")
SHOWN = ("source", "page", "quote", "heading", "date", "claim")


def describe(run: RunView, limit: int = PAGE, start: int = 0) -> str:
    """Where the run stands and what it found. A result that is cut short still lists the ids of its evidence."""
    body = json.dumps(_labelled(run.run, run.result, {}), ensure_ascii=False) if run.result else ""
    lines = [standing(run), *(f"Gap: {gap}" for gap in run.gaps[:10]), body[start : start + limit]]
    if rest := body[start + limit :]:
        lines.append(f"[{len(rest)} more characters: read_run with start={start + limit}]")
        if ids := evidence_ids([rest]):
            lines.append(f"More evidence: {' '.join(ids[:40])}")
    return "\n".join(filter(None, lines))


def standing(run: RunView) -> str:
    waits = [f"It waits for the person ({item.kind}): {item.summary}" for item in run.pending[:3]]
    made = [f"Made the {effect.kind} {effect.target}" for effect in run.effects if effect.state == "confirmed"]
    head = f"Run {run.run} ({run.team}, revision {run.revision}) is {run.status}: {run.title}"
    tasks = f"Tasks: {', '.join(tally(run.tasks))}" if run.tasks else ""
    return " | ".join(filter(None, [head, run.error, *waits, *made, *run.notes, tasks]))


def evidence(run: RunView, id: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    _labelled(run.run, run.result, found)
    if id not in found:
        raise BadInput(f"Revision {run.revision} of run {run.run} has no evidence '{id}'.")
    return dict(found[id])


def _labelled(run: str, value: Any, found: dict[str, Any]) -> Any:
    """The value with an id on each quote. An id is made from its quote, so it outlasts revisions of the run."""
    if isinstance(value, list):
        return [_labelled(run, item, found) for item in value]
    if not isinstance(value, dict):
        return value
    if "quote" in value and "source" in value:
        id = f"{run}:{digest([value['source'], value.get('page'), value['quote']])[:6]}"
        found[id] = value
        return {"id": id} | {key: value[key] for key in SHOWN if value.get(key)}
    repeated = "report" if "cells" in value else None  # a research report says again what its cells do
    return {key: _labelled(run, item, found) for key, item in value.items() if key != repeated}


def evidence_ids(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(id for text in texts for id in EVIDENCE_ID.findall(text)))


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
