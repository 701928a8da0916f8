"""Runs as HTML. Every value is escaped and has its control characters shown, unless it is `Markup` made here."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from markupsafe import escape

from signoff.api.display import charts
from signoff.api.display.markup import templates
from signoff.state.runs import Event, PauseKind, RunRecord
from signoff.state.views import RunView, Trace

GROUPS = {"waiting": "Waiting for you", "stopped": "Stopped", "running": "In progress", "ended": "Finished"}
EVENTS = 200


def listing(runs: Sequence[RunRecord], asking: Mapping[str, list[PauseKind]]) -> str:
    groups = defaultdict(list)
    for run in runs:
        group = {"running": "running", "waiting": "waiting", "interrupted": "stopped"}.get(run.status, "ended")
        groups["waiting" if run.id in asking else group].append(run)
    return _draw("listing.html", groups=groups, names=GROUPS, asking=asking)


def review(run: RunView) -> str:
    cells = sorted(run.result.get("cells", []), key=lambda cell: cell["status"] not in ("conflict", "missing"))
    return _draw("review.html", run=run, cells=cells)


def work(run: RunView, trace: Trace) -> str:
    tasks = charts.chosen(trace)
    now = time.time() if run.status == "running" else trace.events[-1].at
    drawn = {"graph": charts.graph(tasks), "timeline": charts.timeline(tasks, now)}
    return _draw("work.html", run=run, trace=trace, tasks=tasks, events=trace.events[-EVENTS:], **drawn)


def problem(message: str) -> str:
    return _draw("problem.html", message=message)


def _draw(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _said(event: Event) -> str:
    shown = {name: value for name, value in event.data.items() if value and name not in ("digest", "key", "id")}
    words = {name: ", ".join(map(str, value)) if isinstance(value, list) else value for name, value in shown.items()}
    return " · ".join(str(v) if name in ("why", "text", "summary") else f"{name}: {v}" for name, v in words.items())


_TEMPLATES = templates("signoff.serve.inbox")
_TEMPLATES.filters.update(
    said=_said, verbatim=escape, filename=lambda source: source if "://" in source else PurePath(source).name
)
