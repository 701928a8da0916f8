"""Test runs of the merge queue. Each is kept on disk by content, so neither a crash nor a redo repeats one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from signoff.agents.coding_env import CodingEnv
from signoff.teams.change.search import UNNAMED, Failures
from signoff.tools.publish import write_file
from signoff.tools.testing.outcomes import SuiteRun


@dataclass
class Trials:
    coding: CodingEnv
    folder: Path
    base: str
    say: Callable[[str], object]
    used: dict[str, SuiteRun] = field(default_factory=dict)
    flaky: Failures = frozenset()

    async def before(self) -> SuiteRun:
        """The tests with no change. If some fail, every run goes on past failures, so that old ones hide no new one."""
        run = await self._run("base", self.base, "the base", thorough=False)
        if run.pytest and not run.passed and run.code is not None:
            return await self._run("base-thorough", self.base, "the base, past failures", thorough=True)
        return run

    async def after(self, tree: str, label: str, *, again: bool = False) -> SuiteRun:
        """With `again`, a second run. If that passes, it stands for the first from then on."""
        before = await self.before()
        first = await self._run(tree, tree, label, thorough=not before.passed)
        if not again:
            return first
        second = await self._run(f"{tree}-again", tree, f"{label}, again", thorough=not before.passed)
        if not regressions(before, second):
            self.flaky |= regressions(before, first)
            self.used[tree] = second
        return second

    async def _run(self, name: str, content: str, label: str, thorough: bool) -> SuiteRun:
        """`content` is the base or a tree."""
        if name in self.used:
            return self.used[name]
        file = self.folder / name
        if file.exists():
            run = SuiteRun.model_validate_json(file.read_bytes())
        else:
            commit = content if content == self.base else await self.coding.scratch.commit(content, self.base, "Trial")
            run = await self.coding.run_tests(commit, thorough=thorough)
            await write_file(file, run.model_dump_json().encode())
            self.say(f"Tested {label}: {run.summary()}")
        self.used[name] = run
        return run


def is_telling(before: SuiteRun) -> bool:
    """Whether a new failure could be told from the ones that were there."""
    return before.passed or (before.code is not None and bool(before.failures))


def vouches(before: SuiteRun, after: SuiteRun) -> bool:
    """The tests pass, or fail only as they did before."""
    return after.passed or (is_telling(before) and not _is_mostly_broken(after) and not regressions(before, after))


def _is_mostly_broken(run: SuiteRun) -> bool:
    passes = sum(outcome.status == "passed" for outcome in run.outcomes.values())
    if passes or run.pytest:
        return passes < len(run.failures)
    # Some runners name only failures. Of those, unittest shows a module that does not import as a _FailedTest.
    return any("_FailedTest" in failure.id for failure in run.failures)


def regressions(before: SuiteRun, after: SuiteRun) -> Failures:
    """The tests that fail now and did not before, or UNNAMED if the command fails in some other new way."""
    if after.passed:
        return frozenset()
    if new := {each.id for each in after.failures} - {each.id for each in before.failures}:
        return frozenset(new)
    stopped_early = not after.pytest and before.outcomes.keys() - after.outcomes.keys()
    as_before = after.failures and after.code == before.code and not stopped_early
    return frozenset() if as_before else frozenset([UNNAMED])
