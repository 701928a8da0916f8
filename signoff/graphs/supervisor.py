"""The graph that every run enters."""

from collections.abc import Collection

from langgraph.graph import END, START, StateGraph

from signoff.agents.context import Context
from signoff.graphs import registry
from signoff.nodes.apply import apply, in_doubt
from signoff.nodes.approve import decision, propose, verdict
from signoff.nodes.dispatch import wait
from signoff.nodes.handoff import handoff, stage_of
from signoff.nodes.merge import merge
from signoff.nodes.route import supervisor
from signoff.nodes.wiring import Graph
from signoff.state.graph import SupervisorState
from signoff.state.stages import ROUTED


def build(kinds: Collection[str] = (ROUTED,)) -> Graph:
    """A run that was started for one team gets only that one, and so does not import the others."""
    teams = [team for team in registry.TEAMS if team != ROUTED and {ROUTED, team}.intersection(kinds)]
    teams += [team for team in registry.UNLISTED if team in kinds]
    graph: Graph = StateGraph(SupervisorState, Context)
    graph.add_node(supervisor, destinations=(*teams, "ask", "merge", "propose", END))
    graph.add_edge(START, "supervisor")

    for team in teams:
        graph.add_node(team, stage_of(registry.graph(team).compile(name=team)))
        graph.add_edge(team, "handoff")
    graph.add_node(handoff)
    graph.add_edge("handoff", "supervisor")

    graph.add_node("ask", wait)
    graph.add_edge("ask", "supervisor")

    graph.add_node(merge)
    graph.add_node(propose)
    graph.add_node("approve", wait)
    graph.add_node(apply)
    graph.add_node("reconcile", wait)
    graph.add_edge("merge", "propose")
    graph.add_conditional_edges("propose", verdict, ["approve", "apply", "supervisor"])
    graph.add_conditional_edges(
        "approve", decision, {"approve": "propose", "apply": "apply", "supervisor": "supervisor"}
    )
    graph.add_conditional_edges("apply", in_doubt, {True: "reconcile", False: "supervisor"})
    graph.add_edge("reconcile", "apply")
    return graph
