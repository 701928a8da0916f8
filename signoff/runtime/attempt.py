"""One attempt at one task: take the lease, work, verify, and record the end. The same here and on a remote worker."""

import asyncio
import json
import logging
import time
from functools import partial

from signoff.agents import tracing
from signoff.agents.context import Context, Ticket
from signoff.agents.job import Job, Suspend
from signoff.ledger.database import StorageError
from signoff.ledger.memory import Stale
from signoff.runtime import failures
from signoff.runtime.admission import Brief, brief_of
from signoff.runtime.context import TeamContext
from signoff.runtime.team import team_of
from signoff.state.errors import Elsewhere, Fenced, SignoffError
from signoff.state.runs import POLICY
from signoff.state.tasks import Check, Report
from signoff.tools.secrets import without_keys

log = logging.getLogger("signoff")


async def attempt(context: Context, ticket: Ticket) -> None:
    ledger = context.ledger
    try:
        with ledger.db.relaxed(), ledger.runs.current(ticket.run, ticket.revision) as run:
            record = ledger.tasks.get(ticket.run, ticket.task)
            if ticket.fence not in (None, record.fence):
                raise Fenced(f"Task {ticket.task} has moved on since it was queued.")
            ctx = TeamContext(context, run, record.stage)
            if not (brief := brief_of(ctx, record)):
                return
            lease = ledger.attempts.start(ticket.run, ticket.revision, ticket.task, ticket.agent, ticket.queued)
            record = ctx.stage.local(ledger.tasks.get(ticket.run, ticket.task))
        timeout = team_of(ctx).timeout(ctx, record.task, ticket.agent)
        task = brief.task.model_copy(update={"agent": ticket.agent, "timeout": timeout})
        cutoffs = [task.timeout and time.time() + task.timeout, ctx.run.cutoff(task)]
        job = Job(context, ctx.run, record, task, brief.needs, lease, min(filter(None, cutoffs), default=None))
        job.code = partial(team_of(ctx).code, ctx, record, task)
        try:
            _record(ctx, job, brief, await tracing.of_attempt(job, _work(ctx, job)))
        except Suspend:
            ledger.attempts.finish(lease, "waiting", "suspended", suspended=1)
    except Fenced as error:
        ledger.events.add(ticket.run, "dropped", ticket.task, why=str(error))


async def _work(ctx: TeamContext, job: Job) -> Report:
    limit = asyncio.timeout(job.deadline and job.deadline - time.time())
    try:
        async with limit:
            report = _keyless(await team_of(ctx).work(job))
            complaint = await team_of(ctx).check(job, report) if report.status == "completed" else None
    except (Suspend, Fenced, StorageError, Elsewhere):
        raise
    except Exception as error:
        if not isinstance(error, SignoffError):
            log.debug("Task %s raised", job.task.id, exc_info=True)
        return failures.timed_out(job) if limit.expired() else failures.from_error(error)
    return (
        report.model_copy(update={"status": "failed", "error": complaint, "cause": "invalid"}) if complaint else report
    )


def _keyless(report: Report) -> Report:
    """A worker inherits the environment, and may echo a key from it."""
    text = json.dumps(report.model_dump(mode="json", exclude_defaults=True))
    return report if (clean := without_keys(text)) == text else Report.model_validate(json.loads(clean))


def _passed(ctx: TeamContext, job: Job, report: Report) -> list[Check]:
    gate = job.ledger.pauses.latest(job.run.id, f"gate:{job.lease.task}") if job.task.approve else None
    by_a_person: list[Check] = ["person"] if gate and gate.decider != POLICY else []
    return [*dict.fromkeys([*team_of(ctx).passed(job, report), *by_a_person])]


def _record(ctx: TeamContext, job: Job, brief: Brief, report: Report) -> None:
    """The report, its writes to memory and the task's new status are one commit."""
    ledger, run, task = job.ledger, job.run.id, job.task
    try:
        with ledger.attempts.holding(job.lease):
            if report.status != "completed":
                return failures.route(job, report)
            for write in report.writes:
                ledger.memory.write(run, job.lease.task, task.agent, write)
            ledger.memory.promote(run, job.lease.task, [claim for claim in report.claims if claim.evidence])
            basis = None if task.control else brief.basis
            stored, checks = job.put(report), _passed(ctx, job, report)
            ledger.attempts.finish(
                job.lease, "verified", "verified", report=stored, basis=basis, checks=checks, error=""
            )
    except Stale as error:
        failures.lost_race(job, str(error))
