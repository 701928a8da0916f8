"""What a change did to the tests. A failing run is excused only if each failure is known to be an old one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from signoff.state.display import listed
from signoff.tools.testing.outcomes import Outcome, SuiteRun, bare

UNNAMED = "*"
"""Stands for a failure that the test command does not put a name to."""


@dataclass(frozen=True)
class Comparison:
    before: SuiteRun
    after: SuiteRun

    @property
    def broken(self) -> frozenset[str]:
        """The tests that the change is seen to break, or UNNAMED if the command fails in some other new way."""
        before, after = self.before, self.after
        if after.passed:
            return frozenset()
        if new := [each.id for each in after.failures if self._is_new(each)]:
            return frozenset(new)
        same_code = after.code == before.code or after.code == len(after.failures)  # Mocha exits with their number
        as_before = after.complete and after.failures and same_code and _make_errors(after) <= _make_errors(before)
        later_step_fails = after.went_on and after.stopped_short
        return frozenset([UNNAMED] if is_telling(before) and (later_step_fails or not as_before) else [])

    @property
    def fixed(self) -> list[str]:
        """The tests that went from red to green. Some runners only count the tests that pass."""
        counted = self.after.complete and self.after.unnamed and _size(self.after) >= _size(self.before)
        fixed = []
        for old in self.before.failures:
            if now := self.after.outcomes.get(old.id):
                passes = now.status == "passed"
            elif any(self._earlier(each) is old for each in self.after.failures):
                passes = False
            else:
                passes = bool(counted) or (old.container and self.after.passes > self.before.passes)
            fixed += [old.id] if passes else []
        return fixed

    @property
    def doubt(self) -> str | None:
        """Why the run does not show that the change is sound. None if it does."""
        before, after = self.before, self.after
        if after.passed:
            ran_nothing = not after.passes and (after.complete or before.passes)
            had_tests = {each.file for each in before.outcomes.values() if not each.container}
            emptied = any(e.container and e.status == "passed" and e.file in had_tests for e in after.outcomes.values())
            ends_early = emptied or (before.complete and not after.complete)
            return "ran no test" if ran_nothing else "exits with 0 before its tests have ended" if ends_early else None
        if self.broken:
            return "fails"
        if not after.complete or not (before.passed or before.complete):
            return "fails with and without the change, and does not run to its end or name all its failures"
        if after.stopped_short:
            return "fails with and without the change, and is not known to go on to any steps after the one that fails"
        if after.passes < len(after.failures):
            return "fails in most of its tests, with and without the change"
        if changed := [each.id for each in after.failures if self._reads_otherwise(each)]:
            return f"fails in {listed(changed)} with and without the change, but not in the same way"
        gone = [id for id, each in before.outcomes.items() if id not in after.outcomes and not each.container]
        if after.reports < before.reports or (gone and not after.reports):
            return f"fails with and without the change, and with it did not reach {listed(gone) or 'all its tests'}"
        return None

    def _earlier(self, failure: Outcome) -> Outcome | None:
        """The same test before the change, which may have moved it to another file or class."""
        if failure.id in self.before.outcomes or failure.container:
            return self.before.outcomes.get(failure.id)
        gone, came = (
            [each for id, each in one.outcomes.items() if id not in other.outcomes and bare(id) == bare(failure.id)]
            for one, other in ((self.before, self.after), (self.after, self.before))
        )
        return gone[0] if len(gone) == len(came) == 1 and _signature(gone[0]).is_like(_signature(failure)) else None

    def _is_new(self, failure: Outcome) -> bool:
        old = self._earlier(failure)
        if old and old.id != failure.id:  # the names of its parts moved with it
            return old.status != "failed" or len(failure.parts) > len(old.parts)
        if old and old.status == "failed":
            return len(failure.parts) > len(old.parts) > 0 or bool(old.parts and set(failure.parts) - set(old.parts))
        return bool(old) or is_telling(self.before)  # or an earlier failure may have kept it from running

    def _reads_otherwise(self, failure: Outcome) -> bool:
        def gist(outcome: Outcome) -> str:
            return re.sub(r"\d+", "", outcome.message or outcome.detail)

        old = self._earlier(failure)
        if not old or failure.container:
            return not old or gist(old) != gist(failure)
        was, now = _signature(old), _signature(failure)
        elsewhere = was.line != now.line and was.check != now.check  # an edit of the test moves one or the other
        return was.error != now.error or elsewhere or now.complaints > was.complaints


class _Signature(NamedTuple):
    """How a test fails, in the terms that a rerun or a refactor leaves alone."""

    error: str
    line: int
    check: str
    """The test's statement that failed or, where the runner does not print it, what it said."""
    complaints: int
    """A Go test goes on past its first."""

    def is_like(self, other: "_Signature") -> bool:
        return bool(self.check) and self._replace(line=0) == other._replace(line=0)


def _signature(failure: Outcome) -> _Signature:
    detail = failure.detail
    raised = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b", detail) if detail.startswith("Traceback") else []
    place = re.search(r'(?:", line |\.(?:py|[cm]?[jt]sx?|go|rs|java|rb):)(\d+)', detail)
    line = failure.frames[0].line if failure.frames else int(place[1]) if place else 0
    statement = re.search(r'(?m)(?:^> +|", line \d+, in .*\n +)(.+)', detail)
    check = statement[1] if statement else failure.message or re.sub(r"\S+:\d+", "", detail)
    complaints = len(re.findall(r"(?m)^\s*\w+\.go:\d+: ", detail))
    return _Signature(failure.error or "".join(raised[-1:]), line, check, complaints)


def is_telling(before: SuiteRun) -> bool:
    """Whether any new failure could be told from the ones that were there."""
    return before.passed or (before.complete and bool(before.failures) and not before.stopped_short)


def steadied(runs: Sequence[SuiteRun]) -> tuple[SuiteRun, set[str]]:
    """Runs of the same code as one, in which a test fails only if it never passed. Also the tests that did both."""

    def passed(id: str, run: SuiteRun) -> bool:
        if outcome := run.outcomes.get(id):
            return outcome.status == "passed"
        return run.passed or (run.complete and run.unnamed > 0 and _size(run) >= max(map(_size, runs)))

    best = max(runs, key=lambda run: (run.passed, run.complete, run.code is not None, run.went_on, run.passes))
    flaky = {each.id for run in runs for each in run.failures if any(passed(each.id, other) for other in runs)}
    if best.passed:
        return best, flaky | {UNNAMED for run in runs if not (run.passed or run.failures)}
    outcomes = best.outcomes | {
        each.id: Outcome(id=each.id, status="passed") for each in best.failures if each.id in flaky
    }
    cleared = is_telling(best) and flaky.issuperset(each.id for each in best.failures)
    return best.model_copy(update={"outcomes": outcomes, "code": 0 if cleared else best.code}), flaky


def _make_errors(run: SuiteRun) -> set[str]:
    """The targets that failed. With `make -k`, a linter's may fail beside that of the tests."""
    return set(re.findall(r"(?m)^g?make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.+)\]", run.output))


def _size(run: SuiteRun) -> int:
    return run.passes + len(run.failures)
