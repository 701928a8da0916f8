"""Triage, and the specialists that gather evidence. None of them needs a model."""

from collections.abc import Sequence
from functools import partial

from signoff.agents.job import Job
from signoff.nodes.debug.bench import PASSES, Bench
from signoff.nodes.debug.memory import case_store
from signoff.state.debug import Findings, Triage
from signoff.state.errors import BadInput
from signoff.tools import process
from signoff.tools.faults import history as past
from signoff.tools.faults import signals
from signoff.tools.faults.experiments import experiment
from signoff.tools.faults.search import search as search_code
from signoff.tools.faults.spectra import read_spectra, trace
from signoff.tools.secrets import redact
from signoff.tools.testing import triage as judging
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import Suite, run_tests

TRIES_TO_REPRODUCE = 3


async def triage(job: Job, bench: Bench) -> Triage:
    request = bench.request
    if not request.test:
        machine = request.traces and all(failure.environment for failure in request.traces)
        summary = "No test command was given, so nothing was run"
        return Triage(verdict="environment" if machine else "unreproduced", summary=summary, failures=request.traces)

    async def run(only: Sequence[str]) -> SuiteRun:
        return await bench.shop.run_tests(bench.base, only=only, thorough=bool(only))

    tries, first = 1, await run([])
    while first.passed and tries < TRIES_TO_REPRODUCE and not request.traces:
        tries, first = tries + 1, await run([])
    if first.passed and not request.traces:
        raise BadInput(
            f"{PASSES} {tries} times ({first.summary()}), so there is no failure to follow. "
            "Write a test that shows the bug, or pass a log of it with --log."
        )
    if first.passed:
        found = Triage(verdict="unreproduced", summary=f"No test shows the failure: {first.summary()}")
    else:
        found = await judging.triage(first, run, await bench.scratch.files(bench.base))
    if tries > 1 and found.verdict == "program":
        found.verdict, found.flaky = "flaky", found.failing
    found.failures += request.traces
    found.run = job.put(_redacted(first))
    return found


def _redacted(run: SuiteRun) -> SuiteRun:
    for outcome in run.failures:
        outcome.message, outcome.detail = redact(outcome.message), redact(outcome.detail)
    return run.model_copy(update={"output": redact(run.output[-8000:])})


async def tracebacks(job: Job, bench: Bench) -> Findings:
    async with bench.sources("tracebacks") as sources:
        return Findings(clues=list(signals.from_tracebacks(bench.triage.faults, sources)))


async def coverage(job: Job, bench: Bench) -> Findings:
    assert bench.request.test and bench.first_run
    async with bench.sources("coverage") as sources:
        run = (Suite(bench.request.test, sources.root, bench.repo), bench.first_run, bench.triage.failing)
        events = await trace(*run, reorder=not bench.triage.order_dependent)
        events = [event | {"detail": ""} for event in events if event["event"] != "exception"]  # may hold secrets
        spectra = await process.in_thread(read_spectra, events, sources)
        clues = [*signals.from_spectra(spectra), *signals.from_names(spectra, sources)]
    if not clues:
        note = (
            "The failing tests were not seen to run a function of the repository. They may fail on import, "
            "run the code in another process, or import an installed copy of it."
        )
        return Findings(notes=[note])
    return Findings(clues=clues, spectra=job.put({"events": events}))


async def experiments(job: Job, bench: Bench) -> Findings:
    assert bench.request.test and bench.first_run
    if not bench.findings.spectra:
        return Findings()
    async with bench.sources("experiments") as sources:
        events = job.ledger.artifacts.json(bench.findings.spectra)["events"]
        spectra = await process.in_thread(read_spectra, events, sources)
        run = (Suite(bench.request.test, sources.root, bench.repo), bench.first_run)
        done = await experiment(*run, spectra, bench.suspects)
        clues = [c.model_copy(update={"note": redact(c.note)}) for c in signals.from_experiments(done, sources)]
    why = "the failing tests are slow, pass alone, or reach outside their process, or this system cannot fork"
    return Findings(clues=clues, notes=[] if done else [f"No experiment ran: {why}."])


async def search(job: Job, bench: Bench) -> Findings:
    async with bench.sources("search") as sources:
        clues = await search_code(bench.scratch, bench.base, sources, bench.request.symptom, bench.triage.faults[:5])
    return Findings(clues=clues)


async def cases(job: Job, bench: Bench) -> Findings:
    store = case_store(bench)
    if not store.folder.is_dir():
        return Findings()
    failures = (" ".join([each.error[:300], *each.tests[:2]]) for each in bench.triage.failures[:3])
    hits = await process.in_thread(store.search, "\n".join([bench.request.symptom, *failures]), 3, bench.repo)
    return Findings(similar_cases=[hit.summary() for hit in hits], notes=store.problems[:5])


async def history(job: Job, bench: Bench) -> Findings:
    found = await _bisect(bench, bench.request.good) if bench.request.good else Findings()
    async with bench.sources("history") as sources:
        if found.culprit:
            note = f"The tests fail since {await bench.title(found.culprit)}, which changed it."
            found.clues += await past.touched(bench.scratch, found.culprit, bench.base, sources, "culprit", 1, note)
        for age, commit in enumerate(await past.recent(bench.scratch, bench.base)):
            if commit != found.culprit:
                note, weight = f"It was changed lately, by {await bench.title(commit)}.", 1 / (1 + age)
                found.clues += await past.touched(bench.scratch, commit, bench.base, sources, "recent", weight, note)
    return found


async def _bisect(bench: Bench, good: str) -> Findings:
    """With today's tests, so that a test that is newer than the bug can find it; failing that, with each commit's."""
    if not (bench.triage.verdict in ("program", "hangs") and bench.request.test):
        return Findings(notes=["There was no bisect, because no test fails steadily."])
    for todays_tests in (True, False):
        judge = partial(_judge, bench, todays_tests)
        if await judge(good):
            commits = await past.bisect(bench.scratch, good, bench.base, judge)
            if len(commits) == 1:
                return Findings(culprit=commits[0])
            listed = ", ".join(commit[:10] for commit in commits[:10])
            return Findings(notes=[f"Commits that cannot be tested hide the culprit. It is one of: {listed}."])
    return Findings(notes=[f"There was no bisect: the tests do not pass at {good[:10]} either. Try an older --good."])


async def _judge(bench: Bench, todays_tests: bool, commit: str) -> bool | None:
    assert bench.request.test and bench.first_run
    failing = bench.triage.failing if bench.first_run.pytest else []
    async with bench.scratch.worktree(commit, "bisect") as copy:
        if todays_tests and (tests := [file for file in await bench.scratch.files(bench.base) if is_test(file)]):
            names = "\0".join(tests).encode(errors="surrogateescape")
            await copy.git("checkout", bench.base, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=names)
        only = [] if bench.triage.order_dependent else failing
        timeout = bench.request.timeout
        run = await run_tests(bench.request.test, copy.path, bench.repo, only=only, thorough=True, timeout=timeout)
    statuses = {run.outcomes[name].status for name in failing if name in run.outcomes}
    if "failed" in statuses:
        return False
    if "passed" in statuses or run.passed:
        return True
    return None if failing or run.code == 125 or judging.environment(run.output, []) else False
