"""The specialist in history: what changed lately, and which commit broke the tests."""

import asyncio
from functools import partial

from signoff.agents.job import Job
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.localization import history
from signoff.teams.debug.state import Findings
from signoff.tools.git import GitError
from signoff.tools.testing.failures import environment
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.run import UNTESTABLE


async def look_back(job: Job, investigation: Investigation) -> Findings:
    try:
        return await _look_back(investigation)
    except GitError as error:
        return Findings(notes=[f"The history was not read. A partial clone lacks the files of old commits. {error}"])


async def _look_back(investigation: Investigation) -> Findings:
    good = investigation.request.good
    found = await (_bisect_from(investigation, good) if good else _step_back(investigation))
    scratch, base = investigation.scratch, investigation.base
    async with investigation.sources("history") as sources:
        if found.culprit:
            found.broke_later = await _broke_later(investigation, found.culprit)
            which = "Some of the tests" if found.broke_later else "The tests"
            note = f"{which} fail since {await investigation.title(found.culprit)}, which changed it."
            found.clues += await history.touched(scratch, found.culprit, base, sources, "culprit", 1, note)
            return found
        age = 0  # counted in commits that changed code
        for commit in await history.recent(scratch, base):
            note = f"It was changed lately, by {await investigation.title(commit)}."
            clues = await history.touched(scratch, commit, base, sources, "recent", 1 / (1 + age), note)
            found.clues += clues
            age += bool(clues)
    return found


async def _broke_later(investigation: Investigation, culprit: str) -> list[str]:
    """A bisect finds where the first of the failing tests broke. The others may have a cause of their own."""
    failing = investigation.triage.failing
    if len(failing) < 2 or culprit == investigation.base:
        return []
    run = await investigation.run_failing(await _with_todays_tests(investigation, culprit), users_own=True)
    failed = {each.id for each in run.failures}
    return [test for test in failing if test not in failed] if run.complete and failed.intersection(failing) else []


async def _step_back(investigation: Investigation) -> Findings:
    """Look for a commit that passes today's tests, twice as far back each time, and bisect from it."""
    seconds = investigation.request.step_back
    if investigation.triage.verdict != "program" or not seconds:
        return Findings()
    judge, bad, good = partial(_judge, investigation, True, strict=True), investigation.base, None
    try:
        async with asyncio.timeout(seconds):
            for commit in await history.ancestors(investigation.scratch, bad):
                if verdict := await judge(commit):
                    good = commit
                    break
                bad = commit if verdict is False else bad
    except TimeoutError:
        return Findings(notes=[f"No commit that passes was found in {seconds:g} s. Pass --good, or raise --step-back."])
    if good:
        return await _bisect(investigation, good, bad, judge)
    if bad == investigation.base:
        return Findings()
    return Findings(
        notes=[f"No older commit was seen to pass. The tests fail at {await investigation.title(bad)} too."]
    )


async def _bisect_from(investigation: Investigation, good: str) -> Findings:
    """With today's tests, so that a test that is newer than the bug can find it; failing that, with each commit's."""
    if not investigation.triage.steady:
        return Findings(notes=["There was no bisect, because no test fails steadily."])
    for todays_tests in (True, False):
        judge = partial(_judge, investigation, todays_tests)
        if await judge(good):
            return await _bisect(investigation, good, investigation.base, judge)
    return Findings(notes=[f"There was no bisect: the tests do not pass at {good[:10]} either. Try an older --good."])


async def _bisect(investigation: Investigation, good: str, bad: str, judge: history.Judge) -> Findings:
    commits = await history.bisect(investigation.scratch, good, bad, judge)
    if len(commits) == 1:
        return Findings(culprit=commits[0])
    listed = ", ".join(commit[:10] for commit in commits[:10])
    return Findings(notes=[f"Commits that cannot be tested hide the culprit. It is one of: {listed}."])


async def _judge(investigation: Investigation, todays_tests: bool, commit: str, *, strict: bool = False) -> bool | None:
    """Whether the commit is good; None if the tests cannot tell.

    When `strict`, a command that passes without running the failing tests tells nothing. Doctests and Rust's tests lie
    in the code, so an old commit may lack them.
    """
    if todays_tests:
        commit = await _with_todays_tests(investigation, commit)
    run, failing = await investigation.run_failing(commit, users_own=True), investigation.triage.failing
    statuses = {run.outcomes[name].status for name in failing if name in run.outcomes}
    if "failed" in statuses:
        return False
    if "passed" in statuses:
        return True
    if run.passed:
        first = investigation.first_run
        tests = [name for name in failing if first and name in first.outcomes and not first.outcomes[name].container]
        return None if strict and tests and run.outcomes else True
    return None if failing or run.code == UNTESTABLE or environment(run.output, []) else False


async def _with_todays_tests(investigation: Investigation, commit: str) -> str:
    tests = [file for file in await investigation.scratch.changed(commit, investigation.base) if is_test(file)]
    return await investigation.scratch.commit(
        await history.graft(investigation.scratch, tests, investigation.base, commit), commit, "Tests"
    )
