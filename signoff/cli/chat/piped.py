"""A chat with no terminal: each line of input is a message, and nothing is asked inline."""

import os
import stat
import sys
from collections.abc import Iterator
from typing import IO

from signoff.chat.state import Line
from signoff.chat.thread import Chat
from signoff.cli import session
from signoff.cli.chat import display
from signoff.cli.chat.loader import Loader
from signoff.cli.chat.session import ChatSession
from signoff.cli.screen import err, out
from signoff.tools.secrets import redact
from signoff.tools.text import decode

REFUSED = 2


def read_messages(chat: Chat) -> int:
    """The exit code."""
    chat_session = ChatSession(chat, Loader(chat.options.model))
    if chat.mid_turn:
        chat_session.handle("/resume")
    try:
        for text in _lines():
            out.print(display.said(Line(kind="person", text=redact(text))), soft_wrap=True)
            chat_session.handle(text)
            if chat_session.leaving or chat_session.paused:
                break
    except KeyboardInterrupt:
        chat_session.paused = True
    if not chat.id and not chat_session.display.complained:
        err.print("With no terminal, each line of input is a message. `signoff --help` lists the commands.")
    display.farewell(chat)
    return _exit_code(chat_session)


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


def _exit_code(chat_session: ChatSession) -> int:
    if chat_session.paused:
        return session.INTERRUPTED
    if chat_session.display.complained:
        return REFUSED
    if chat_session.to_confirm:
        return session.EXIT["waiting"]
    if not (chat_session.current and chat_session.seen):
        return 0
    status = chat_session.chat.client.get(chat_session.current).status
    return 0 if status == "cancelled" else session.EXIT.get(status, 1)
