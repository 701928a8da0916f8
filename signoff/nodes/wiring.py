"""Wiring that every team's graph shares."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.dispatch import Member, plan, run_tasks, subgraph_of
from signoff.runtime.context import TeamContext
from signoff.runtime.team import Registry
from signoff.state.graph import RunState
from signoff.state.teamfile import Team

Graph = StateGraph[Any, Context, Any, Any]
Assign = Callable[[Any, Runtime[Context]], Awaitable[Any]]


@dataclass(frozen=True)
class Expansion:
    teams: Registry
    team: Team | None
    """The team file whose tasks become nodes."""


expansion: ContextVar[Expansion | None] = ContextVar("expansion", default=None)


@contextmanager
def expanded(teams: Registry, team: Team | None = None) -> Iterator[None]:
    """In the graphs that are built in this block, each phase runs a subgraph of its roles or tasks.

    That is for a host graph or Studio, which can draw and stream it. Elsewhere it would only cost imports and
    checkpoints. The phases are the same either way, so a run can pass between the two.
    """
    mark = expansion.set(Expansion(teams, team))
    try:
        yield
    finally:
        expansion.reset(mark)


def role(name: str, *after: str, model: bool = False) -> Member:
    """The tasks whose `agent` is `name`. With `model`, a model agent does them when the run has a model."""
    if model and expansion.get():
        from signoff.agents.model.rules import agent_graph  # slow to import

        return Member(name, after, agent_graph())
    return Member(name, after)


def team_graph(state: type[Any] = RunState) -> Graph:
    """A graph that begins with the shared `plan` node."""
    graph: Graph = StateGraph(state, Context)
    graph.add_node(plan)
    graph.add_edge(START, "plan")
    return graph


def add_phase(graph: Graph, name: str, assign: Assign | None, *members: Member) -> None:
    """A node that plans its own tasks with `assign`, runs them to their end, and returns `assign`'s update.

    After a pause or a crash the node starts again, so `assign` must plan the same tasks from the same state.
    """
    subgraph = subgraph_of(members) if members and expansion.get() else None

    async def phase(state: Any, runtime: Runtime[Context]) -> Any:
        update = await assign(state, runtime) if assign else None
        await run_tasks(TeamContext.of(state, runtime), subgraph)
        return update

    graph.add_node(name, phase, input_schema=graph.state_schema)


def add_dispatch(graph: Graph, name: str, *members: Member, then: str) -> None:
    """A phase that runs what the node before it has planned."""
    add_phase(graph, name, None, *members)
    graph.add_edge(name, then)


def one_phase(merge: Any, members: Sequence[Member] = ()) -> Graph:
    """plan → dispatch → merge."""
    graph = team_graph()
    graph.add_edge("plan", "dispatch")
    add_dispatch(graph, "dispatch", *members, then="merge")
    graph.add_node("merge", merge)
    graph.add_edge("merge", END)
    return graph
