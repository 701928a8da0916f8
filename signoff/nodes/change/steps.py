"""The nodes of the change graph: work, integrate, review, and round again until nothing is sent back.

They only plan tasks and fold their results into the queue. So entering the graph afresh replays the finished rounds
from the ledger at no cost, and goes on from there.
"""

from typing import Any, NotRequired

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.change import integrate, planner, plans, report, review, sheet, work
from signoff.nodes.change.request import Request
from signoff.nodes.scene import Scene
from signoff.state.change import Queue
from signoff.state.graph import RunState


class ChangeState(RunState):
    queue: NotRequired[str]
    """The artifact that holds the `Queue`."""


def _load(state: ChangeState, runtime: Runtime[Context]) -> tuple[Scene, Queue]:
    scene = Scene.of(state, runtime)
    return scene, scene.ledger.artifacts.load(state["queue"], Queue)


async def open_queue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene = Scene.of(state, runtime)
    steps = scene.request(Request).steps or planner.approved_steps(scene)
    return {"queue": scene.put(Queue.of(plans.in_order(steps)))}


async def assign(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    queue.round += 1
    scene.plan(work.hand_out(scene, queue), reserve=True)
    return {"queue": scene.put(queue)}


async def enqueue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    work.take_in(scene, queue)
    scene.plan([integrate.task(scene, queue)])
    return {"queue": scene.put(queue)}


async def merge(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    scene, queue = _load(state, runtime)
    integrate.take_in(scene, queue)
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
    delivery = await report.compose(scene, queue)
    work.overrule(scene, queue)
    return scene.deliver(delivery, [change.step.id for change in queue.having("verified")], delivery.gaps)


async def onward(state: ChangeState, runtime: Runtime[Context]) -> str:
    scene, queue = _load(state, runtime)
    if queue.having("todo", "queued"):
        return "assign"
    if review.is_due(scene, queue):
        return "brief"
    return "hear" if queue.heard < len(sheet.wishes(scene)) else "deliver"
