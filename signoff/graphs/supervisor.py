"""The graph that every run enters."""

from collections.abc import Collection

from langgraph.graph import END, START, StateGraph

from signoff.agents.context import Context
from signoff.graphs import registry
from signoff.nodes.apply import apply, in_doubt
from signoff.nodes.approve import propose, verdict
from signoff.nodes.dispatch import wait
from signoff.nodes.handoff import goes_on, handoff, receiver, supervisor
from signoff.nodes.wiring import Graph
from signoff.state.graph import RunState


def build(teams: Collection[str] = registry.TEAMS) -> Graph:
    """A driver names only its run's team, and so does not import the others."""
    graph: Graph = StateGraph(RunState, Context)
    graph.add_node(supervisor)
    graph.add_node(handoff)
    graph.add_node(propose)
    graph.add_node("approve", wait)
    graph.add_node(apply)
    graph.add_node("reconcile", wait)
    for team in teams:
        graph.add_node(team, registry.graph(team).compile(name=team))
        graph.add_edge(team, "handoff")

    graph.add_edge(START, "supervisor")
    graph.add_conditional_edges("supervisor", goes_on, {True: "handoff", False: END})
    graph.add_conditional_edges("handoff", receiver, [*teams, "propose"])
    graph.add_conditional_edges("propose", verdict, ["approve", "apply", "supervisor"])
    graph.add_conditional_edges(
        "approve", verdict, {"approve": "propose", "apply": "apply", "supervisor": "supervisor"}
    )
    graph.add_conditional_edges("apply", in_doubt, {True: "reconcile", False: "supervisor"})
    graph.add_edge("reconcile", "apply")
    return graph
