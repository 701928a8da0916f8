"""The graph's one node of its own. Loops, routes and inner teams are tasks, which flow.py steers."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.scene import Scene
from signoff.nodes.team import report
from signoff.nodes.team.scope import team_at
from signoff.state.graph import RunState

MOST_ESTABLISHED = 50


async def merge(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    scene = Scene.of(state, runtime)
    delivery = report.compose(scene)
    verified = [name for name in team_at(scene).tasks if name in delivery.result["outputs"]]
    return scene.deliver(delivery, established=verified[:MOST_ESTABLISHED])
