"""What stands between a worker's "completed" and the runtime's `verified`."""

import json
import os
import re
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
from signoff.state.tasks import Claim, Evidence, Report
from signoff.teams.custom import stages
from signoff.teams.custom.orchestrate import refuse_plan
from signoff.teams.custom.scope import StepContext
from signoff.tools import process, schemas, templates
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.quotes import occurs
from signoff.tools.files import fingerprints
from signoff.tools.text import decode, read_bytes

MAX_SOURCE = 50_000_000
DOCUMENTS = (".pdf", ".docx", ".xlsx", ".pptx")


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
    job.log(
        "handoff",
        **handoff.model_dump(exclude={"artifacts"}) | {"sender": job.task.agent, "remaining": job.remaining()},
    )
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
    checked = stages.checked_quotes(job, step_ctx.task) if report.claims else {}
    for claim in report.claims:
        if checked and (fault := _of_claim(claim, checked)):
            return fault
        for evidence in (each for each in claim.evidence if each.source not in checked):
            if fault := await _of_quote(job, step_ctx.folder, evidence):
                return fault
    return None


def _of_claim(claim: Claim, checked: dict[str, list[str]]) -> str | None:
    """After research, a claim needs a quote, and one from the research must be a quote that was checked there."""
    if not claim.evidence:
        return f"The claim '{claim.text[:200]}' quotes nothing. Back it with a quote of a found cell, or leave it out."
    for each in claim.evidence:
        if each.source in checked and not any(occurs(each.quote, quote) for quote in checked[each.source]):
            return (
                f"'{each.quote[:200]}' is not among the checked quotes of {each.source}. Quote a found cell's evidence."
            )
    quoted = {figure for each in claim.evidence for figure in _figures(each.quote)}
    if unquoted := sorted(_figures(claim.text) - quoted):
        return f"The claim '{claim.text[:200]}' gives {unquoted[0]}, which its quotes do not. Write figures as quoted."
    return None


def _figures(text: str) -> set[str]:
    """Without separators of thousands. Digits that are a part of a name, as in Q3, are no figure."""
    return {re.sub(r",(?=\d{3}\b)", "", figure) for figure in re.findall(r"(?<![A-Za-z\d])\d+(?:[.,]\d+)*", text)}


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
