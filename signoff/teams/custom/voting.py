"""Tallying outputs. A choice with checked evidence beats any number of votes without, and dissent is kept."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from signoff.agents.job import Job
from signoff.state.errors import BadInput
from signoff.state.tasks import Report, TaskRecord
from signoff.teams.custom.scope import StepContext
from signoff.tools.jinja import structured

Ballot = dict[str, Any]


async def tally(job: Job, step_ctx: StepContext) -> Report:
    assert step_ctx.step.vote
    sides: dict[str, list[Ballot]] = defaultdict(list)
    for need in job.task.needs:
        group = need[: need.rfind("/") + 1]
        for record in _voters(job, job.task_record(need)):
            weight = _weight(step_ctx.step.vote.weights, record.id.removeprefix(group))
            ballot = _ballot(record.id, job.report(record), step_ctx.step.vote.field, weight)
            sides[_normalised(ballot["choice"])].append(ballot)
    if not sides:
        raise BadInput("No task that it needs gave a vote.")
    return Report(output=_verdict(list(sides.values())))


def _ballot(task: str, report: Report, field: str | None, weight: float) -> Ballot:
    choice = structured(report.output)
    if field:
        if not (isinstance(choice, dict) and field in choice):
            raise BadInput(f"The output of '{task}' has no field '{field}' to vote with.")
        choice = choice[field]
    evidence = [item.plain() for claim in report.claims for item in claim.evidence]
    return {"task": task, "choice": choice, "weight": weight, "evidence": evidence}


def _normalised(choice: Any) -> str:
    """Choices are the same whatever their letter case, or the order of their fields."""
    text = choice if isinstance(choice, str) else json.dumps(choice, sort_keys=True, ensure_ascii=False)
    return text.strip().casefold()


def _verdict(sides: list[list[Ballot]]) -> dict[str, Any]:
    first, *others = sorted(sides, key=_strength, reverse=True)
    ours, theirs = _strength(first), _strength(others[0] if others else [])
    dissent = [ballot for side in others for ballot in side]
    if ours == theirs:
        winner, decided_by, support, dissent = None, "tie", [], first + dissent
    else:
        winner, support = first[0]["choice"], first
        decided_by = "evidence" if ours.backed and not theirs.backed else "votes"
    contested = theirs.backed
    return {"winner": winner, "decided_by": decided_by, "contested": contested, "support": support, "dissent": dissent}


class _Strength(NamedTuple):
    backed: bool
    votes: float


def _strength(side: list[Ballot]) -> _Strength:
    votes = round(sum(ballot["weight"] for ballot in side), 9)  # so that 0.1 + 0.2 ties with 0.3
    return _Strength(any(ballot["evidence"] for ballot in side), votes)


def _weight(weights: dict[str, float], id: str) -> float:
    """The closest weight that is given: the instance's, its task's, or that of a group around it."""
    for part in reversed(id.split("/")):
        for name in (re.sub(r"(#\d+)+$", "", part), re.split(r"[#\[]", part)[0]):
            if name in weights:
                return weights[name]
    return 1


def _voters(job: Job, record: TaskRecord) -> Iterator[TaskRecord]:
    """Each task of a group or a for-each votes. Of a loop, a handoff or a plan, only the last does."""
    if record.status != "verified":
        return
    if not record.task.control:
        yield record
        return
    children = [*map(job.stage.local, job.ledger.tasks.children(job.run.id, job.stage.prefix + record.id))]
    everyone = StepContext(job, record.task).role in ("for_each", "group")
    for child in children if everyone else children[-1:]:
        yield from _voters(job, child)
