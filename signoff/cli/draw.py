"""A run, as rich renderables."""

import time
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from signoff.cli.screen import STYLES, out, plain, status
from signoff.state.display import clipped, plan_rows
from signoff.state.tasks import GAPS
from signoff.state.views import PendingView, RunSummary, RunView, TaskView, nested, tally

MARKS = {
    "checked": "✓",
    "unchecked": "○",
    "running": "▶",
    "waiting": "?",
    "pending": "·",
    "not needed": "-",
    "partial": "~",
}


def listing(runs: Sequence[RunSummary]) -> Table:
    table = Table("RUN", "TEAM", "STATUS", "AGE", "ABOUT", box=None, pad_edge=False, header_style="dim")
    for run in runs:
        about = " · ".join([run.title, *(item.summary for item in run.pending[:1])])
        if run.needs_person and not run.pending:
            about = f"Not published, and needs you · {about}"
        table.add_row(run.run, plain(run.team), status(run.status), age(run.created), line(about, 70))
    return table


def line(text: str, width: int) -> str:
    return clipped(plain(text), width)


def age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.0f}s"


def headline(run: RunView) -> Text:
    parts = [f"revision {run.revision}"] if run.revision > 1 else []
    parts += tally(run.tasks)
    for name, shape in (("calls", "{:g} calls"), ("tokens", "{:,.0f} tokens"), ("cost", "${:.4f}")):
        spend = run.budget[name]
        if spend.used or spend.limit is not None:
            used = shape.format(spend.used).removesuffix("s" if spend.used == 1 else "")
            parts.append(used if spend.limit is None else f"{used} of {spend.limit:,g}")
    tail = "".join(f" · {part}" for part in parts)
    return Text.assemble((f"{plain(run.team)} {run.run} ", "bold"), status(run.status), (tail, "dim"))


def stages(run: RunView) -> Iterator[Text]:
    """A line for each team that worked, unless that is only the run's own."""
    for stage in run.stages if [(each.id, each.team) for each in run.stages] != [(run.team, run.team)] else ():
        team = f" ({stage.team})" if stage.team != stage.id else ""
        why = f"  {line(stage.error or stage.why, 300 if stage.error else 90)}"
        yield Text.assemble("  stage ", (plain(f"{stage.id}{team} "), "bold"), status(stage.status), (why, "dim"))


def task_tree(tasks: Sequence[TaskView], most: int) -> Group:
    """Of a long plan, the tasks that are at work or in trouble."""
    rows = nested(tasks)
    if len(rows) > most:
        rows = [row for row in rows if row[0].status in ("running", "waiting", *GAPS)][:most]
    hidden = [Text(f"  … {len(tasks) - len(rows)} more", "dim")] if rows and len(rows) < len(tasks) else []
    return Group(*(_task_line(task, depth) for task, depth in rows), *hidden)


def _task_line(task: TaskView, depth: int) -> Text:
    mark = (
        f"{'  ' * (depth + 1)}{MARKS.get(task.standing, '✗')} ",
        STYLES.get(task.standing, "red" if task.status in GAPS else "dim"),
    )
    tries = f", attempt {task.attempts}" if task.attempts > 1 else ""
    detail = "" if task.agent == "signoff" else f"  {task.agent}{tries}"
    if task.status == "verified":
        detail += f"  checked: {', '.join(task.checks)}" if task.checks else "  unchecked"
    why = f"  {line(task.error, 300)}" if task.status in GAPS else ""
    return Text.assemble(mark, line(task.id, 70), (plain(detail), "dim"), why)


def content(text: str, format: str) -> RenderableType:
    """Laid out on a terminal, and anywhere else just as it is."""
    from rich.syntax import Syntax
    from rich.table import Column, Table

    from signoff.cli.markdown import Report

    if format == "markdown":
        return Report(plain(text))
    if format == "json" and (rows := plan_rows(text)):
        table = Table(*(Column(Text(heading), overflow="fold") for heading in rows[0]), show_lines=True)
        for row in rows[1:]:
            table.add_row(*map(Text, row))
        return table
    if format == "text" or not out.is_terminal:
        return Text(plain(text))
    return Syntax(plain(text), format, theme="ansi_dark", background_color="default", word_wrap=True)


def pending(item: PendingView) -> Group:
    return Group(
        Rule(Text(f"{item.kind} {item.id} · digest {item.digest[:12]}"), style="yellow"),
        *([content(item.content, item.format), Text()] if item.content else []),
        *(Text(f"! {plain(note)}", "yellow") for note in item.notes),
        Text.assemble(
            ("On approval: " if item.kind == "approval" else "", "bold yellow"), (plain(item.summary), "bold")
        ),
    )


def how_to_settle(run: RunView, item: PendingView) -> Text:
    which = f"{run.run} --id {item.id}" if len(run.pending) > 1 else run.run
    if item.kind == "approval":
        others = "edit, " * run.offers_edit(item) + "reject [--redo --why TEXT]"
        return Text(f"signoff approve {which} --digest {item.digest[:12]}    or: {others}", "cyan")
    wanted = f"CHOICE    one of: {plain(', '.join(item.choices))}" if item.choices else "TEXT"
    return Text(f"signoff answer {which} {wanted}", "cyan")


def outcome(run: RunView, body: RenderableType | None = None, most: int = 20) -> Iterator[RenderableType]:
    """`body` is the result, for a run that has nothing pending."""
    yield from [body, Text()] if body else []
    yield headline(run)
    yield from stages(run)
    yield task_tree(run.tasks, most)
    for effect in run.effects:
        if effect.state in ("confirmed", "submitted"):
            yield Text.assemble("  ", status(effect.state), f" {effect.kind} {plain(effect.target)}")
    yield from (Text(f"! Gap: {plain(gap)}", "yellow") for gap in run.gaps if not run.pending)
    yield from (Text(f"! {plain(note)}", "yellow") for note in run.notes)
    if run.error:
        yield Text(plain(run.error), "red")
    if run.status in ("interrupted", "failed"):
        yield Text(f"To go on: signoff resume {run.run}", "cyan")


def result(run: RunView) -> RenderableType | None:
    return content(run.content, run.format) if run.content else None
