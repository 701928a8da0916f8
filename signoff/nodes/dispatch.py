"""The nodes that make a plan, run it, and pause while only waiting tasks remain."""

import asyncio
import operator
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.agents.context import Context
from signoff.agents.interrupts import LEDGER_WAIT
from signoff.agents.threads import Graph, node_name
from signoff.runtime.context import TeamContext
from signoff.runtime.scheduler import POLL, Scheduler
from signoff.runtime.team import team_of
from signoff.state.graph import RunState
from signoff.state.tasks import UNFINISHED
from signoff.tools.concurrency import wind_up

_scheduling: ContextVar[asyncio.Future[None]] = ContextVar("scheduling")


@dataclass(frozen=True)
class Member:
    """A node of a phase's subgraph: a role, with all the tasks that it takes, or one task of a team file."""

    name: str
    after: Sequence[str] = ()
    graph: Graph | None = None
    """What the scheduler runs for it, on a thread for each task."""
    members: Sequence["Member"] = ()
    """Of a group or an inner team."""
    task: str | None = None
    """Its id, if it is one task."""


class TasksState(RunState):
    tasks: Annotated[dict[str, str], operator.or_]
    """The status in which each task ended."""


async def plan(state: RunState, runtime: Runtime[Context]) -> None:
    ctx = TeamContext.of(state, runtime)
    ctx.plan(await team_of(ctx).plan(ctx))


async def run_tasks(ctx: TeamContext, subgraph: Graph | None = None) -> None:
    """Return once the stage's planned tasks have ended. Until then it may pause, and the node then starts again.

    A stage that is a task always pauses here, because the scheduler that started it runs its children too.
    The scheduler runs ahead of `subgraph`, because a superstep would hold every task until its slowest had ended.
    """
    scheduling = asyncio.ensure_future(asyncio.sleep(0) if ctx.stage.is_task else Scheduler(ctx).drain())
    mark = _scheduling.set(scheduling)
    try:
        if subgraph:
            await subgraph.ainvoke(ctx.state())
        await scheduling
    finally:
        _scheduling.reset(mark)
        await wind_up(scheduling)
    if ctx.unfinished():
        _pause(ctx)


def subgraph_of(members: Sequence[Member]) -> Graph:
    """A graph in which each member's node ends when its tasks have."""
    graph = StateGraph(TasksState, Context)
    needed = {name for member in members for name in member.after}
    for member in members:
        graph.add_node(name := node_name(member.name), _node(member, alone=len(members) == 1))
        graph.add_edge([*map(node_name, member.after)] or START, name)
        if member.name not in needed:
            graph.add_edge(name, END)
    return graph.compile(name="tasks")


def _node(member: Member, alone: bool) -> Any:
    inner = subgraph_of(member.members) if member.members else member.graph  # LangGraph finds it in the closure

    async def node(state: TasksState, runtime: Runtime[Context]) -> Mapping[str, Any]:
        ctx, scheduling = TeamContext.of(state, runtime), _scheduling.get()
        if inner and member.members:
            await inner.ainvoke(ctx.state())
        while _is_at_work(ctx, member, alone):
            if scheduling.done():
                scheduling.result()
                _pause(ctx)
            await asyncio.wait([scheduling], timeout=POLL)
        return {"tasks": _statuses(ctx, member)}

    return node


def _statuses(ctx: TeamContext, member: Member) -> dict[str, str]:
    where = {"id": ctx.stage.prefix + member.task} if member.task else {"agent": member.name}
    return ctx.ledger.tasks.statuses(ctx.run.id, ctx.stage_id, **where)


def _is_at_work(ctx: TeamContext, member: Member, alone: bool) -> bool:
    if alone and not member.task:
        return ctx.unfinished()
    if not (statuses := _statuses(ctx, member)) and (group := (member.task or "").rpartition("/")[0]):
        return _is_at_work(ctx, Member(group, task=group), alone)  # which has yet to plan it
    return any(status in UNFINISHED for status in statuses.values())


async def has_work(state: RunState, runtime: Runtime[Context]) -> bool:
    return TeamContext.of(state, runtime).unfinished()


async def wait(state: RunState, runtime: Runtime[Context]) -> None:
    """Pause until someone has decided something. Decisions are read from the ledger, never from the resume value."""
    ctx = TeamContext.of(state, runtime)
    if ctx.ledger.pauses.open(ctx.run.id) and ctx.run.signals == state.get("signals"):
        _pause(ctx)


def _pause(ctx: TeamContext) -> None:
    if ctx.stage.is_task:
        interrupt(LEDGER_WAIT)
    pending = [ctx.ledger.views.pending(ctx.run.id, pause).plain() for pause in ctx.ledger.pauses.open(ctx.run.id)]
    interrupt({"run": ctx.run.id, "pending": pending})
