"""A pytest plugin that records what each test makes the project's functions do.

An observation is a line that ran, a jump between two lines, or the shape of an argument or a result.
The failing tests go early, so that the others need only be watched in the functions that those reached.
Runs in the user's interpreter: standard library and pytest only, Python 3.8 or later.
"""

from __future__ import annotations

import linecache
import sys
import threading
import time
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import pytest
from signoff_outcomes import OPTIONS, chosen, name_of, record
from signoff_paths import relative
from signoff_project import Project

if TYPE_CHECKING:
    Seen = tuple[str, int, str, int, object]
    """The file, the function's first line, the kind of observation, its line, and its detail."""

SIZED = {id(kind) for kind in (str, bytes, list, tuple, dict, set, frozenset)}
WARM_UP = 5
PATIENCE = 200
"""Calls of one function that show nothing new, after which it is not watched for the rest of the test."""

clock = time.perf_counter


def shape(value: object) -> str:
    """A coarse class of values. Runs none of the project's code."""
    kind = type(value)
    if value is None or kind is bool:
        return repr(value)
    if kind is int or kind is float:
        return f"{'zero' if value == 0 else 'negative' if value < 0 else 'positive'} {kind.__name__}"  # type: ignore[operator]
    if id(kind) in SIZED and not value:
        return f"empty {kind.__name__}"
    return str(type.__getattribute__(kind, "__name__"))


class Watch:
    """The tracer for one test."""

    def __init__(self, project: Project, failing: bool, within: set[tuple[str, int]] | None) -> None:
        self.project, self.failing = project, failing
        self.within = within
        """The functions to watch, by file and first line. None for all."""
        self.seen: dict[Seen, None] = {}
        self.cleared = 0
        """How many observations came before the last assertion that held."""
        self.dull: dict[int, int] = {}
        """For each function, the calls in a row that showed nothing new."""

    def __call__(self, frame: FrameType, event: str, arg: object) -> Any:
        code = frame.f_code
        file = relative(code.co_filename)
        if file is None or self.dull.get(id(code), 0) > PATIENCE * (10 if self.failing else 1):
            return None
        if self.project.is_test(file):
            return self.follow_assertions(code) if self.failing else None
        if self.within is None or (file, code.co_firstlineno) in self.within:
            return self.follow(frame, file)
        self.dull[id(code)] = PATIENCE + 1
        return None

    def follow(self, frame: FrameType, file: str) -> Any:
        code, seen, dull = frame.f_code, self.seen, self.dull
        first, last, known = code.co_firstlineno, frame.f_lineno or code.co_firstlineno, len(seen)
        if last == first and not code.co_name.startswith("<"):
            self.note_arguments(frame, file)

        def trace(frame: FrameType, event: str, arg: object) -> Any:
            nonlocal last
            if event == "line":
                line = frame.f_lineno or last
                seen[file, first, "jump", last, line] = None
                last = line
            elif event == "return":
                seen[file, first, "result", last, shape(arg)] = None
                dull[id(code)] = dull.get(id(code), 0) + 1 if len(seen) == known else 0
            return trace

        return trace

    def note_arguments(self, frame: FrameType, file: str) -> None:
        code, values = frame.f_code, frame.f_locals
        first = code.co_firstlineno
        for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
            if name not in ("self", "cls"):
                self.seen[file, first, "argument", first, f"{name} is {shape(values.get(name))}"] = None

    def follow_assertions(self, code: CodeType) -> Any:
        checking: tuple[int, int] | None = None

        def trace(frame: FrameType, event: str, arg: object) -> Any:
            nonlocal checking
            if event == "exception":
                checking = None
            elif event == "line":
                text = linecache.getline(code.co_filename, frame.f_lineno)
                indent = len(text) - len(text.lstrip())
                if checking and frame.f_lineno != checking[0] and indent <= checking[1]:
                    self.cleared, checking = len(self.seen), None
                if text.lstrip().startswith(("assert", "self.assert")):
                    checking = frame.f_lineno, indent
            return trace

        return trace


class Recorder:
    """The hooks that put the tests in order, watch each one, and write down what it did."""

    def __init__(self, items: list[Any]) -> None:
        self.project = Project(items)
        self.failing = set(chosen(items, OPTIONS["failing"]))
        self.awaited = set(self.failing)
        self.numbers: dict[Seen, int] = {}
        """What the failing tests did."""
        self.reached: set[tuple[str, int]] = set()
        self.unreported: list[tuple[str, Watch]] = []
        self.deadline = clock() + OPTIONS["seconds"]

    def order(self, items: list[Any]) -> list[Any]:
        """A few neighbours, the failing tests, the other neighbours, and the rest.

        What a program does only on its first use would otherwise seem peculiar to the failing tests.
        """
        files = {item.location[0] for item in self.failing}
        passing = sorted((item for item in items if item not in self.failing), key=lambda i: i.location[0] not in files)
        slow = set(OPTIONS["slow"])
        first = [item for item in passing if name_of(item) not in slow][:WARM_UP]
        return [*first, *(item for item in items if item in self.failing), *(i for i in passing if i not in first)]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Any:
        hurrying = bool(self.awaited) and item not in self.failing and clock() > self.deadline - OPTIONS["seconds"] / 2
        within = set() if hurrying else None if self.awaited else self.reached
        self.watch = Watch(self.project, item in self.failing, within)
        if OPTIONS["reorder"]:
            self.project.clear_caches()
        yield
        if item in self.failing:
            self.awaited.discard(item)
            self.report_failing(name_of(item), self.watch)
        elif not hurrying:
            self.unreported.append((name_of(item), self.watch))
        overdue = clock() > self.deadline and self.numbers
        while self.unreported and (overdue or not self.awaited):
            self.report_passing(*self.unreported.pop())
        if overdue:
            item.session.shouldstop = "the time for tracing is up"

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Any:
        before = sys.gettrace()
        threading.settrace(self.watch)
        sys.settrace(self.watch)
        yield
        sys.settrace(before)
        threading.settrace(None)

    pytest_runtest_setup = pytest_runtest_call

    def report_failing(self, name: str, watch: Watch) -> None:
        seen = list(watch.seen)
        for each in seen:
            self.numbers.setdefault(each, len(self.numbers))
            self.reached.add(each[:2])
        record("failing", id=name, seen=seen, cleared=watch.cleared)

    def report_passing(self, name: str, watch: Watch) -> None:
        """Two sets of bits over `numbers`: what it did too, and the jumps whose line it ran, from wherever."""
        seen = list(watch.seen)  # a thread of the test may still add to it
        lines = {(file, to) for file, _, kind, _, to in seen if kind == "jump"}
        shared = sum(1 << self.numbers[each] for each in seen if each in self.numbers)
        ran = sum(
            1 << n for (file, _, kind, _, to), n in self.numbers.items() if kind == "jump" and (file, to) in lines
        )
        record("passing", id=name, shared=f"{shared:x}", lines=f"{ran:x}")


def pytest_collection_finish(session: Any) -> None:
    recorder = Recorder(session.items)
    skipped = set(OPTIONS["skip"])
    items = [item for item in session.items if name_of(item) not in skipped]
    session.items[:] = recorder.order(items) if OPTIONS["reorder"] else items
    session.config.pluginmanager.register(recorder)
