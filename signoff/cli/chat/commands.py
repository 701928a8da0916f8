"""Slash commands are the command line's own commands, so that no flag is declared twice."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from os.path import expanduser
from typing import Any, cast

import typer

from signoff.api.client import Fields
from signoff.chat.state import CHANGES
from signoff.cli import main
from signoff.graphs import registry
from signoff.state.errors import BadInput, nearest

TEAMS = (*registry.COMMANDS, "demo")
STARTING = (*TEAMS, *CHANGES)
"""These go through the chat's graph, which keeps their runs."""
ON_A_RUN = ("approve", "reject", "edit", "answer", "settle", "drop", "show", "trace", "resume", "cancel")
PASSED_ON = (*ON_A_RUN, "list", "check", "cases")
"""These run just as they do in a shell."""
SHARED = (*STARTING, *PASSED_ON)
OWN = {
    "evidence": "Show the quote that an evidence id stands for.",
    "back": "Drop the request that a team is asking about.",
    "model": "Show the model, or set it: PROVIDER:NAME [--base-url URL].",
    "budget": "Show spending, or set limits: --max-calls N, --max-cost USD and the like.",
    "history": "Show all that was said in this chat.",
    "chats": "List past chats.",
    "help": "List the teams and commands.",
    "quit": "Leave. The chat and its runs are kept.",
}
NAMES = (*SHARED, *OWN)


def about(name: str) -> str:
    return OWN.get(name) or str(_command(name).help).strip().partition("\n")[0]


def options(name: str) -> dict[str, str]:
    """Each of a command's flags, and its help."""
    params = _command(name).params if name in SHARED else []
    return {flag: param.help or "" for param in params if (flag := _flag(param))}


def parse(command: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
    """What a command that starts a team was given. Words before its first flag are one argument, unquoted too."""
    if command not in TEAMS:
        raise BadInput(f"/{command} starts no team. {nearest(command, TEAMS)}")
    leading = list(takewhile(lambda word: not word.startswith("-"), arguments))
    return _parse(command, [" ".join(leading), *arguments[len(leading) :]] if leading else arguments)


def settings(arguments: Sequence[str]) -> Fields:
    """The model and limits that these flags set."""
    _, fields, options = _parse("chat", arguments)
    if fields:
        raise BadInput("Set each with its flag, as in /budget --max-calls 50 --max-cost 2")
    return options


def run(command: str, arguments: Sequence[str]) -> int:
    """The exit code."""
    try:
        _invoke(command, arguments, help_option_names=["-h", "--help"])
    except typer.Exit as exit:
        return exit.exit_code
    return 0


@cache
def _command(name: str) -> Any:
    """Each is built when it is first needed, which is after the prompt has been drawn."""
    return cast(Any, typer.main.get_command(main.build([name]))).commands[name]


def _parse(name: str, arguments: Sequence[str]) -> tuple[str, Fields, Fields]:
    parsed: list[tuple[str, Fields, Fields]] = []
    with suppress(typer.Exit):
        _invoke(name, arguments, obj=lambda *given: parsed.append(given[:3]), help_option_names=[])
    if not parsed:
        raise BadInput("With those flags, no run starts.")
    return parsed[0]


def _invoke(name: str, arguments: Sequence[str], **settings: Any) -> None:
    command = _command(name)
    words = [expanduser(word) if word.startswith("~/") else word for word in arguments]  # noqa: PTH111
    try:
        with command.make_context(f"/{name}", words, **settings) as context:
            command.invoke(context)
    except typer.TyperException as error:
        said = getattr(error, "format_message", error.__str__)().rstrip(".")
        raise BadInput(f"{said}. {'/help' if name == 'chat' else f'/help {name}'} says more.") from None


def _flag(param: Any) -> str | None:
    return str(param.opts[0]) if param.opts[0].startswith("-") else None
