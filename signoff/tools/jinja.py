"""Jinja's sandbox, with bounds on time and size, so that a slip in a template cannot hang the driver."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from itertools import count
from typing import Any

from jinja2 import StrictUndefined, Template, Undefined, nodes, pass_context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from signoff.state.errors import BadInput
from signoff.state.numerals import Numeral, marked

MAX_SOURCE = 100_000
MAX_RESULT = 20_000_000
MAX_STEPS = 200_000
"""Turns of loops and calls, in one filling."""
MAX_REPEAT = 1_000_000
"""Of `*`, and of the width in a filter or a method."""
WIDENING = ("batch", "center", "indent", "slice")
COLLECTING = (
    *("count", "first", "groupby", "items", "join", "last", "length", "list", "map", "max", "min"),
    *("reject", "rejectattr", "select", "selectattr", "sort", "sum", "unique"),
)

_steps: ContextVar[Iterator[int]] = ContextVar("steps")


def parse(source: str) -> nodes.Template:
    if len(source) > MAX_SOURCE:
        raise BadInput(f"This template has {len(source):,} characters, and the limit is {MAX_SOURCE:,}.")
    return _sandbox().parse(source)


def render(source: str, variables: Mapping[str, Any]) -> str:
    _steps.set(count())
    return _joined(_template(source).generate(_marked(variables)))


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    """Its value, as plain JSON."""
    _steps.set(count())
    return json.loads(_to_json(_expression(expression)(**_marked(variables))))


def _marked(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: marked(value) for name, value in variables.items()}


def structured(value: Any) -> Any:
    """The object or list that a command printed as JSON. Any other value stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A field called `items` or `values` is the field, not the method."""
        if isinstance(fields := structured(obj), dict) and attribute in fields:
            return marked(fields[attribute])
        return super().getattr(obj if hasattr(obj, attribute) else fields, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return (
            super().getitem(obj, argument)
            if isinstance(argument, slice)
            else marked(super().getitem(structured(obj), argument))
        )

    def call(self, context: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
        _step()
        if isinstance(getattr(function, "__self__", None), str):
            _refuse_width(*args, *keywords.values())
        return super().call(context, function, *args, **keywords)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            too_large = abs(right) > 100 or abs(left) > 1e18
        else:
            lengths = [
                len(side)
                for side in (left, right)
                if type(side) is not Numeral and isinstance(side, str | list | tuple)
            ]
            times = [side for side in (left, right) if isinstance(side, int)]
            too_large = bool(lengths and times) and lengths[0] * times[0] > MAX_REPEAT
        if too_large:
            raise OverflowError("the value would pass the limit of size")
        return super().call_binop(context, operator, left, right)


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        comment_start_string="\0{#",  # `${#name}` is shell, not a comment
        finalize=_printed,
    )
    del sandbox.globals["lipsum"]
    sandbox.filters |= {name: _narrow(sandbox.filters[name]) for name in WIDENING}
    sandbox.filters |= {name: _on_structure(sandbox.filters[name]) for name in COLLECTING}
    sandbox.filters |= {"fromjson": _from_json, "tojson": _to_json, "_turns": _turns}
    return sandbox


@lru_cache(1024)
def _template(source: str) -> Template:
    tree = parse(source)
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, "_turns", [], [], None, None, environment=_sandbox())
    return _sandbox().from_string(tree)


@lru_cache(1024)
def _expression(source: str) -> Callable[..., Any]:
    return _sandbox().compile_expression(source, undefined_to_none=False)


@pass_context  # so that Jinja does not work it out while it compiles
def _turns(_: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in structured(items):
        _step()
        yield marked(item)


def _step() -> None:
    if next(_steps.get()) > MAX_STEPS:
        raise OverflowError(f"it takes more than {MAX_STEPS:,} steps, which is the limit")


def _on_structure(filter: Callable[..., Any]) -> Callable[..., Any]:
    """So that the `length` of a list that a command printed counts its items, not its characters."""
    position = 1 if hasattr(filter, "jinja_pass_arg") else 0

    @wraps(filter)
    def parsing(*args: Any, **keywords: Any) -> Any:
        value = structured(args[position])
        value = [marked(item) for item in value] if isinstance(value, list) else value
        return filter(*args[:position], value, *args[position + 1 :], **keywords)

    return parsing


def _narrow(filter: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(filter)
    def guarded(value: Any, *args: Any, **keywords: Any) -> Any:
        _refuse_width(*args, *keywords.values())
        return filter(value, *args, **keywords)

    return guarded


def _refuse_width(*arguments: Any) -> None:
    if any(isinstance(argument, int) and argument > MAX_REPEAT for argument in arguments):
        raise OverflowError("the value would pass the limit of size")


def _joined(parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in parts:
        kept.append(part)
        if (size := size + len(part)) > MAX_RESULT:
            raise OverflowError(f"it gives more than {MAX_RESULT / 1e6:g} MB, which is the limit")
    return "".join(kept)


def _printed(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, dict | list | bool):
        return _to_json(value, indent=2)
    return value


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _to_json(value: Any, indent: int | None = None) -> str:
    """Jinja's own escapes for HTML, and sorts the keys."""
    _refuse_width(indent)
    return _joined(json.JSONEncoder(indent=indent, ensure_ascii=False, default=_as_json).iterencode(value))


def _as_json(value: Any) -> Any:
    return str(value) if isinstance(value, Undefined) else list(value)  # an undefined one raises, and says which
