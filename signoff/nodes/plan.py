"""A team's first node."""

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.runtime.team import team_of
from signoff.state.graph import RunState


async def plan(state: RunState, runtime: Runtime[Context]) -> None:
    ctx = TeamContext.of(state, runtime)
    ctx.plan(await team_of(ctx).plan(ctx))
