"""The nodes that run a plan, and that pause while only waiting tasks remain."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.runtime.scheduler import Scheduler
from signoff.state.graph import RunState


async def dispatch(state: RunState, runtime: Runtime[Context]) -> dict[str, int]:
    scheduler = Scheduler(TeamContext.of(state, runtime))
    await scheduler.drain()
    return {"signals": scheduler.signals}


async def has_work(state: RunState, runtime: Runtime[Context]) -> bool:
    return bool(runtime.context.ledger.tasks.unfinished(state["run"]))


async def wait(state: RunState, runtime: Runtime[Context]) -> None:
    """Pause until someone has decided something. Decisions are read from the ledger, never from the resume value."""
    ctx = TeamContext.of(state, runtime)
    pending = ctx.ledger.pauses.open(ctx.run.id)
    if pending and ctx.run.signals == state.get("signals"):
        interrupt(
            {"run": ctx.run.id, "pending": [ctx.ledger.views.pending(ctx.run.id, pause).plain() for pause in pending]}
        )
