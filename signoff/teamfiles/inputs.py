"""A team's inputs: which it takes, their values in their types, and the instances that a list of them makes."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from signoff.state import numerals
from signoff.state.contract import map_text, pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.numerals import Numeral
from signoff.state.teamfile import Input, Step, Team
from signoff.tools import schemas, secrets, templates
from signoff.tools.jinja import structured

MAX_ITEMS = 20_000
MAX_LABEL = 60
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
SHORTEST_SECRET = 4
NUMBERS = ("integer", "number")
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


def previewed(team: Team, given: dict[str, Any]) -> dict[str, Any]:
    """The values as a run would store them."""
    return values(team, without_secrets(team, given, {})[0])


def without_secrets(team: Team, given: dict[str, Any], kept: dict[str, str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The inputs with a stand-in for each secret, and the variable of each stand-in. `kept` are a revised run's.

    A key from the environment counts as a secret, also inside a value, unless a template works on it.
    """
    given, stand_ins = dict(given), dict[str, str]()
    for name, declared in accepted(team).items():
        variable = _variable(name, declared)
        value = given.get(name, (os.environ.get(variable) or None) if declared.secret else None)
        stand_ins |= {token: kept[token] for token in kept if token in str(value)}
        if value is None or (isinstance(value, str) and value in kept):
            continue
        keys = secrets.keys_in(value)
        if declared.secret:
            if not isinstance(value, str) or len(value.strip()) < SHORTEST_SECRET:
                raise BadInput(f"The secret input '{name}' must be text of {SHORTEST_SECRET} characters or more.")
            variable = variable if os.environ.get(variable) == value else keys.get(value, variable)
            given[name] = secrets.stand_in(variable, value)
            stand_ins[given[name]] = variable
        elif keys and declared.kind not in NUMBERS and not (declared.choices or worked_on(team, name)):
            tokens = {key: secrets.stand_in(holder, key) for key, holder in keys.items()}
            given[name] = _replaced(value, tokens)
            stand_ins |= {tokens[key]: holder for key, holder in keys.items()}
    return given, stand_ins


def _replaced(value: Any, tokens: dict[str, str]) -> Any:
    return map_text(value, lambda text: re.sub("|".join(map(re.escape, tokens)), lambda key: tokens[key[0]], text))


def worked_on(team: Team, name: str) -> bool:
    """Whether a template does more with the input than insert it. It would get a secret's stand-in."""
    read = rf"""inputs(?:\.{re.escape(name)}\b|\[["']{re.escape(name)}["']\])"""
    texts = templates.strings(team.model_dump(include={"agents", "tasks", "publish"}, exclude_defaults=True))
    return any(re.search(read, re.sub(rf"\{{\{{\s*{read}\s*\}}\}}", "", text)) for text in texts)


def _variable(name: str, declared: Input) -> str:
    return declared.env or "SIGNOFF_SECRET_" + re.sub(r"\W", "_", name).upper()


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
            hint += f" Or set the variable {_variable(name, declared)}." if declared.secret else ""
            raise BadInput(f"Team '{team.name}' needs the input '{name}'. {hint}")


def as_typed(team: Team, given: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """The values for templates, in which an input of `type: number` or `integer` prints as it was typed."""
    typed = {name: given.get(name, each.default) for name, each in team.inputs.items() if each.type in NUMBERS}
    odd = {name: text for name, text in typed.items() if isinstance(numerals.marked(text), Numeral)}
    return values | {name: numerals.spelled(values[name], text) for name, text in odd.items()}


def _typed(name: str, declared: Input, value: Any) -> Any:
    value, choices = _parsed(value, declared), [_parsed(choice, declared) for choice in declared.choices]
    kinds = [declared.kind]
    if not declared.type and any(isinstance(numerals.marked(each), Numeral) for each in (value, declared.default)):
        if isinstance(value, Numeral) and kinds == ["integer"] and "." in value:
            value = float(value)  # to be refused, as any fraction is
        elif declared.kind in (*NUMBERS, "string"):
            kinds = ["number", "string"]
    schema = {"type": kinds if kinds[1:] else kinds[0]} | ({"enum": choices} if choices else {})
    if complaint := schemas.complaint(schema, value):
        hint = "" if declared.choices else HINTS.get(declared.kind, "")
        raise BadInput(f"The input '{name}' does not fit: {complaint}. {hint}".strip())
    return value


def _parsed(text: Any, declared: Input) -> Any:
    """The text itself, where it is no value of the input's kind. Only a `type` makes a number of `3.10` or `007`."""
    if not isinstance(text, str) or declared.kind == "string":
        return text
    if declared.kind == "boolean":
        return BOOLEANS.get(text.lower(), text)
    if declared.kind in NUMBERS and (number := numerals.number(text.strip())) is not None:
        return number if declared.type else numerals.read(text.strip())
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=str, parse_float=numerals.read)  # NaN is no JSON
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
