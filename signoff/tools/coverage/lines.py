"""Which lines of some files a test command runs, and which it does not."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from signoff.tools.concurrency import in_thread
from signoff.tools.coverage.measure import Coverage, measure
from signoff.tools.source import Sources
from signoff.tools.testing.run import Suite


class Lines(NamedTuple):
    ran: set[int]
    missed: set[int]
    """Code that could run and did not. Comments, declarations and closing brackets are in neither set."""


async def lines_run(suite: Suite, files: Collection[str], timeout: float) -> dict[str, Lines]:
    """Run the command once more. A file that could not be measured is left out."""
    coverage = await measure(suite, timeout, files=files)
    return await in_thread(_lines, coverage, files, Sources(suite.copy)) if coverage.finished else {}


def _lines(coverage: Coverage, files: Collection[str], sources: Sources) -> dict[str, Lines]:
    bits: dict[str, int] = defaultdict(int)
    for step in coverage.steps:
        for key, each in step.ran.items():
            bits[key] |= each
    known: dict[str, set[int]] = defaultdict(set)
    ran: dict[str, set[int]] = defaultdict(set)
    for key, points in coverage.points.items():
        for file, line, _ in points:
            known[file].add(line)
        for file, line, _ in coverage.points_of(key, bits[key]):
            ran[file].add(line)
    found = {}
    for file in files:
        code, suffix = sources[file].code_lines, PurePosixPath(file).suffix
        if (file in known or suffix in coverage.watched) and not (coverage.interrupted and suffix == ".py"):
            found[file] = Lines(ran[file] & code, (known.get(file, code) & code) - ran[file])
    return found
