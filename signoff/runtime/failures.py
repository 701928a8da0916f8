"""Where an attempt that did not complete goes next, by its cause.

| Cause | Route |
|---|---|
| transient | the same agent after a backoff, and on the last try a peer |
| invalid | the same, at once, with the check's complaint |
| wrong_agent | a peer |
| bad_plan | the task fails, and the parent that planned it plans again |
| budget, permanent | the task fails |
| refused | the same: the task judged another's work, and found it wanting |
| nothing_to_do | the same: the request turned out to need no work |
| blocked | a person |
"""

import time

from signoff.agents.job import Job
from signoff.state.errors import BadInput, Denied, OverBudget, SignoffError
from signoff.state.runs import Ask
from signoff.state.tasks import Cause, Report, TaskStatus
from signoff.tools.secrets import redact

BACKOFF, MAX_BACKOFF = 0.25, 30
MAX_QUESTIONS = 10
MAX_ATTEMPTS = 100
"""Bounds the attempts that are no fault of the task's, such as races lost on the workspace."""


def from_error(error: Exception) -> Report:
    usual: Cause = "permanent" if isinstance(error, BadInput | Denied) else "transient"
    cause = "budget" if isinstance(error, OverBudget) else getattr(error, "cause", usual)
    return Report.failure(error if isinstance(error, SignoffError) else f"{type(error).__name__}: {error}", cause)


def timed_out(job: Job) -> Report:
    if job.deadline == job.run.cutoff(job.task):
        return Report.failure(out_of_time(job.run.id), "budget")
    return Report.failure(f"No result within its timeout of {job.task.timeout:g} s.")


def out_of_time(run: str) -> str:
    return f"The run's deadline passed. Raise it: `signoff revise {run} --deadline SECONDS`."


def route(job: Job, report: Report) -> None:
    if report.status == "blocked" and len(job.answers) < MAX_QUESTIONS:
        return _ask(job, report)
    error = redact(report.error)[-4000:] or f"{job.task.agent} reported '{report.status}'."
    spent = {"failures": job.record.failures + 1, "epoch": job.record.epoch + 1, "error": error}
    spent["cause"] = report.cause
    if report.status == "failed" and (retry := _retry(job, report, error)):
        return job.ledger.attempts.finish(job.lease, "pending", "retrying", error, **spent, **retry)
    stored = job.put(report.model_copy(update={"error": error}))
    status: TaskStatus = "partial" if report.status == "partial" else "failed"
    return job.ledger.attempts.finish(job.lease, status, status, error, **spent, report=stored, basis=None)


def lost_race(job: Job, why: str) -> None:
    if job.attempt >= MAX_ATTEMPTS:
        return route(job, Report.failure(why, "permanent"))
    return job.ledger.attempts.finish(job.lease, "pending", "outraced", why, epoch=job.record.epoch + 1)


def _retry(job: Job, report: Report, error: str) -> dict[str, object] | None:
    record, left = job.record, job.task.retries - job.record.failures
    avoid = [*record.avoid, job.task.agent]
    has_peer = any(agent not in avoid for agent in (record.task.agent, *record.task.peers))
    if left <= 0 or report.cause in ("budget", "bad_plan", "refused", "nothing_to_do"):
        return None
    if report.cause in ("wrong_agent", "permanent"):
        return {"avoid": avoid} if has_peer else None
    retry: dict[str, object] = {"avoid": avoid} if has_peer and left == 1 else {}
    if report.cause == "invalid":
        return retry | {"feedback": [*record.feedback, error]}
    return retry | {"not_before": time.time() + min(BACKOFF * 2**record.failures, MAX_BACKOFF)}


def _ask(job: Job, report: Report) -> None:
    said = "\n".join(report.questions) or report.error or (report.output if isinstance(report.output, str) else "")
    question = redact(said) or f"Task '{job.task.id}' is blocked. What should it do?"
    ask = Ask(
        kind="question", slot=f"blocked:{job.lease.task}:{job.lease.fence}", task=job.lease.task, summary=question
    )
    job.ledger.pauses.ask(job.run, ask)
    job.ledger.attempts.finish(job.lease, "waiting", "blocked", question, epoch=job.record.epoch + 1)
