"""A run as a model is told of it, with an id on each quote."""

import json
import re
from collections.abc import Iterable
from typing import Any

from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.views import RunView, tally

PAGE = 16_000
EVIDENCE_ID = re.compile(r"\b[a-z2-9]{6}:[0-9a-f]{6}\b")
SHOWN = ("source", "page", "quote", "heading", "date", "claim")


def describe(run: RunView, limit: int = PAGE, start: int = 0) -> str:
    """Where the run stands and what it found. A result that is cut short still lists the ids of its evidence."""
    body = json.dumps(_labelled(run.run, results, {}), ensure_ascii=False) if (results := _results(run)) else ""
    lines = [standing(run), *(f"Gap: {gap}" for gap in run.gaps[:10]), body[start : start + limit]]
    if rest := body[start + limit :]:
        lines.append(f"[{len(rest)} more characters: read_run with start={start + limit}]")
        if ids := evidence_ids([rest]):
            lines.append(f"More evidence: {' '.join(ids[:40])}")
    return "\n".join(filter(None, lines))


def _results(run: RunView) -> dict[str, Any]:
    stages = {stage.id: stage.result for stage in run.stages if stage.result and stage.result != run.result}
    return run.result | {"stages": stages} if stages and "outputs" not in run.result else run.result


def standing(run: RunView) -> str:
    waits = [f"It waits for the person ({item.kind}): {item.summary}" for item in run.pending[:3]]
    made = [f"Made the {effect.kind} {effect.target}" for effect in run.effects if effect.state == "confirmed"]
    head = f"Run {run.run} ({run.team}, revision {run.revision}) is {run.status}: {run.title}"
    tasks = f"Tasks: {', '.join(tally(run.tasks))}" if run.tasks else ""
    stages = [f"Stage {stage.id} is {stage.status}" for stage in run.stages if stage.id != run.team]
    return " | ".join(filter(None, [head, run.error, *stages, *waits, *made, *run.notes, tasks]))


def evidence(run: RunView, id: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    _labelled(run.run, _results(run), found)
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
