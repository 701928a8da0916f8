"""A team that a user defined. Its loops, routes and inner teams are tasks in the plan, so its graph never changes."""

from signoff.nodes.wiring import Graph, one_phase
from signoff.teams.custom import nodes


def build() -> Graph:
    return one_phase(nodes.merge)
