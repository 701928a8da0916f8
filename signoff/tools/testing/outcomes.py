"""What a test run showed, test by test where the runner says."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from pydantic import BaseModel

from signoff.tools.testing import printed
from signoff.tools.testing.printed import Event

Status = Literal["passed", "failed", "skipped"]
REPORT_LIMIT = 50_000_000
UNFINISHED = "The run ended while this test was running."


class Frame(BaseModel):
    file: str
    line: int
    function: str


class Outcome(BaseModel):
    id: str
    status: Status
    seconds: float = 0
    error: str = ""
    """The exception's type."""
    message: str = ""
    frames: list[Frame] = []
    """Those in the project, outermost first."""
    detail: str = ""
    """The failure as the runner printed it."""
    file: str = ""
    name: str = ""
    """As its runner knows it, where that is not the id. Titles within titles are joined by " > "."""
    expected: str | None = None
    actual: str | None = None
    parts: list[str] = []
    """Which of its subtests or assertions failed, where the runner goes on past the first."""
    container: bool = False
    """It stands for a file or package that did not load or build, or for an error outside any test."""


class SuiteRun(BaseModel):
    code: int | None
    """None when the time ran out."""
    seconds: float
    output: str
    """The end of what the command printed."""
    outcomes: dict[str, Outcome] = {}
    """Empty when the runner names no tests."""
    pytest: bool = False
    complete: bool = False
    """The runners came to their end, and `outcomes` is known to hold every failure that they had."""
    went_on: bool = False
    """A runner withheld its exit code, so that the command would go on to its later steps."""
    stopped_short: bool = False
    """The command failed, and may have steps that never ran."""
    reports: int = 0
    """How many runners accounted for all their tests, so that one which they do not name no longer exists."""
    unnamed: int = 0
    """Tests that passed, and were only counted."""
    stale: list[str] = []
    """Python files of the project in whose place an installed copy that differs was imported."""

    @property
    def passed(self) -> bool:
        """A command that exits with 0 although one of its tests failed, or never ended, has not passed."""
        return self.code == 0 and not ((self.pytest or self.complete) and self.failures)

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if outcome.status == "failed"]

    @property
    def passes(self) -> int:
        return self.unnamed + sum(outcome.status == "passed" for outcome in self.outcomes.values())

    def summary(self) -> str:
        """One line, such as "2 failed, 40 passed in 1.2 s"."""
        statuses = [outcome.status for outcome in self.outcomes.values()] + ["passed"] * self.unnamed
        counts = [f"{statuses.count(s)} {s}" for s in ("failed", "passed", "skipped") if s in statuses]
        if self.code is None:
            counts.append("timed out")
        elif not counts or (self.code and not self.failures):
            counts.append(f"exit code {self.code}")
        return f"{', '.join(counts)} in {self.seconds:.1f} s"

    def explain(self, characters: int = 6000) -> str:
        """The summary and the first failures, for whoever has to fix them."""
        details = [f"{each.id}\n{(each.detail or each.message)[-characters // 3 :]}" for each in self.failures[:3]]
        known = any(each.detail or each.message for each in self.failures)
        return "\n\n".join([self.summary(), *(details if known else [self.output[-characters:]])])


def read_journal(path: Path) -> list[Event]:
    """The events that the plugins and reporters wrote. A kill may have cut one short."""
    events = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):
            events.append(json.loads(line))
    return [event for event in events if isinstance(event, dict)]


def read_stack(path: Path, root: Path) -> list[Frame]:
    """The project's frames in a dump by faulthandler, outermost first."""
    text = path.read_text("utf-8", "replace") if path.exists() else ""
    places = reversed(re.findall(rf'File "{re.escape(str(root))}[/\\](.+)", line (\d+) in (\S+)', text))
    return [Frame(file=Path(file).as_posix(), line=line, function=name) for file, line, name in places]


def from_journal(events: Iterable[Event], stack: Sequence[Frame] = ()) -> dict[str, Outcome]:
    """A `test` event is a whole outcome. pytest's come in pieces: `start`, `exception` and `outcome`.

    Tests of one name are numbered, so that a pass of one never hides a failure of another.
    """
    found: dict[str, Event] = {}
    ids: dict[str, str] = {}
    met: Counter[str] = Counter()
    unfinished: set[str] = set()
    for event in events:
        kind, name = event.get("event"), str(event.get("id", ""))
        if kind in ("start", "test") and "status" in found.get(ids.get(name, name), {}):
            met[name] += 1
            ids[name] = f"{name} #{met[name] + 1}"
        id = ids.get(name, name)
        if kind == "test":
            found[id] = event
        elif kind == "start":
            unfinished.add(id)
            found.pop(id, None)  # a try that a plugin runs again
        elif kind == "exception":
            found[id] = event | found.get(id, {})
        elif kind == "outcome" and event["status"] in ("passed", "failed", "skipped"):
            known = found.setdefault(id, {})
            if known.get("status") != "failed":
                known |= event | {"container": id not in unfinished and "status" not in known}
            if event["status"] == "failed":
                known["parts"] = [*known.get("parts", []), event.get("part") or ""]
            unfinished.discard(id)
    for id in unfinished:
        found[id] = {"status": "failed", "message": UNFINISHED, "frames": stack}
    return {id: Outcome.model_validate(fields | {"id": id}) for id, fields in found.items() if "status" in fields}


def from_output(text: str) -> dict[str, Outcome]:
    """Outcomes from the reports that runners print, as in a log."""
    return from_journal(_printed(text, set()) or printed.ticks(text))


def gather(
    run: SuiteRun, events: Sequence[Event], stack: Sequence[Frame], reports: Iterable[Path], failed_runners: int = 0
) -> SuiteRun:
    """`run` with what its journals, its output and its JUnit reports say. One command may start several runners.

    Each of those that are known to have failed must have a report and a failure to show for it.
    """
    heard = {event["runner"] for event in events if event.get("event") == "end"} | ({"pytest"} if run.pytest else set())
    events = [*events, *_printed(run.output, heard)]
    known = {bare(event["id"]) for event in events if "id" in event}
    for report in reports:
        cases = list(_junit(report))
        if cases and not any(bare(case["name"]) in known for case in cases):  # or a runner that was heard wrote it
            skipped_modules = re.search(r"(?m)^\[INFO\] .* SKIPPED$", run.output)
            events += [*cases, {"event": "end", "runner": "junit", "complete": not skipped_modules}]
    ends = [event for event in events if event.get("event") == "end"]
    outcomes = from_journal(events, stack) if ends or known else from_journal(printed.ticks(run.output))
    ended = run.code is not None and all(outcome.message != UNFINISHED for outcome in outcomes.values())
    ended &= failed_runners <= min(len(ends), sum(outcome.status == "failed" for outcome in outcomes.values()))
    found = {
        "outcomes": outcomes,
        "complete": ended and bool(ends) and all(end["complete"] for end in ends),
        # node:test says nothing of a file that dies after one of its tests has failed, and XML may not be written.
        "reports": sum(end["runner"] not in ("node", "junit") for end in ends),
        "unnamed": sum(end.get("unnamed", 0) for end in ends),
    }
    return run.model_copy(update=found)


def _printed(text: str, heard: set[str]) -> list[Event]:
    readers = [each for each in (printed.pytest, printed.unittest) if each.__name__ not in heard]
    events = [event for reader in (*readers, printed.go, printed.cargo) for event in reader(text)]
    return [*events, *printed.tap(text, skip_node="node" in heard)]


def bare(name: str) -> str:
    """A test's name without its file, class or suite."""
    return re.split("::| > ", name)[-1].partition(" (")[0]


def _junit(report: Path) -> Iterator[Event]:
    try:
        root = ElementTree.parse(report).getroot()
    except (ElementTree.ParseError, ValueError, LookupError, OSError):
        return
    for case in root.iter("testcase") if root.tag in ("testsuite", "testsuites") else ():
        name = case.get("name", "")
        event = {"event": "test", "id": ".".join(filter(None, [case.get("classname"), name])), "name": name}
        if (failure := next((each for each in case if each.tag in ("failure", "error")), None)) is None:
            yield event | {"status": "passed" if case.find("skipped") is None else "skipped"}
        else:
            texts = {"message": failure.get("message", "")[:2000], "detail": (failure.text or "")[:4000]}
            yield event | {"status": "failed", "error": failure.get("type", ""), **texts}


def new_reports(root: Path, since: float) -> Iterator[Path]:
    """The XML files that were written anywhere under `root`, in a fixed order."""
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
        for path in (Path(folder, name) for name in sorted(files) if name.endswith(".xml")):
            if path.is_file() and path.stat().st_mtime >= since and path.stat().st_size < REPORT_LIMIT:
                yield path
