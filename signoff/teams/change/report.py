"""What the person is offered once the queue has come to rest, and the edits that they may make to it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff.nodes import branches, repository
from signoff.nodes.repository import SCRATCH
from signoff.runtime.context import TeamContext
from signoff.state.coding import Notes
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery
from signoff.teams.change import feedback
from signoff.teams.change.assumptions import doubts
from signoff.teams.change.request import Request
from signoff.teams.change.state import LEFT_OUT, Change, Queue
from signoff.tools import git


async def compose(ctx: TeamContext, queue: Queue) -> Delivery:
    request, scratch = ctx.request(Request), git.Scratch(ctx.run_folder / SCRATCH)
    base, found = repository.work_base(ctx, request), queue.integration.verification
    commits = _commits(queue, base)
    tip = [base, *commits.values()][-1]
    branch = (request.branch or _branch_name(request.goal, ctx.run.id)) if commits else None
    result = _result(queue) | {
        "tested": bool(commits) and found.tested,
        "diff": await scratch.exact_diff(base, tip),
        "branch": branch,
        "base": base,
        "base_moved": None,
    }
    if not branch:
        content = "\n".join(["There is no change to offer.", *_ignored(queue)])
        return Delivery(result=result, content=content, format="text", gaps=[*_left_out(queue)])
    delivery = Delivery(
        result=result,
        content=feedback.write(queue, await git.readable(scratch, commits), is_stage=bool(ctx.stage.id)),
        format="diff",
        notes=[*_of_tasks(queue), *await _of_checkout(request, queue)],
        gaps=[*_left_out(queue), *_unchecked(queue)],
    )
    offered = repository.tip(ctx, request, request.head, branch, tip, found)
    await branches.offer(ctx, delivery, offered, SCRATCH, [*found.notes()])
    return delivery


def check_edit(delivery: Delivery, text: str) -> None:
    """An edit can only drop tasks, and must leave one, or let one back in that had to give way."""
    gone = set(feedback.dropped(delivery.content, text))
    offered = {each["task"] for each in delivery.result["changes"] if each["status"] == "verified" and each["files"]}
    winners = {id for each in delivery.result["conflicts"] if not each["resolved"] for id in each["tasks"][:-1]}
    if offered <= gone and winners.isdisjoint(gone):
        raise BadInput("That drops every task. To turn the result down, reject it.")


def _commits(queue: Queue, base: str) -> dict[str, str]:
    """By task, the commits of the branch. A task that changed nothing has none."""
    commits, tip = {}, base
    for change in queue.having("verified"):
        commit = queue.integration.commits[change.step.id]
        if commit != tip:
            commits[change.step.id] = tip = commit
    return commits


def _result(queue: Queue) -> dict[str, Any]:
    return {
        "changes": [_change(change) for change in queue.changes.values()],
        "conflicts": [conflict.plain() | {"resolved": queue.is_resolved(conflict)} for conflict in queue.conflicts],
        "test_runs": len(queue.runs),
        "failed_before": queue.integration.verification.failed_before,
        "verification": queue.integration.verification.plain(),
        "doubts": doubts(queue.having("verified", "failed")),
        "review": queue.review.plain() if queue.review else None,
    }


def _change(change: Change) -> dict[str, Any]:
    notes = change.work.notes if change.made else Notes()
    return {
        "task": change.step.id,
        "status": change.status,
        "files": change.files,
        "ignored": change.work.ignored if change.made else [],
        "attempts": change.attempts,
        "why": change.why,
        "same_as_before": change.same_as_before,
        **notes.model_dump(exclude={"status"}),
    }


def _of_tasks(queue: Queue) -> Iterator[str]:
    for conflict in queue.conflicts:
        name = f"A {conflict.kind} conflict in {' + '.join(conflict.tasks)}"
        if queue.is_resolved(conflict):
            yield f"{name}, resolved by a redo. {conflict.detail}"
        elif conflict.kind != "scope":  # which is a gap already
            yield f"{name}. {conflict.detail}"
    if same := [change.step.id for change in queue.having("verified") if change.same_as_before]:
        yield f"Sent back, but came back with the same diff: {listed(same)}."
    yield from doubts(queue.having("verified", "failed"))[:10]
    if idle := [change.step.id for change in queue.having("verified") if not change.files]:
        yield f"Changed nothing ({len(idle)}): {listed(idle)}."
    yield from _ignored(queue)
    if queue.review:
        yield f"Review: {queue.review.summary or 'no remarks.'}"
    elif not queue.reviewed:
        workers = sorted({change.step.agent for change in queue.having("verified")})
        yield f"Made by {', '.join(workers)}. No model reviewed it: --model adds a reviewer."


async def _of_checkout(request: Request, queue: Queue) -> list[str]:
    notes = []
    files = [file for change in queue.having("verified") for file in change.files]
    if filtered := await git.filtered(Path(request.repo), files):
        notes.append(
            f"Committed as written, without your git filter ({', '.join(sorted(set(filtered.values())))}): "
            f"{listed(list(filtered))}. On the branch, `git add --renormalize .` applies it."
        )
    if not (request.dirty or request.base or request.start) and await git.is_dirty(Path(request.repo)):
        notes.append("Your uncommitted work is untouched, and no part of this change or its tests. --dirty takes it.")
    return notes


def _ignored(queue: Queue) -> Iterator[str]:
    if paths := sorted({path for change in queue.having("verified") for path in change.work.ignored}):
        yield f"Written, but no part of the change, as git ignores it or it is in a submodule: {listed(paths)}."


def _left_out(queue: Queue) -> Iterator[str]:
    for change in queue.having(*LEFT_OUT):
        is_dropped = change.status == "cancelled" and change.made  # which is the person's wish, and no gap
        if not is_dropped:
            yield f"'{change.step.id}' is left out. {queue.why_left_out(change)}"


def _unchecked(queue: Queue) -> Iterator[str]:
    yield from queue.integration.verification.gaps()
    if queue.unreviewed:
        yield f"The review did not finish. {queue.unreviewed}"
    for objection in queue.objections:
        if queue.changes[objection.task].status == "verified":
            yield f"The reviewer still objects to '{objection.task}': {objection.problem}"


def _branch_name(goal: str, run: str) -> str:
    words = re.findall(r"[a-z0-9]{1,20}", goal.lower())
    return "signoff/" + "-".join([*words[:5], run])
