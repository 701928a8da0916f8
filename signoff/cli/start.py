"""Commands that start a run. A team's is made from the flags of its request."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any, get_origin

import typer

from signoff.cli.flags import run_flags
from signoff.graphs import registry

if TYPE_CHECKING:
    from signoff.state.request import Flag

Command = Callable[..., None]
Receiver = Callable[[str, dict[str, Any], dict[str, Any], bool], None]
"""Takes a parsed command in place of starting a run: its kind, fields, options and --json."""


def starts(kind: str, receiver: Receiver | None = None) -> Callable[[Callable[..., dict[str, Any]]], Command]:
    """Turn a function from flags to a request's fields into a command. Its `**fields` stands for the team's flags.

    `revise` and `fork` parse with the same command, so a flag that is None, False or empty counts as not given.
    The chat parses with it too, by passing a `Receiver` as the context's `obj`.
    """

    def decorate(fields_of: Callable[..., dict[str, Any]]) -> Command:
        own, shared = dict(inspect.signature(fields_of).parameters), inspect.signature(run_flags).parameters
        flags = registry.request(kind).flags() if own.pop("fields", None) else {}

        def command(**given: Any) -> None:
            fields = fields_of(**{name: given[name] for name in own}, **_fields(flags, given))
            fields = {name: value for name, value in fields.items() if _is_given(value)}
            options = {name: given[name] for name in shared if _is_given(given[name]) and name not in ("ctx", "json")}
            context, json = given["ctx"], given["json"]
            if receive := context.obj if callable(context.obj) else receiver:
                receive(kind, fields, options, json)
            else:
                from signoff.cli.session import launch

                launch(kind, fields, options, json, context.obj)

        teams = [_parameter(kind, name, flag) for name, flag in flags.items()]
        parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*teams, *{**own, **shared}.values())]
        command.__dict__["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        command.__doc__ = fields_of.__doc__ or _help(kind)
        return command

    return decorate


def of_team(kind: str) -> Command:
    return starts(kind)(lambda **fields: fields)


def _help(kind: str) -> str:
    return "\n\n".join([f"{registry.TEAMS[kind]}.", *registry.request(kind).examples])


def _is_given(value: Any) -> bool:
    return value is not False and value not in (None, [], {})


def _fields(flags: dict[str, "Flag"], given: dict[str, Any]) -> dict[str, Any]:
    return {name: flag.parse(given[name] or []) if flag.parse else given[name] for name, flag in flags.items()}


def _parameter(kind: str, name: str, flag: "Flag") -> Parameter:
    annotation = registry.request(kind).model_fields[name].annotation
    repeats = get_origin(annotation) in (list, dict)
    type_: Any = list[str] if repeats else annotation if annotation in (bool, int, float) else str
    help = f"{flag.help} Repeatable." if repeats else flag.help
    if flag.positional:
        declared = typer.Argument(metavar=flag.metavar, help=help)
    else:
        declared = typer.Option(f"--{flag.name or name}".replace("_", "-"), metavar=flag.metavar or None, help=help)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[type_ | None, declared])
