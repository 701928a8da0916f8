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
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import SuiteRun, from_output

_FAILED = [
    re.compile(pattern)
    for pattern in (
        r"FAILED \S+::\w+",
        r"ERROR \S+\.py\b",
        r"FAIL: \w+ \([\w.]+\)",
        r"ERROR: \w+ \([\w.]+\)",
        r"--- FAIL: \S+",
        r"test [\w:]+ \.\.\. FAILED",
        r"not ok \d+",
        r"[✕✖×●] .+",
        r"FAIL  \S+ > ",
    )
]
"""A runner's line for a failing test. What stands before it is the prefix that CI gives to every line."""
_FRAMING = [
    re.compile(each)
    for each in (r"TAP version \d", r"running \d+ test", r"test result: ", r"Ran \d+ test", " failing\n")
]
"""Lines that a report is not recognised without, however far they are from a failure."""
_MOCHA = re.compile(r"\b\d+ failing$")
"""Too slow to look for in a whole log, since it begins with no fixed text."""


def read_failures(path: Path, files: Collection[str]) -> list[Failure]:
    return failures_in(excerpts(path, [*_FAILED, *_FRAMING])[0], files)


def failures_in(text: str, files: Collection[str]) -> list[Failure]:
    """A test that failed in several jobs of one log is named once."""
    found: list[Failure] = []
    for lines in streams(lines_of(text), [*_FAILED, _MOCHA]):
        output = dedent("\n".join(lines)) + "\n"
        run = SuiteRun(code=1, seconds=0, output=output, outcomes=from_output(output))
        known = {test for failure in found for test in failure.tests}
        if failed := [outcome for outcome in run.failures if redact(outcome.id) not in known]:
            for outcome in failed:
                outcome.id = redact(outcome.id)
            found += group(run, failed, files)
    return found[:GROUP_LIMIT]


def merged(named: Sequence[Failure], traces: Sequence[Failure]) -> list[Failure]:
    """The log's failures, each once. A trace of a failing test takes that test's name."""
    tests = {test: failure for failure in named for test in failure.tests}
    found: list[Failure] = []
    for trace in traces:
        own = [test for test, failure in tests.items() if _is_its_trace(trace, test, failure)]
        taken = {test for each in found for test in each.tests}
        if fresh := [test for test in own if test not in taken]:
            error = max(trace.error, tests[fresh[0]].error, key=len)  # a summary is cut short, a trace may lack values
            found.append(trace.model_copy(update={"tests": fresh, "count": len(fresh), "error": error}))
        elif not own or not all(is_test(frame.file) for frame in trace.frames):
            found.append(trace)
    traced = {test for trace in found for test in trace.tests}
    for failure in named:
        if rest := [test for test in failure.tests if test not in traced]:
            found.append(failure.model_copy(update={"tests": rest, "count": len(rest)}))
    return sorted(found, key=lambda each: not each.tests)[:GROUP_LIMIT]


def _is_its_trace(trace: Failure, test: str, failure: Failure) -> bool:
    """Whether the trace passes through the test's function, ends where it failed, or has its file and its error."""
    names = {*re.findall(r"\w+", test.partition("[")[0])[-1:], *test.split()[:1]}
    files = {test.partition("::")[0], *(frame.file for frame in failure.frames)}
    alike = trace.error.startswith(failure.error.rstrip(".")) or trace.error.split(": ", 1)[-1] in failure.error
    in_tests = (frame for frame in trace.frames if is_test(frame.file))
    ends = [[(frame.file, frame.line) for frame in each.frames[-1:]] for each in (trace, failure)]
    return (
        any(each.function in names or (alike and each.file in files) for each in in_tests) or [] != ends[0] == ends[1]
    )
