"""The inbox's pages. `asking` holds the runs that wait for a person, the longest wait first."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from markupsafe import escape

from signoff.api.display import charts
from signoff.api.display.markup import templates
from signoff.state.runs import Event, RunRecord
from signoff.state.views import RunView, Trace, tally

GROUPS = {"waiting": "Waiting for you", "stopped": "Stopped", "running": "In progress", "ended": "Finished"}
EVENTS = 200


def listing(runs: Sequence[RunRecord], asking: Mapping[str, Sequence[str]]) -> str:
    groups = defaultdict(list)
    for run in runs:
        group = {"running": "running", "waiting": "waiting", "interrupted": "stopped"}.get(run.status, "ended")
        groups["waiting" if run.id in asking else group].append(run)
    return _draw("listing.html", groups=groups, names=GROUPS, asking=asking)


def review(run: RunView, asking: Collection[str]) -> str:
    cells = sorted(
        run.result.get("cells", []), key=lambda cell: cell["status"] not in ("conflict", "missing", "unsure")
    )
    return _draw("review.html", run=run, waiting=_others(run, asking), cells=cells)


def work(run: RunView, asking: Collection[str], trace: Trace) -> str:
    tasks = charts.chosen(trace.tasks, trace.critical_path)
    now = time.time() if run.status == "running" else trace.events[-1].at
    return _draw(
        "work.html",
        run=run,
        waiting=_others(run, asking),
        trace=trace,
        tasks=tasks,
        graph=charts.graph(tasks),
        timeline=charts.timeline(tasks, now),
        events=trace.events[-EVENTS:],
    )


def problem(message: str) -> str:
    return _draw("problem.html", message=message)


def _draw(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _others(run: RunView, asking: Collection[str]) -> list[str]:
    """The other runs that wait, from the one after this on, so that "next" visits them all."""
    ids = list(asking)
    place = ids.index(run.run) if run.run in ids else len(ids)
    return ids[place + 1 :] + ids[:place]


def _said(event: Event) -> str:
    """An event's facts as a line of the log. Sentences need no label, and ids say nothing to a reader."""
    facts = []
    for name, value in event.data.items():
        if value and name not in ("digest", "key", "id"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            facts.append(text if name in ("why", "text", "summary") else f"{name}: {text}")
    return " · ".join(facts)


def _filename(source: str) -> str:
    return source if "://" in source else PurePath(source).name


_TEMPLATES = templates("signoff.serve.inbox")
_TEMPLATES.filters.update(said=_said, verbatim=escape, filename=_filename, tally=tally)
