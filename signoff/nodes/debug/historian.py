"""The specialist in history: what changed lately, and which commit broke the tests."""

from functools import partial

from signoff.agents.job import Job
from signoff.nodes.debug.bench import Bench
from signoff.state.debug import Findings
from signoff.tools.faults import history
from signoff.tools.git import GitError
from signoff.tools.testing.failures import environment
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.run import UNTESTABLE


async def look_back(job: Job, bench: Bench) -> Findings:
    try:
        return await _look_back(bench)
    except GitError as error:
        return Findings(notes=[f"The history was not read. A partial clone lacks the files of old commits. {error}"])


async def _look_back(bench: Bench) -> Findings:
    found = await _bisect(bench, bench.request.good) if bench.request.good else Findings()
    async with bench.sources("history") as sources:
        if found.culprit:
            note = f"The tests fail since {await bench.title(found.culprit)}, which changed it."
            found.clues += await history.touched(bench.scratch, found.culprit, bench.base, sources, "culprit", 1, note)
        for age, commit in enumerate(await history.recent(bench.scratch, bench.base)):
            if commit != found.culprit:
                note, weight = f"It was changed lately, by {await bench.title(commit)}.", 1 / (1 + age)
                found.clues += await history.touched(bench.scratch, commit, bench.base, sources, "recent", weight, note)
    return found


async def _bisect(bench: Bench, good: str) -> Findings:
    """With today's tests, so that a test that is newer than the bug can find it; failing that, with each commit's."""
    if not bench.triage.steady:
        return Findings(notes=["There was no bisect, because no test fails steadily."])
    for todays_tests in (True, False):
        judge = partial(_judge, bench, todays_tests)
        if await judge(good):
            commits = await history.bisect(bench.scratch, good, bench.base, judge)
            if len(commits) == 1:
                return Findings(culprit=commits[0])
            listed = ", ".join(commit[:10] for commit in commits[:10])
            return Findings(notes=[f"Commits that cannot be tested hide the culprit. It is one of: {listed}."])
    return Findings(notes=[f"There was no bisect: the tests do not pass at {good[:10]} either. Try an older --good."])


async def _judge(bench: Bench, todays_tests: bool, commit: str) -> bool | None:
    """Whether the commit is good; None if the tests cannot tell."""
    assert bench.first_run
    if todays_tests:
        commit = await _with_todays_tests(bench, commit)
    run = await bench.run_failing(commit)
    failing = bench.triage.failing if bench.first_run.pytest else []
    statuses = {run.outcomes[name].status for name in failing if name in run.outcomes}
    if "failed" in statuses:
        return False
    if "passed" in statuses or run.passed:
        return True
    return None if failing or run.code == UNTESTABLE or environment(run.output, []) else False


async def _with_todays_tests(bench: Bench, commit: str) -> str:
    tests = [file for file in await bench.scratch.changed(commit, bench.base) if is_test(file)]
    return await bench.scratch.commit(await history.graft(bench.scratch, tests, bench.base, commit), commit, "Tests")
