"""Values that a notebook shows richly. Outside one, each is the plain string, list or model that it extends."""

import time
from typing import Any, Self

from signoff.api.display import charts
from signoff.state.display import plain
from signoff.state.runs import Format
from signoff.state.tasks import GAPS
from signoff.state.views import RunView, TaskTrace, Trace, tally


class Content(str):
    """A report, a diff or JSON."""

    _format: Format

    def __new__(cls, text: str, format: Format = "text") -> Self:
        content = super().__new__(cls, text)
        content._format = format
        return content

    def _repr_html_(self) -> str:
        return html("content", self, self._format)


class Outline(list[dict[str, Any]]):
    """A team's plan before it runs, as `signoff check --json` prints it."""

    def _repr_html_(self) -> str:
        return html("outline", self)


class TaskGraph(list[TaskTrace]):
    """A run's tasks, drawn as a graph."""

    def _repr_html_(self) -> str:
        return html("plan", charts.graph(charts.chosen(self)), len(self))


class Timeline(Trace):
    """A run's attempts, drawn as bars. That of a single task also shows its events."""

    def _repr_html_(self) -> str:
        tasks = charts.chosen(self.tasks, self.critical_path)
        now = time.time() if any(task.status == "running" for task in tasks) else 0
        of_one_task = len(tasks) == 1 and all(event.task == tasks[0].id for event in self.events)
        return html("timeline", self, tasks, charts.timeline(tasks, now), self.events if of_one_task else [])


def run_html(run: RunView, *, with_pending: bool = True) -> str:
    troubled = [task for task in run.tasks if task.status in GAPS]
    return html("run", run, tally(run.tasks), troubled, run.pending if with_pending else [])


def run_line(run: RunView) -> str:
    return plain(f"<Run {run.run} ({run.team}) {', '.join([run.status, *tally(run.tasks)])}>")


def run_text(run: RunView) -> str:
    lines = [run_line(run)]
    for item in run.pending:
        lines += [item.content, *(f"! {note}" for note in item.notes), f"{item.kind} {item.id}: {item.summary}"]
    if not run.pending:
        lines += [f"! Gap: {gap}" for gap in run.gaps]
    return plain("\n".join(filter(None, [*lines, *(f"! {note}" for note in run.notes), run.error])))


def html(macro: str, *values: object) -> str:
    """What a macro of `parts.html` makes of these values. Jinja is imported only when something is drawn."""
    from signoff.api.display.markup import templates

    return templates("signoff.api.display").get_template("notebook.html").render(macro=macro, values=values)
