"""A pytest plugin that writes down each test's outcome as it happens, and can run a selection.

Runs in the user's interpreter: standard library and pytest only, Python 3.8 or later.
"""

from __future__ import annotations

import faulthandler
import json
import os
import time
import traceback
from pathlib import Path
from typing import Any

import pytest
from signoff_paths import ROOT, relative

FOLDER = Path(os.environ["SIGNOFF_TEST_FOLDER"])
OPTIONS = json.loads((FOLDER / "options.json").read_bytes())
_journal = os.open(FOLDER / "journal.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_stack = os.open(FOLDER / "stack.txt", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_write, _dumps, _now = os.write, json.dumps, time.time  # tests may replace these


def record(event: str, **fields: Any) -> None:
    _write(_journal, _dumps({"event": event, **fields}).encode() + b"\n")


def describe(error: BaseException) -> dict[str, Any]:
    """An exception's type, message and frames in the project, outermost first, followed by those of its causes."""
    error = _unwrapped(error)
    frames: list[dict[str, Any]] = []
    link: Any = error
    for _ in range(5):
        if link is None:
            break
        places = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in traceback.walk_tb(link.__traceback__)]
        if isinstance(link, SyntaxError) and link.filename:
            places.append((link.filename, link.lineno or 1, "<module>"))
        frames += [{"file": relative(f), "line": n or 0, "function": name} for f, n, name in places if relative(f)]
        link = link.exceptions[0] if _kind(link) == "ExceptionGroup" else link.__cause__ or link.__context__
    return {"error": _kind(error), "message": _message(error).replace(ROOT, "")[:2000], "frames": frames[-60:]}


def _kind(error: BaseException) -> str:
    return type(error).__name__


def _unwrapped(error: Any) -> Any:
    """What pytest or doctest caught, and raised again as an exception of its own."""
    if _kind(error) == "MultipleDoctestFailures":
        error = error.failures[0]
    if _kind(error) == "UnexpectedException" and hasattr(error, "exc_info"):
        return error.exc_info[1]
    return error.__cause__ if _kind(error) == "CollectError" and error.__cause__ else error


def _message(error: Any) -> str:
    if _kind(error) == "DocTestFailure":
        return f"`{error.example.source.strip()}` gave {error.got.strip()}, not {error.example.want.strip()}"
    try:
        return str(error).strip().encode(errors="backslashreplace").decode()
    except Exception:  # the fault may be in its __str__
        return ""


def name_of(test: Any) -> str:
    """The id of a test or a report, the same in every copy even if a parameter holds the path of a file."""
    return str(test.nodeid).replace(ROOT, "")


def chosen(items: list[Any], names: list[str]) -> list[Any]:
    """The tests with these ids. For an id that is gone, as one with the time of day is, all its function's tests."""
    wanted = set(names)
    gone = {name.partition("[")[0] for name in wanted - {name_of(item) for item in items}}
    inside = tuple(name + joint for name in gone for joint in ("[", "::", "/"))  # or a file or folder that did not load
    return [item for item in items if name_of(item) in wanted or name_of(item).startswith(inside)]


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    if OPTIONS["partial"]:  # pytest-cov would fail a part of the suite for covering too little
        early_config.known_args_namespace.cov_source = []
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    overrides: dict[str, object] = {}
    if OPTIONS["thorough"]:
        overrides.update(maxfail=0, continue_on_collection_errors=True, stepwise=False)
    if OPTIONS["partial"]:
        overrides.update(numprocesses=0, dist="no", lf=False)
    for name, value in overrides.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    """xdist's workers have started by now, and record for themselves. A pytest that a test starts must not."""
    os.environ.pop("SIGNOFF_TEST_PLUGINS", None)
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if not name.startswith("signoff_")]
    if any(others):
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    if session.config.pluginmanager.has_plugin("dsession"):
        session.config.pluginmanager.unregister(name=__name__)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    if OPTIONS["only"]:
        items[:] = chosen(items, OPTIONS["only"])


def pytest_runtest_logstart(nodeid: str) -> None:
    record("start", id=nodeid.replace(ROOT, ""))
    left = OPTIONS["ends"] - 0.5 - _now()
    if left > 0:
        faulthandler.dump_traceback_later(left, file=_stack)  # shows where a test hangs


def _detail(report: Any) -> str:
    return str(report.longreprtext.replace(ROOT, "")[-4000:])


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        detail = _detail(report) if report.failed else ""
        part = {"part": report.head_line} if report.failed else {}  # tells one subtest from another
        record("outcome", id=name_of(report), status=report.outcome, seconds=report.duration, detail=detail, **part)


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        record("outcome", id=name_of(report), status=report.outcome, detail=_detail(report))


def pytest_exception_interact(call: Any, report: Any) -> None:
    record("exception", id=name_of(report), **describe(call.excinfo.value))


def pytest_sessionfinish(session: Any, exitstatus: int) -> None:
    record("end", runner="pytest", complete=not (session.shouldstop or session.shouldfail) and exitstatus in (0, 1, 5))
