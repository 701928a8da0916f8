"""A chat at a terminal: prompt, and hand each line to the sitting."""

import signal
from functools import cached_property
from typing import TYPE_CHECKING

from signoff.chat.state import SUPERVISOR
from signoff.chat.thread import Chat
from signoff.cli.chat import display
from signoff.cli.chat.editor import open_editor
from signoff.cli.chat.loader import Loader
from signoff.cli.screen import out

if TYPE_CHECKING:
    from signoff.cli.chat.session import ChatSession


class Terminal:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.loader = chat, Loader(chat.options.model)
        self.editor = open_editor(chat, on_typing=self.loader.start)

    @cached_property
    def chat_session(self) -> "ChatSession":
        """Made when the first line is heard, so that its imports do not delay the prompt."""
        from signoff.cli.chat.session import ChatSession

        return ChatSession(self.chat, self.loader)

    def converse(self) -> None:
        self._leave_when_told()
        out.print(display.welcome(self.chat))
        text = "/resume" if self._unfinished() else self._read()
        while text is not None:
            self.chat_session.handle(text)
            if self.chat_session.leaving:
                break
            text = self._confirm(self.chat_session.to_confirm) if self.chat_session.to_confirm else self._read()
        display.farewell(self.chat)

    def _unfinished(self) -> bool:
        runs = self.chat.runs()
        status = self.chat.client.get(runs[-1]).status if runs else None
        return self.chat.mid_turn or status in ("waiting", "interrupted")

    def _read(self, prompt: str = "", *, draft: str = "", on_ctrl_c: str = "") -> str | None:
        """None when the person leaves."""
        prompt = prompt or ("> " if self.chat.speaker == SUPERVISOR else f"{self.chat.speaker}> ")
        try:
            out.print()
            return self.editor.prompt(prompt, default=draft, bottom_toolbar=display.toolbar(self.chat))
        except EOFError:
            return None
        except KeyboardInterrupt:
            if self.chat_session.leaving:
                return None
            if not on_ctrl_c:
                out.print("Ctrl-D or /quit leaves.", style="dim")
            return on_ctrl_c

    def _confirm(self, command: str) -> str | None:
        reply = self._read("Run it? [y]es, [e]dit, [n]o, or say what to change: ", on_ctrl_c="no")
        if reply and reply.strip().lower() in ("e", "edit"):
            return self._read(draft=command, on_ctrl_c="no")
        return reply

    def _leave_when_told(self) -> None:
        """SIGTERM and a closed terminal pause the work as Ctrl-C does, and then end the sitting."""

        def leave(*_: object) -> None:
            self.chat_session.leaving = True
            signal.raise_signal(signal.SIGINT)

        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), leave)
