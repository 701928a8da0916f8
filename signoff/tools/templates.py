"""The templates of team files. What a template inserts is never read as a template again."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from jinja2 import TemplateAssertionError, TemplateSyntaxError, meta, nodes

from signoff.state.display import host
from signoff.state.errors import BadInput
from signoff.tools import jinja
from signoff.tools.urls import is_url

NO = ("", "false", "no", "0", "null", "none", "[]", "{}")
"""What a command prints, or a person answers, to mean that a condition does not hold."""
REWORDED = {
    "'dict object' has no attribute": "there is no",
    "'str object' has no attribute": "this is text, not JSON alone, so it has no field",
    "'None' has no attribute": "this is null, with no field",
}

Variables = Mapping[str, Any]


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def text(source: str, variables: Variables) -> str:
    if not is_template(source):
        return source
    with _explained(source):
        return jinja.render(source, variables)


def texts(sources: Iterable[str], variables: Variables) -> list[str]:
    return [text(source, variables) for source in sources]


def evaluate(expression: str, variables: Variables) -> Any:
    """The value of an expression, with or without braces around it."""
    with _explained(expression):
        return jinja.evaluate(_bare(expression), variables)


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
    return evaluate(value, variables) if _is_whole(value) else text(value, variables)


def references(value: Any, *, expression: bool = False) -> Iterator[tuple[str, str | None]]:
    """Each variable that the templates in a JSON value read, and each field of one. Bad syntax is refused."""
    is_expression = expression and isinstance(value, str)
    for source in strings(value):
        if is_expression or is_template(source):
            yield from _references(source, is_expression)


def strings(value: Any) -> Iterator[str]:
    """The texts in a JSON value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def fields_read(variable: str, value: Any, *, expression: bool = False) -> list[str]:
    return [field for name, field in references(value, expression=expression) if name == variable and field]


@lru_cache(1024)
def _references(source: str, expression: bool) -> list[tuple[str, str | None]]:
    try:
        tree = jinja.parse("{{ " + _bare(source) + " }}" if expression else source)
        names = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        why = str(error).splitlines()[0].rstrip(".")
        if not isinstance(error, TemplateAssertionError):  # which is an unknown filter or test
            why += ". Write one expression, with no braces inside" if expression else ". Write {{ as {{ '{{' }}"
        raise BadInput(f"This template cannot be read: {why}.") from None
    except RecursionError:
        raise BadInput("This template is nested past the limit. Split it among `value` tasks.") from None
    fields = [(name, field) for name, field in _lookups(tree) if name in names]
    return [*((name, None) for name in sorted(names)), *fields]


def _lookups(tree: nodes.Template) -> Iterator[tuple[str, str]]:
    """Each `name.field` and `name['field']`, but no method that is called."""
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    for dotted in tree.find_all(nodes.Getattr):
        if isinstance(dotted.node, nodes.Name) and id(dotted) not in methods:
            yield dotted.node.name, dotted.attr
    for indexed in tree.find_all(nodes.Getitem):
        if isinstance(indexed.node, nodes.Name) and isinstance(indexed.arg, nodes.Const):
            yield indexed.node.name, str(indexed.arg.value)


def _is_whole(source: str) -> bool:
    """Whether it is one `{{ expression }}`. With `{{-` or `-}}` it is text."""
    inner = source[2:-2]
    return source == "{{" + inner.strip("-") + "}}" and "{{" not in inner and "}}" not in inner


def _bare(expression: str) -> str:
    expression = expression.strip()
    return expression[2:-2] if _is_whole(expression) else expression


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        why = str(error) or type(error).__name__
        for jinjas, ours in REWORDED.items():
            why = why.replace(jinjas, ours)
        shown = f"{host(source)}/…" if is_url(source) else source.strip()[:200]  # it may be a webhook's
        raise BadInput(f"Cannot work out `{shown}`: {why.rstrip('.')}.") from None
