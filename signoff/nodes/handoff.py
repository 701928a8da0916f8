"""The supervisor, and the one door through which teams are entered and left."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.scene import Scene
from signoff.state.graph import Handoff, RunState
from signoff.state.runs import RunStatus


async def supervisor(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    """Hand the run to whoever must act next, or end it. The ledger decides, so a thread may be entered afresh."""
    scene = Scene.of(state, runtime)
    with scene.current() as run:
        if state.get("handoff") and (status := _ending(scene)):
            scene.ledger.runs.end(run.id, status)
            return {"handoff": None}
    reasons = [pause.text for pause in scene.sent_back if pause.state == "redo"]
    to = "propose" if run.delivery else run.kind
    return {"handoff": Handoff(sender="supervisor", to=to, goal=run.title, ruled_out=reasons).plain()}


def _ending(scene: Scene) -> RunStatus | None:
    delivery = scene.ledger.runs.delivery(scene.run)
    pause = scene.result_pause()
    if delivery is None or (pause and pause.state == "edited"):
        return None
    if pause and pause.state == "rejected":
        return "rejected"
    effects = scene.ledger.effects.all(scene.run.id)
    dropped = any(e.state == "dropped" and e.sends and e.action in delivery.actions for e in effects)
    return "partial" if delivery.gaps or dropped else "done"


async def goes_on(state: RunState) -> bool:
    return bool(state.get("handoff"))


async def handoff(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    scene = Scene.of(state, runtime)
    payload = Handoff.model_validate(state["handoff"])
    payload.remaining = scene.ledger.budget.remaining(scene.run.id)
    scene.ledger.events.add(scene.run.id, "handoff", **payload.plain())
    return {"handoff": payload.plain()}


async def receiver(state: RunState) -> str:
    return Handoff.model_validate(state["handoff"]).to
