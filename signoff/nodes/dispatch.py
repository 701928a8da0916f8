"""The nodes that run a plan, and that pause while only waiting tasks remain."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.agents.context import Context
from signoff.agents.interrupts import LEDGER_WAIT
from signoff.runtime.context import TeamContext
from signoff.runtime.scheduler import Scheduler
from signoff.state.graph import RunState


async def run_tasks(ctx: TeamContext) -> None:
    """Return once the stage's planned tasks have ended. Until then it may pause, and the node then starts again.

    A stage that is a task always pauses here, because the scheduler that started it runs its children too.
    """
    if not ctx.stage.is_task:
        await Scheduler(ctx).drain()
    if ctx.unfinished():
        interrupt(LEDGER_WAIT) if ctx.stage.is_task else _pause(ctx)


async def dispatch(state: RunState, runtime: Runtime[Context]) -> None:
    await run_tasks(TeamContext.of(state, runtime))


async def has_work(state: RunState, runtime: Runtime[Context]) -> bool:
    return TeamContext.of(state, runtime).unfinished()


async def wait(state: RunState, runtime: Runtime[Context]) -> None:
    """Pause until someone has decided something. Decisions are read from the ledger, never from the resume value."""
    ctx = TeamContext.of(state, runtime)
    if ctx.ledger.pauses.open(ctx.run.id) and ctx.run.signals == state.get("signals"):
        _pause(ctx)


def _pause(ctx: TeamContext) -> None:
    pending = [ctx.ledger.views.pending(ctx.run.id, pause).plain() for pause in ctx.ledger.pauses.open(ctx.run.id)]
    interrupt({"run": ctx.run.id, "pending": pending})
