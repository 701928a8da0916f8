"""The supervisor, and the one door through which teams are entered and left."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.state.graph import Handoff, RunState
from signoff.state.runs import RunStatus


async def supervisor(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    """Hand the run to whoever must act next, or end it. The ledger decides, so a thread may be entered afresh."""
    ctx = TeamContext.of(state, runtime)
    with ctx.current() as run:
        if state.get("handoff") and (status := _ending(ctx)):
            ctx.ledger.runs.end(run.id, status)
            return {"handoff": None}
    reasons = [pause.text for pause in ctx.sent_back if pause.state == "redo"]
    to = "propose" if run.delivery else run.kind
    return {"handoff": Handoff(sender="supervisor", to=to, goal=run.title, ruled_out=reasons).plain()}


def _ending(ctx: TeamContext) -> RunStatus | None:
    delivery = ctx.ledger.runs.delivery(ctx.run)
    pause = ctx.result_pause()
    if delivery is None or (pause and pause.state in ("edited", "open")):
        return None
    if pause and pause.state == "rejected":
        return "rejected"
    effects = ctx.ledger.effects.all(ctx.run.id)
    dropped = any(e.state == "dropped" and e.sends and e.action in delivery.actions for e in effects)
    return "partial" if delivery.gaps or dropped else "done"


async def goes_on(state: RunState) -> bool:
    return bool(state.get("handoff"))


async def handoff(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx = TeamContext.of(state, runtime)
    payload = Handoff.model_validate(state["handoff"])
    payload.remaining = ctx.ledger.budget.remaining(ctx.run.id)
    ctx.ledger.events.add(ctx.run.id, "handoff", **payload.plain())
    return {"handoff": payload.plain()}


async def receiver(state: RunState) -> str:
    return Handoff.model_validate(state["handoff"]).to
