"""A chat with no terminal: each line of input is a message, and nothing is asked inline."""

import os
import stat
import sys
from collections.abc import Iterator
from typing import IO

from signoff.api.chat import Chat
from signoff.cli import session
from signoff.cli.chat import display
from signoff.cli.chat.loader import Loader
from signoff.cli.chat.sitting import Sitting
from signoff.cli.screen import err, out
from signoff.state.chat import Line
from signoff.tools.text import decode

REFUSED = 2


def read_messages(chat: Chat) -> int:
    """The exit code."""
    sitting = Sitting(chat, Loader(chat.options.model))
    if chat.mid_turn:
        sitting.hear("/resume")
    try:
        for text in _lines():
            out.print(display.said(Line(kind="person", text=text)), soft_wrap=True)
            sitting.hear(text)
            if sitting.leaving or sitting.paused:
                break
    except KeyboardInterrupt:
        sitting.paused = True
    if not chat.id and not sitting.display.complained:
        err.print("With no terminal, each line of input is a message. `signoff --help` lists the commands.")
    display.farewell(chat)
    return _exit_code(sitting)


def _lines() -> Iterator[str]:
    """A file is read as any text file is. A pipe is read line by line, because its writer may wait for each reply."""
    if not sys.stdin:
        return
    if sys.stdin.isatty():
        err.print("Each line is a message, and Ctrl-D ends the input.", style="dim")
    source = sys.stdin.buffer
    for data in [source.read()] if _is_file(source) else source:
        yield from filter(None, map(str.strip, decode(data, "The input").split("\n")))


def _is_file(source: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(source.fileno()).st_mode)
    except OSError:
        return False


def _exit_code(sitting: Sitting) -> int:
    if sitting.paused:
        return session.INTERRUPTED
    if sitting.display.complained:
        return REFUSED
    if sitting.to_confirm:
        return session.EXIT["waiting"]
    if not (sitting.current and sitting.seen):
        return 0
    status = sitting.chat.client.get(sitting.current).status
    return 0 if status == "cancelled" else session.EXIT.get(status, 1)
