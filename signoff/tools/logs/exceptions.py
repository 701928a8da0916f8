"""How Python, pytest, Java, Node and Go print an exception."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from signoff.tools.logs.lines import lines_of, streams

MAX_FRAMES = 200
_GAP = 40  # other lines that may stand inside one trace

# Quick tests for "a frame stands here". Each starts with a literal, which lets the regex engine skip ahead.
MARKS = [
    re.compile(r'File \\{0,3}"[^"\n]{1,400}+", line \d+'),
    re.compile(r"\.py:\d+: (?:in \w+|\w*(?:Error|Exception|Failed))"),
    re.compile(r"at (?:(?:async |new )?[^\s(]{1,400}+ ?\([^()\n]{0,400}(?::\d+|Source)\)|\S{1,400}[jt]s:\d+:\d+)"),
    re.compile(r"\.go:\d+(?: \+0x\w+|(?=\n|\\n))"),
]
_PYTHON = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?')
_PYTEST = re.compile(r"(?<!\S)(?P<file>\S+\.py):(?P<line>\d{1,9}):(?: in (?P<function>\S+)| (?P<error>[A-Z]\w+))?$")
_JAVA = re.compile(
    r"(?<!\S)at (?:[\w.@-]*+/){0,2}(?P<name>[\w$]++\.[\w$.<>/-]++)"
    r"\((?:(?P<file>[\w$-]+\.\w+)|Native Method|Unknown Source|<generated>)(?::(?P<line>\d{1,9}))?\)"
)
_NODE = re.compile(
    r"(?<!\S)at (?:async )?(?:(?P<function>(?:new )?[^\s(]++)(?: \[as \S+\])? \("
    r"|(?=\S*[/\\]|node:|\S+\.[cm]?js))"
    r"(?P<file>[^()]{1,400}?):(?P<line>\d{1,9}):\d+(?(function)\)|(?![\w:]))"
)
_GO = re.compile(r"(?:(?<=\t)|(?<=  )|^)(?P<file>\S+\.(?:go|s)):(?P<line>\d{1,9})(?: \+0x\w+.*)?$")
_GO_CALL = re.compile(r"(?<!\S)(?:\S*/)?([\w%-]+\.\S+?|panic)(?:\([^()]*\)| in goroutine \d+)?$")

_PYTEST_TITLE = re.compile(r"([_=-])\1+ .*[^_ ].* \1+$")
_PYTHON_ERROR = re.compile(r"(?P<error>(?:[\w<>]+\.)+\w+|_?[A-Z]\w*[a-z]\w*)(?:: ?(?P<message>.*))?$")
_THROWN = re.compile(
    r"(?<![\w.$])(?P<error>[\w.$]*(?:Exception|Error|Throwable|Failure))(?: \[\w+\])?(?:: ?(?P<message>.*)|$)"
)
_THROWN_BY_ANY_NAME = re.compile(
    r'^\s*(?:Caused by: |\[cause\]: |Exception in thread ".*?" )?'
    r"(?P<error>[\w.$]*[A-Z][a-z][\w$]*)(?:: (?P<message>.*)|$)"
)
_PANIC = re.compile(r"\b(?P<error>panic|fatal error)(?: serving \S+| recovered)?: ?(?P<message>.*)")


@dataclass(frozen=True)
class Frame:
    file: str  # as printed; for Java, the package's folders and the file
    line: int | None
    function: str


@dataclass
class Raised:
    """One exception of a chain. It is printed from line `start` to line `end` of `lines`."""

    language: str
    lines: list[str]
    start: int
    end: int
    error: str = ""
    message: str = ""
    frames: list[Frame] = field(default_factory=list)

    def name(self, match: re.Match[str] | None) -> None:
        if match:
            self.error, self.message = match["error"], match["message"] or ""

    def add(self, frame: Frame, index: int) -> None:
        self.frames.append(frame)
        self.end = index


_Chains = Iterator[list[Raised]]


def chains(text: str) -> _Chains:
    """Each exception in a text, followed by its causes."""
    for lines in streams(lines_of(text), [_PYTHON, _PYTEST, _JAVA, _NODE, _GO]):
        for reader in (_python, _pytest, _java, _node, _go):
            yield from reader(lines)


def _matches(pattern: re.Pattern[str], lines: list[str], hint: str) -> list[tuple[int, re.Match[str]]]:
    return [(index, match) for index, line in enumerate(lines) if hint in line and (match := pattern.search(line))]


def _frame(match: re.Match[str], function: str | None) -> Frame:
    return Frame(match["file"].removeprefix("file://"), int(match["line"]), function or "")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _python(lines: list[str]) -> _Chains:
    """Frames come outermost first, then the error; a cause comes before its effect."""
    chain: list[Raised] = []
    found = _matches(_PYTHON, lines, 'File "')
    for number, (index, match) in enumerate(found):
        between = lines[max(chain[-1].end + 1 if chain else 0, index - _GAP) : index]
        header = next((n for n, line in enumerate(reversed(between), 1) if "Traceback (most" in line), 0)
        if not chain or chain[-1].error or header or len(between) == _GAP:
            if chain and not any("the above exception" in line.lower() for line in between):
                yield chain[::-1]
                chain = []
            chain.append(Raised("python", lines, index - header, index))
        part = chain[-1]
        part.frames.insert(0, _frame(match, match["function"]))
        del part.frames[MAX_FRAMES:]
        part.end = index
        next_frame = found[number + 1][0] if number + 1 < len(found) else len(lines)
        _read_python_error(part, range(index + 1, min(next_frame, index + _GAP)), match.start())
    if chain:
        yield chain[::-1]


def _read_python_error(part: Raised, below: range, frame_indent: int) -> None:
    """The error stands below the last frame, and is indented no deeper than it. Source lines are."""
    for index in below:
        line = part.lines[index]
        if _indent(line) <= frame_indent and (error := _PYTHON_ERROR.match(line.strip())):
            part.name(error)
            part.end = index
            return


def _pytest(lines: list[str]) -> _Chains:
    """pytest's own report: a `___ title ___`, then places, and the error on a line that starts with E."""
    places = dict(_matches(_PYTEST, lines, ".py:"))
    parts: list[Raised] = []
    function = ""
    for index, line in enumerate(lines if places else []):
        line = line.strip()
        if not parts or _PYTEST_TITLE.match(line):
            parts.append(Raised("python", lines, index, index))
        part = parts[-1]
        if definition := re.match(r"(?:async )?def (\w+)", line):
            function = function or definition[1]
        elif line.startswith("E  ") and not part.error:
            part.error, part.message, part.end = "AssertionError", line[1:].strip(), index
            part.name(_PYTHON_ERROR.match(part.message))
        elif index in places:
            part.add(_frame(places[index], places[index]["function"] or function), index)
            function = ""
    yield from ([replace(part, frames=part.frames[::-1])] for part in parts if part.error and part.frames)


def _java(lines: list[str]) -> _Chains:
    return _thrown("java", lines, [(index, _java_frame(match)) for index, match in _matches(_JAVA, lines, "at ")])


def _java_frame(match: re.Match[str]) -> Frame:
    *package, owner, method = match["name"].split(".")
    file = match["file"] or f"{owner.partition('$')[0]}.java"
    return Frame("/".join([*package, file]), int(match["line"]) if match["line"] else None, f"{owner}.{method}")


def _node(lines: list[str]) -> _Chains:
    found = _matches(_NODE, lines, "at ")
    return _thrown("node", lines, [(index, _frame(match, match["function"])) for index, match in found])


def _thrown(language: str, lines: list[str], frames: list[tuple[int, Frame]]) -> _Chains:
    """The error comes first, then frames innermost first, then its causes."""
    chain: list[Raised] = []
    previous, suppressed_at = -1, None
    for index, frame in frames:
        above = range(index - 1, max(previous, index - _GAP), -1)
        at, header = _nearest(_THROWN, lines, above) or _nearest(_THROWN_BY_ANY_NAME, lines, above[:1]) or (index, None)
        previous, title = index, lines[at].lstrip()
        if header and suppressed_at is not None and _indent(lines[at]) < suppressed_at:
            suppressed_at = None
        if suppressed_at is None and chain and title.startswith("Suppressed:") and _indent(lines[at]):
            suppressed_at = _indent(lines[at])
        if suppressed_at is not None:
            chain[-1].end = index
            continue
        if header or not chain or index - chain[-1].end >= _GAP:
            if chain and not title.lower().startswith(("caused by", "[cause]", "cause:")):
                yield chain
                chain = []
            chain.append(Raised(language, lines, at, index))
            chain[-1].name(header)
        chain[-1].add(frame, index)
    if chain:
        yield chain


def _nearest(pattern: re.Pattern[str], lines: list[str], indexes: range) -> tuple[int, re.Match[str]] | None:
    return next(((index, match) for index in indexes if (match := pattern.search(lines[index]))), None)


def _go(lines: list[str]) -> _Chains:
    """A frame is two lines, the call and its place. After a panic, only the first goroutine is to blame."""
    parts: list[Raised] = []
    previous, bystander = -1, False
    for index, match in _matches(_GO, lines, ".go:"):
        above = range(index - 2, max(previous, index - _GAP), -1)
        at, panic = _nearest(_PANIC, lines, above) or (max(index - 1, 0), None)
        if panic or not parts or index - previous >= _GAP:
            parts.append(Raised("go", lines, at, index))
            parts[-1].name(panic)
            bystander = False
        elif any(lines[n].lstrip().startswith("goroutine ") for n in above):
            bystander = not all(frame.function.startswith("runtime.") for frame in parts[-1].frames)
        previous = index
        call = _GO_CALL.search(lines[index - 1])
        if not bystander and (call or parts[-1].error):
            parts[-1].add(_frame(match, call and call[1]), index)
    yield from ([part] for part in parts if len(part.frames) >= (1 if part.error else 2))
