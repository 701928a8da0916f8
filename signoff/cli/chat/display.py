"""A chat on the screen."""

import asyncio
from collections.abc import Awaitable, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from signoff.chat.context import Fields, Front
from signoff.chat.state import Line
from signoff.chat.thread import Chat
from signoff.cli import draw
from signoff.cli.chat import commands
from signoff.cli.screen import complain, err, out, plain
from signoff.tools.concurrency import wind_up

T = TypeVar("T")

FRAME = 0.08
NO_MODEL = (
    "No model: slash commands and plain requests reach every team. With one (/model PROVIDER:NAME), "
    "the supervisor would converse, and the teams would reason and write."
)
AMOUNTS = {
    "calls": "{:g} calls",
    "tokens": "{:,.0f} tokens",
    "cost": "${:.4f}",
    "tools": "{:g} tool calls",
    "tasks": "{:g} spawned tasks",
    "seconds": "{:,.0f} s",
}


class Display(Front):
    """The chat's `Front`: it knows the commands, and shows a reply while it is written."""

    def __init__(self) -> None:
        self.complained = False
        self._draft, self._spinner = "", Spinner("dots", Text("Ctrl-C pauses", "dim"), style="cyan")
        self._live = Live(self, console=out, transient=True, auto_refresh=False)

    def parse(self, command: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
        return commands.parse(command, arguments)

    def drafting(self, text: str) -> None:
        self._draft = text

    def show(self, line: Line) -> None:
        """The person's words and a run's result are on the screen already."""
        self._draft = ""
        if line.kind == "error":
            self.complained = True
            self._complain(line.text)
        elif line.kind not in ("person", "result"):
            out.print(said(line), soft_wrap=line.kind != "reply")

    def _complain(self, text: str) -> None:
        """An error goes to stderr, for which the spinner does not make room by itself."""
        spinning = self._live.is_started
        self._live.stop()
        complain(text)
        if spinning:
            self._live.start()

    async def during(self, work: Awaitable[T]) -> T:
        """Show a spinner, and then the reply as it grows. One thread does all the drawing."""
        self._draft, task = "", asyncio.ensure_future(work)
        try:
            if out.is_terminal:
                await self._animate(task)
            return await task
        finally:
            await wind_up(task)

    async def _animate(self, task: asyncio.Future[Any]) -> None:
        with self._live:
            try:
                while not task.done():
                    self._live.refresh()
                    await asyncio.wait([task], timeout=FRAME)
            finally:
                self._draft = ""  # the next start erases as many lines as the last frame had

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The end of the draft. All of it is printed once it is whole."""
        if self._draft:
            lines = console.render_lines(draw.content(self._draft, "markdown"), options, pad=False)
            yield SegmentLines(lines[-max(console.height - 3, 1) :], new_lines=True)
        yield self._spinner


def said(line: Line) -> RenderableType:
    match line.kind:
        case "reply":
            return draw.content(line.text, "markdown")
        case "person":
            return Text.assemble(("> ", "bold cyan"), (plain(line.text), "bold"))
        case "command":
            return Text(f"→ {plain(line.text)}", "cyan")
        case "result":
            return Text(draw.line(line.text.partition("\n")[0], 200), "dim")
    return Text(plain(line.text), "red" if line.kind == "error" else "dim")


def past(chat: Chat) -> list[Line]:
    """What was said, with a run's start left out where its outcome follows at once."""
    lines = chat.lines()
    return [line for line, after in zip_longest(lines, lines[1:]) if not (line.run and after and after.run == line.run)]


def welcome(chat: Chat) -> Group:
    title = f"chat {chat.name}" if chat.id else f"new chat {chat.name or ''}".strip()
    head = Text.assemble(("signoff", "bold"), (plain(f" · {title} · {chat.folder}"), "dim"))
    if chat.id:
        return Group(head, *map(said, [line for line in past(chat) if line.kind != "note"][-6:]))
    hint = Text("Say what you need, or try /demo. /help lists the teams and commands.")
    return Group(head, hint, *([] if chat.options.model else [Text(NO_MODEL, "dim")]))


def spending(chat: Chat) -> list[str]:
    return [
        AMOUNTS[name].format(spend.used) + ("" if spend.limit is None else f" of {spend.limit:,g}")
        for name, spend in chat.budget().items()
        if spend.limit is not None or (spend.used and name in ("calls", "tokens", "cost"))
    ]


def toolbar(chat: Chat) -> str:
    waiting = [id for id in chat.runs() if chat.ledger.pauses.open(id)]
    parts = [chat.name and f"chat {chat.name}", chat.options.model or "no model", *spending(chat)]
    parts += ["--yes"] if chat.options.yes else []
    parts += [f"waiting for you: {' '.join(waiting[-3:])}"] if waiting else []
    return plain(" · ".join(filter(None, parts)))


def farewell(chat: Chat) -> None:
    if chat.id:
        err.print(f"To pick this up: signoff chat {chat.name}", style="dim", soft_wrap=True)
