"""What a Python caller passes, as a team's request and a run's options."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypedDict

from signoff.api.client import Fields
from signoff.graphs import registry
from signoff.state.errors import BadInput, nearest
from signoff.state.teamfile import Team

Location = str | PathLike[str]


class Options(TypedDict, total=False):
    """What every run takes, named as the flags are."""

    model: str | None
    base_url: str | None
    mcp: Location | None
    max_calls: int | None
    max_tokens: int | None
    max_cost: float | None
    max_tools: int | None
    max_tasks: int | None
    deadline: float | None
    concurrency: int | None
    yes: bool


def kind_of(team: Team | Location | None) -> str:
    """`team` is the name of a built-in team, or else a team of the user's: a `Team`, or the path of its file."""
    built_in = [kind for kind in registry.TEAMS if kind != "team"]
    if isinstance(team, str) and team in built_in:
        return team
    if not team or (isinstance(team, str) and team.isidentifier() and not Path(team).is_file()):
        raise BadInput(f"`team` must name a built-in team or a team file. {nearest(team, built_in)}")
    return "team"


def request_of(team: Team | Location | None, inputs: Fields) -> tuple[str, dict[str, Any]]:
    """The kind of run, and its fields. The inputs of a built-in team are its keywords."""
    if not isinstance(inputs, Mapping):
        raise BadInput('The inputs must be an object, such as {"question": "...", "sources": ["a.pdf"]}.')
    kind = kind_of(team)
    return kind, _fields({"team": team, "inputs": inputs} if kind == "team" else inputs)


def split(keywords: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `revise` or `fork`, as fields and options."""
    options = {name: value for name, value in keywords.items() if name in Options.__annotations__}
    return _fields({name: value for name, value in keywords.items() if name not in options}), options


def _fields(keywords: Fields) -> dict[str, Any]:
    """None counts as not given. One source or question may stand for a list of them."""
    fields = {name: _without_paths(value) for name, value in keywords.items() if value is not None}
    if isinstance(fields.get("team"), str):
        fields["file"] = fields.pop("team")
    fields |= {name: _listed(fields[name]) for name in ("asks", "sources") if name in fields}
    if isinstance(fields.get("subjects"), Mapping):
        fields["subjects"] = {name: _listed(own) for name, own in fields["subjects"].items()}
    return fields


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_paths(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value
