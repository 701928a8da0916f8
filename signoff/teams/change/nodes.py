"""The nodes of the change graph: work, integrate, review, and round again until nothing is sent back.

They only plan tasks and fold their results into the queue. So entering the graph afresh replays the finished rounds
from the ledger at no cost, and goes on from there.
"""

from typing import Any, NotRequired

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes import repository
from signoff.runtime.context import TeamContext
from signoff.state.display import listed
from signoff.state.graph import RunState
from signoff.state.tasks import Check
from signoff.teams.change import feedback, integrate, planner, plans, report, review, work
from signoff.teams.change.request import Request
from signoff.teams.change.state import Queue
from signoff.tools.git import Scratch


class ChangeState(RunState):
    queue: NotRequired[str]
    """The artifact that holds the `Queue`."""


def _load(state: ChangeState, runtime: Runtime[Context]) -> tuple[TeamContext, Queue]:
    ctx = TeamContext.of(state, runtime)
    return ctx, ctx.ledger.artifacts.load(state["queue"], Queue)


async def open_queue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx = TeamContext.of(state, runtime)
    steps = ctx.request(Request).steps or planner.approved_steps(ctx)
    return {"queue": ctx.put(Queue.of(plans.in_order(steps)))}


async def assign(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx, queue = _load(state, runtime)
    queue.round += 1
    ctx.plan(work.hand_out(ctx, queue), reserve=True)
    return {"queue": ctx.put(queue)}


async def enqueue(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx, queue = _load(state, runtime)
    work.take_in(ctx, queue)
    ctx.plan([integrate.task(ctx, queue)])
    return {"queue": ctx.put(queue)}


async def merge(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx, queue = _load(state, runtime)
    integrate.take_in(ctx, queue)
    return {"queue": ctx.put(queue)}


async def brief(state: ChangeState, runtime: Runtime[Context]) -> None:
    ctx, queue = _load(state, runtime)
    ctx.plan([review.task(ctx, queue)])


async def apply_review(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx, queue = _load(state, runtime)
    review.take_in(ctx, queue)
    return {"queue": ctx.put(queue)}


async def apply_feedback(state: ChangeState, runtime: Runtime[Context]) -> dict[str, str]:
    ctx, queue = _load(state, runtime)
    scratch = Scratch(ctx.run_folder / repository.SCRATCH)
    await feedback.apply_feedback(queue, feedback.wishes(ctx)[queue.heard], scratch)
    return {"queue": ctx.put(queue)}


async def deliver(state: ChangeState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx, queue = _load(state, runtime)
    delivery = await report.compose(ctx, queue)
    work.overrule(ctx, queue)
    reviewed = queue.review is not None and queue.reviewed == queue.integration.tree
    with ctx.current():
        for change in queue.having("verified"):
            upheld = reviewed and all(objection.task != change.step.id for objection in queue.objections)
            outcomes: dict[Check, bool] = {"tests": queue.integration.verification.tested, "review": upheld}
            ctx.ledger.tasks.credit(ctx.run.id, ctx.stage.prefix + change.tasks[-1], outcomes)
    made = [f"Task '{each.step.id}' changed {listed(each.files)}." for each in queue.having("verified") if each.files]
    return ctx.deliver(delivery, made, delivery.gaps, await repository.artifacts(ctx, ctx.request(Request), delivery))


async def onward(state: ChangeState, runtime: Runtime[Context]) -> str:
    ctx, queue = _load(state, runtime)
    if queue.having("todo", "queued"):
        return "work"
    if review.is_due(ctx, queue):
        return "review"
    return "apply_feedback" if queue.heard < len(feedback.wishes(ctx)) else "deliver"
