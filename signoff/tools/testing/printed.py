"""Readers of the reports that test runners print. Each gives the events that `outcomes.from_journal` takes.

A report is complete only if the failures that were read add up to the runner's own count or verdict.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent
from typing import Any

Event = dict[str, Any]
DETAIL = 4000


def _test(id: str, status: str, detail: str = "", **fields: Any) -> Event:
    return {"event": "test", "id": id, "status": status, "detail": detail[:DETAIL] * (status == "failed"), **fields}


def _end(runner: str, complete: bool, unnamed: int = 0) -> Event:
    return {"event": "end", "runner": runner, "complete": complete, "unnamed": unnamed}


def _counts(text: str) -> defaultdict[str, int]:
    """From "2 failed, 3 passed"."""
    return defaultdict(int, {word: int(count) for count, word in re.findall(r"(\d{1,9}) ([a-z]+)", text)})


def pytest(text: str) -> Iterator[Event]:
    """Its short summary, for a log or a pytest that the plugin did not reach."""
    start = 0
    for last in re.finditer(
        r"(?m)^(?:=+ )?(\d+ (?:failed|passed|skipped|errors?)(?:, \d+ [a-z ]+)*) in [\d.]+s\b", text
    ):
        report, start, counts = text[start : last.start()], last.end(), _counts(last[1])
        named = re.findall(r"(?m)^(?:FAILED|ERROR) (\S+?\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (.*))?$", report)
        for id, message in dict(named).items():
            yield _test(id, "failed", message=message, file=id.partition("::")[0], container="::" not in id)
        stopped = re.search(r"(?m)^!+ (?:stopping|Interrupted|\S*Exit)", report)
        failures = counts["failed"] + counts["error"] + counts["errors"]
        yield _end("pytest", len(named) == failures and not stopped, counts["passed"])


_UNITTEST_FAILURE = re.compile(
    r"(?m)^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S*)\)(.*)\n"
    r"(?:(?:(?![-=]{70}).*\n)?-{70}\n((?:(?!={70}$).*\n)*))?"
)


def unittest(text: str) -> Iterator[Event]:
    start = 0
    for last in re.finditer(r"(?m)^-{70}\nRan (\d+) tests? in .*\n\n(?:OK|FAILED)(.*)", text):
        report, start = text[start : last.start()], last.end()
        counts = {name: int(count) for name, count in re.findall(r"(\w[\w ]*)=(\d+)", last[2])}
        found: dict[str, Event] = {}
        for name, owner, word in re.findall(r"(?m)^(\w+) \(([\w.]+)\)(?:\n.*)? \.\.\. (ok|skipped|expected)", report):
            found[f"{name} ({owner})"] = _test(f"{name} ({owner})", "passed" if word == "ok" else "skipped")
        failures = _UNITTEST_FAILURE.findall(report)
        for name, owner, subtest, trace in failures:
            id, is_container = f"{name} ({owner})", "_FailedTest" in owner or name.startswith(("setUp", "tearDown"))
            if found.get(id, {}).get("status") != "failed":
                found[id] = _test(id, "failed", trace[-DETAIL:], container=is_container, parts=[])
            found[id]["parts"].append(subtest.strip())
        yield from found.values()
        failed = sum(counts.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
        skipped = 0 if len(found) >= int(last[1]) else counts.get("skipped", 0) + counts.get("expected failures", 0)
        yield _end("unittest", len(failures) == failed, max(int(last[1]) - len(found) - skipped, 0))


_GO_PACKAGE = re.compile(r"(?m)^(ok  |FAIL)\t(\S+)(?:\t(?:[\d.]+s|\(cached\)).*| \[(\w+ failed)\])$")
_GO_LINE = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$|=== (?:RUN|CONT|NAME|PAUSE) +(\S*)$")
_GO_WORDS = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def go(text: str) -> Iterator[Event]:
    text, start = _go_json_as_text(text), 0
    for last in _GO_PACKAGE.finditer(text):
        report, start, package = text[start : last.start()], last.end(), last[2]
        tests = _go_tests(report, package)
        yield from tests
        died = re.search(r"(?m)^(?:panic: |fatal error: |\*\*\* Test killed)", report)
        if last[1] == "FAIL" and not any(test["status"] == "failed" for test in tests):
            errors = re.search(rf"(?m)^# {re.escape(package)}(?: .*)?\n((?:(?!FAIL|ok  |# [^\[]).+\n?)+)", text)
            detail = errors[1] if errors else report[died.start() :] if died else report[-DETAIL:]
            yield _test(package, "failed", detail.strip() or last[3] or "", container=True)
        ended = last[1] != "FAIL" or last[3] or (not died and re.search(r"(?m)FAIL$", report))
        yield _end("go", bool(ended))
    if re.search(r"(?m)^(?:--- (?:PASS|FAIL): |=== RUN )", text[start:]):
        yield from _go_tests(text[start:], "")  # the run was cut off
        yield _end("go", False)


def _go_tests(report: str, package: str) -> list[Event]:
    """A test whose subtests failed is left out, unless it has something to say itself."""
    verdicts: list[tuple[str, str]] = []
    said: defaultdict[str, list[str]] = defaultdict(list)
    current = ""
    for line in report.splitlines():
        if found := _GO_LINE.search(line):
            current = found[2] or found[3]
            verdicts += [(current, _GO_WORDS[found[1]])] if found[1] else []
        elif line not in ("FAIL", "PASS") and not line.startswith(("exit status ", "coverage: ")):
            said[current].append(line)
    failed = [name for name, status in verdicts if status == "failed"]
    parents = {name[: cut.start()] for name in failed for cut in re.finditer("/", name)}
    return [
        _test("::".join(filter(None, [package, name])), status, dedent("\n".join(said[name])), name=name)
        for name, status in verdicts
        if name not in parents or said[name]
    ]


def _go_json_as_text(text: str) -> str:
    """`go test -json` mixes the lines of its packages."""
    packages: defaultdict[str, list[str]] = defaultdict(list)
    for line in re.findall(r'(?m)^\{".*"Action":"(?:build-)?output".*\}$', text):
        with suppress(ValueError, KeyError):
            event = json.loads(line)
            packages[event.get("Package", "")].append(str(event["Output"]))
    return "".join([*(line for lines in packages.values() for line in lines), text])


_CARGO_PROGRAM = re.compile(r"(?m)^ +(?:Running (?:.*[/\\]([\w-]+)-[0-9a-f]{16}\S*)|Doc-tests \S+)$")
_CARGO_TEST = re.compile(r"(?m)^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)?")
_CARGO_WORDS = {"ok": "passed", "ignored": "skipped"}


def cargo(text: str) -> Iterator[Event]:
    _, *parts = _CARGO_PROGRAM.split(text)
    programs = list(zip(parts[::2], parts[1::2], strict=True))
    if not any("\nrunning " in report for _, report in programs):  # a log that has the two streams apart
        programs = [(None, text)] if re.search(r"(?m)^running \d+ tests?$", text) else programs
    for program, report in programs:
        yield from _cargo_program(program or "", report)
    for crate in dict.fromkeys(re.findall(r"(?m)^error: could not compile `([^`]+)`", text)):
        errors = re.search(r"(?ms)^error(?:\[E\d+\])?: .*", text)
        yield _test(crate, "failed", errors[0] if errors else "", container=True)
        yield _end("cargo", False)
    if "to rerun pass `" in text and not re.search(r"(?m)^error: \d+ targets? failed", text):
        yield _end("cargo", False)  # without --no-fail-fast, it stops at the first program that fails


def _cargo_program(program: str, report: str) -> Iterator[Event]:
    verdicts = {name: _CARGO_WORDS.get(word, "passed") for name, word in _CARGO_TEST.findall(report) if word}
    verdicts |= {name: "failed" for name, word in _CARGO_TEST.findall(report) if word == "FAILED"}
    for names in re.findall(r"(?m)^failures:\n((?: {4}.+\n)+)\ntest result", report):
        verdicts |= {name.strip(): "failed" for name in names.splitlines()}
    details = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----\n(.*?)(?=^---- |^failures:$)", report))
    # A doctest's name holds its line, which an edit above it moves.
    for name in sorted(verdicts, key=lambda name: (len(name), name)):
        id = "::".join(filter(None, [program, re.sub(r"(?: -)? \(line \d+\)$", "", name)]))
        detail = details.get(name, "").strip()
        panic = re.search(r"(?s)panicked at [^\n]*:\n(.*?)(?=\nstack backtrace|\nnote: |\Z)", detail)
        values = re.search(r"(?m)^ +left: (?P<actual>.*)\n +right: (?P<expected>.*)", detail)
        fields = {"message": panic[1][:2000] if panic else "", **(values.groupdict() if values else {})}
        yield _test(id, verdicts[name], detail, name=name, **fields)
    totals = re.findall(r"(?m)^test result: .*", report)
    failed = [*verdicts.values()].count("failed")
    if not failed and (died := re.search(r"(?s)error: \w+ failed, to rerun.*", report)):
        yield _test(program or "tests", "failed", report[: died.end()][-DETAIL:].strip(), container=True)
    ended = len(totals) == len(re.findall(r"(?m)^running \d+ tests?$", report))
    yield _end("cargo", ended and failed == sum(_counts(total)["failed"] for total in totals))


_TAP_LINE = re.compile(
    r"(?m)^(?P<indent> *)(?:(?P<word>ok|not ok) \d+(?P<title>(?: .*)?)(?:\n +---\n(?P<yaml>(?: .*\n|\n)*?) +\.\.\.$)?"
    r"|# (?P<comment>.+)|1\.\.(?P<plan>\d+).*|(?P<bail>Bail out!).*)"
)


def tap(text: str, *, skip_node: bool = False) -> Iterator[Event]:
    """The Test Anything Protocol. `skip_node` passes over the streams of node:test, whose reporter was heard."""
    for at, stream in enumerate(re.split(r"(?m)^TAP version \d+$", text)):
        if (at or re.search(r"(?m)^1\.\.\d+$", stream)) and not (skip_node and "\n# duration_ms " in stream):
            yield from _tap_stream(stream, is_tape=bool(at) and not re.search(r"(?m)^(not )?ok \d+ - ", stream))


def _tap_stream(stream: str, is_tape: bool) -> Iterator[Event]:
    """tape gives a line to each assertion, below a comment that names its test."""
    tests: list[Event] = []
    titles: dict[int, str] = {}
    heading, assertions, seen, planned, failed_inside = "", 0, 0, None, -1
    for line in _TAP_LINE.finditer(stream):
        depth = len(line["indent"])
        if line["bail"]:
            planned = -1
        elif line["plan"] and not depth and planned != -1:
            planned = (planned or 0) + int(line["plan"])
        elif comment := line["comment"]:
            titles[depth], heading, assertions = comment.removeprefix("Subtest: "), comment, 0
        elif line["word"]:
            seen += not depth
            title, *directive = re.split(r" # (?=(?i:skip|todo)\b)", line["title"], maxsplit=1)
            title = re.sub(r"^ (- )?| # time=.*", "", title)
            status = "skipped" if directive else "passed" if line["word"] == "ok" else "failed"
            fields = _tap_failure(title, line["yaml"] or "") if status == "failed" else {}
            if is_tape and heading:
                if not assertions:
                    tests.append(_test(heading, "skipped", name=heading, parts=[]))
                assertions += 1
                if tests[-1]["status"] != "failed" and status != "skipped":
                    tests[-1] |= {"status": status, **fields}
                tests[-1]["parts"] += [f"assertion {assertions}"] * (status == "failed")
            elif status == "failed" and failed_inside > depth and "subtestsFailed" in (line["yaml"] or ""):
                failed_inside = depth
            else:
                name = " > ".join([*(titles[at] for at in sorted(titles) if at < depth), title])
                tests.append(_test(name, status, name=name) | fields)
                failed_inside = depth if status == "failed" else failed_inside
    yield from tests
    if tests:
        yield _end("tap", planned == seen)


def _tap_failure(title: str, yaml: str) -> Event:
    """From the block below a failure. It is not always valid YAML: tape writes JavaScript's values into it."""
    block = dedent(yaml)
    entries = re.findall(r"(?m)^(\w+):(?: +[|>]-?$)?(.*(?:\n +.*)*)", block)
    values = {key: " ".join(value.split()) for key, value in entries}
    fields = {key: values[key][:1000] for key in ("expected", "actual") if key in values}
    message = re.sub(r"""^(['"])(.*)\1$""", r"\2", values.get("error", "")) or title
    if len(fields) == 2 and "error" not in values:
        message += f": expected {fields['expected']}, got {fields['actual']}"
    return {"message": message[:2000], "detail": block[:DETAIL], **fields}


_HEADINGS = re.compile(
    r"(?m)^ *● (?!Console$|Validation|Deprecation)(.+)$"  # Jest
    r"|^ *FAIL  (\S+ > .+)$"  # Vitest
    r"|^ {0,2}\d+\) (.*(?:\n {5,}\S.*){0,9}?):$"  # Mocha
)


def ticks(text: str) -> Iterator[Event]:
    """A log of Jest, Vitest, Mocha or node:test, by its headings or its ticks. Nothing shows that none is missing."""
    headings = list(_HEADINGS.finditer(text))
    ends = [*(each.start() for each in headings[1:]), len(text)]
    reports = {
        " ".join(each[each.lastindex or 0].split()): dedent(text[each.end() : ends[n]]).strip()
        for n, each in enumerate(headings)
    }
    for name, report in reports.items():
        yield _test(name, "failed", report, name=name, message=report.partition("\n")[0][:2000])
    lines = re.findall(r"(?m)^[ \t]*([✓✔✕✖×○﹣]) (?!failing tests:|\d+ problem)(.+?)(?: \(?[\d.]+ ?m?s\b.*)?$", text)
    for mark, name in dict.fromkeys(lines):
        status = "passed" if mark in "✓✔" else "skipped" if mark in "○﹣" else "failed"
        if status != "failed" or not reports:
            yield _test(name, status, name=name)
