"""Values that a notebook shows richly. Outside one, each is the plain string, list or model that it extends."""

import sys
import time
from collections import Counter
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from signoff.api.display import charts
from signoff.state.contract import pretty
from signoff.state.display import plain
from signoff.state.errors import BadInput
from signoff.state.runs import Event, Format
from signoff.state.tasks import GAPS
from signoff.state.views import PendingView, RunView, TaskTrace, Trace

if TYPE_CHECKING:
    from jinja2 import Environment


class Content(str):
    """A report, a diff or JSON."""

    _format: Format

    def __new__(cls, text: str, format: Format = "text") -> Self:
        content = super().__new__(cls, text)
        content._format = format
        return content

    def _repr_html_(self) -> str:
        return _draw("content", text=self, format=self._format)


class Outline(list[dict[str, Any]]):
    """A team's plan before it runs, as `signoff check --json` prints it."""

    def _repr_html_(self) -> str:
        return _draw("outline", rows=self)


class Plan(list[TaskTrace]):
    def _repr_html_(self) -> str:
        tasks = charts.chosen(Trace(run="", tasks=self, critical_path=[], events=[]))
        return _draw("plan", graph=charts.graph(tasks), hidden=len(self) - len(tasks))


class Timeline(Trace):
    def _repr_html_(self) -> str:
        tasks = charts.chosen(self)
        now = time.time() if any(task.status == "running" for task in tasks) else 0
        one_task = {event.task for event in self.events} == {task.id for task in tasks} and len(tasks) == 1
        told = self.events if one_task else []
        return _draw("timeline", trace=self, tasks=tasks, timeline=charts.timeline(tasks, now), told=told)


class Progress:
    """A line in a notebook's cell, for as long as a run keeps that cell busy."""

    def __init__(self, run: str) -> None:
        self.run, self.verified, self.latest, self.began = run, 0, "", time.monotonic()
        self.line: Any = None

    def tell(self, events: list[Event]) -> None:
        self.verified += sum(event.kind == "verified" for event in events)
        for event in events:
            if event.kind == "asked":  # this kernel is busy, and the other tasks go on
                self.latest = f"{event.task or 'The result'} waits for you: signoff show {self.run}"
            elif event.kind == "note":
                self.latest = event.data["text"]
        if (seconds := time.monotonic() - self.began) > 1:
            self._show(f"Run {self.run} is working: {seconds:.0f} s, {self.verified} verified. {self.latest}")

    def close(self) -> None:
        if self.line:
            self.line.update({}, raw=True)

    def _show(self, text: str) -> None:
        ipython, data = sys.modules.get("IPython"), {"text/plain": plain(text)}
        if self.line:
            self.line.update(data, raw=True)
        elif ipython and hasattr(ipython.get_ipython(), "kernel"):
            self.line = ipython.display.display(data, raw=True, display_id=True)


def of_run(run: RunView, *, pending: bool = True) -> str:
    troubled = [task for task in run.tasks if task.status in GAPS]
    return _draw("run", run=run, counts=_counts(run), troubled=troubled, pending=run.pending if pending else [])


def of_item(item: PendingView) -> str:
    return _draw("item", item=item)


def of_runs(runs: list[RunView]) -> str:
    return _draw("runs", runs=runs)


def of_problem(message: str) -> str:
    return _draw("problem", message=message)


def as_line(run: RunView) -> str:
    return plain(f"<Run {run.run} ({run.team}) {', '.join([run.status, *_counts(run)])}>")


def as_text(run: RunView) -> str:
    lines = [as_line(run)]
    for item in run.pending:
        lines += [item.content, *(f"! {note}" for note in item.notes), f"{item.kind} {item.id}: {item.summary}"]
    lines += [] if run.pending else [f"! Gap: {gap}" for gap in run.gaps]
    return plain("\n".join(filter(None, [*lines, run.error])))


def rows(run: RunView) -> list[dict[str, Any]]:
    """The part of the result that is a table."""
    if "cells" in run.result:
        return [
            {name: cell[name] for name in ("subject", "question", "status", "answer")}
            | {name: cell["evidence"][0][name] if cell["evidence"] else None for name in ("source", "page", "quote")}
            for cell in run.result["cells"]
        ]
    if "outputs" in run.result:
        return [{"task": task, "output": output} for task, output in run.result["outputs"].items()]
    if not run.result:
        raise BadInput(f"Run {run.run} is {run.status} and has no result yet.")
    return list(run.result.get("suspects") or run.result.get("changes") or [])


def _counts(run: RunView) -> list[str]:
    return [f"{n} {status.replace('_', ' ')}" for status, n in Counter(task.status for task in run.tasks).items()]


def _draw(part: str, **values: object) -> str:
    return _templates().get_template("notebook.html").render(values, part=part)


@cache
def _templates() -> "Environment":
    from signoff.api.display.markup import templates

    environment = templates("signoff.api.display")
    environment.filters["pretty"] = pretty
    return environment
