"""The specialist in history: what changed lately, and which commit broke the tests."""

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
    found = await _bisect(investigation, investigation.request.good) if investigation.request.good else Findings()
    async with investigation.sources("history") as sources:
        if found.culprit:
            note = f"The tests fail since {await investigation.title(found.culprit)}, which changed it."
            found.clues += await history.touched(
                investigation.scratch, found.culprit, investigation.base, sources, "culprit", 1, note
            )
        for age, commit in enumerate(await history.recent(investigation.scratch, investigation.base)):
            if commit != found.culprit:
                note, weight = f"It was changed lately, by {await investigation.title(commit)}.", 1 / (1 + age)
                found.clues += await history.touched(
                    investigation.scratch, commit, investigation.base, sources, "recent", weight, note
                )
    return found


async def _bisect(investigation: Investigation, good: str) -> Findings:
    """With today's tests, so that a test that is newer than the bug can find it; failing that, with each commit's."""
    if not investigation.triage.steady:
        return Findings(notes=["There was no bisect, because no test fails steadily."])
    for todays_tests in (True, False):
        judge = partial(_judge, investigation, todays_tests)
        if await judge(good):
            commits = await history.bisect(investigation.scratch, good, investigation.base, judge)
            if len(commits) == 1:
                return Findings(culprit=commits[0])
            listed = ", ".join(commit[:10] for commit in commits[:10])
            return Findings(notes=[f"Commits that cannot be tested hide the culprit. It is one of: {listed}."])
    return Findings(notes=[f"There was no bisect: the tests do not pass at {good[:10]} either. Try an older --good."])


async def _judge(investigation: Investigation, todays_tests: bool, commit: str) -> bool | None:
    """Whether the commit is good; None if the tests cannot tell."""
    assert investigation.first_run
    if todays_tests:
        commit = await _with_todays_tests(investigation, commit)
    run = await investigation.run_failing(commit, users_own=True)
    failing = investigation.triage.failing if investigation.first_run.pytest else []
    statuses = {run.outcomes[name].status for name in failing if name in run.outcomes}
    if "failed" in statuses:
        return False
    if "passed" in statuses or run.passed:
        return True
    return None if failing or run.code == UNTESTABLE or environment(run.output, []) else False


async def _with_todays_tests(investigation: Investigation, commit: str) -> str:
    tests = [file for file in await investigation.scratch.changed(commit, investigation.base) if is_test(file)]
    return await investigation.scratch.commit(
        await history.graft(investigation.scratch, tests, investigation.base, commit), commit, "Tests"
    )
