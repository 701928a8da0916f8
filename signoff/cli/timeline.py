"""A trace, drawn."""

import time

from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from signoff.cli.draw import line
from signoff.cli.screen import STYLES, plain, status
from signoff.state.contract import pretty
from signoff.state.runs import Event
from signoff.state.views import TaskTrace, Trace, nested

WIDTH = 20
ROUTINE = ("verified", "suspended", "created", "remembered")


def to_date(trace: Trace, *, is_running: bool) -> Trace:
    """With an end for each open attempt: now, or the last sign of life if no process drives the run."""
    now = time.time() if is_running else max((event.at for event in trace.events), default=0)
    trace = trace.model_copy(deep=True)
    for attempt in (attempt for task in trace.tasks for attempt in task.history):
        attempt.ended = attempt.ended or max(now, attempt.started)
    return trace


def of_run(trace: Trace) -> Group:
    start = trace.events[0].at
    events = [_event_line(event, start) for event in trace.events if event.kind not in ROUTINE]
    path = Text.assemble(("Critical path: ", "bold"), plain(" → ".join(trace.critical_path)) or "no task has run")
    return Group(_table(trace), Text(), path, Text(), *events)


def of_task(trace: Trace) -> Group:
    start = min((event.at for event in trace.events), default=0)
    parts: list[Text | Padding] = []
    for event in trace.events:
        parts.append(Text(f"{event.at - start:8.2f}s {event.word}", "bold"))
        for name, value in event.data.items():
            parts.append(
                Padding(Text.assemble((f"{name}: ", "dim"), plain(pretty(value))), (0, 0, 0, 10), expand=False)
            )
    return Group(_table(trace), Text(), *parts)


def _table(trace: Trace) -> Table:
    attempts = [attempt for task in trace.tasks for attempt in task.history]
    start = min((attempt.queued for attempt in attempts), default=0)
    span = max((attempt.ended or attempt.started for attempt in attempts), default=0) - start
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("TASK", overflow="fold")
    for header in ("STATUS", "TRIES", "QUEUED", "RAN", "SPENT", f"0 to {span:.1f}s"):
        table.add_column(header, no_wrap=header != "SPENT")
    for task, depth in nested(trace.tasks):
        queued = sum(attempt.started - attempt.queued for attempt in task.history)
        ran = sum((attempt.ended or attempt.started) - attempt.started for attempt in task.history)
        spent = ", ".join(_amount(name, n) for name, n in task.spent.items() if n and name != "tasks")
        name = Text(" " * depth + line(task.id, 60), "bold" if task.id in trace.critical_path else "")
        cells = str(task.attempts), f"{queued:.2f}s", f"{ran:.2f}s", spent
        table.add_row(name, status(task.standing), *cells, _bar(task, start, span or 1))
    return table


def _amount(name: str, n: float) -> str:
    return f"${n:.4f}" if name == "cost" else f"{n:,.0f} {name.removesuffix('s') if n == 1 else name}"


def _bar(task: TaskTrace, start: float, span: float) -> Text:
    cells = [" "] * WIDTH
    for attempt in task.history:
        moments = attempt.queued, attempt.started, attempt.ended or attempt.started
        queued, started, ended = (min(WIDTH - 1, int((moment - start) / span * WIDTH)) for moment in moments)
        cells[queued : ended + 1] = ["░"] * (started - queued) + ["█"] * (ended - started + 1)
    return Text("".join(cells), STYLES.get(task.standing, "dim"))


def _event_line(event: Event, start: float) -> Text:
    said = " ".join(
        str(value) if name in ("why", "text", "summary") else f"{name}={value}"
        for name, value in event.data.items()
        if value and name not in ("digest", "key")
    )
    return Text.assemble(
        (f"{event.at - start:8.2f}s ", "dim"), (f"{event.word} ", "bold"), line(f"{event.task or ''} {said}", 300)
    )
