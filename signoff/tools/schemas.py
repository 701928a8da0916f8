"""JSON Schemas that users write. A `$ref` is never fetched, and jsonschema is imported only when one is used."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from signoff.state.errors import BadInput, nearest

NOTES = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "definitions"}
COMPANIONS = {"then", "else", "minContains", "maxContains", "contentEncoding", "contentMediaType", "additionalItems"}


def check(schema: dict[str, Any], owner: str = "the output") -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from langchain_core.utils.json_schema import dereference_refs

    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        dereference_refs(schema)
    except SchemaError as error:
        raise BadInput(f"The JSON schema of {owner} is not valid at {error.json_path}: {error.message}.") from None
    except (KeyError, ValueError):
        raise BadInput(f"The JSON schema of {owner} has a $ref to something that it does not define.") from None


def check_keywords(schema: Any) -> None:
    """A validator skips a keyword that it does not know, so a slip in a handwritten schema would let anything pass."""
    if not isinstance(schema, dict) or "$schema" in schema:
        return
    from jsonschema import Draft202012Validator
    from referencing.jsonschema import DRAFT202012

    known = {*Draft202012Validator.VALIDATORS, *NOTES, *COMPANIONS}
    for key, value in schema.items():
        if key not in known and not key.startswith(("$", "x-")):
            hint = "Put an object's fields under `properties`." if isinstance(value, dict) else nearest(key, known)
            raise BadInput(f"'{key}' is not a keyword of JSON Schema, so it would check nothing. {hint}")
    for inner in DRAFT202012.subresources_of(schema):
        check_keywords(inner)


def problems(schema: dict[str, Any], value: Any) -> Iterator[tuple[list[str | int], str]]:
    """Each place where the value does not fit, and how."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    for error in validator.iter_errors(value):
        reasons = "; ".join(dict.fromkeys(each.message for each in error.context))  # why each alternative failed
        yield list(error.absolute_path), reasons or error.message


def coerced(value: Any, schema: Any) -> Any:
    """The value with each string read as JSON where the schema takes no string, but takes what the string spells."""
    choices = _choices(schema)
    if isinstance(value, str) and not _taking(value, choices):
        with suppress(ValueError, RecursionError):
            spelled = json.loads(value.lower() if value in ("True", "False") else value)
            json.dumps(spelled, allow_nan=False)
            value = spelled if _taking(spelled, choices) else value
    if not isinstance(value, dict | list) or len(fitting := _taking(value, choices)) != 1:
        return value
    if isinstance(value, list):
        leading = dict(enumerate(fitting[0].get("prefixItems", [])))
        return [coerced(item, leading.get(index, fitting[0].get("items"))) for index, item in enumerate(value)]
    fields, others = fitting[0].get("properties", {}), fitting[0].get("additionalProperties")
    return {name: coerced(item, fields.get(name, others)) for name, item in value.items()}


def _choices(schema: Any) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return [{}]
    inner = [] if "type" in schema else schema.get("anyOf") or schema.get("oneOf") or []
    return [choice for each in inner for choice in _choices(each)] or [schema]


def _taking(value: Any, choices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The choices that allow a value of this type."""
    from jsonschema import Draft202012Validator

    kinds = ({key: choice[key] for key in ("type", "enum", "const") if key in choice} for choice in choices)
    return [choice for choice, kind in zip(choices, kinds, strict=True) if Draft202012Validator(kind).is_valid(value)]


def complaint(schema: dict[str, Any], value: Any) -> str:
    found = islice(problems(schema, value), 5)
    return "; ".join(f"{'.'.join(map(str, path))}: {message[-300:]}".removeprefix(": ") for path, message in found)
