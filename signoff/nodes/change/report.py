"""What the person is offered once the queue has come to rest."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff.nodes import publishing
from signoff.nodes.change import sheet
from signoff.nodes.change.assumptions import doubts
from signoff.nodes.change.request import Request
from signoff.nodes.change.search import UNNAMED
from signoff.nodes.change.work import OVERRULED, told
from signoff.nodes.scene import Scene
from signoff.state.change import LEFT_OUT, Change, Conflict, Queue
from signoff.state.runs import Delivery
from signoff.tools import git

SCRATCH = "scratch"


async def delivery(scene: Scene, queue: Queue) -> Delivery:
    request, scratch = scene.request(Request), git.Scratch(scene.run_folder / SCRATCH)
    tip, made = request.base, {}
    for change in queue.having("verified"):
        commit = queue.integration.commits[change.step.id]
        if change.made and commit != tip:
            made[commit], tip = (change.step.id, told(change.made.work.notes)), commit
    diffs = zip(made.values(), await git.patches(scratch, list(made), binary=False), strict=True)
    sections = {id: (report, diff.decode(errors="replace")) for (id, report), diff in diffs}
    branch = (request.branch or _branch_name(request.goal, scene.run.id)) if sections else None
    moved = await git.moved(Path(request.repo), request.base)
    result = _result(request, queue, bool(sections)) | {
        "diff": await scratch.exact_diff(request.base, tip),
        "branch": branch,
        "base_moved": moved,
    }
    if not branch:
        return Delivery(result=result, content="There is no change to offer.", format="text", gaps=[*_left_out(queue)])
    return Delivery(
        result=result,
        content=sheet.write(sections),
        format="diff",
        notes=[*_notes(request, queue), *filter(None, [moved])],
        gaps=[*_left_out(queue), *_unchecked(request, queue)],
        actions=[publishing.branch(scene, request.repo, branch, tip, SCRATCH, base=request.base)],
    )


def overrule(scene: Scene, queue: Queue) -> None:
    """A task whose change is left out does not stand in the run as verified."""
    with scene.current():
        records = scene.tasks()
        for change in queue.having(*LEFT_OUT):
            for id in change.tasks:
                if records[id].status == "verified":
                    error = OVERRULED + _why(queue, change)
                    scene.ledger.tasks.change(scene.run.id, id, status=change.status, error=error)


def _result(request: Request, queue: Queue, offered: bool) -> dict[str, Any]:
    return {
        "changes": [_change(change) for change in queue.changes.values()],
        "conflicts": [conflict.plain() | {"resolved": _is_resolved(queue, conflict)} for conflict in queue.conflicts],
        "tested": offered and queue.integration.tested,
        "test_runs": len(queue.runs),
        "failed_before": queue.integration.failed_before,
        "doubts": doubts(queue.having("verified", "failed")),
        "review": queue.review.plain() if queue.review else None,
        "base": request.base,
    }


def _change(change: Change) -> dict[str, Any]:
    notes = change.made.work.notes.model_dump(exclude={"status"}) if change.made else {}
    facts = {"task": change.step.id, "status": change.status, "files": change.files, "attempts": change.attempts}
    return facts | {"why": change.why} | notes


def _notes(request: Request, queue: Queue) -> Iterator[str]:
    done, workers = queue.integration, sorted({change.step.agent for change in queue.having("verified")})
    if done.tested:
        yield f"Tested together: `{request.test}` gave {done.summary}."
    elif not request.test:
        yield "Not tested, because no --test command was given."
    if done.failed_before == [UNNAMED]:
        yield "The test command failed before the change."
    elif done.failed_before:
        yield f"Failed before the change ({len(done.failed_before)}): {', '.join(done.failed_before[:10])}."
    yield from done.notes
    for conflict in queue.conflicts:
        outcome = ", resolved by a redo" if _is_resolved(queue, conflict) else ""
        if outcome or conflict.kind != "scope":  # which is a gap already
            yield f"A {conflict.kind} conflict in {' + '.join(conflict.tasks)}{outcome}. {conflict.detail}"
    yield from doubts(queue.having("verified", "failed"))[:10]
    if idle := [change.step.id for change in queue.having("verified") if not change.files]:
        yield f"Changed nothing ({len(idle)}): {', '.join(idle[:10])}."
    if queue.review:
        yield f"Review: {queue.review.summary or 'no remarks.'}"
    elif not queue.reviewed:
        yield f"Made by {', '.join(workers)}. No model reviewed it: --model adds a reviewer."
    if request.dirty:
        yield "Your uncommitted work is untouched, and is not a part of this change or its tests."


def _left_out(queue: Queue) -> Iterator[str]:
    for change in queue.having(*LEFT_OUT):
        if change.status != "cancelled" or not change.made:  # what the person dropped is not missing
            yield f"'{change.step.id}' is left out. {_why(queue, change)}"


def _unchecked(request: Request, queue: Queue) -> Iterator[str]:
    if request.test and not queue.integration.tested:
        yield (
            "The tests fail with and without the change, so they show nothing. To keep the work and test it again: "
            f"signoff revise RUN --test CMD\n{queue.integration.summary}"
        )
    if queue.unreviewed:
        yield f"The review did not finish. {queue.unreviewed}"
    for objection in queue.review.objections if queue.review else ():
        if queue.changes[objection.task].status == "verified":
            yield f"The reviewer still objects to '{objection.task}': {objection.problem}"


def _is_resolved(queue: Queue, conflict: Conflict) -> bool:
    *rivals, last = (queue.changes[id].status for id in conflict.tasks)
    return last == "verified" and set(rivals) <= {"verified", "cancelled"}


def _why(queue: Queue, change: Change) -> str:
    id, why = change.step.id, change.why.partition("\n\n")[0]
    rivals = [other for conflict in queue.conflicts if conflict.tasks[-1] == id for other in conflict.tasks[:-1]]
    redone = change.status == "failed" and rivals and change.tasks[1:]
    return f"It conflicts with {', '.join(rivals)}, and a redo did not help. {why}" if redone else why


def _branch_name(goal: str, run: str) -> str:
    return "signoff/" + "-".join([*re.findall(r"[a-z0-9]{1,20}", goal.lower())[:5], run])
