"""Wiring that every team's graph shares."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.dispatch import dispatch, run_tasks
from signoff.nodes.plan import plan
from signoff.runtime.context import TeamContext
from signoff.state.graph import RunState

Graph = StateGraph[Any, Context, Any, Any]


def team_graph(state: type[Any] = RunState) -> Graph:
    """A graph that begins with the shared `plan` node."""
    graph: Graph = StateGraph(state, Context)
    graph.add_node(plan)
    graph.add_edge(START, "plan")
    return graph


def add_dispatch(graph: Graph, name: str, then: str) -> None:
    """A node that runs what the node before it has planned, pausing whenever all that is left waits for a person."""
    graph.add_node(name, dispatch)
    graph.add_edge(name, then)


def add_phase(graph: Graph, name: str, assign: Callable[[Any, Runtime[Context]], Awaitable[Any]]) -> None:
    """A node that plans its own tasks with `assign`, runs them to their end, and returns `assign`'s update.

    After a pause or a crash the node starts again, so `assign` must plan the same tasks from the same state.
    """

    async def phase(state: Any, runtime: Runtime[Context]) -> Any:
        update = await assign(state, runtime)
        await run_tasks(TeamContext.of(state, runtime))
        return update

    graph.add_node(name, phase, input_schema=graph.state_schema)


def one_phase(merge: Any) -> Graph:
    """plan → dispatch → merge."""
    graph = team_graph()
    graph.add_edge("plan", "dispatch")
    add_dispatch(graph, "dispatch", then="merge")
    graph.add_node("merge", merge)
    graph.add_edge("merge", END)
    return graph
