"""One sitting at a chat: read a line, act on it, and follow each run that it starts."""

import os
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import closing, redirect_stdout, suppress
from importlib import import_module
from typing import Any

from rich.text import Text

from signoff.agents.model.spec import PROVIDERS, parse_model
from signoff.api.chat import Chat
from signoff.api.client import Client, Fields
from signoff.cli import session
from signoff.cli.chat import display
from signoff.cli.chat.commands import ON_A_RUN, OWN, PASSED_ON, STARTING, Commands
from signoff.cli.screen import err, is_interactive, out, plain, print_json
from signoff.nodes.chat import memory
from signoff.state.chat import CHANGES, SUPERVISOR, Line, Stop, is_command, join, split
from signoff.state.errors import BadInput, SignoffError, nearest
from signoff.tools.process import in_thread

ALIASES = {"exit": "/quit", "quit": "/quit", "/exit": "/quit", "/q": "/quit", "help": "/help", "?": "/help"}
REFUSED = 2
HINTS = {
    session.EXIT["waiting"]: "Or here: /approve, /edit, /reject or /answer. /resume shows it again.",
    session.INTERRUPTED: "Or here: /resume",
}


def sit(name: str | None, flags: Fields, *, listing: bool, json: bool) -> int:
    """The exit code."""
    client = Client()
    if listing:
        records = client.ledger.runs.chats()
        rows = [{"chat": r.id, "name": r.team or None, "title": r.title, "updated": r.updated} for r in records]
        print_json(rows) if json else out.print(display.chats(records))
        return 0
    with closing(Chat(client, name, flags)) as chat:
        try:
            os.chdir(chat.folder)
        except OSError as error:
            raise BadInput(
                f"This chat works in {chat.folder}: {error.strerror}. Its runs are in `signoff list`."
            ) from None
        if is_interactive() and not json:
            return Sitting(chat).at_terminal()
        with redirect_stdout(sys.stderr if json else sys.stdout):
            code = Sitting(chat).from_input()
        if json:
            print_json(_document(chat))
        return code


def _document(chat: Chat) -> dict[str, Any]:
    return {
        "chat": chat.id,
        "lines": [line.plain() for line in chat.lines()],
        "runs": [chat.client.get(id).plain() for id in chat.runs()],
        "budget": {name: spend.plain() for name, spend in chat.budget().items()},
    }


class Sitting:
    def __init__(self, chat: Chat) -> None:
        self.chat, self.commands = chat, Commands()
        self.display = display.Display(self.commands)
        self.to_confirm: str | None = None
        self.current = next(reversed(chat.runs()), None)
        """The run that a command means when it names none."""
        self.seen: dict[str, list[str]] = {}
        """The digests of what each run waited for, when it was last on the screen."""
        self.paused = self.leaving = False
        self._loader = threading.Thread(target=self._load, daemon=True)

    def at_terminal(self) -> int:
        from signoff.cli.chat.editor import open_editor

        editor, draft = open_editor(self.commands, self.chat, self._warm_up), ""
        self._leave_when_told()
        out.print(display.welcome(self.chat))
        self._attempt("/resume" if self._unfinished() else "")
        while not self.leaving:
            out.print()
            try:
                text = editor.prompt(self._prompt(draft), default=draft, bottom_toolbar=display.toolbar(self.chat))
            except KeyboardInterrupt:
                if self.leaving:
                    break
                if not (text := "no" if self.to_confirm else ""):
                    out.print("Ctrl-D or /quit leaves.", style="dim")
            except EOFError:
                break
            editing = self.to_confirm and text.strip().lower() in ("e", "edit")
            draft = self.to_confirm or "" if editing else ""
            if not editing and not self._attempt(text):
                break
        self._farewell()
        return 0

    def from_input(self) -> int:
        """Each line is a message."""
        if sys.stdin and sys.stdin.isatty():
            err.print("Each line is a message, and Ctrl-D ends the input.", style="dim")
        if self.chat.mid_turn:
            self._attempt("/resume")
        try:
            for data in sys.stdin.buffer if sys.stdin else []:
                if text := data.decode("utf-8-sig", "replace").strip():
                    out.print(display.said(Line(kind="person", text=text)), soft_wrap=True)
                if not self._attempt(text) or self.paused:
                    break
        except KeyboardInterrupt:
            self.paused = True
        if not self.chat.id and not self.display.complained:
            err.print("With no terminal, each line of input is a message. `signoff --help` lists the commands.")
        self._farewell()
        return self._exit_code()

    def _exit_code(self) -> int:
        if self.paused or self.display.complained:
            return session.INTERRUPTED if self.paused else REFUSED
        status = self.chat.client.get(self.current).status if self.current and self.seen else "done"
        return 0 if status == "cancelled" else session.EXIT.get("waiting" if self.to_confirm else status, 1)

    def _leave_when_told(self) -> None:
        """SIGTERM and a closed terminal pause the work as Ctrl-C does, and then end the sitting."""

        def leave(*_: object) -> None:
            self.leaving = True
            signal.raise_signal(signal.SIGINT)

        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), leave)

    def _prompt(self, draft: str) -> str:
        if self.to_confirm and not draft:
            return "Run it? [y]es, [e]dit, [n]o, or say what to change: "
        return "> " if self.chat.speaker == SUPERVISOR else f"{self.chat.speaker}> "

    def _unfinished(self) -> bool:
        return self.chat.mid_turn or bool(
            self.current and self.chat.client.get(self.current).status in ("waiting", "interrupted")
        )

    def _farewell(self) -> None:
        if self.chat.id:
            err.print(f"To pick this up: signoff chat {self.chat.name}", style="dim", soft_wrap=True)

    def _warm_up(self) -> None:
        """Import the graph while the first message is being typed."""
        if self._loader.ident is None:
            self._loader.start()

    def _load(self) -> None:
        modules = ["signoff.api.checkpoints", "signoff.graphs.chat"]
        if model := self.chat.options.model:
            modules += ["signoff.agents.model.conversation", PROVIDERS[parse_model(model).provider].package]
        with suppress(ImportError):  # whoever needs the module says so
            for module in modules:
                import_module(module)

    def _attempt(self, text: str) -> bool:
        """Whether the sitting goes on."""
        text = ALIASES.get(text.strip().lower(), text.strip())
        if text == "/quit":
            return False
        try:
            if text:
                self._act(text)
        except KeyboardInterrupt:
            self.paused = True
            err.print("\nPaused. /resume goes on.", style="dim")
        except SignoffError as error:
            self.display.show(Line(kind="error", text=str(error)))
        return True

    def _act(self, text: str) -> None:
        words = split(text.removeprefix("/"))
        if words[:1] == ["signoff"] and words[1:2] and words[1] in self.commands.known:  # a hint, pasted
            words = words[1:]
        elif not is_command(text):
            return self._send(text)
        name, *arguments = words
        if name not in self.commands.about:
            raise BadInput(f"There is no command /{name}. {nearest(name, self.commands.about)} /help lists them.")
        if {"-h", "--help"} & set(arguments):
            name, arguments = "help", [name]
        if name in OWN and name != "back":
            return self._own(name, arguments)
        if name == "resume" and arguments in ([], [self.current]) and self.chat.mid_turn:
            return self._carry(self.chat.go_on(self.display))
        if name in (*ON_A_RUN, *CHANGES):
            arguments = self._with_run(name, arguments)
        if name not in PASSED_ON and not (name == "run" and "--dry-run" in arguments):
            return self._send("/" + join([name, *arguments]))
        return self._pass_on(name, arguments)

    def _pass_on(self, name: str, arguments: list[str]) -> None:
        """An approval binds to what this sitting showed, in case the run has been revised from elsewhere since."""
        run = self.chat.ledger.runs.find(arguments[0]).id if name in ON_A_RUN else None
        if name == "approve" and len(seen := self.seen.get(run or "", [])) == 1 and len(arguments) == 1:
            arguments = [*arguments, "--digest", *seen]
        if self._loader.is_alive():
            self._loader.join()
        self.paused = self.commands.run(name, arguments) == session.INTERRUPTED
        if run and name != "trace":
            self._shown(run)

    def _shown(self, run: str) -> None:
        self.current = run
        self.seen[run] = [pause.ask.digest for pause in self.chat.ledger.pauses.open(run)]

    def _with_run(self, name: str, arguments: list[str]) -> list[str]:
        """The arguments, beginning with a run. After /answer and /reject, other words are the answer or the reason."""
        first = arguments[0] if arguments else "-"
        worded = name in ("answer", "reject")
        if worded and first == "last" and arguments[1:] and not arguments[1].startswith("--"):
            raise BadInput(
                "'last' could be the run or your first word. Give the run's id, or put your words in quotes."
            )
        if first == "last" or (
            any(run.id == first for run in self.chat.ledger.runs.all()) if worded else first[:1] != "-"
        ):
            run, *arguments = arguments
        elif not (run := self.current or ""):
            raise BadInput(f"Which run? Name one, as in /{name} RUN. /list shows them.")
        if worded and arguments and not any(word.startswith("--") for word in arguments):
            arguments = ["--" if name == "answer" else "--why", " ".join(arguments)]
        return [run, *arguments]

    def _own(self, name: str, arguments: list[str]) -> None:
        chat = self.chat
        if name in ("model", "budget"):
            flags = ["--model", *arguments] if name == "model" and arguments else arguments
            chat.configure(self.commands.parse("chat", flags)[2])
            spent = " · ".join(display.spending(chat)) or "Nothing is spent, and no limit is set."
            out.print(plain(spent if name == "budget" else chat.options.model or display.NO_MODEL))
        elif name == "evidence":
            if not (ids := memory.evidence_ids(arguments)):
                raise BadInput("Give an evidence id from a reply, as in /evidence k3x9a2:1f0c9b")
            out.print(*(display.evidence(memory.evidence(chat.client.get(id[:6]), id)) for id in ids))
        elif name == "history":
            out.print(*map(display.said, chat.lines()), sep="\n")
        elif name == "chats":
            out.print(display.chats(chat.ledger.runs.chats()))
        elif arguments and (about := arguments[0].lstrip("/")) in self.commands.known:
            self.commands.run(about, ["--help"])
        else:
            out.print(display.help(self.commands, chat))

    def _send(self, text: str) -> None:
        if is_command(text) and split(text[1:])[0] in STARTING:
            self.current = None  # if it is refused, a bare /approve must not fall to an older run
        self._carry(self.chat.send(text, self.display, self.to_confirm))

    def _carry(self, step: Coroutine[Any, Any, Stop | None]) -> None:
        """Take the turn to its end, or to a command that the person must confirm."""
        self.to_confirm = None
        while (stop := self._wait_for(step)) and stop.follow:
            self.current = stop.follow
            code = session.follow(self.chat.client, stop.follow, json=False)
            self._shown(stop.follow)
            if here := HINTS.get(code):
                err.print(here, style="dim")
            if code == session.INTERRUPTED or self.leaving:
                self.paused = True
                return
            step = self.chat.go_on(self.display, followed=True)
        if stop and stop.confirm:
            self.to_confirm = stop.confirm
            out.print(Text.assemble(("Proposed: ", "bold yellow"), plain(stop.confirm)), soft_wrap=True)
            if not is_interactive():
                out.print("It runs only if the next line is: y")

    def _wait_for(self, step: Coroutine[Any, Any, Stop | None]) -> Stop | None:
        async def once_loaded() -> Stop | None:
            self._warm_up()
            await in_thread(self._loader.join)
            return await step

        with closing(step):
            return session.wait_for(self.display.during(once_loaded()))
