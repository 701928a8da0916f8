"""Slash commands are the command line's own commands, so that no flag is declared twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from os.path import expanduser
from typing import Any, cast, get_args

import typer

from signoff.api.client import Fields
from signoff.cli import main
from signoff.graphs import registry
from signoff.state.chat import CHANGES, Flag, Form
from signoff.state.errors import BadInput, nearest

TEAM_COMMANDS = registry.COMMANDS
STARTING = (*TEAM_COMMANDS, "demo", *CHANGES)
"""These go through the chat's graph, which keeps their runs."""
ON_A_RUN = ("approve", "reject", "edit", "answer", "drop", "show", "trace", "resume", "cancel")
PASSED_ON = (*ON_A_RUN, "list", "check", "cases")
"""These run just as they do in a shell."""
OWN = {
    "evidence": "Show the quote that an evidence id stands for.",
    "back": "Take the conversation back from a specialist.",
    "model": "Show the model, or set it: PROVIDER:NAME [--base-url URL].",
    "budget": "Show spending, or set limits: --max-calls N, --max-cost USD and the like.",
    "history": "Show all that was said in this chat.",
    "chats": "List past chats.",
    "help": "List the teams and commands. /help NAME shows one's flags.",
    "quit": "Leave. The chat and its runs are kept.",
}
TYPES: dict[type, Any] = {bool: "boolean", int: "integer", float: "number"}


class Commands:
    def __init__(self) -> None:
        self.root = cast(Any, typer.main.get_command(main.build()))
        self.known = {name: self.root.commands[name] for name in (*STARTING, *PASSED_ON)}
        self.about = {name: _first_line(command) for name, command in self.known.items()} | OWN
        shared = {param.name for param in self.root.commands["chat"].params} | {"dry_run"}
        self.forms = {
            name: Form(name=name, kind=kind, about=self.about[name], flags=_flags(self.known[name], shared))
            for name, kind in TEAM_COMMANDS.items()
        }

    def parse(self, command: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
        """What a command that starts a team was given. Words before its first flag are one argument, unquoted too."""
        if command not in (*self.forms, "demo", "chat"):
            raise BadInput(f"/{command} starts no team. {nearest(command, self.forms)}")
        leading = list(takewhile(lambda word: not word.startswith("-"), arguments))
        words = [*([" ".join(leading)] if leading else []), *arguments[len(leading) :]]
        parsed: list[tuple[str, Fields, Fields]] = []
        with suppress(typer.Exit):
            self._invoke(command, words, obj=lambda *given: parsed.append(given[:3]), help_option_names=[])
        if not parsed:
            raise BadInput("With those flags, no run starts.")
        return parsed[0]

    def run(self, command: str, arguments: Sequence[str]) -> int:
        """The exit code."""
        try:
            self._invoke(command, arguments, help_option_names=["-h", "--help"])
        except typer.Exit as exit:
            return exit.exit_code
        return 0

    def _invoke(self, name: str, arguments: Sequence[str], **settings: Any) -> None:
        command = self.root.commands[name]
        words = [expanduser(word) if word.startswith("~/") else word for word in arguments]  # noqa: PTH111
        with _usage_errors(name), command.make_context(f"/{name}", words, **settings) as context:
            command.invoke(context)

    def options(self, command: str) -> list[Any]:
        params = self.known[command].params if command in self.known else []
        return [param for param in params if param.opts[0].startswith("-")]


@contextmanager
def _usage_errors(name: str) -> Iterator[None]:
    try:
        yield
    except typer.TyperException as error:
        said = getattr(error, "format_message", error.__str__)().rstrip(".")
        raise BadInput(f"{said}. /help {name if name != 'chat' else ''}".rstrip() + " says more.") from None


def _first_line(command: Any) -> str:
    return str(command.help or "").strip().partition("\n")[0]


def _flags(command: Any, shared: set[str]) -> list[Flag]:
    def of(param: Any) -> Flag:
        annotation = param.type_descriptor.annotation
        item = next(iter(get_args(annotation)), annotation)
        return Flag(
            name=param.opts[0].lstrip("-").replace("-", "_"),
            flag=param.opts[0] if param.opts[0].startswith("-") else None,
            help=": ".join(filter(None, [param.metavar, param.help])),
            type=TYPES.get(item, "string"),
            repeats=param.multiple,
        )

    return [of(param) for param in command.params if param.name not in shared]
