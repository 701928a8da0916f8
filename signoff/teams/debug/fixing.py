"""A patch is proposed by one, tested by the runtime, and reviewed by another."""

import os
from contextlib import suppress
from pathlib import Path

from signoff.agents.job import Job
from signoff.state.coding import Notes, Review
from signoff.state.errors import BadInput
from signoff.teams.debug.diagnosis import briefing
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.localization import history
from signoff.teams.debug.state import Checked, Patch
from signoff.tools.git import GitError
from signoff.tools.secrets import redact
from signoff.tools.testing import guard
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import parse

GOAL = (
    "Fix the root cause of the failure described to you, with the smallest change that is right for all inputs. "
    "You may add tests. A patch that changes, skips or deletes an existing test, or changes how tests run, is refused."
)
NEW_TEST = "An agent wrote the failing test from the report. Object if it shows something other than what was reported."


class Refused(BadInput):
    """A patch is not good enough. The message goes back to its author."""

    cause = "refused"

    def __init__(self, why: str) -> None:
        super().__init__(f"Refused. {why[:3800]}")


def require_finished(notes: Notes) -> None:
    if notes.status in ("failed", "blocked"):
        raise Refused(redact(" ".join([notes.summary, *notes.open_issues])).strip() or "The author gave up.")


async def revert(job: Job, investigation: Investigation) -> Patch:
    assert investigation.findings.culprit
    summary = f"Revert {await investigation.title(investigation.findings.culprit)}"
    if not (tree := await history.revert(investigation.scratch, investigation.findings.culprit, investigation.base)):
        raise Refused("The culprit cannot be reverted: later work builds on it, or it changed only tests.")
    return Patch(commit=await investigation.scratch.commit(tree, investigation.base, summary), summary=summary)


async def test(job: Job, investigation: Investigation) -> Checked:
    return await verify(investigation, Patch.model_validate(job.needs[job.task.needs[0]]).commit)


async def verify(investigation: Investigation, commit: str) -> Checked:
    """The guard, then the failing tests, then the whole command. Raises Refused."""
    files = await investigation.scratch.changed(investigation.base, commit)
    await hold_to_the_guard(investigation, commit, files)
    if not investigation.first_run:
        return Checked(tested=False, results=["Not tested: there is no test command."])
    results = []
    selectable = investigation.first_run.pytest and not investigation.triage.order_dependent
    original = await with_the_old_tests(investigation, commit, files)
    if selectable or original != commit:
        run = await investigation.run_failing(original)
        _require(investigation, run, "The failing tests still fail")
        results.append(f"The failing tests: {run.summary()}")
    run = await investigation.coding.run_tests(commit, thorough=bool(_excused(investigation)))
    _require(investigation, run, "The test command fails")
    if lost := guard.lost(investigation.first_run, run):  # a test may skip itself for want of a key or the network
        lost = guard.lost(await investigation.coding.unchanged(confined=True, thorough=True), run)
        results += (
            [] if lost else ["Some tests that ran outside the sandbox are skipped in it, with or without the patch."]
        )
    if lost:
        raise Refused(f"It weakens the tests: {'; '.join(lost[:10])}.")
    return Checked(tested=run.passed, results=[*results, f"The whole command: {run.summary()}"])


async def hold_to_the_guard(investigation: Investigation, commit: str, files: list[str]) -> None:
    if not files:
        raise Refused("The patch changes nothing.")
    if reasons := await weakenings(investigation, commit):
        raise Refused(f"It weakens the tests: {'; '.join(reasons[:10])}.")


async def weakenings(investigation: Investigation, commit: str) -> list[str]:
    files = await investigation.scratch.changed(investigation.base, commit)
    texts = {
        file: (await _text(investigation, investigation.base, file), await _text(investigation, commit, file))
        for file in files
    }
    reasons = guard.weakened(texts, frozen=True)
    if not (
        investigation.first_run and investigation.first_run.pytest
    ):  # there, a named file may be a module with doctests
        scripts = [file for file in files if not guard.is_test(file) and _in_the_command(investigation, file)]
        reasons += [f"{file} is part of the test command" for file in scripts]
    return reasons


def _in_the_command(investigation: Investigation, file: str) -> bool:
    words = (
        " ".join(parse(investigation.request.test)).split() if investigation.request.test else []
    )  # also inside sh -c '...'
    return any(
        Path(os.path.normpath(investigation.repo / investigation.request.folder / word)) == investigation.repo / file
        for word in words
    )


async def _text(investigation: Investigation, commit: str, file: str) -> str | None:
    with suppress(GitError):
        return (await investigation.scratch.git("cat-file", "blob", f"{commit}:{file}")).decode(errors="replace")
    return None


async def with_the_old_tests(investigation: Investigation, commit: str, files: list[str]) -> str:
    """The patch with the tests as they were, so that nothing that it adds to them can be what makes them pass."""
    if not (tests := [file for file in files if guard.is_test(file)]):
        return commit
    return await investigation.scratch.commit(
        await history.graft(investigation.scratch, tests, investigation.base, commit), commit, "Tests"
    )


def _excused(investigation: Investigation) -> set[str]:
    """Tests that failed for reasons that no patch can mend."""
    return {
        *investigation.triage.flaky,
        *(test for each in investigation.triage.failures if each.environment for test in each.tests),
    }


def _require(investigation: Investigation, run: SuiteRun, complaint: str) -> None:
    failed = {outcome.id for outcome in run.failures}
    if not run.passed and not (run.code and failed and failed <= _excused(investigation)):
        raise Refused(f"{complaint}: {redact(run.explain(3000))}")


async def review(job: Job, investigation: Investigation) -> Review:
    from signoff.agents.reviewer import review as read

    patch = Patch.model_validate(job.needs[job.task.needs[0]])
    checked = Checked.model_validate(job.needs[job.task.needs[1]])
    brief = [
        f"# The goal\n{GOAL}",
        briefing(investigation),
        f"# The author's report\n{patch.summary}",
        f"# The cause that the author names\n{patch.cause}\nObject if the diff shows otherwise." if patch.cause else "",
        NEW_TEST if investigation.reproduction else "",
        *checked.results,
    ]
    diff = await investigation.changes(patch, binary=False)
    verdict = await read(job, investigation.scratch, patch.commit, "\n\n".join(filter(None, brief)), {"fix": diff})
    if verdict.objections:
        raise Refused("The reviewer objects: " + " ".join(each.problem for each in verdict.objections))
    return verdict
