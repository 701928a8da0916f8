"""One sitting at a chat: act on each line, and follow each run that it starts."""

from collections.abc import Coroutine
from contextlib import closing
from typing import Any

from rich.text import Text

from signoff.chat.state import CHANGES, Line, Stop, is_command
from signoff.chat.thread import Chat
from signoff.cli import session
from signoff.cli.chat import commands, own
from signoff.cli.chat.commands import NAMES, ON_A_RUN, PASSED_ON, SHARED, STARTING
from signoff.cli.chat.display import Display
from signoff.cli.chat.loader import Loader
from signoff.cli.screen import err, is_interactive, out, plain
from signoff.state.commands import join, split
from signoff.state.errors import BadInput, SignoffError, nearest
from signoff.state.runs import Pause
from signoff.tools.concurrency import in_thread

ALIASES = {"exit": "/quit", "quit": "/quit", "/exit": "/quit", "/q": "/quit", "help": "/help", "?": "/help"}
HINTS = {
    session.EXIT["waiting"]: "Or here: /approve, /edit, /reject or /answer. /resume shows it again.",
    session.INTERRUPTED: "Or here: /resume",
}

Step = Coroutine[Any, Any, Stop | None]


class ChatSession:
    def __init__(self, chat: Chat, loader: Loader) -> None:
        self.chat, self.loader = chat, loader
        self.display = Display()
        self.to_confirm: str | None = None
        """The command that the next line answers."""
        self.current = next(reversed(chat.runs()), None)
        """The run that a command means when it names none."""
        self.seen: dict[str, list[Pause]] = {}
        """What each run waited for, when it was last on the screen."""
        self.paused = self.leaving = False

    def handle(self, text: str) -> None:
        text = text.encode(errors="replace").decode().strip()  # a terminal may send bytes that are no text
        text = ALIASES.get(text.lower(), text)
        try:
            if words := _command(text):
                self._obey(words[0], words[1:])
            elif text:
                self._send(text)
        except KeyboardInterrupt:
            self.paused = True
            err.print("\nPaused. /resume goes on.", style="dim")
        except SignoffError as error:
            self.display.show(Line(kind="error", text=str(error)))

    def _obey(self, name: str, arguments: list[str]) -> None:
        if name not in NAMES:
            raise BadInput(f"There is no command /{name}. {nearest(name, NAMES)} /help lists them.")
        if {"-h", "--help"} & set(arguments):
            name, arguments = "help", [name]
        if name == "quit":
            self.leaving = True
        elif name in own.ACTIONS:
            own.ACTIONS[name](self.chat, arguments)
        elif name == "resume" and arguments in ([], [self.current]) and self.chat.mid_turn:
            self._carry(self.chat.go_on(self.display))
        elif name in PASSED_ON or (name == "run" and "--dry-run" in arguments):
            self._pass_on(name, self._with_run(name, arguments))
        else:
            message = "/" + join([name, *self._with_run(name, arguments)])
            if name in STARTING:
                self.current = None  # if it is refused, a bare /approve must not fall to an older run
            self._send(message)

    def _with_run(self, name: str, arguments: list[str]) -> list[str]:
        """The arguments, beginning with a run if the command takes one."""
        if name in ("answer", "reject"):
            return self._with_run_and_words(name, arguments)
        if name not in (*ON_A_RUN, *CHANGES) or (arguments and self._names_run(name, arguments[0])):
            return arguments
        return [self._current(name), *arguments]

    def _names_run(self, name: str, word: str) -> bool:
        """After /drop, a word may also be a task."""
        return self._is_run(word) if name == "drop" else not word.startswith("-")

    def _with_run_and_words(self, name: str, arguments: list[str]) -> list[str]:
        """Words with no flag among them are the answer, or the reason."""
        named = bool(arguments) and self._is_run(arguments[0])
        run, words = (arguments[0], arguments[1:]) if named else (self._current(name), arguments)
        if run == "last" and words and not words[0].startswith("--"):
            raise BadInput("'last' could be the run or your first word. Give the run's id, or quote your words.")
        if words and not any(word.startswith("--") for word in words):
            return [run, "--" if name == "answer" else "--why", " ".join(words)]
        return [run, *words]

    def _is_run(self, word: str) -> bool:
        return word == "last" or self.chat.ledger.runs.exists(word)

    def _current(self, name: str) -> str:
        if not self.current:
            raise BadInput(f"Which run? Name one, as in /{name} RUN. /list shows them.")
        return self.current

    def _pass_on(self, name: str, arguments: list[str]) -> None:
        """An approval binds to what this sitting showed, in case the run has been revised from elsewhere since."""
        run = self.chat.ledger.runs.find(arguments[0]).id if name in ON_A_RUN else ""
        seen = self.seen.get(run, [])
        named = {word.removeprefix("--id=") for word in arguments[1:]}
        meant = [pause for pause in seen if len(seen) == 1 or named & {pause.id, pause.ask.task}]
        if name == "approve" and len(meant) == 1 and not any(word.startswith("--digest") for word in named):
            arguments = [run, *arguments[1:], "--digest", meant[0].ask.digest]
        self.loader.wait()
        self.paused = commands.run(name, arguments) == session.INTERRUPTED
        if run and name != "trace":
            self._shown(run)

    def _shown(self, run: str) -> None:
        self.current = run
        self.seen[run] = self.chat.ledger.pauses.open(run)

    def _send(self, text: str) -> None:
        self._carry(self.chat.send(text, self.display, self.to_confirm))

    def _carry(self, step: Step) -> None:
        """Take the turn to its end, or to a command that the person must confirm."""
        self.to_confirm = None
        while (stop := self._wait_for(step)) and stop.follow:
            if self._follow(stop.follow) == session.INTERRUPTED or self.leaving:
                self.paused = True
                return
            step = self.chat.go_on(self.display, followed=True)
        if stop and stop.confirm:
            self.to_confirm = stop.confirm
            out.print(Text.assemble(("Proposed: ", "bold yellow"), plain(stop.confirm)), soft_wrap=True)
            if not is_interactive():
                out.print("It runs only if the next line is: y")

    def _follow(self, run: str) -> int:
        self.current = run
        code = session.follow(self.chat.client, run, json=False)
        self._shown(run)
        if hint := HINTS.get(code):
            err.print(hint, style="dim")
        return code

    def _wait_for(self, step: Step) -> Stop | None:
        async def once_loaded() -> Stop | None:
            self.loader.start()
            await in_thread(self.loader.wait)
            return await step

        with closing(step):
            return session.wait_for(self.display.during(once_loaded()))


def _command(text: str) -> list[str]:
    """The words of a slash command, or of a shell command that was pasted from a hint. Other text has none."""
    if is_command(text):
        return split(text[1:])
    words = split(text)
    return words[1:] if len(words) > 1 and words[0] == "signoff" and words[1] in SHARED else []
