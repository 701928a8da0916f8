"""Failing tests and logged traces, grouped by cause, and whether the machine is to blame for each."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from pathlib import PurePosixPath

from signoff.state.testing import Failure, Place
from signoff.tools import stacktraces
from signoff.tools.secrets import redact
from signoff.tools.testing.guard import is_test
from signoff.tools.testing.outcomes import Outcome, SuiteRun

GROUP_LIMIT = 20
_MISSING = re.compile(r"No module named '?([\w.]+)|Cannot find (?:module|package) '([^'./][^']*)'")
_COMPLAINT = re.compile(r"(?i)error: .{4}|\bexpected\b|\bwant\b|\bpanic")
_MACHINE = {
    "a program is not installed": r"(?m)(?:sh|: \d+): \S+: not found$|: command not found"
    r"|is not recognized as an internal or external",
    "a service cannot be reached": r"Connection refused|ECONNREFUSED|Name or service not known|ENOTFOUND"
    r"|failure in name resolution|Network is unreachable|UnknownHostException",
    "the machine ran out of disk or of file handles": r"No space left on device|Too many open files|ENOSPC",
    "pytest or one of its plugins broke down": r"(?m)^INTERNALERROR>",
    "a port is taken": r"Address already in use|EADDRINUSE",
    "a shared library is missing": r"cannot open shared object file|DLL load failed",
    "the command's arguments do not fit the folder where it starts": r"ERROR: not found: "
    r"|ERROR: file or directory not found|(?m:^(?:=+ )?\d+ deselected in )|NO TESTS RAN"
    r"|(?:pytest|__main__\.py|unittest)\S*: error: unrecognized arguments"
    r"|no tests ran in|Missing script: |No rule to make target|can't open file '",
}


def group(run: SuiteRun, failed: Iterable[Outcome], files: Collection[str]) -> list[Failure]:
    """Failures by cause: the same error from the same line. The largest group comes first."""
    groups: dict[object, Failure] = {}
    whole = cache(partial(_whole, run, files))
    for outcome in failed:
        if outcome.message or outcome.error or (run.pytest and outcome.detail):
            failure = _failure(outcome, files)
        else:
            failure = _printed(outcome.detail, files) if outcome.detail.strip() else whole()
        cause = failure.environment or (outcome.error, *map(str, failure.frames[-1:]))
        groups.setdefault(cause, failure).tests.append(outcome.id)
    for failure in groups.values():
        failure.count = len(failure.tests)
    return sorted(groups.values(), key=lambda each: -each.count) or [whole()]


def _failure(outcome: Outcome, files: Collection[str]) -> Failure:
    error = redact(": ".join(filter(None, [outcome.error, outcome.message])))
    if outcome.expected is not None and not all(each in error for each in (outcome.expected, outcome.actual or "")):
        first, _, rest = error.partition("\n")
        error = redact(f"{first.rstrip(':')}: expected {outcome.expected}, got {outcome.actual}\n{rest}".rstrip())
    frames = [Place(**frame.model_dump()) for frame in outcome.frames] or _frames(outcome.detail, files)
    asserted = outcome.error in ("AssertionError", "Failed") and all(is_test(frame.file) for frame in frames)
    blame = None if asserted else environment(error or outcome.detail, files)
    if variable := re.search(r"environ\[.*KeyError: '([A-Z][A-Z\d_]*)'", outcome.detail + error, re.DOTALL):
        blame = f"the variable {variable[1]} is not set"
    return Failure(error=error or "failed", frames=frames, detail=redact(outcome.detail), environment=blame)


def _whole(run: SuiteRun, files: Collection[str]) -> Failure:
    """What the output says, for a runner that gives no reasons test by test."""
    if not run.output.strip():
        return Failure(error="The command printed nothing.")
    failure = _printed(run.output, files)
    if not any(outcome.status == "passed" for outcome in run.outcomes.values()):  # a passing test may log anything
        failure.environment = environment(failure.detail, files)
    return failure


def _printed(text: str, files: Collection[str]) -> Failure:
    """A failure that is known only from what the runner printed."""
    detail = redact(text.rstrip()[-4000:])
    traces = from_traces(stacktraces.parse(text), files)
    lines = [line.strip()[:300] for line in detail.splitlines() if line.strip()]
    error = traces[0].error if traces else next(filter(_COMPLAINT.search, lines), lines[-1])
    error = re.sub(r"""^error: (['"])(.*)\1$""", r"\2", error)  # as TAP quotes it
    return Failure(error=error, frames=_frames(text, files), detail=detail, environment=environment(error, files))


def _frames(text: str, files: Collection[str]) -> list[Place]:
    """Those of the first trace or, with none, the first `file:line` places that are printed."""
    if traces := from_traces(stacktraces.parse(text), files):
        return traces[0].frames
    printed = list(dict.fromkeys(re.findall(r"(?<![\w./-])([\w./-]+\.[a-z]{1,4}):(\d{1,7})", text)))[:50]
    located = ((stacktraces.locate(stacktraces.Frame(name, int(n), ""), files), int(n)) for name, n in printed)
    return [Place(file=file, line=line, function="") for file, line in located if file][:5][::-1]


def from_traces(traces: Sequence[stacktraces.Trace], files: Collection[str]) -> list[Failure]:
    """The traces of a log as failures, those that reach the repository first."""
    failures = []
    for trace in traces:
        frames = [frame for part in (trace, *trace.causes) for frame in reversed(part.frames)]
        places = [
            Place(file=file, line=frame.line or 1, function=frame.function)
            for frame in frames
            if (file := stacktraces.locate(frame, files))
        ]
        error = ": ".join(filter(None, [trace.root.error, trace.root.message])) or "a stack trace"
        blame = environment(error, files)
        failures.append(Failure(error=error, count=trace.count, frames=places, detail=trace.text, environment=blame))
    return sorted(failures, key=lambda each: not each.frames)[:GROUP_LIMIT]


def environment(text: str, files: Collection[str]) -> str | None:
    """What the text says is wrong with the machine, if anything."""
    if missing := _MISSING.search(text):
        name = missing[1] or missing[2]
        own = {PurePosixPath(part).stem for file in files for part in file.split("/")}
        return None if "." in name and name.partition(".")[0] in own else f"the module '{name}' is not installed"
    return next((reason for reason, pattern in _MACHINE.items() if re.search(pattern, text)), None)
