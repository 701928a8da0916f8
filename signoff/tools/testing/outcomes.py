"""What a test run showed, test by test where the runner says."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from junitparser import JUnitXml, JUnitXmlError, Skipped
from pydantic import BaseModel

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


class SuiteRun(BaseModel):
    code: int | None
    """None when the time ran out."""
    seconds: float
    output: str
    """The end of what the command printed."""
    outcomes: dict[str, Outcome] = {}
    """Empty when the runner names no tests."""
    pytest: bool = False

    @property
    def passed(self) -> bool:
        """A command that exits with 0 although one of its tests failed, or never ended, has not passed."""
        return self.code == 0 and not (self.pytest and self.failures)

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if outcome.status == "failed"]

    def summary(self) -> str:
        """One line, such as "2 failed, 40 passed in 1.2 s"."""
        statuses = [outcome.status for outcome in self.outcomes.values()]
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


def read_journal(path: Path) -> list[dict[str, Any]]:
    """The events that the pytest plugins wrote. A kill may have cut one short."""
    events = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):
            events.append(json.loads(line))
    return events


def read_stack(path: Path, root: Path) -> list[Frame]:
    """The project's frames in a dump by faulthandler, outermost first."""
    text = path.read_text("utf-8", "replace") if path.exists() else ""
    places = reversed(re.findall(rf'File "{re.escape(str(root))}[/\\](.+)", line (\d+) in (\S+)', text))
    return [Frame(file=Path(file).as_posix(), line=line, function=name) for file, line, name in places]


def from_journal(events: Iterable[dict[str, Any]], stack: Sequence[Frame] = ()) -> dict[str, Outcome]:
    found: dict[str, dict[str, Any]] = {}
    unfinished: set[str] = set()
    for event in events:
        name = event.get("id", "")
        if event["event"] == "start":
            unfinished.add(name)
            found.pop(name, None)  # a rerun replaces the earlier try
        elif event["event"] == "exception":
            found[name] = event | found.get(name, {})
        elif event["event"] == "outcome" and event["status"] in ("passed", "failed", "skipped"):
            unfinished.discard(name)
            if found.get(name, {}).get("status") != "failed":
                found[name] = found.get(name, {}) | event
    for name in unfinished:
        found[name] = {"id": name, "status": "failed", "message": UNFINISHED, "frames": stack}
    return {name: Outcome.model_validate(fields) for name, fields in found.items() if "status" in fields}


def from_junit(root: Path, since: float) -> dict[str, Outcome]:
    """Outcomes from the JUnit XML reports that the run wrote anywhere under `root`."""
    found = {}
    for report in _new_xml(root, since):
        try:
            cases = [case for suite in JUnitXml.fromfile(str(report)) for case in suite]
        except (JUnitXmlError, SyntaxError, ValueError):
            continue  # some other XML
        for case in cases:
            outcome = Outcome(id=".".join(filter(None, [case.classname, case.name])), status="passed")
            for result in case.result[:1]:
                outcome.status = "skipped" if isinstance(result, Skipped) else "failed"
                outcome.error, outcome.message = result.type or "", (result.message or "")[:2000]
                outcome.detail = (result.text or "")[:4000]
            found[outcome.id] = outcome
    return found


def _new_xml(root: Path, since: float) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        for path in (Path(folder, name) for name in files if name.endswith(".xml")):
            if path.is_file() and path.stat().st_mtime >= since and path.stat().st_size < REPORT_LIMIT:
                yield path


_INDENTED = r"(?=.*\n(?P<detail>(?:[ \t].*\n?){0,60}))?"
_TRACE = r"(?=.*\n(?:.*\n)?-{70}\n(?P<detail>(?:(?![-=]{70}).*\n?)*))?"
_LINES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^[ \t]*--- (?P<word>PASS|FAIL|SKIP): (?P<id>\S+)" + _INDENTED,  # go
        r"^test (?P<id>\S+) \.\.\. (?P<word>ok|FAILED|ignored)",  # cargo
        r"^(?P<id>\w+ \([\w.]+\)) \.\.\. (?P<word>ok|FAIL|ERROR|skipped|expected failure)",  # unittest -v
        r"^(?P<word>FAIL|ERROR): (?P<id>\w+ \([\w.]+\))" + _TRACE,  # unittest
        r"^(?P<word>FAILED|ERROR) (?P<id>\S+\.py::\S+)",  # a pytest that the plugin did not reach
        # TAP
        r"^[ \t]*(?P<word>ok|not ok) \d+ (?:- )?(?P<id>[^#\n]*[^#\s])(?P<skip> # (?i:skip|todo))?" + _INDENTED,
        r"^[ \t]*(?P<word>[✓✔✕✖○﹣]) (?!failing tests:)(?P<id>.+?)(?: \([\d.]+ ?m?s\).*)?$",  # jest, mocha, node
    )
]
_WORDS: dict[str, Status] = {
    **dict.fromkeys(["PASS", "ok", "✓", "✔"], "passed"),
    **dict.fromkeys(["SKIP", "ignored", "skipped", "expected failure", "○", "﹣"], "skipped"),
}


def from_output(text: str) -> dict[str, Outcome]:
    """Outcomes from the lines that common runners print."""
    found: dict[str, Outcome] = {}
    for match in (match for pattern in _LINES for match in pattern.finditer(text)):
        name = match["id"]
        if name not in found or found[name].status != "failed":
            status = "skipped" if match.groupdict().get("skip") else _WORDS.get(match["word"], "failed")
            found[name] = Outcome(id=name, status=status)
        if found[name].status == "failed" and not found[name].detail:
            found[name].detail = (match.groupdict().get("detail") or "")[-4000:]
    return found
