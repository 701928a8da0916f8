"""Spectra for any runner but pytest, from the coverage that each language's own tools give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from signoff.teams.debug.localization.spectra import Observation, Spectra
from signoff.tools.concurrency import in_thread
from signoff.tools.coverage.measure import Coverage, Point, Record, measure
from signoff.tools.source import Function, Sources
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import Suite


@dataclass
class Case:
    """A test or, where the runner tells its assertions apart, the code that led to one of them."""

    name: str
    failed: bool
    ran: dict[str, int]
    earlier: list[Record] = field(default_factory=list)
    """The set-up before it, and the assertions of the same test that held."""


async def cover(suite: Suite, plain: SuiteRun, failing: Sequence[str]) -> tuple[Spectra, list[str]]:
    """The spectra of these failing tests, and what kept a language from being measured."""
    coverage = await measure(suite, 10 * plain.seconds + 60, failing=failing)
    others = {each.id for each in plain.failures} - set(failing)  # flaky, or the machine's fault

    def wanted(name: str) -> bool:
        return any(name in each for each in failing) or not any(name in each for each in others)

    coverage.steps = [step for step in coverage.steps if step.status != "failed" or wanted(step.id)]
    return await in_thread(spectra_of, coverage, Sources(suite.copy)), coverage.notes


def spectra_of(coverage: Coverage, sources: Sources) -> Spectra:
    owners = _owners(coverage, sources)
    own = {
        key: sum(1 << n for n, each in enumerate(points) if each in owners) for key, points in coverage.points.items()
    }
    cases = list(_cases(coverage.steps, own))
    names = [f"{case.name} #{n}" for n, case in enumerate(cases)]
    failing = {names[n] for n, case in enumerate(cases) if case.failed}
    ran: dict[Point, set[str]] = defaultdict(set)
    earlier: dict[Point, set[str]] = defaultdict(set)
    after: dict[int, set[str]] = defaultdict(set)  # the cases that follow a step

    def add(table: dict[Point, set[str]], masks: dict[str, int], who: set[str]) -> None:
        for key, bits in masks.items():
            for point in coverage.points_of(key, bits & own.get(key, 0)):
                table[point] |= who

    for name, case in zip(names, cases, strict=True):
        add(ran, case.ran, {name})
        for step in case.earlier:
            after[id(step)].add(name)
    for step in (each for each in coverage.steps if after[id(each)] & failing):
        add(earlier, step.ran, after[id(step)])
    inside = defaultdict(list)
    for point in sorted(owners, key=lambda point: (point[1], point[2] or 0)):
        inside[owners[point]].append(point)
    observations = {}
    for function, points in inside.items():
        fresh = any(ran[point] & failing for point in points)
        tests = [ran[point] if fresh else ran[point] | earlier[point] for point in points]
        seen = [
            Observation(kind, line, detail, who & failing, sorted(who - failing), fresh)
            for kind, line, detail, who in _observed(points, tests)
            if who & failing
        ]
        if any(each.kind == "line" for each in seen):
            observations[function] = seen
    unit = "assertions" if any(step.assertion for step in coverage.steps) else "tests"
    titles = [case.name for case in cases if case.failed]
    return Spectra(sorted(failing), dict.fromkeys(set(names) - failing, 0.0), observations, titles, unit)


def _owners(coverage: Coverage, sources: Sources) -> dict[Point, Function]:
    """The points that lie in the code of a function that is no test."""
    owners = {}
    for point in {point for points in coverage.points.values() for point in points}:
        file, line, column = point
        function = not is_test(file) and line in sources[file].code_lines and sources[file].at(line, column)
        if function and not function.is_test:
            owners[point] = function
    return owners


def _cases(steps: Sequence[Record], own: dict[str, int]) -> Iterator[Case]:
    """Whole processes stand in for tests only where no test is known to have failed."""
    named = any(step.status == "failed" and not step.whole for step in steps)
    before: list[Record] = []
    last: Case | None = None
    for step in steps:
        busy = any(bits & own.get(key, 0) for key, bits in step.ran.items())
        before = [each for each in before if each.process == step.process and each.id in ("", step.id)]
        if step.status == "outside":
            before, last = [step] if busy else [each for each in before if not each.id], None
        elif step.assertion and last and last.name == step.id and not busy:
            last.failed |= step.status == "failed"  # it checks more of the same result
        elif (busy or step.status == "failed") and not (step.whole and named):
            last = Case(step.id, step.status == "failed", step.ran, list(before))
            before += [step] if step.assertion else []
            yield last


def _observed(points: list[Point], tests: list[set[str]]) -> Iterator[tuple[str, int, str, set[str]]]:
    """Who ran each line, who ran each branch within a line, and who ran a point but not the next one."""
    by_line: dict[int, set[str]] = defaultdict(set)
    for (_, line, _), who in zip(points, tests, strict=True):
        by_line[line] |= who
    yield from (("line", line, "", who) for line, who in by_line.items())
    for (_, line, column), who in zip(points, tests, strict=True):
        if who != by_line[line]:
            yield "branch", line, str((column or 0) + 1), who
    for ((_, line, _), who), ((_, to, column), following) in pairwise(zip(points, tests, strict=True)):
        if who - following:
            yield "skip", line, f"line {to}" if to != line else f"column {(column or 0) + 1}", who - following
