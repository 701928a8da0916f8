"""The failing tests that a log of a test run names, such as one saved from CI."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from textwrap import dedent

from signoff.state.testing import Failure
from signoff.tools.logs.excerpts import excerpts
from signoff.tools.logs.lines import lines_of, streams
from signoff.tools.secrets import redact
from signoff.tools.testing.failures import GROUP_LIMIT, group
from signoff.tools.testing.outcomes import SuiteRun, from_output

_FAILED = [
    re.compile(pattern)
    for pattern in (
        r"FAILED \S+::\w+|ERROR \S+\.py\b",
        r"FAIL: \w+ \([\w.]+\)|ERROR: \w+ \([\w.]+\)",
        r"--- FAIL: \S+",
        r"test [\w:]+ \.\.\. FAILED",
        r"not ok \d+",
        r"[✕✖×●] .+",
    )
]
"""A runner's line for a failing test. What stands before it is the prefix that CI gives to every line."""
_FRAMING = [re.compile(each) for each in (r"TAP version \d", r"running \d+ test", r"test result: ", r"Ran \d+ test")]
"""Lines that a report is not recognised without, however far they are from a failure."""


def read_failures(path: Path, files: Collection[str]) -> list[Failure]:
    return failures_in(excerpts(path, [*_FAILED, *_FRAMING])[0], files)


def failures_in(text: str, files: Collection[str]) -> list[Failure]:
    """A test that failed in several jobs of one log is named once."""
    found: list[Failure] = []
    for lines in streams(lines_of(text), _FAILED):
        output = dedent("\n".join(lines)) + "\n"
        run = SuiteRun(code=1, seconds=0, output=output, outcomes=from_output(output))
        known = {test for failure in found for test in failure.tests}
        if failed := [outcome for outcome in run.failures if redact(outcome.id) not in known]:
            for outcome in failed:
                outcome.id = redact(outcome.id)
            found += group(run, failed, files)
    return found[:GROUP_LIMIT]


def merged(named: Sequence[Failure], traces: Sequence[Failure]) -> list[Failure]:
    """The log's failures, each once: a trace that passes through a failing test takes that test's name."""
    tests = {test: failure for failure in named for test in failure.tests}
    found = []
    for trace in traces:
        functions = {frame.function for frame in trace.frames}
        own = [
            test
            for test, failure in tests.items()
            if functions & {*re.findall(r"\w+", test.partition("[")[0])[-1:], *test.split()[:1]}
            or (trace.frames and failure.frames[-1:] == trace.frames[-1:])
        ]
        found.append(trace.model_copy(update={"tests": own, "count": len(own)}) if own else trace)
    traced = {test for trace in found for test in trace.tests}
    for failure in named:
        if rest := [test for test in failure.tests if test not in traced]:
            found.append(failure.model_copy(update={"tests": rest, "count": len(rest)}))
    return sorted(found, key=lambda each: not each.tests)[:GROUP_LIMIT]
