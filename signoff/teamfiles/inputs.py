"""A team's inputs: which it takes, their values in their types, and the instances that a list of them makes."""

import json
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from signoff.state.contract import pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.teamfile import Input, Step, Team
from signoff.tools import schemas, templates
from signoff.tools.jinja import structured

MAX_ITEMS = 20_000
MAX_LABEL = 60
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
HINTS = {
    "array": 'Write it as JSON, as in ["a", "b"].',
    "object": 'Write it as JSON, as in {"a": 1}.',
    "string": "Put it in quotes.",
}


def accepted(team: Team) -> dict[str, Input]:
    """The inputs that a run may be given. One that the team does not declare replaces the tasks' inputs of its name."""
    of_tasks = {name: value for _, step in team.steps() for name, value in step.inputs.items()}
    return {name: Input(default=value) for name, value in of_tasks.items()} | team.inputs


def values(team: Team, given: dict[str, Any]) -> dict[str, Any]:
    """The inputs in their types, with defaults."""
    check_names(team, given, "Add --input {name}=VALUE.")
    known = accepted(team)
    return defaults(team) | {name: _typed(name, known[name], value) for name, value in given.items()}


def defaults(team: Team) -> dict[str, Any]:
    return {name: default_of(name, declared) for name, declared in team.inputs.items()}


def default_of(name: str, declared: Input) -> Any:
    return None if declared.default is None else _typed(name, declared, declared.default)


def check_names(team: Team, given: Collection[str], way_out: str) -> None:
    """Refuse an unknown input, and the lack of a required one. `way_out` may hold its {name}."""
    known = accepted(team)
    for name in given:
        if name not in known:
            raise BadInput(f"Team '{team.name}' has no input '{name}'. {nearest(name, known)}")
    for name, declared in team.inputs.items():
        if declared.is_required and name not in given:
            hint = f"{way_out.format(name=name)} {declared.description}".strip()
            raise BadInput(f"Team '{team.name}' needs the input '{name}'. {hint}")


def _typed(name: str, declared: Input, value: Any) -> Any:
    if isinstance(value, str):
        value = _parsed(value, declared.kind)
    schema = {"type": declared.kind} | ({"enum": declared.choices} if declared.choices else {})
    if complaint := schemas.complaint(schema, value):
        hint = "" if declared.choices else HINTS.get(declared.kind, "")
        raise BadInput(f"The input '{name}' does not fit: {complaint}. {hint}".strip())
    return value


def _parsed(text: str, kind: str) -> Any:
    """The text itself, where it is no value of that kind."""
    if kind == "boolean":
        return BOOLEANS.get(text.lower(), text)
    if kind != "string":
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_constant=str)  # NaN is no JSON
    return text


def instances(step: Step, variables: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The `item` and `index` of each instance of a for-each, by the label in its id."""
    found, seen = {}, Counter[str]()
    for index, item in enumerate(_items(step, variables)):
        own = {"item": item, "index": index}
        label = _label(templates.evaluate(step.key, variables | own) if step.key else item) or str(index)
        seen[label] += 1
        found[label if seen[label] == 1 else f"{label}#{seen[label]}"] = own
    return found


def _label(key: Any) -> str:
    """What names an instance, if the key is short and plain. `/` and `#` build other ids."""
    fits = isinstance(key, str | int) and len(str(key)) <= MAX_LABEL and str(key).isprintable()
    return str(key).replace("/", "_").replace("#", "_") if fits else ""


def _items(step: Step, variables: dict[str, Any]) -> list[Any]:
    source = step.for_each
    found = templates.evaluate(source, variables) if isinstance(source, str) else templates.fill(source, variables)
    items = structured(found)
    if isinstance(items, str):
        items = [line for line in items.splitlines() if line.strip()]
    if not isinstance(items, list):
        raise BadInput(f"`for_each` needs a list, and `{source}` is {pretty(items)[:100]}.")
    if len(items) > MAX_ITEMS:
        raise BadInput(f"`for_each` has {len(items):,} items, and the limit is {MAX_ITEMS:,}. Batch them.")
    return items
