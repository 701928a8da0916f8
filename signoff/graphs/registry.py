"""The teams. Each is a line here and a folder of its name in `nodes/`, imported only when it is needed."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from signoff.state.errors import BadInput, nearest

if TYPE_CHECKING:
    from signoff.graphs.parts import Graph
    from signoff.nodes.contract import Team
    from signoff.state.request import TeamRequest

TEAMS = {
    "research": "Answer questions about documents, with a quote behind every answer",
    "debug": "Go from a failing test or a log to ranked suspects and a tested fix",
    "change": "Make code changes in parallel, test them together, and offer one branch",
    "team": "Run a team of your own, from a team file",
}
BUILT_IN = [kind for kind in TEAMS if kind != "team"]
"""Those that need no team file."""
COMMANDS = {"run" if kind == "team" else kind: kind for kind in TEAMS}
"""The team that each command starts."""


def request(kind: str) -> "type[TeamRequest]":
    """What the team is asked. Its flags make the team's command and its tools, so this import must stay light."""
    model: type[TeamRequest] = _part(kind, "request").Request
    return model


def team(kind: str) -> "Team[Any]":
    found: Team[Any] = _part(kind, "team").TEAM
    return found


def graph(kind: str) -> "Graph":
    """The file of the team's name in this folder. A team without one gets plan → dispatch → its `merge`."""
    if find_spec(own := f"signoff.graphs.{kind}"):
        found: Graph = import_module(own).build()
        return found
    from signoff.graphs.parts import one_phase

    return one_phase(_part(kind, "steps").merge)


def _part(kind: str, name: str) -> ModuleType:
    if kind not in TEAMS:
        raise BadInput(f"There is no team '{kind}'. {nearest(kind, TEAMS)}")
    return import_module(f"signoff.nodes.{kind}.{name}")
