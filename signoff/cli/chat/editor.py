"""The prompt: history, and completion of commands, flags, runs and paths."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.styles import Style

from signoff.chat.state import CHANGES, is_command
from signoff.chat.thread import Chat
from signoff.cli import draw
from signoff.cli.chat import commands
from signoff.cli.chat.commands import NAMES, ON_A_RUN
from signoff.graphs import registry
from signoff.teams.do.project import secret_in
from signoff.tools import secrets

STYLE = Style.from_dict({"prompt": "bold ansicyan", "bottom-toolbar": "noreverse ansibrightblack"})
MOST_RUNS = 20


class History(FileHistory):
    """It keeps no one-letter reply, and no line that holds a key."""

    def store_string(self, string: str) -> None:
        if len(string) > 1 and not (secrets.find(string) or secret_in(string, Path.cwd())):
            super().store_string(string)


class Completions(Completer):
    def __init__(self, chat: Chat) -> None:
        self.chat = chat

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        word = re.split(r"(?<!\\)\s|[=\"']", text)[-1]
        offered = [(name, about) for name, about in self._offers(text, word) if name.startswith(word)]
        yield from (Completion(name, -len(word), display_meta=draw.line(about, 70)) for name, about in offered)
        if complete_event.completion_requested and not offered:
            yield from _paths(word, complete_event)

    def _offers(self, text: str, word: str) -> Iterator[tuple[str, str]]:
        name, *rest = text[1:].split(" ")
        if text.startswith("/") and not rest:
            yield from ((f"/{name}", commands.about(name)) for name in NAMES if name.startswith(word[1:]))
        elif not is_command(text):
            return
        elif word.startswith("-"):
            yield from commands.options(self._team(rest[0]) if name in CHANGES else name).items()
        elif name == "help":
            yield from ((name, commands.about(name)) for name in NAMES)
        elif name in (*ON_A_RUN, *CHANGES) and len(rest) == 1:
            yield from ((run.id, run.title) for run in self.chat.ledger.runs.all()[:MOST_RUNS])

    def _team(self, run: str) -> str:
        """The command of the run that is named, or else of the chat's latest."""
        runs = self.chat.ledger.runs
        ids = [run] if runs.exists(run) else self.chat.runs()[-1:]
        kinds = [runs.get(id).kind for id in ids]
        return next((name for name, kind in registry.COMMANDS.items() if kind in kinds), "")


def _paths(word: str, event: CompleteEvent) -> Iterator[Completion]:
    typed = word.replace("\\ ", " ")
    for found in PathCompleter(expanduser=True).get_completions(Document(typed), event):
        if not found.display_text.startswith(".") or typed.rpartition("/")[2]:
            ending = "/" if found.display_text.endswith("/") else ""
            yield Completion(found.text.replace(" ", "\\ ") + ending, display=found.display)


def open_editor(chat: Chat, on_typing: Callable[[], None]) -> PromptSession[str]:
    history = chat.client.home / "history"
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline())
    session: PromptSession[str] = PromptSession(
        history=History(history),
        completer=Completions(chat),
        auto_suggest=AutoSuggestFromHistory(),
        key_bindings=keys,
        style=STYLE,
        reserve_space_for_menu=6,
    )
    session.default_buffer.on_text_changed += lambda _: on_typing()
    return session
