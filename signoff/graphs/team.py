"""A team that a user defined. Its loops, routes and inner teams are tasks in the plan, so its graph never changes."""

from signoff.graphs.parts import Graph, one_phase
from signoff.nodes.team import steps


def build() -> Graph:
    return one_phase(steps.merge)
