"""The one door through which teams are entered and left."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.runtime.stages import contained
from signoff.state.graph import Handoff, StageSummary, SupervisorState
from signoff.state.stages import FIXED, ROUTED

Node = Callable[..., Awaitable[dict[str, Any]]]


def stage_of(team: CompiledStateGraph[Any, Context, Any, Any]) -> Node:
    """A node that runs the team's graph as a subgraph, which sees its stage and handoff and no more."""

    async def stage(state: SupervisorState, runtime: Runtime[Context]) -> dict[str, Any]:
        ctx = TeamContext.of({**state, "stage": state["active"]}, runtime)
        with contained(ctx):
            ended = await team.ainvoke({**ctx.state(), "handoff": state["handoff"]})
            return {"handoff": ended["handoff"]}
        gave_up = TeamContext(ctx.context, ctx.run, ctx.stage_id).stage
        back = Handoff(
            sender=gave_up.id, to="supervisor", goal=gave_up.title, ruled_out=[gave_up.error] * bool(gave_up.error)
        )
        return {"handoff": back.plain()}

    return stage


async def handoff(state: SupervisorState, runtime: Runtime[Context]) -> dict[str, Any]:
    """Take the work back from a team."""
    ctx = TeamContext.of(state, runtime)
    return progress(ctx) | {"handoff": tell(ctx, Handoff.model_validate(state["handoff"]))}


def tell(receiver: TeamContext, handoff: Handoff) -> dict[str, Any]:
    """Log the handoff, with what its receiver may spend, and return it as state."""
    handoff.remaining = receiver.remaining()
    receiver.ledger.events.add(receiver.run.id, "handoff", **handoff.model_dump(mode="json", exclude_none=True))
    return handoff.plain()


def progress(ctx: TeamContext) -> dict[str, Any]:
    """The part of the supervisor's state that mirrors the ledger."""
    run = ctx.run
    stages = [StageSummary(id=s.id, team=s.team, status=s.status, why=s.why) for s in ctx.ledger.stages.current(run)]
    own = StageSummary(id=run.team, team=run.team, status="done" if run.delivery else "running", why=FIXED)
    return {"goal": run.title, "stages": stages or [own] * (run.kind != ROUTED), "remaining": ctx.remaining()}
