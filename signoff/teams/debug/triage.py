"""The first role: reproduce the failure, and say what kind of failure it is."""

from collections.abc import Sequence

from signoff.agents.job import Job
from signoff.state.errors import NothingToDo
from signoff.state.testing import Triage
from signoff.teams.debug.investigation import Investigation
from signoff.tools.secrets import redact
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.triage import triage

TRIES_TO_REPRODUCE = 3


async def reproduce(job: Job, investigation: Investigation) -> Triage:
    request = investigation.request
    if not request.test:
        machine = request.traces and all(failure.environment for failure in request.traces)
        summary = "No test command was given, so nothing was run"
        return Triage(verdict="environment" if machine else "unreproduced", summary=summary, failures=request.traces)

    async def run(only: Sequence[str]) -> SuiteRun:
        return await investigation.coding.run_tests(investigation.base, only=only, thorough=bool(only))

    tries, first = 1, await run([])
    while first.passed and tries < TRIES_TO_REPRODUCE and not request.traces:
        tries, first = tries + 1, await run([])
    can_be_written = request.symptom and (job.options.model or request.worker)
    if first.passed and not (request.traces or can_be_written):
        raise NothingToDo(
            f"The test command passed {tries} times ({first.summary()}), so there is no failure to follow. "
            "Write a test that shows the bug, pass a log of it with --log, or describe it and add --model or --worker."
        )
    if first.passed:
        found = Triage(verdict="unreproduced", summary=f"No test shows the failure: {first.summary()}")
    else:
        found = await triage(first, run, await investigation.scratch.files(investigation.base))
    if tries > 1 and found.verdict == "program":
        found.verdict, found.flaky = "flaky", found.failing
    found.failures += request.traces
    found.run = job.put(redacted(first))
    return found


def redacted(run: SuiteRun) -> SuiteRun:
    for outcome in run.failures:
        outcome.message, outcome.detail = redact(outcome.message), redact(outcome.detail)
        outcome.expected, outcome.actual = (each and redact(each) for each in (outcome.expected, outcome.actual))
    return run.model_copy(update={"output": redact(run.output[-8000:])})
