"""The teams. Each is a line here and a folder in `teams/`, imported only when it is needed."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from signoff.state.errors import BadInput, nearest

if TYPE_CHECKING:
    from signoff.nodes.wiring import Graph
    from signoff.runtime.team import BaseTeam
    from signoff.state.request import TeamRequest

ROUTED = "do"
"""As in `state.stages`, which `signoff --help` does not import."""
TEAMS = {
    ROUTED: "Give a whole job to the supervisor, which routes it between the teams and asks once",
    "research": "Answer questions about documents, with a quote behind every answer",
    "debug": "Go from a failing test or a log to ranked suspects and a tested fix",
    "change": "Make code changes in parallel, test them together, and offer one branch",
    "team": "Run a team of your own, from a team file",
}
BUILT_IN = [kind for kind in TEAMS if kind not in ("team", ROUTED)]
"""Those that do a stage's work and need no team file."""
UNLISTED = ("solo",)
"""Teams that only signoff itself starts."""
COMMANDS = {"run" if kind == "team" else kind: kind for kind in TEAMS}
"""The team that each command starts."""


def request(kind: str) -> "type[TeamRequest]":
    """What the team is asked. Its flags make the team's command and its tools, so this import must stay light."""
    model: type[TeamRequest] = _part(kind, "request").Request
    return _with_flags(model, tuple(BUILT_IN)) if kind == ROUTED else model


@cache
def _with_flags(model: "type[TeamRequest]", kinds: tuple[str, ...]) -> "type[TeamRequest]":
    from signoff.teams.do.flags import with_flags_of

    return with_flags_of(model, {kind: request(kind) for kind in kinds})


def team(kind: str) -> "BaseTeam[Any]":
    found: BaseTeam[Any] = _part(kind, "team").TEAM
    return found


def graph(kind: str) -> "Graph":
    """The team's `graph.py`. A team without one gets plan → dispatch → the `merge` of its `nodes.py`."""
    if find_spec(own := f"{_package(kind)}.graph"):
        found: Graph = import_module(own).build()
        return found
    from signoff.nodes.wiring import one_phase

    return one_phase(_part(kind, "nodes").merge)


def _part(kind: str, name: str) -> ModuleType:
    return import_module(f"{_package(kind)}.{name}")


def _package(kind: str) -> str:
    if kind not in (*TEAMS, *UNLISTED):
        raise BadInput(f"There is no team '{kind}'. {nearest(kind, TEAMS)}")
    return f"signoff.teams.{'custom' if kind == 'team' else kind}"
