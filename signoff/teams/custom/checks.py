"""What stands between a worker's "completed" and the runtime's `verified`."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.agents.assignment import json_in
from signoff.agents.job import Job
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.graph import Handoff
from signoff.state.tasks import Evidence, Report
from signoff.teams.custom.orchestrate import refuse_plan
from signoff.teams.custom.scope import StepContext
from signoff.tools import process, schemas, templates
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.quotes import occurs
from signoff.tools.files import fingerprints
from signoff.tools.text import decode, read_bytes

MAX_SOURCE = 50_000_000
DOCUMENTS = (".pdf", ".docx", ".xlsx")


def with_typed_output(step_ctx: StepContext, report: Report) -> Report:
    """Where the task's schema takes no such text, what a command printed or a person typed is read as JSON."""
    schema = step_ctx.step.output
    if schema and isinstance(report.output, str) and schemas.complaint(schema, report.output):
        with suppress(ValueError):
            report.output = json_in(report.output)
    return report


async def complaint(job: Job, step_ctx: StepContext, report: Report) -> str | None:
    if report.handoff:
        return _of_handoff(job, step_ctx, report.handoff)
    if fault := await of_content(job, step_ctx, report):
        return fault
    sources = {evidence.source for claim in report.claims for evidence in claim.evidence} - job.needs.keys()
    if files := fingerprints(str(step_ctx.folder / source) for source in sorted(sources)):
        job.log("quoted", files=list(files.items()))  # so that an approval can say if one has changed since
    return await _of_own_check(job, step_ctx, report)


def _of_handoff(job: Job, step_ctx: StepContext, handoff: Handoff) -> str | None:
    allowed = step_ctx.agent(job.task.agent).handoffs
    if handoff.to not in allowed:
        return f"{job.task.agent} may not hand off to '{handoff.to}'. {nearest(handoff.to, allowed)}"
    job.log("handoff", **handoff.plain() | {"sender": job.task.agent, "remaining": job.remaining()})
    return None


async def of_content(job: Job, step_ctx: StepContext, report: Report) -> str | None:
    """The schema, the plan and the quotes. These are cheap, so a model hears of them within its conversation."""
    if report.status != "completed":
        return report.error
    if report.handoff:
        return None
    if step_ctx.step.output is not None and (misfit := schemas.complaint(step_ctx.step.output, report.output)):
        return f"The output does not fit its schema: {misfit}."
    if step_ctx.task.config.get("proposes") and (fault := refuse_plan(job, step_ctx, report.output)):
        return fault
    for claim in report.claims:
        for evidence in claim.evidence:
            if fault := await _of_quote(job, step_ctx.folder, evidence):
                return fault
    return None


async def _of_own_check(job: Job, step_ctx: StepContext, report: Report) -> str | None:
    check = step_ctx.step.check
    if check is None:
        return None
    if isinstance(check, str):
        return await _of_function(python.load(check, step_ctx.folder), report.output)
    command = job.task.config.get("check") or templates.texts(check, step_ctx.variables(job.needs))
    result = report.plain() | {"task_id": job.task.id, "inputs": step_ctx.revealed(job.task.inputs), "needs": job.needs}
    done = await process.run(step_ctx.revealed(command), cwd=step_ctx.folder, stdin=json.dumps(result).encode())
    job.log("tool", name="check", command=command, exit=done.code, reply=done.tail())
    return None if done.code == 0 else f"Its check exited with {done.code}. {done.tail(1000)}".strip()


async def _of_function(check: Callable[[Any], Any], output: Any) -> str | None:
    try:
        verdict = await python.call(check, output)
    except AssertionError as error:
        return str(error) or "An assertion in its check failed."
    if verdict in (None, True, ""):
        return None
    return verdict if isinstance(verdict, str) else f"Its check returned {verdict!r}, not None or True."


async def _of_quote(job: Job, folder: Path, evidence: Evidence) -> str | None:
    try:
        text = await _source_text(job, folder, evidence.source)
    except BadInput as error:
        return str(error)
    if occurs(evidence.quote, text):
        return None
    return f"'{evidence.quote[:200]}' is not in {evidence.source}."


async def _source_text(job: Job, folder: Path, source: str) -> str:
    if source in job.needs:  # as JSON, and each of its texts with nothing escaped
        return "\n".join([pretty(job.needs[source]), *templates.strings(job.needs[source])])
    path = folder / source
    if not (os.path.isfile(path) and path.resolve().is_relative_to(folder)):  # noqa: PTH113 (it never raises)
        raise BadInput(f"'{source}' is neither a file in the team's folder nor a result that this task was given.")
    return await in_thread(_file_text, path)


def _file_text(path: Path) -> str:
    data = read_bytes(path, MAX_SOURCE)
    if path.suffix.lower() not in DOCUMENTS:
        return decode(data, path)
    from signoff.tools.documents.parse import parse  # slow to import

    return parse(data, path.name).text
