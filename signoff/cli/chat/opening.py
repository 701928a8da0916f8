"""Opening a chat, at a terminal or on a pipe. Only what the prompt needs is imported before it is drawn."""

import os
import sys
from contextlib import closing, redirect_stdout
from typing import Any

from signoff.api.client import Client, Fields
from signoff.chat.thread import Chat
from signoff.cli.screen import is_interactive, out, print_json
from signoff.state.errors import BadInput


def sit(name: str | None, flags: Fields, *, json: bool) -> int:
    """The exit code."""
    with closing(Chat(Client(), name, flags)) as chat:
        try:
            os.chdir(chat.folder)
        except OSError as error:
            problem = f"This chat works in {chat.folder}: {error.strerror}."
            raise BadInput(f"{problem} Its runs are in `signoff list`.") from None
        if is_interactive() and not json:
            from signoff.cli.chat.terminal import Terminal

            Terminal(chat).converse()
            return 0
        from signoff.cli.chat.piped import read_messages

        with redirect_stdout(sys.stderr if json else sys.stdout):
            code = read_messages(chat)
        if json:
            print_json(_document(chat))
        return code


def list_chats(*, json: bool) -> None:
    from signoff.cli.chat.own import chats_table

    chats = Client().ledger.runs.chats()
    if json:
        print_json([{"chat": c.id, "name": c.team or None, "title": c.title, "updated": c.updated} for c in chats])
    else:
        out.print(chats_table(chats))


def _document(chat: Chat) -> dict[str, Any]:
    return {
        "chat": chat.id,
        "lines": [line.plain() for line in chat.lines()],
        "runs": [chat.client.get(id).plain() for id in chat.runs()],
        "budget": {name: spend.plain() for name, spend in chat.budget().items()},
    }
