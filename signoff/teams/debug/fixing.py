"""A patch is proposed by one, tested by the runtime, and reviewed by another."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from signoff.agents import verification
from signoff.agents.job import Job
from signoff.agents.trials import RERUNS
from signoff.state import commits
from signoff.state.coding import Notes, Review
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.teams.debug.diagnosis import briefing
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.localization import history
from signoff.teams.debug.state import Checked, Patch
from signoff.tools.git import GitError
from signoff.tools.secrets import redact
from signoff.tools.testing import guard
from signoff.tools.testing.compare import Comparison, steadied
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import parse

GOAL = (
    "Fix the root cause of the failure described to you, with the smallest change that is right for all inputs. "
    "You may add tests. A patch that changes, skips or deletes an existing test, or changes how tests run, is refused."
)
NEW_TEST = "An agent wrote the failing test from the report. Object if it shows something other than what was reported."
ORDER = re.compile(r"(please )?(fix|find|figure|work out|debug|diagnose|investigate|repair|make|get|check|why) ", re.I)
"""A symptom that says what to do, as a part of a supervisor's goal does, cannot follow the word "Fix"."""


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
    why = f"The tests have failed since that commit: {investigation.subject}"
    commit = await investigation.scratch.commit(tree, investigation.base, redact(commits.message(summary, why)))
    return Patch(commit=commit, summary=summary)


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
    run, flaky = await _whole_command(investigation, commit)
    _require(investigation, run, "The test command fails")
    if lost := guard.lost(investigation.first_run, run):  # a test may skip itself for want of a key or the network
        lost = guard.lost(await investigation.coding.unchanged(confined=True, thorough=True), run)
        results += (
            [] if lost else ["Some tests that ran outside the sandbox are skipped in it, with or without the patch."]
        )
    if lost:
        raise Refused(f"It weakens the tests: {'; '.join(lost[:10])}.")
    runs = Comparison(investigation.first_run, run)
    found = await verification.verify(investigation.coding, investigation.base, commit, runs, flaky)
    found.tested &= run.passed
    found.lost = []  # it was refused above if there are any
    results.append(
        f"The whole command: {run.summary()}" + (f". It {found.doubt}." if run.passed and found.doubt else "")
    )
    return Checked(tested=found.tested, results=results, verification=found)


async def _whole_command(investigation: Investigation, commit: str) -> tuple[SuiteRun, set[str]]:
    """A failure of tests that did not fail before must come back, or it is a flake. Returns those too."""
    known = {*investigation.triage.failing, *_excused(investigation)}
    runs = [await investigation.coding.run_tests(commit, thorough=bool(_excused(investigation)))]
    for _ in range(RERUNS):
        failed = {failure.id for failure in steadied(runs)[0].failures}
        if failed - known and failed.isdisjoint(investigation.triage.failing):
            runs.append(await replace(investigation.coding, goes_on=True).run_tests(commit, thorough=True))
    return steadied(runs)


async def message(investigation: Investigation, patch: Patch) -> str:
    """For the commit of a fix."""
    places, failing = await investigation.places(patch.commit), investigation.triage.failing
    names = [place.function if place.function[:1].isalpha() else place.file for place in places]
    tests = f"{len(failing)} tests pass" if len(failing) > 1 else f"{''.join(failing).rpartition('::')[2]} passes"
    title = f"Fix {listed(names, 2)} so that {tests}" if names and failing else ""
    is_order = ORDER.match(investigation.request.symptom)
    if is_order and not title:
        title = f"Fix {listed(names, 2)}" if names else "Fix the failure"
    elif not is_order and (investigation.request.symptom or not 0 < len(title) <= commits.WIDTH):
        title = f"Fix {investigation.subject}"
    failure = [f"The failure was: {each.error.splitlines()[0][:300]}" for each in investigation.triage.failures[:1]]
    tested = f"Tests that failed: {listed(failing, 5)}." if failing else ""
    return redact(commits.message(title, patch.cause, patch.summary, *failure, tested))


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
    if not run.passed and not (run.complete and failed and failed <= _excused(investigation)):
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
