"""The graph's one node of its own. Loops, routes and inner teams are tasks, which flow.py steers."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.merge import deliver_merged
from signoff.runtime.context import TeamContext
from signoff.state.graph import RunState
from signoff.teams.custom import report
from signoff.teams.custom.scope import team_at

MOST_ESTABLISHED = 50


async def merge(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx = TeamContext.of(state, runtime)
    delivery = report.compose(ctx)
    verified = [name for name in team_at(ctx).tasks if name in delivery.result["outputs"]]
    return await deliver_merged(ctx, delivery, verified[:MOST_ESTABLISHED])
