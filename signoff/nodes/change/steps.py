"""The nodes of the change graph: work, integrate, review, and round again until nothing is sent back.

They only plan tasks and fold their results into the queue. So entering the graph afresh replays the finished rounds
from the ledger at no cost, and goes on from there.
"""

from typing import Any, NotRequired

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.change import plans, report, review, sheet, work
from signoff.nodes.change.integrate import Batch
from signoff.nodes.change.planner import Proposal
from signoff.nodes.change.request import Request
from signoff.nodes.scene import Scene
from signoff.state.change import Integration, Queue
from signoff.state.errors import Fenced, SignoffError
from signoff.state.graph import RunState
from signoff.state.tasks import Task

PLANNER = "@plan"


class ChangeState(RunState):
    queue: NotRequired[str]
    """An artifact."""


def _load(state: ChangeState, runtime: Runtime[Context]) -> tuple[Scene, Queue]:
    scene = Scene.of(state, runtime)
    return scene, scene.ledger.artifacts.load(state["queue"], Queue)


async def open_queue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene = Scene.of(state, runtime)
    request = scene.request(Request)
    steps = request.steps or Proposal.model_validate(_approved_plan(scene)).steps(request)
    return {"queue": scene.put(Queue.of(plans.in_order(steps)))}


def _approved_plan(scene: Scene) -> Any:
    with scene.current() as run:
        pauses = [p for p in scene.ledger.pauses.all(run.id) if (p.ask.task, p.revision) == (PLANNER, run.revision)]
        if not (pauses and pauses[-1].state == "rejected"):
            return _output(scene, PLANNER, "No plan was made.")
        scene.ledger.runs.end(run.id, "rejected")
    raise Fenced("The plan was rejected.")


def _output(scene: Scene, id: str, failure: str) -> Any:
    record = scene.ledger.tasks.get(scene.run.id, id)
    if record.status != "verified":
        raise SignoffError(f"{failure} {record.error}")
    return scene.output(record)


async def assign(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    queue.round += 1
    scene.plan(work.hand_out(scene, queue), reserve=True)
    return {"queue": scene.put(queue)}


async def enqueue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    request = scene.request(Request)
    work.take_in(scene, queue)
    batch = Batch(
        base=request.base,
        test=request.test,
        revision=scene.run.revision,
        entries=[change.entry(request.goal) for change in queue.having("verified", "queued")],
        settled=[change.step.id for change in queue.having("verified")],
    )
    config = {"role": "integrate", "batch": batch.plain()}
    scene.plan([Task(id=f"@integrate#{queue.round}", agent="integrator", final=True, config=config)])
    return {"queue": scene.put(queue)}


async def merge(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    found = _output(scene, f"@integrate#{queue.round}", "The finished work is kept, but it was not integrated.")
    queue.merge(Integration.model_validate(found))
    return {"queue": scene.put(queue)}


async def brief(state: ChangeState, runtime: Runtime[Context]) -> None:
    scene, queue = _load(state, runtime)
    scene.plan([review.task(scene, queue)])


async def weigh(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    review.take_in(scene, queue)
    return {"queue": scene.put(queue)}


async def hear(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    sheet.hear(queue, sheet.wishes(scene)[queue.heard])
    return {"queue": scene.put(queue)}


async def deliver(state: ChangeState, runtime: Runtime[Context]) -> dict[str, Any]:
    scene, queue = _load(state, runtime)
    delivery = await report.delivery(scene, queue)
    report.overrule(scene, queue)
    return scene.deliver(delivery, [change.step.id for change in queue.having("verified")], delivery.gaps)


async def onward(state: ChangeState, runtime: Runtime[Context]) -> str:
    scene, queue = _load(state, runtime)
    if queue.having("todo", "queued"):
        return "assign"
    if review.is_due(scene, queue):
        return "brief"
    return "hear" if queue.heard < len(sheet.wishes(scene)) else "deliver"
