"""Sandboxed Jinja templates. What a template inserts is never read as a template again."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from signoff.state.contract import pretty
from signoff.state.errors import BadInput

MAX_REPEAT = 1_000_000
NO = ("", "false", "no", "0", "null", "none", "[]", "{}")
"""What a command prints, or a person answers, to mean that a condition does not hold."""
_WHOLE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)

Variables = Mapping[str, Any]


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A field called `items` or `values` is the field, not the method."""
        if isinstance(fields := structured(obj), dict) and attribute in fields:
            return fields[attribute]
        return super().getattr(obj if hasattr(obj, attribute) else fields, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(obj if isinstance(argument, slice) else structured(obj), argument)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(side) if isinstance(side, str | list) else side for side in (left, right)]
        repeats = isinstance(left, str | list) or isinstance(right, str | list)
        if (operator == "**" and (abs(right) > 100 or abs(left) > 1e18)) or (
            repeats and sizes[0] * sizes[1] > MAX_REPEAT
        ):
            raise OverflowError("the value would be too large")
        return super().call_binop(context, operator, left, right)


def structured(value: Any) -> Any:
    """The object or list that a command printed as JSON. Any other value stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        comment_start_string="\0{#",  # `${#name}` is shell, not a comment
        finalize=lambda value: pretty(value) if isinstance(value, dict | list | bool) else value,
    )
    sandbox.filters["fromjson"] = json.loads
    return sandbox


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


@lru_cache(1024)
def _compiled(source: str, expression: bool) -> Any:
    sandbox = _sandbox()
    return (
        sandbox.compile_expression(source, undefined_to_none=False)
        if expression
        else sandbox.from_string(source).render
    )


def _run(source: str, variables: Variables, expression: bool) -> Any:
    try:
        value = _compiled(source, expression)(**variables)
        return json.loads(json.dumps(value, default=_as_json)) if expression else value
    except Exception as error:
        why = str(error).replace("'dict object' has no attribute", "there is no")
        why = why.replace("'str object' has no attribute", "this is text, with no field")
        raise BadInput(f"Cannot work out `{source.strip()[:200]}`: {why}.") from None


def _as_json(value: Any) -> Any:
    return str(value) if isinstance(value, Undefined) else list(value)  # an undefined one raises, and says which


def text(source: str, variables: Variables) -> str:
    return str(_run(source, variables, False)) if is_template(source) else source


def texts(sources: Iterable[str], variables: Variables) -> list[str]:
    return [text(source, variables) for source in sources]


def evaluate(expression: str, variables: Variables) -> Any:
    """The value of an expression, with or without braces around it."""
    return _run(_bare(expression), variables, True)


def holds(condition: str | bool, variables: Variables) -> bool:
    value = evaluate(condition, variables) if isinstance(condition, str) else condition
    return value.strip().lower() not in NO if isinstance(value, str) else bool(value)


def fill(value: Any, variables: Variables) -> Any:
    """Fill each string in a JSON value. A string that is one whole expression keeps that expression's type."""
    if isinstance(value, dict):
        return {key: fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    return evaluate(value, variables) if _WHOLE.fullmatch(value) else text(value, variables)


def references(value: Any, *, expression: bool = False) -> Iterator[tuple[str, str | None]]:
    """Each variable that the templates in a JSON value read, and each field of one. Bad syntax is refused."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)
    elif isinstance(value, str) and (expression or is_template(value)):
        try:
            tree = _sandbox().parse("{{ " + _bare(value) + " }}" if expression else value)
            names = meta.find_undeclared_variables(tree)
        except (TemplateSyntaxError, RecursionError) as error:
            hint = (
                "Write one expression, with no braces inside." if expression else "For a literal {{, write {{ '{{' }}."
            )
            raise BadInput(f"This template cannot be read: {str(error).splitlines()[0].rstrip('.')}. {hint}") from None
        yield from ((name, None) for name in sorted(names))
        methods = {id(call.node) for call in tree.find_all(nodes.Call)}
        lookups: list[nodes.Getattr | nodes.Getitem] = [*tree.find_all(nodes.Getattr), *tree.find_all(nodes.Getitem)]
        for node in lookups:
            field = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
            if isinstance(node.node, nodes.Name) and node.node.name in names and field and id(node) not in methods:
                yield node.node.name, str(field)


def fields_read(variable: str, value: Any, *, expression: bool = False) -> list[str]:
    return [field for name, field in references(value, expression=expression) if name == variable and field]


def _bare(expression: str) -> str:
    whole = _WHOLE.fullmatch(expression.strip())
    return whole[1] if whole else expression
