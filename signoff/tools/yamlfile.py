"""A YAML or JSON file read into a pydantic model, with errors that name the file and the line."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, to_json
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import Scanner

from signoff.state import numerals
from signoff.state.errors import BadInput
from signoff.tools.text import read_text

MAX_BYTES = 5_000_000
MAX_DEPTH = 40
MAX_VALUES = 500_000
"""After aliases are expanded, which must also stay within MAX_BYTES."""
MAX_ERRORS = 10

VERBATIM = {
    *("command", "check", "env", "args", "needs", "choices", "goal", "ask", "name", "file", "paths", "writes"),
    *("contains", "excludes", "matches", "answers", "description", "instructions", "criteria", "content", "not_for"),
    *("agent", "capability", "capabilities", "subagents", "handoffs", "reads", "field", "folder", "cwd", "headers"),
}
"""Under these keys `1.10` and `true` are words, as they were typed."""
DATA = {"inputs", "value", "for_each", "output", "parameters", "weights", "equals"}
"""Under these the keys are the user's own, and mean nothing to the reader."""
AS_TYPED = {"inputs", "value", "for_each", "equals"}
"""Under these a number that would print otherwise, as `3.10` and `01234` would, is text."""
NAMED = {"agents", "tasks", "tools", "cases", "mcpservers"}
"""The keys of these are names."""

REWORDED = {
    "dict_type": "This must be a mapping, with a `name: value` for each entry.",
    "list_type": "This must be a list, as in [a, b].",
    "string_type": "This must be text.",
    "too_short": "This cannot be empty.",
    "bool_parsing": "This must be true or false.",
    "int_parsing": "This must be a whole number.",
    "float_parsing": "This must be a number, with no unit.",
}
HINTS = {
    r"^```": "Remove the Markdown fence around it.",
    r"^ *\t": "Indent with spaces, not tabs.",
    r"\t": "Replace the tab with a space, or put the text in quotes.",
    r"(: |- |[\[,] ?)\{[{%]": "A value that starts with {{ must be in quotes.",
    r"(: |- |[\[,] ?)[*@`]": "A value that starts with *, @ or ` must be in quotes.",
    r": [^{\[\"'].*:( |$)": "A value with a colon in it must be in quotes.",
    r'".*\\': "In double quotes a backslash starts an escape. Use single quotes.",
}
"""For a line that cannot be read, by what it holds."""
_PASTED = re.compile(r"^ *(?:-|[\w-]+:)?[\u00a0\u202f]", re.MULTILINE)
"""A file that was copied from a web page has no-break spaces where YAML needs plain ones."""
_PLAIN_SPACES = str.maketrans({"\u00a0": " ", "\u202f": " "})

M = TypeVar("M", bound=BaseModel)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path, MAX_BYTES)
        if _PASTED.search(self.text):
            self.text = self.text.translate(_PLAIN_SPACES)
        self._yaml = YAML(typ="safe", pure=True)
        self._yaml.Scanner, self._yaml.max_depth = _Scanner, MAX_DEPTH + 1
        self._yaml.composer.warn_double_anchors = False

    def load(self, model: type[M]) -> M:
        data = self._data()
        if isinstance(data, dict):
            data.pop("$schema", None)  # how a JSON file names its schema to an editor
        try:
            return model.model_validate(data)
        except ValidationError as error:
            errors = [each for each in error.errors() if not _is_text_alternative(each)]
            messages = [self._explain_error(each) for each in errors[:MAX_ERRORS]]
            raise BadInput("\n".join(dict.fromkeys(messages))) from None

    def explain(self, message: str, place: Sequence[str | int]) -> str:
        """The message, after the line and the keys of as much of the place as the file has."""
        node, line, keys = self._root, 1, []
        for part in place:
            if found := _entry(node, str(part)):
                key, node = found
                line = key.start_mark.line + 1
                keys.append(str(part))
        return f"{self.path}:{line}: {'.'.join(keys)}: {message}" if keys else f"{self.path}:{line}: {message}"

    def _explain_error(self, error: ErrorDetails) -> str:
        if error["type"] == "missing":
            message = f"The key '{error['loc'][-1]}' is missing."
        else:
            general = error["msg"].removeprefix("Value error, ").replace("Input should be", "This must be")
            message = REWORDED.get(error["type"], general)
        return self.explain(message, (*error["loc"], *error.get("ctx", {}).get("at", ())))

    def _data(self) -> Any:
        try:  # a generated file with thousands of tasks is read a hundred times faster as JSON
            data = json.loads(self.text, object_pairs_hook=_distinct, parse_float=_printing_as_typed)
            to_json(data)  # refuses half a character
        except (ValueError, RecursionError):
            return self._yaml_data()
        if _depth(data) > MAX_DEPTH:
            raise self._too_deep()
        return data

    def _yaml_data(self) -> Any:
        if self._root is None:
            raise BadInput(f"{self.path} is empty.")
        values, characters = self._expanded_size(self._root, {}, 0)
        if values > MAX_VALUES or characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values and {MAX_BYTES / 1e6:g} MB"
            raise BadInput(f"{self.path} is too large once its aliases are expanded. The limit is {limit}.")
        return self._value(self._root, ())

    @cached_property
    def _root(self) -> Any:
        try:
            return self._yaml.compose(self.text)
        except MaxDepthExceededError:
            raise self._too_deep() from None
        except YAMLError as error:
            raise self._not_yaml(error) from None

    def _not_yaml(self, error: YAMLError) -> BadInput:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else self.text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "another document" in problem:
            problem = "it holds a second document, after `---`"
        text = self.text.split("\n")[line][:1000]
        hint = next((hint for pattern, hint in HINTS.items() if re.search(pattern, text)), "")
        if not hint and re.search(r"^[ \t]*//", self.text, re.MULTILINE):
            hint = "A comment starts with #, not //."
        return BadInput(f"{self.path}:{line + 1}: This is not YAML: {problem}. {hint}".strip())

    def _too_deep(self) -> BadInput:
        return BadInput(f"{self.path} is nested more than {MAX_DEPTH} deep, which is the limit.")

    def _expanded_size(self, node: Node, known: dict[int, tuple[int, int]], depth: int) -> tuple[int, int]:
        """Values and characters. Each node is measured once, however many aliases lead to it."""
        if depth > MAX_DEPTH:
            raise self._too_deep()
        if isinstance(node.value, str):
            return 1, len(node.value)
        if id(node) not in known:
            parts = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
            sizes = [self._expanded_size(part, known, depth + 1) for part in parts]
            known[id(node)] = 1 + sum(values for values, _ in sizes), sum(characters for _, characters in sizes)
        return known[id(node)]

    def _value(self, node: Node, keys: tuple[str, ...]) -> Any:
        if len(keys) > MAX_DEPTH:
            raise self._too_deep()
        if isinstance(node, SequenceNode):
            return [self._value(item, (*keys, "-")) for item in node.value]
        if isinstance(node, MappingNode):
            return self._mapping(node, keys)
        return self._scalar(node, keys)

    def _scalar(self, node: Node, keys: tuple[str, ...]) -> Any:
        """Dates stay text, as JSON has none."""
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if not kind.isalpha():
            raise self._error(node, f"The tag {kind} is not supported. Write the value itself.")
        if kind == "null":
            return None
        if kind not in ("int", "float", "bool") or (deciding := _deciding_key(keys)) in VERBATIM:
            return _mended(node.value)
        if kind != "bool" and deciding in AS_TYPED:
            return numerals.read(node.value)
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, f"'{node.value[:40]}' cannot be read as {kind}. Put it in quotes.") from None

    def _mapping(self, node: MappingNode, keys: tuple[str, ...]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._error(key, "A value that starts with {{ must be in quotes.")
            if key.value.startswith("\u3000"):
                raise self._error(key, "This line is indented with full-width spaces. Use plain ones.")
            if key.value in own:
                raise self._error(key, f"The key '{key.value}' appears twice. Remove or rename one.")
            found = self._value(value, (*keys, key.value))
            bases = found if isinstance(found, list) else [found]
            if key.value == "<<" and all(isinstance(base, dict) for base in bases):
                merged = {name: item for base in reversed(bases) for name, item in base.items()}
            else:
                own[key.value] = found
        return merged | own

    def _error(self, node: Node, message: str) -> BadInput:
        return BadInput(f"{self.path}:{node.start_mark.line + 1}: {message}")


class _Scanner(Scanner):
    def scan_to_next_token(self) -> None:
        """YAML allows a tab anywhere but in the indentation. ruamel allows it only inside brackets."""
        super().scan_to_next_token()
        while self.reader.peek() == "\t" and not self._at_indentation():
            while self.reader.peek() in " \t":
                self.reader.forward()
            super().scan_to_next_token()
        if self.flow_level > MAX_DEPTH:  # it reads far ahead of the composer, and slows with each open bracket
            raise MaxDepthExceededError

    def _at_indentation(self) -> bool:
        if not self.allow_simple_key:  # something stands before it on this line
            return False
        ahead = 0
        while self.reader.peek(ahead) in " \t":
            ahead += 1
        return self.reader.peek(ahead) not in "#\n\0"


def _is_text_alternative(error: ErrorDetails) -> bool:
    """Where a key takes text or something else, what is wrong with the something else says more."""
    return error["type"] == "string_type" and error["loc"][-1:] == ("str",)


def _mended(text: str) -> str:
    """ruamel leaves `\\ud83d\\ude00` as two halves of a character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _deciding_key(keys: Sequence[str]) -> str | None:
    """The outermost key that says how the values below it are read."""
    for above, key in pairwise(["", *map(str.lower, keys)]):
        if above not in NAMED and key in VERBATIM | DATA:
            return key
    return None


def _entry(node: Node, name: str) -> tuple[Node, Node] | None:
    """The key and the value. An item of a list stands for both."""
    if isinstance(node, SequenceNode):
        return next(((item, item) for index, item in enumerate(node.value) if str(index) == name), None)
    entries = {str(key.value): (key, value) for key, value in node.value} if isinstance(node, MappingNode) else {}
    in_any_case = {key.lower(): entry for key, entry in entries.items()}
    return entries.get(name) or in_any_case.get(name.lower())


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key, whose line the YAML reader will name")
    return mapping


def _printing_as_typed(text: str) -> float:
    if str(value := float(text)) != text:
        raise ValueError("a number whose meaning depends on its key, which the YAML reader knows")
    return value


def _depth(data: Any) -> int:
    depth, level = 0, [data]
    while containers := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        level = [item for value in containers for item in (value.values() if isinstance(value, dict) else value)]
    return depth
