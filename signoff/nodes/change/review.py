"""Having the integrated work read by a model that wrote none of it."""

from signoff.agents.job import Job
from signoff.agents.workshop import Workshop
from signoff.nodes.change.assumptions import doubts
from signoff.nodes.change.request import Request
from signoff.nodes.change.sheet import wishes
from signoff.nodes.scene import Scene
from signoff.state.change import LEFT_OUT, Change, Queue
from signoff.state.coding import Review, sections
from signoff.state.tasks import Report, Task
from signoff.tools import git

MAX_BRIEF = 40_000


def is_due(scene: Scene, queue: Queue) -> bool:
    changed = any(change.files for change in queue.having("verified"))
    return bool(scene.options.model) and changed and queue.reviewed != queue.integration.tree


def task(scene: Scene, queue: Queue) -> Task:
    config = {
        "role": "review",
        "model": scene.options.model,
        "tree": queue.integration.tree,
        "commits": {change.step.id: change.work.commit for change in queue.having("verified")},
    }
    return Task(id=_id(queue), agent="reviewer", goal=_brief(scene, queue), final=True, retries=1, config=config)


def _id(queue: Queue) -> str:
    return f"@review#{queue.round}"


def _brief(scene: Scene, queue: Queue) -> str:
    goal, changes, found = scene.request(Request).goal, queue.having("verified"), queue.integration
    asked = [wish.text for wish in wishes(scene)[: queue.heard] if wish.state == "redo"]
    earlier = [f"{each.task}: {each.problem}" for each in queue.objections]
    parts = {
        "Goal": [goal, *asked],
        "Tests": ["No test newly fails." if found.tested else "Not tested.", *found.notes],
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


async def read(job: Job, shop: Workshop) -> Report:
    from signoff.agents.reviewer import review  # a run with no model does not pay for its imports

    diffs = await git.readable(shop.scratch, job.task.config["commits"])
    result = await shop.scratch.commit(job.task.config["tree"], job.request(Request).base, "For review")
    verdict = await review(job, shop.scratch, result, job.task.goal, diffs)
    return Report(output=verdict.plain())


def take_in(scene: Scene, queue: Queue) -> None:
    record = scene.ledger.tasks.get(scene.run.id, _id(queue))
    output = scene.output(record)
    queue.review = None if output is None else Review.model_validate(output)
    queue.reviewed, queue.unreviewed = queue.integration.tree, record.error
    for objection in queue.objections:
        if queue.changes[objection.task].chances > 0:
            queue.send_back(objection.task, f"The reviewer objects: {objection.problem}")
