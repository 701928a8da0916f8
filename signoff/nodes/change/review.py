"""Having the integrated work read by a model that wrote none of it."""

from signoff.agents.job import Job
from signoff.agents.workshop import Workshop
from signoff.nodes.change.assumptions import doubts
from signoff.nodes.change.request import Request
from signoff.nodes.change.sheet import wishes
from signoff.nodes.change.work import told
from signoff.nodes.scene import Scene
from signoff.state.change import Queue
from signoff.state.coding import Review
from signoff.state.tasks import Report, Task
from signoff.tools import git

MAX_BRIEF = 40_000


def is_due(scene: Scene, queue: Queue) -> bool:
    changed = any(change.files for change in queue.having("verified"))
    return bool(scene.options.model) and changed and queue.reviewed != queue.integration.tree


def task(scene: Scene, queue: Queue) -> Task:
    request, changes = scene.request(Request), queue.having("verified")
    sections = {
        "Goal": [request.goal, *(wish.text for wish in wishes(scene)[: queue.heard] if wish.state == "redo")],
        "Tests": ["No test newly fails." if queue.integration.tested else "Not tested.", *queue.integration.notes],
        "Left out, as the person will be told": [c.step.id for c in queue.changes.values() if c.status != "verified"],
        "Assumptions to check": doubts(changes),
        "Tasks and their reports": [
            f"## {c.step.id}\n{c.step.goal if c.step.goal != request.goal else ''}\n{told(c.made.work.notes)}"
            for c in changes
            if c.made
        ],
    }
    brief = "\n\n".join("\n".join([f"# {title}", *lines]) for title, lines in sections.items() if lines)
    config = {
        "role": "review",
        "model": scene.options.model,
        "tree": queue.integration.tree,
        "commits": {change.step.id: change.made.work.commit for change in changes if change.made},
    }
    return Task(
        id=f"@review#{queue.round}", agent="reviewer", goal=brief[:MAX_BRIEF], final=True, retries=1, config=config
    )


async def read(job: Job, shop: Workshop) -> Report:
    from signoff.agents.reviewer import review

    scratch, config = shop.scratch, job.task.config
    diffs = await git.patches(scratch, list(config["commits"].values()), binary=False)
    result = await scratch.commit(config["tree"], job.request(Request).base, "For review")
    texts = {id: diff.decode(errors="replace") for id, diff in zip(config["commits"], diffs, strict=True)}
    return Report(output=(await review(job, scratch, result, job.task.goal, texts)).plain())


def take_in(scene: Scene, queue: Queue) -> None:
    record = scene.ledger.tasks.get(scene.run.id, f"@review#{queue.round}")
    output = scene.output(record)
    queue.review = None if output is None else Review.model_validate(output)
    queue.reviewed, queue.unreviewed = queue.integration.tree, record.error
    for objection in queue.review.objections if queue.review else ():
        if queue.changes[objection.task].chances > 0:
            queue.send_back(objection.task, f"The reviewer objects: {objection.problem}")
