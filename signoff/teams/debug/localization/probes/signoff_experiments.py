"""A pytest plugin that changes one suspect at a time, in a forked process, and reruns the failing tests.

Runs in the user's interpreter: standard library and pytest only, Python 3.8 or later.
"""

from __future__ import annotations

import ast
import gc
import os
import re
import signal
import sys
import tempfile
import time
import tokenize
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from multiprocessing import Pipe
from typing import TYPE_CHECKING, Any

import pytest
import signoff_outcomes
from signoff_mutants import changes, enclosing, installed
from signoff_outcomes import FOLDER, OPTIONS, chosen, describe, name_of, record
from signoff_paths import ROOT
from signoff_project import Project

if TYPE_CHECKING:
    Mutant = tuple[dict[str, Any], tuple[Any, ...]]

PER_SUSPECT = 40
WRITABLE = (ROOT, os.path.realpath(FOLDER) + os.sep, os.devnull)
REACHES_OUT = {"socket.connect", "socket.sendto", "subprocess.Popen"}
REACHES_OUT |= {f"os.{name}" for name in ("system", "exec", "posix_spawn", "fork", "forkpty", "kill", "killpg")}
WRITES = {f"os.{name}": 1 for name in ("remove", "rmdir", "mkdir", "chmod", "chown", "truncate")}
WRITES.update({"shutil.rmtree": 1, "sqlite3.connect": 1, "os.rename": 2, "os.link": 2})
"""Audit events, and how many of their first arguments are paths that they change."""

clock = time.perf_counter
_errors: list[BaseException] = []
_passed: list[bool] = []


def confine(event: str, args: tuple[Any, ...]) -> None:
    """Changed code can do anything, so it ends before it starts a process, connects, or writes outside the copy."""
    count = 1 if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) else WRITES.get(event, 0)
    paths = [os.path.realpath(os.fsdecode(path)) for path in args[:count] if not isinstance(path, int)]
    if event in REACHES_OUT or not all(path.startswith(WRITABLE) for path in paths):
        os._exit(1)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    config.option.basetemp, config.option.tbstyle = str(FOLDER / "base"), "native"
    os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=FOLDER)
    yield


def pytest_exception_interact(call: Any) -> None:
    _errors.append(call.excinfo.value)


def pytest_runtest_logreport(report: Any) -> None:
    _passed.append(report.passed)


def ending(item: Any, following: Any) -> list[Any] | None:
    """How a test failed: the exception's type, the line of the test, and its message."""
    _errors.clear()
    _passed.clear()
    item.repr_failure = lambda *args, **kwargs: "failed"  # the real one is slow
    item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
    if all(_passed):
        return None
    found: dict[str, Any] = describe(_errors[0]) if _errors else {"error": "", "message": "", "frames": []}
    line = [frame["line"] for frame in found["frames"][:1]]
    return [found["error"], line, re.sub(r"0x[0-9a-f]+", "", found["message"])]


def endings(items: list[Any]) -> list[Any]:
    return [ending(item, following) for item, following in zip_longest(items, items[1:])]


def forked(work: Iterable[Any], patience: float) -> Iterator[Any]:
    """What `work` yields in a child process, until that ends, crashes, is stopped or takes too long over a step."""
    parent_end, child_end = Pipe(duplex=False)
    child = os.fork()
    if not child:
        try:
            sys.addaudithook(confine)
            signal.alarm(int(OPTIONS["seconds"]) + 2)  # in case the parent is killed first
            for result in work:
                child_end.send(result)
        finally:
            os._exit(0)
    child_end.close()
    try:
        with suppress(EOFError):
            while parent_end.poll(patience):
                yield parent_end.recv()
    finally:
        parent_end.close()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def effect(before: list[Any], after: list[Any] | None, steady: bool) -> str:
    if after is None:
        return "passes"
    if after[1] > before[1] and after[0] in (before[0], "AssertionError"):
        return "further"
    if after[:2] != before[:2]:
        return "other"
    return "altered" if steady and after[2] != before[2] else "same"


@lru_cache(maxsize=None)  # noqa: UP033
def parsed(file: str) -> tuple[list[str], ast.Module]:
    with tokenize.open(ROOT + file) as source:
        text = source.read()
    return text.split("\n"), ast.parse(text)


def mutants(suspect: dict[str, Any]) -> Iterator[Mutant]:
    """Changes to the lines that the failing tests ran, the most suspicious line first."""
    text, tree = parsed(suspect["file"])
    lines = suspect["lines"]
    path = enclosing(tree, max(lines))
    nodes = [node for statement in (path[-1].body if path else []) for node in ast.walk(statement)]
    found = [change for node in nodes for change in changes(node) if change[0].lineno in lines]
    for old, new, words in sorted(found, key=lambda change: lines.index(change[0].lineno))[:PER_SUSPECT]:
        end = old.end_col_offset if old.end_lineno == old.lineno else None
        part = text[old.lineno - 1].encode()[old.col_offset : end].decode(errors="replace")
        yield {"file": suspect["file"], "line": old.lineno, "change": words.format(part[:80])}, (path, old, new)


class Laboratory:
    def __init__(self, session: Any) -> None:
        self.items = {name_of(item): item for item in session.items}
        self.failing = chosen(session.items, OPTIONS["failing"])
        self.project = Project(session.items)
        self.project.clear_caches()
        gc.freeze()
        started = clock()
        runs = [next(forked(map(endings, [self.failing]), OPTIONS["seconds"] / 3), None) for _ in range(2)]
        self.baseline, self.steady = runs[0] or [], runs[0] == runs[1]
        self.patience = 1 + 2 * (clock() - started)

    def effects(self) -> list[str]:
        self.project.clear_caches()
        after = endings(self.failing)
        return [effect(old, after[n], self.steady) for n, old in enumerate(self.baseline) if old]

    def attempts(self, queue: Iterable[Mutant]) -> Iterator[tuple[dict[str, Any], bool]]:
        """Each change's result, and whether the tests behaved as before once it was undone."""
        for about, (path, old, new) in queue:
            with installed(path, old, new, self.project.functions[about["file"]]):
                effects = self.effects()
                quiet = set(effects) == {"same"}
                names = [] if quiet else OPTIONS["witnesses"].get(f"{about['file']}:{about['line']}", [])
                witnesses = [self.items[name] for name in names if name in self.items]
                broken = [witnesses[n] for n, failure in enumerate(endings(witnesses)) if failure]
            clean = quiet or set(self.effects()) == {"same"}
            unsound = sum(map(bool, endings(broken)))  # these fail here without any change
            yield dict(about, effects=effects, witnesses=len(witnesses) - unsound, broken=len(broken) - unsound), clean

    def work_through(self, queue: deque[Mutant], deadline: float) -> None:
        """Take changes off the queue for as long as one process stays fit for them."""
        for n, (result, clean) in enumerate(forked(self.attempts(queue), self.patience)):
            if not clean and n:
                return  # an earlier change may be to blame, so this one goes again in a fresh process
            record("experiment", **result)
            queue.popleft()
            if not clean or not queue or clock() > deadline:
                return
        queue.popleft()  # it hung, crashed or was stopped


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> bool:
    deadline = clock() + OPTIONS["seconds"]
    session.config.pluginmanager.unregister(signoff_outcomes)
    turns = zip_longest(*map(mutants, OPTIONS["suspects"]))  # in turns, so that the deadline is fair to all
    queue = deque(mutant for turn in turns for mutant in turn if mutant)
    laboratory = Laboratory(session)
    while queue and any(laboratory.baseline) and clock() < deadline:
        laboratory.work_through(queue, deadline)
    return True
