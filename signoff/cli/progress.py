"""Live progress on stderr: a task tree on a terminal, and a line per event anywhere else."""

import asyncio
from itertools import count

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from signoff.api.client import Client
from signoff.cli import draw
from signoff.cli.screen import err, plain
from signoff.state.runs import Event
from signoff.tools.concurrency import wind_up

LOGGED = ("verified", "reused", "partial", "failed", "skipped", "retrying", "lost", "blocked", "asked")
MAX_LINES = 200


async def drive(client: Client, run: str) -> bool:
    """`Client.drive`, while showing what happens."""
    lines, bars = count(1), list[Event]()

    def show(events: list[Event]) -> None:
        for event in events:
            if event.kind == "note" and "total" in event.data and err.is_terminal:
                bars[:] = [event] if event.data["done"] < event.data["total"] else []
            elif event.kind == "note":
                err.print(Text(plain(event.data["text"]), "dim"), soft_wrap=True)
            elif event.kind in LOGGED and not err.is_terminal and next(lines) <= MAX_LINES:
                err.print(_line(event), soft_wrap=True)
        if err.is_terminal and not driving.done():
            live.update(Group(_frame(client, run), *map(_bar, bars)), refresh=True)

    driving = asyncio.ensure_future(client.drive(run))
    try:
        with Live(console=err, transient=True, auto_refresh=False, redirect_stdout=False) as live:
            await client.ledger.events.follow(run, driving, show)
        return driving.result()
    finally:
        await wind_up(driving)


def _frame(client: Client, run: str) -> Group:
    view = client.ledger.views.run(client.ledger.runs.get(run), result=False)
    asks = [
        Text.assemble(f"{draw.line(item.summary, 60)}  ", draw.how_to_settle(view, item)) for item in view.pending[:3]
    ]
    return Group(draw.headline(view), *draw.stages(view), draw.task_tree(view.tasks, min(14, err.height - 6)), *asks)


def _bar(event: Event) -> Group:
    label = Text(plain(event.data["text"]), "dim", end=" ")
    return Group(label, ProgressBar(event.data["total"], event.data["done"], width=20), Text())


def _line(event: Event) -> str:
    why = event.data.get("why") or event.data.get("summary") or ""
    return f"{event.word:9} {draw.line(event.task or 'result', 80)}  {draw.line(why, 200)}".rstrip()
