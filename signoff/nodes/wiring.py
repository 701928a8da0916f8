"""Wiring that every team's graph shares."""

from typing import Any

from langgraph.graph import END, START, StateGraph

from signoff.agents.context import Context
from signoff.nodes.dispatch import dispatch
from signoff.nodes.plan import plan
from signoff.state.graph import RunState

Graph = StateGraph[Any, Context, Any, Any]


def team_graph(state: type[Any] = RunState) -> Graph:
    """A graph that begins with the shared `plan` node."""
    graph: Graph = StateGraph(state, Context)
    graph.add_node(plan)
    graph.add_edge(START, "plan")
    return graph


def add_dispatch(graph: Graph, name: str, then: str) -> None:
    """A node that runs the planned tasks to their end, pausing whenever all that is left waits for a person."""
    graph.add_node(name, dispatch)
    graph.add_edge(name, then)


def one_phase(merge: Any) -> Graph:
    """plan → dispatch → merge."""
    graph = team_graph()
    graph.add_edge("plan", "dispatch")
    add_dispatch(graph, "dispatch", then="merge")
    graph.add_node("merge", merge)
    graph.add_edge("merge", END)
    return graph
