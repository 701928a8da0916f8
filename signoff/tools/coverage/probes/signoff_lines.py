"""Starts in every Python process of a test run, and records the lines that ran: in all, or in each unittest case.

`measure.py` describes the records. Runs in the user's interpreter: standard library only, Python 3.8 or later.
"""

from __future__ import annotations

import atexit
import dis
import hashlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from signoff_paths import ROOT, relative

FOLDER = Path(os.environ["SIGNOFF_COVERAGE"])
OPTIONS = json.loads((FOLDER / "options.json").read_bytes())
EACH_TEST = OPTIONS["each_test"]
_journal = os.open(FOLDER / f"{os.getpid()}.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_write, _dumps, _open = os.write, json.dumps, open  # tests may replace these


def record(**fields: Any) -> None:
    _write(_journal, _dumps(fields).encode() + b"\n")


def lines_of(code: CodeType) -> Iterator[int]:
    """Test by test, only functions' bodies count: the test that happens to import a module runs all its `def`s."""
    if not EACH_TEST or code.co_flags & inspect.CO_NEWLOCALS:
        lines = {line for _, line in dis.findlinestarts(code) if line}
        yield from (lines - {code.co_firstlineno} or lines) if EACH_TEST else lines
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from lines_of(constant)


class File:
    def __init__(self, name: str) -> None:
        with _open(ROOT + name, "rb") as source:
            lines = sorted(set(lines_of(compile(source.read(), name, "exec", dont_inherit=True))))
        self.bits = {line: 1 << n for n, line in enumerate(lines)}
        self.key = hashlib.sha256(repr((name, lines)).encode()).hexdigest()[:16]
        self.ran: set[int] = set()
        record(event="points", key=self.key, points=[(name, line, None) for line in lines])

    def trace(self, frame: FrameType, event: str, arg: object) -> Any:
        line = frame.f_lineno
        if event == "line" and line not in self.ran:
            self.ran.add(line)
            if not EACH_TEST:  # at once, since a forked child ends without a last word
                record(event="ran", id="", status="outside", ran={self.key: f"{self.bits.get(line, 0):x}"})
        return self.trace


_files: dict[str, File | None] = {}


def trace(frame: FrameType, event: str, arg: object) -> Any:
    path = frame.f_code.co_filename
    if path not in _files:
        _files[path], name = None, relative(path)
        if name:
            record(event="started", suffixes=[".py"])
        try:
            _files[path] = File(name) if name and (EACH_TEST or name in OPTIONS["files"]) else None
        except (OSError, SyntaxError, ValueError):  # a template, compiled under its file's name
            return None
    file = _files[path]
    return file.trace if file and (not EACH_TEST or frame.f_code.co_flags & inspect.CO_NEWLOCALS) else None


def step(name: str, status: str, **fields: Any) -> None:
    ran = {}
    for file in filter(None, list(_files.values())):
        lines, file.ran = file.ran, set()
        ran[file.key] = f"{sum(file.bits.get(line, 0) for line in list(lines)):x}"
    record(event="ran", id=name, status=status, ran=ran, process=str(os.getpid()), **fields)


def follow_unittest() -> None:
    import unittest

    run = unittest.TestCase.run

    def watched(test: Any, result: Any = None) -> Any:
        if not isinstance(result, unittest.TestResult):
            return run(test, result)
        step("", "outside")
        before = len(result.failures) + len(result.errors)
        sys.settrace(trace)  # a coverage tool may have taken over
        run(test, result)
        step(test.id(), "failed" if len(result.failures) + len(result.errors) > before else "passed")
        return result

    unittest.TestCase.run = watched  # type: ignore[assignment,method-assign]


def at_exit() -> None:
    if EACH_TEST:
        step(relative(sys.argv[0]) or "python", "failed" if hasattr(sys, "last_value") else "passed", whole=True)
    elif sys.gettrace() is not trace:
        record(event="interrupted")


if EACH_TEST:
    follow_unittest()
atexit.register(at_exit)
threading.settrace(trace)
sys.settrace(trace)
