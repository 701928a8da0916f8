"""Past cases: recalling those like this failure, and adding this one."""

import platform
import re
from pathlib import Path
from typing import Any

from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.state.errors import BadInput
from signoff.state.testing import Place
from signoff.teams.debug.diagnosis import fenced
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Findings
from signoff.tools.cases.case import Case
from signoff.tools.cases.citations import cite
from signoff.tools.cases.store import CaseStore
from signoff.tools.concurrency import in_thread
from signoff.tools.source import Sources

_GUESS = "Not confirmed. The first suspect was"
"""How version 1.0.0 stored a suspect as a cause."""


async def recall(job: Job, investigation: Investigation) -> Findings:
    store = _store(investigation)
    if not store.folder.is_dir():
        return Findings()
    failures = (" ".join([each.error[:300], *each.tests[:2]]) for each in investigation.triage.failures[:3])
    hits = await in_thread(store.search, "\n".join([investigation.request.symptom, *failures]), 3, investigation.repo)
    cases = [hit.summary() for hit in hits]
    known = [case for case in cases if case["verified"] or not case["root_cause"].startswith(_GUESS)]
    return Findings(similar_cases=known, notes=store.problems[:5])


def remember(ctx: TeamContext) -> None:
    """Once the run has ended with a result that stands, keep it as a case. Saving it again changes nothing."""
    run = ctx.ledger.runs.get(ctx.run.id)
    ctx = TeamContext(ctx.context, run, ctx.stage_id)
    stands = run.status in ("done", "partial") and ctx.stage.revision == run.revision and "triage" in ctx.tasks()
    if stands and (delivered := ctx.ledger.stages.delivery(ctx.stage)) and "triage" in delivered.result:
        try:
            _save(Investigation(ctx), delivered.result)
        except (BadInput, OSError) as error:
            ctx.note(f"The case was not saved. {error}")


def _store(investigation: Investigation) -> CaseStore:
    home = investigation.access.context.home
    return CaseStore(Path(investigation.request.cases or home / "cases"), home / "cache")


def _save(investigation: Investigation, result: dict[str, Any]) -> None:
    """Only what a test or a person confirmed is kept: a cause, an approved patch, or what was ruled out."""
    store, triage = _store(investigation), investigation.triage
    unapproved_write = not result["patch"] and store.folder.resolve().is_relative_to(investigation.repo)
    proven = result["tested"] and triage.verdict != "unreproduced"
    explained = proven and not investigation.request.worker  # a worker's summary is only what it printed
    cause = "" if triage.verdict == "environment" else result["root_cause"] or (result["summary"] if explained else "")
    if unapproved_write or not (cause or result["patch"] or result["ruled_out"]):
        return
    shown = [each for each in investigation.findings.clues if cause and each.signal in ("hypothesis", "culprit")]
    cited = [_citation(each) for each in _patched(investigation.repo, result["patch"] or "") or shown]
    case = Case(
        status="reported" if cause else "diagnosing",
        title=investigation.subject,
        symptoms="\n".join(filter(None, [investigation.request.symptom, *triage.failing[:10]])),
        error_log="\n".join(failure.error[:500] for failure in triage.failures[:5]),
        environment={"repository": investigation.repo.name, "system": platform.system()},
        root_cause=cause,
        fix=f"{result['summary']}\n\n{fenced(result['patch'][:20_000], 'diff')}" if result["patch"] else "",
        patch_attempts=[each | {"diff": each["diff"][:5000]} for each in result["refused"] if each["diff"]],
        ruled_out=result["ruled_out"],
        evidence=[
            f"{each.function}: {line}"
            for each in investigation.suspects
            if _citation(each) in cited
            for line in each.evidence
        ],
        cites=cite(investigation.repo, cited),
    )
    store.save(case, passed_test=investigation.request.test if proven else None)


def _patched(repo: Path, diff: str) -> list[Place]:
    """Where each hunk's first change lies."""
    sources, places = Sources(repo), []
    for file, hunks in re.findall(r"(?ms)^--- a/(.*?)\t?\n(.*?)(?=^diff --git|\Z)", diff):
        for start, context in re.findall(r"(?m)^@@ -(\d+).*\n((?: .*\n)*)", hunks):
            places.append(sources.place(file, int(start) + context.count("\n")))
    return places


def _citation(place: Place) -> str:
    return place.file if place.function.startswith("<") else f"{place.file}::{place.function}"
