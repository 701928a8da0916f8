"""The `signoff` command. Modules that it names import nothing heavy until a command runs."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from signoff.graphs import registry
from signoff.state.errors import BadInput, SignoffError, explain_path

PANELS = {
    "Start": {
        "chat": "chat",
        **dict.fromkeys(registry.COMMANDS, "start"),
        "run": "run",
        "check": "check",
    },
    "Set up": {name: name for name in ("demo", "doctor", "init")},
    "Read": {**dict.fromkeys(["list", "show", "trace"], "read"), "export": "settle"},
    "Decide": {**dict.fromkeys(["approve", "reject", "edit", "answer"], "decide"), "settle": "settle", "drop": "drop"},
    "Control": dict.fromkeys(["resume", "revise", "fork", "cancel", "prune"], "control"),
    "More": {name: name for name in ("serve", "people", "mcp", "worker", "eval", "cases")},
}
"""By panel of the help: each command, and the module of this package that holds it."""
COMMANDS = {name: (module, panel) for panel, entries in PANELS.items() for name, module in entries.items()}
PASS_FLAGS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


class _PlainSwitches:
    """Typer's help writes `--json <bool>`, though a switch takes no value."""

    def get_params(self, ctx: Any) -> Any:
        params = super().get_params(ctx)  # type: ignore[misc]
        for switch in (param for param in params if getattr(param, "is_flag", False)):
            switch.metavar = ""
        return params


class _Command(_PlainSwitches, TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Typer keeps a docstring's line breaks, which then fall anywhere in a narrower terminal."""
        self.help = "\n\n".join(part.replace("\n", " ") for part in (self.help or "").split("\n\n"))
        super().format_help(ctx, formatter)


class _Group(_PlainSwitches, TyperGroup):
    pass


def build(names: Iterable[str] = COMMANDS, *, only_listed: bool = False) -> typer.Typer:
    """`only_listed` is for the main help, which needs no team's flags and so none of their imports."""
    app = typer.Typer(
        cls=_Group,
        help="Agents do the work, evidence decides, you sign off. Try: signoff demo",
        pretty_exceptions_enable=False,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        module, panel = COMMANDS[name]
        if only_listed and (kind := registry.COMMANDS.get(name)):
            app.command(name, help=f"{registry.TEAMS[kind]}.", rich_help_panel=panel)(lambda: None)
            continue
        command = _load(name, module)
        if isinstance(command, typer.Typer):
            for inner in command.registered_commands:
                inner.cls = _Command
            app.add_typer(command, name=name, cls=_Group, rich_help_panel=panel)
        else:
            settings = PASS_FLAGS_ON if name in ("revise", "fork") else None
            app.command(name, cls=_Command, rich_help_panel=panel, context_settings=settings)(command)
    return app


def _load(name: str, module: str) -> Any:
    """A module's `app`, or its function of the command's name. `list` and `eval` end in an underscore."""
    found = vars(import_module(f"signoff.cli.{module}"))
    if module == "start":
        return found["of_team"](registry.COMMANDS[name])
    return found.get("app") or found.get(f"{name}_") or found[name]


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"signoff {version('signoff')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


def _arguments(given: list[str]) -> list[str]:
    """With no command, `signoff` is `signoff chat`, flags included."""
    bare = not given or (given[0].startswith("-") and given[0] not in ("-h", "--help", "--version"))
    return ["chat", *given] if bare else given


def _put_off_collection() -> None:
    """Most of a short command is imports, whose objects are no garbage, now or at exit."""
    gc.set_threshold(400_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))  # a long one collects more often from then on
    atexit.register(gc.freeze)


def main() -> None:
    _put_off_collection()
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows, or an old locale, lacks most characters
        sys.stdout.reconfigure(errors="replace")
    if os.environ.get("SIGNOFF_DEBUG"):
        logging.basicConfig()
        logging.getLogger("signoff").setLevel(logging.DEBUG)
    arguments = _arguments(sys.argv[1:])
    try:
        app = build(arguments[:1]) if arguments[0] in COMMANDS else build(only_listed=True)
        app(arguments, prog_name="signoff")
    except (SignoffError, OSError) as error:
        from signoff.cli.screen import complain

        logging.getLogger("signoff").debug("The command failed", exc_info=True)
        complain(explain_path(error) if isinstance(error, OSError) else error)
        sys.exit(2 if isinstance(error, BadInput) else 1)
