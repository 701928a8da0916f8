"""Is the failure steady, flaky, order-dependent, or the machine's?"""

from collections.abc import Awaitable, Callable, Collection, Sequence

from signoff.state.testing import Triage
from signoff.tools.testing.failures import group
from signoff.tools.testing.outcomes import SuiteRun

Rerun = Callable[[Sequence[str]], Awaitable[SuiteRun]]
"""Runs the tests with these ids, or all of them."""

MOST_RERUNS = 5


async def triage(first: SuiteRun, rerun: Rerun, files: Collection[str]) -> Triage:
    """Judge a failed run. `files` are the repository's."""
    failures = group(first, first.failures, files)
    if first.code is None:
        return Triage(verdict="hangs", summary=first.summary(), failures=failures)
    if all(failure.environment for failure in failures):
        return Triage(verdict="environment", summary=first.summary(), failures=failures)
    names = [outcome.id for outcome in first.failures]
    runs = await _reruns(first, rerun, names)
    unsteady = [name for name in names if any(_passed(name, run) for run in runs)]
    ordered = [name for name in unsteady if first.pytest and all(_passed(name, run) for run in runs)]
    if ordered:
        whole = await rerun([])
        ordered = [name for name in ordered if not _passed(name, whole)]
    flaky = [name for name in unsteady if name not in ordered]
    nothing_steady = flaky == names if names else any(run.passed for run in runs)
    if nothing_steady:
        return Triage(verdict="flaky", summary=first.summary(), failures=failures, flaky=flaky)
    failures = group(first, [outcome for outcome in first.failures if outcome.id not in flaky], files)
    return Triage(verdict="program", summary=first.summary(), failures=failures, flaky=flaky, order_dependent=ordered)


async def _reruns(first: SuiteRun, rerun: Rerun, names: Sequence[str]) -> list[SuiteRun]:
    """Two, and more while they are cheap."""
    runs: list[SuiteRun] = []
    cheap = max(1.5, first.seconds / 2)
    while len(runs) < 2 or (len(runs) < MOST_RERUNS and sum(run.seconds for run in runs) < cheap):
        runs.append(await rerun(names))
    return runs


def _passed(name: str, run: SuiteRun) -> bool:
    return run.passed or (name in run.outcomes and run.outcomes[name].status == "passed")
