"""The nodes that run a plan, and that pause while only waiting tasks remain."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.agents.context import Context
from signoff.ledger.views import pending_view
from signoff.nodes.scene import Scene
from signoff.nodes.scheduler import Scheduler
from signoff.state.graph import RunState


async def dispatch(state: RunState, runtime: Runtime[Context]) -> dict[str, int]:
    scheduler = Scheduler(Scene.of(state, runtime))
    await scheduler.drain()
    return {"signals": scheduler.signals}


async def has_work(state: RunState, runtime: Runtime[Context]) -> bool:
    return bool(runtime.context.ledger.tasks.unfinished(state["run"]))


async def wait(state: RunState, runtime: Runtime[Context]) -> None:
    """Pause until someone has decided something. Decisions are read from the ledger, never from the resume value."""
    scene = Scene.of(state, runtime)
    pending = scene.ledger.pauses.open(scene.run.id)
    if pending and scene.run.signals == state.get("signals"):
        interrupt({"run": scene.run.id, "pending": [pending_view(pause).plain() for pause in pending]})
