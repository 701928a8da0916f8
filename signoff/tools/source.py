"""Source files as tree-sitter parses them: which function a line belongs to, and what an edit changed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import zip_longest
from pathlib import Path, PurePosixPath

import tree_sitter_c_sharp
import tree_sitter_cpp
import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_php
import tree_sitter_python
import tree_sitter_ruby
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from signoff.state.errors import BadInput
from signoff.state.testing import Place
from signoff.tools.text import read_text

SOURCE_LIMIT = 2_000_000
MODULE = "<module>"

# A package for each grammar: those wheels hold the compiled parser, and need neither a compiler nor a download.
_GRAMMARS = {
    f".{suffix}": grammar
    for suffixes, grammar in {
        "py": tree_sitter_python.language,
        "js jsx mjs cjs": tree_sitter_javascript.language,
        "ts mts cts": tree_sitter_typescript.language_typescript,
        "tsx": tree_sitter_typescript.language_tsx,
        "go": tree_sitter_go.language,
        "rs": tree_sitter_rust.language,
        "java": tree_sitter_java.language,
        "c cc cpp h hpp": tree_sitter_cpp.language,
        "cs": tree_sitter_c_sharp.language,
        "rb": tree_sitter_ruby.language,
        "php": tree_sitter_php.language_php,
    }.items()
    for suffix in suffixes.split()
}
_UNPARSED = (".vue", ".svelte", ".kt", ".scala", ".swift", ".sh", ".sql")
_FUNCTION = re.compile(
    r"function_(definition|declaration|expression|item)|generator_function(_declaration)?|arrow_function|func_literal"
    r"|method(_definition|_declaration)?|singleton_method|constructor_declaration"
)
_CLASS = re.compile(
    r"(abstract_)?class(_definition|_declaration)?|(interface|enum|record|struct|trait)_declaration"
    r"|(class|struct)_specifier|(impl|trait)_item|module|object"
)
_BOUND_BY = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}
"""The nodes that name a value in JavaScript, each with the field that holds the name."""
_RUST_TEST = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)*(test|bench)\b)")
_LAYOUT = {",", ";", "(", ")", "'", '"', "string_end", "line_continuation", "empty_statement"}

Position = tuple[int, int]
"""A line, from 1, and a column, from 0."""


def is_code(file: str) -> bool:
    return file.endswith((*_GRAMMARS, *_UNPARSED))


@dataclass(frozen=True)
class Function:
    """A function or method with what is nested in it, but for JavaScript's named functions, which stand alone."""

    file: str
    name: str
    first: int
    last: int
    columns: tuple[int, int] = field(default=(0, 0), compare=False)
    is_test: bool = field(default=False, compare=False)
    """Rust keeps tests in the file that they test."""

    def holds(self, line: int, column: int | None = None) -> bool:
        if column is None:
            return self.first <= line <= self.last
        return (self.first, self.columns[0]) <= (line, column) < (self.last, self.columns[1])


@cache
def _language(suffix: str) -> Language:
    return Language(_GRAMMARS[suffix]())


class Source:
    """One text of one file. A syntax error costs only the code around it."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text, self.suffix = file, text, PurePosixPath(file).suffix
        self.lines = text.split("\n") if text else []

    @cached_property
    def root(self) -> Node | None:
        """None for a language with no grammar here."""
        return Parser(_language(self.suffix)).parse(self.text.encode()).root_node if self.suffix in _GRAMMARS else None

    @cached_property
    def functions(self) -> list[Function]:
        """In the file's order, so an inner function follows the one that holds it."""
        nests, found = self.suffix.endswith(("js", "ts", "sx")), []
        stack = [(node, "", False, False) for node in reversed(self.root.named_children)] if self.root else []
        while stack:
            node, prefix, inside, testing = stack.pop()
            testing = testing or (self.suffix == ".rs" and _is_rust_test(node))
            if _FUNCTION.fullmatch(node.type) and node.child_by_field_name("body"):
                name = _name(node)
                if name or not inside:
                    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
                    (first, start), (last, end) = whole.start_point, whole.end_point
                    shown = prefix + (name or f"<anonymous:{first + 1}>")
                    found.append(Function(self.file, shown, first + 1, last + 1, (start, end), testing))
                if not nests:
                    continue
                prefix, inside = prefix + _qualifier(name), True
            elif _CLASS.fullmatch(node.type):
                prefix += _qualifier(_name(node))
            stack += [(child, prefix, inside, testing) for child in reversed(node.named_children) if child.child_count]
        return found

    def at(self, line: int, column: int | None = None) -> Function | None:
        return next((each for each in reversed(self.functions) if each.holds(line, column)), None)

    def tokens(self) -> Iterator[tuple[Position, tuple[int, str]]]:
        """Each node's depth and text, less comments, docstrings and what a formatter changes."""
        stack = [(node, 0) for node in reversed(self.root.children)] if self.root else []
        while stack:
            node, depth = stack.pop()
            if node.type in _LAYOUT or _is_remark(node):
                continue
            leaf = not node.child_count or node.type == "string_content"
            if node.type != "parenthesized_expression":
                text = _text(node).rstrip("'\"") if node.type == "string_start" else _text(node) if leaf else node.type
                row, column = node.start_point
                yield (row + 1, column), (depth, text)
                depth += 1
            stack += [] if leaf else [(child, depth) for child in reversed(node.children)]

    @cached_property
    def code_lines(self) -> set[int]:
        """The lines on which more begins than a comment or a closing bracket."""
        return {line for (line, _), (_, text) in self.tokens() if text not in ("}", "]", "block")}

    def is_comment(self, line: int) -> bool:
        """Whether a line holds a comment and no code."""
        text = "".join(self.lines[line - 1 : line]).encode()
        start = (line - 1, len(text) - len(text.lstrip()))
        node = self.root.named_descendant_for_point_range(start, start) if self.root else None
        return bool(node and node.type.endswith("comment")) and line not in self.code_lines

    def changed_since(self, old: "Source") -> list[int]:
        """The first line that differs in more than comments and layout, in each function and outside them."""
        before, lines = old._tokens_by_function(), []
        after = self._tokens_by_function()
        for name in sorted({MODULE, *after}):
            pairs = zip_longest(after[name], before[name], fillvalue=(0, None))
            line = next((line for (line, token), (_, earlier) in pairs if token != earlier), None)
            if line is not None:
                lines.append(line or (after[name][-1][0] if after[name] else 1))
        return sorted(lines)

    def _tokens_by_function(self) -> dict[str, list[tuple[int, object]]]:
        owners: dict[int, list[Function]] = defaultdict(list)
        for function in self.functions:
            for line in range(function.first, function.last + 1):
                owners[line].insert(0, function)
        found: dict[str, list[tuple[int, object]]] = defaultdict(list)
        for (line, column), token in self.tokens():
            owner = next((each for each in owners[line] if each.holds(line, column)), None)
            if not (owner and owner.is_test):
                found[re.sub(r":\d+>", ">", owner.name) if owner else MODULE].append((line, token))
        return found


class Sources:
    """The files of one work tree, each read once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._read: dict[str, Source] = {}

    def __getitem__(self, file: str) -> Source:
        """Empty if the file is gone or too long."""
        if file not in self._read:
            try:
                self._read[file] = Source(file, read_text(self.root / file, SOURCE_LIMIT))
            except BadInput:
                self._read[file] = Source(file, "")
        return self._read[file]

    def lines(self, file: str) -> list[str]:
        return self[file].lines

    def text(self, function: Function) -> str:
        return "\n".join(self.lines(function.file)[function.first - 1 : function.last])

    def functions(self, file: str) -> list[Function]:
        return self[file].functions

    def at(self, file: str, line: int) -> Function | None:
        return self[file].at(line)

    def place(self, file: str, line: int, name: str = "") -> Place:
        """A line, under its function's qualified name. A trace's `name` stands in where the file gives none."""
        function = self.at(file, line)
        return Place(file=file, line=line, function=function.name if function else name or MODULE)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _name(node: Node) -> str:
    """What the code calls a function or a class. Empty for a callback."""
    if node.parent and (holder := _BOUND_BY.get(node.parent.type)):
        bound = _text(node.parent.child_by_field_name(holder)).strip("'\"")
        if bound == "module.exports":
            return _text(node.child_by_field_name("name")) or bound
        if re.fullmatch(r"[\w$#.-]+", bound):
            return re.sub(r"^(module\.exports|exports|this)\.|\.prototype\b", "", bound)
    if node.type == "impl_item":
        return _bare(_text(node.child_by_field_name("type")))
    if receiver := node.child_by_field_name("receiver"):
        owner = receiver.named_children[0].child_by_field_name("type") if receiver.named_children else None
        return _qualifier(_bare(_text(owner))) + _text(node.child_by_field_name("name"))
    if declarator := node.child_by_field_name("declarator"):
        return _text(declarator).partition("(")[0].strip("*& \n").replace("::", ".")
    exported = node.parent and node.parent.type == "export_statement" and node.type != "object"
    return _text(node.child_by_field_name("name")) or ("default" if exported else "")


def _bare(kind: str) -> str:
    """A type's name, without its path, parameters or reference."""
    return "".join(re.findall(r"\w+", re.split(r"(?<=\w)[<\[]", kind)[0])[-1:])


def _qualifier(name: str) -> str:
    return f"{name}." if name not in ("", "module.exports", "default") else ""


def _is_rust_test(node: Node) -> bool:
    above = node.prev_named_sibling if node.type in ("function_item", "mod_item", "impl_item") else None
    while above and (above.type == "attribute_item" or above.is_extra):
        if _RUST_TEST.match(_text(above)):
            return True
        above = above.prev_named_sibling
    return False


def _is_remark(node: Node) -> bool:
    if node.type.endswith("comment"):
        return not _text(node).startswith("//go:")  # a directive to the compiler
    return node.type == "expression_statement" and node.child_count == 1 and _is_docstring(node.children[0])


def _is_docstring(node: Node) -> bool:
    """Python's strings begin with a node of their own, which tells them from JavaScript's "use strict"."""
    parts = [child.type for child in node.children] if node.type == "string" else []
    return parts[:1] == ["string_start"] and "interpolation" not in parts
