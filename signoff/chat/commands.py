"""A slash command that starts a team, to and from the fields of that team's request."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, get_origin

from signoff.graphs import registry
from signoff.state.errors import BadInput, nearest
from signoff.state.request import Flag

NAMES = {kind: name for name, kind in registry.COMMANDS.items()}
"""Each team's command."""


def arguments_of(kind: str, fields: Mapping[str, Any]) -> list[str]:
    """The fields as a person would type them. No value can be read as a flag."""
    leading, words = [], []
    for name, flag in registry.request(kind).flags().items():
        for value in _each(fields.get(name)):
            if flag.positional:
                leading.append(str(value))
            else:
                words += [_spelled(name, flag), *([] if value is True else [str(value)])]
    return [*words, "--", *leading] if any(word.startswith("-") for word in leading) else [*leading, *words]


def parse(command: str, arguments: Sequence[str]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The kind, the fields and no options: only a terminal takes flags for models, limits and the sandbox."""
    if not (kind := registry.COMMANDS.get(command)):
        raise BadInput(f"/{command} starts no team. {nearest(command, registry.COMMANDS)}")
    request = registry.request(kind)
    flags = request.flags()
    names = {_spelled(name, flag): name for name, flag in flags.items() if not flag.positional}
    leading = list(takewhile(lambda word: not word.startswith("-"), arguments))
    rest, fields = iter(arguments[len(leading) :]), dict[str, Any]()
    for word in rest:
        if word == "--":
            leading += rest
        elif not (name := names.get(word)):
            raise BadInput(f"/{command} takes no '{word}' here. {nearest(word, names)}")
        elif (value := next(rest, None) if flags[name].metavar else True) is None:
            raise BadInput(f"{word} needs a value: {flags[name].metavar}")
        else:
            repeats = get_origin(request.model_fields[name].annotation) in (list, dict)
            fields[name] = [*fields.get(name, []), value] if repeats else value
    fields = {name: read(value) if (read := flags[name].parse) else value for name, value in fields.items()}
    return kind, fields | {name: " ".join(leading) for name in flags if flags[name].positional and leading}, {}


def _spelled(name: str, flag: Flag) -> str:
    return f"--{flag.name or name}".replace("_", "-")


def _each(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}={each}" for name, own in value.items() for each in _each(own)]
    return value if isinstance(value, list) else [] if value is None or value is False else [value]
