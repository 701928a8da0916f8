"""Having the integrated work read by a model that wrote none of it."""

from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.state.coding import Review, sections
from signoff.state.tasks import Report, Task
from signoff.teams.change.assumptions import doubts
from signoff.teams.change.feedback import wishes
from signoff.teams.change.request import Request
from signoff.teams.change.state import LEFT_OUT, Change, Queue
from signoff.tools import git

MAX_BRIEF = 40_000


def is_due(ctx: TeamContext, queue: Queue) -> bool:
    changed = any(change.files for change in queue.having("verified"))
    return bool(ctx.options.model) and changed and queue.reviewed != queue.integration.tree


def task(ctx: TeamContext, queue: Queue) -> Task:
    config = {
        "role": "review",
        "model": ctx.options.model,
        "tree": queue.integration.tree,
        "commits": {change.step.id: change.work.commit for change in queue.having("verified")},
    }
    return Task(id=_id(queue), agent="reviewer", goal=_brief(ctx, queue), final=True, retries=1, config=config)


def _id(queue: Queue) -> str:
    return f"@review#{queue.round}"


def _brief(ctx: TeamContext, queue: Queue) -> str:
    goal, changes, found = ctx.request(Request).goal, queue.having("verified"), queue.integration.verification
    asked = [wish.text for wish in wishes(ctx)[: queue.heard] if wish.state == "redo"]
    earlier = [f"{each.task}: {each.problem}" for each in queue.objections]
    parts = {
        "Goal": [goal, *asked],
        "Tests": [*found.notes(), *found.gaps()],
        "Left out, as the person will be told, so do not object that it is missing": [
            _about(change, goal) for change in queue.having(*LEFT_OUT)
        ],
        "Objections to the last version: see whether they are met": earlier,
        "Assumptions to check": doubts(changes),
        "Tasks and their reports": [f"{_about(change, goal)}\n{change.work.notes.prose()}" for change in changes],
    }
    return sections({title: "\n".join(lines) for title, lines in parts.items()})[:MAX_BRIEF]


def _about(change: Change, goal: str) -> str:
    step = change.step
    return f"## {step.id}" if step.goal == goal else f"## {step.id}\n{step.goal}"


async def read(job: Job, coding: CodingEnv) -> Report:
    from signoff.agents.reviewer import review  # a run with no model does not pay for its imports

    diffs = await git.readable(coding.scratch, job.task.config["commits"])
    assert coding.base
    result = await coding.scratch.commit(job.task.config["tree"], coding.base, "For review")
    verdict = await review(job, coding.scratch, result, job.task.goal, diffs)
    return Report(output=verdict.plain())


def take_in(ctx: TeamContext, queue: Queue) -> None:
    record = ctx.task_record(_id(queue))
    output = ctx.output(record)
    queue.review = None if output is None else Review.model_validate(output)
    queue.reviewed, queue.unreviewed = queue.integration.tree, record.error
    for objection in queue.objections:
        if queue.changes[objection.task].chances > 0:
            queue.send_back(objection.task, f"The reviewer objects: {objection.problem}")
