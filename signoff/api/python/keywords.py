"""What a Python caller passes, as a team's request and a run's options."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypedDict, get_args, get_origin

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
    allow_write: Sequence[Location] | None
    allow_network: bool | None
    pass_env: Sequence[str] | None
    no_sandbox: bool | None
    approver: str | Sequence[str] | None
    other_approver: bool | None
    yes: bool


def kind_of(team: Team | Location | None) -> str:
    """`team` is the name of a built-in team, or else a team of the user's: a `Team`, or the path of its file."""
    if isinstance(team, str) and team in (*registry.BUILT_IN, registry.ROUTED):
        return team
    if not team or (isinstance(team, str) and team.isidentifier() and not Path(team).is_file()):
        raise BadInput(f"`team` must name a built-in team or a team file. {nearest(team, registry.BUILT_IN)}")
    return "team"


def request_of(team: Team | Location | None, inputs: Fields) -> tuple[str, dict[str, Any]]:
    """The kind of run, and its fields. The inputs of a built-in team are its keywords."""
    if not isinstance(inputs, Mapping):
        raise BadInput('The inputs must be an object, such as {"question": "...", "sources": ["a.pdf"]}.')
    kind = kind_of(team)
    return kind, _fields(kind, {"team": team, "inputs": inputs} if kind == "team" else inputs)


def split(kind: str, keywords: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `revise` or `fork`, as fields and options."""
    options = {name: value for name, value in keywords.items() if name in Options.__annotations__}
    return _fields(kind, {name: value for name, value in keywords.items() if name not in options}), options


def _fields(kind: str, keywords: Fields) -> dict[str, Any]:
    """None counts as not given. The fields that a team pins by itself cannot be given."""
    fields = {name: _without_paths(value) for name, value in keywords.items() if value is not None}
    if kind == "team" and isinstance(fields.get("team"), str):
        fields["file"] = fields.pop("team")
    request = registry.request(kind)
    valid = [*request.flags(), *(["team"] if kind == "team" else [])]
    if unknown := [name for name in fields if name not in valid]:
        raise BadInput(f"The team takes no '{unknown[0]}'. {nearest(unknown[0], valid)}")
    return {name: _listed(value, request.model_fields[name].annotation) for name, value in fields.items()}


def _listed(value: Any, annotation: Any) -> Any:
    """One text may stand for a list of them."""
    if get_origin(annotation) is dict and isinstance(value, dict):
        return {name: _listed(item, get_args(annotation)[1]) for name, item in value.items()}
    return [value] if get_origin(annotation) is list and isinstance(value, str) else value


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_paths(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value
