"""Which function a line belongs to."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.state.testing import Place
from signoff.tools.text import read_text

SOURCE_LIMIT = 2_000_000
_CODE = re.compile(r"\.(py|[mc]?[jt]sx?|vue|go|java|kt|scala|rs|rb|php|swift|c|cc|cpp|h|hpp|cs|sh|sql)$")
_STATEMENT = re.compile(r"(?P<indent>[ \t]*)(?=[\w@])(?:(?:async )?(?P<keyword>def\b|class\b|@) *(?P<name>\w+))?")
_HEADING = re.compile(
    r".*\b(?:function|func|fn|def) (?:\((?:\w+ )?\*?(\w+)[^)]*\) )?(\w+)"  # by a keyword, with Go's receiver
    r"|[\w\s<>\[\],]*?\b(?!if|for|while|switch|catch)(\w+)\([^;]*\)[\w\s,:]*\{\s*$"  # name(...) {
)
_CLASS = re.compile(r"[\w\s]*\b(?:class|interface|enum|object) (\w+)")


def is_code(file: str) -> bool:
    return bool(_CODE.search(file))


@dataclass(frozen=True)
class Function:
    """A function or method, with whatever is nested in it."""

    file: str
    name: str
    first: int
    last: int


class Sources:
    """The files of one work tree, each read once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lines: dict[str, list[str]] = {}
        self._functions: dict[str, list[Function]] = {}

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            try:
                self._lines[file] = read_text(self.root / file, SOURCE_LIMIT).split("\n")
            except BadInput:
                self._lines[file] = []
        return self._lines[file]

    def text(self, function: Function) -> str:
        return "\n".join(self.lines(function.file)[function.first - 1 : function.last])

    def functions(self, file: str) -> list[Function]:
        """Empty for a file that is not Python."""
        if file not in self._functions:
            self._functions[file] = _functions(file, self.lines(file)) if file.endswith(".py") else []
        return self._functions[file]

    def at(self, file: str, line: int) -> Function | None:
        return next((each for each in self.functions(file) if each.first <= line <= each.last), None)

    def place(self, file: str, line: int, name: str = "") -> Place:
        """A line, under its function's qualified name. In other languages, a trace's `name` can overrule the text."""
        if function := self.at(file, line):
            return Place(file=file, line=line, function=function.name)
        heading = [] if file.endswith(".py") else _heading(self.lines(file)[:line])
        if heading and (not name or heading[-1] in re.findall(r"\w+", name)):
            name = ".".join(heading)
        return Place(file=file, line=line, function=name or "<module>")


def _heading(lines: list[str]) -> list[str]:
    """The last function that begins in these lines, after its receiver or the class that it is indented under."""
    above = (text[:300] for text in reversed(lines))
    if not (match := next(filter(None, map(_HEADING.match, above)), None)):
        return []
    indent = match.string.removesuffix(match.string.lstrip())
    outer = next((text for text in above if text.strip(" \t\r{") and not text.startswith(indent)), "")
    owner = _CLASS.match(outer)
    return list(filter(None, [owner and owner[1], *match.groups()]))


def _functions(file: str, lines: list[str]) -> list[Function]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_defined(ast.parse("\n".join(lines)), file, ""))
    except (SyntaxError, ValueError, RecursionError):
        return list(_indented(file, lines))


def _indented(file: str, lines: list[str]) -> Iterator[Function]:
    """By indentation alone, for a file that is broken, or written for a newer Python than the one that runs signoff."""
    statements = [(n, match) for n, text in enumerate(lines, 1) if (match := _STATEMENT.match(text))]
    classes: dict[int, str] = {}
    last = decorated = 0
    for index, (number, match) in enumerate(statements):
        if number <= last:
            continue
        indent = len(match["indent"])
        classes = {depth: name for depth, name in classes.items() if depth < indent}
        if match["keyword"] == "@":
            decorated = decorated or number
        elif match["keyword"] == "class":
            classes[indent], decorated = match["name"], 0
        elif match["keyword"] == "def":
            ends = (n - 1 for n, later in islice(statements, index + 1, None) if len(later["indent"]) <= indent)
            last = next(ends, len(lines))
            yield Function(file, ".".join([*classes.values(), match["name"]]), decorated or number, last)
            decorated = 0


def _defined(scope: ast.AST, file: str, prefix: str) -> Iterator[Function]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(each.lineno for each in [node, *node.decorator_list])
            yield Function(file, prefix + node.name, first, node.end_lineno or first)
        elif not isinstance(node, ast.expr):
            yield from _defined(node, file, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)
