"""JSON Schemas that users write. A `$ref` is never fetched, and jsonschema is imported only when one is used."""

from collections.abc import Iterator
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
    from jsonschema import Draft202012Validator
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema, dict) or "$schema" in schema:
        return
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
    return ((list(error.absolute_path), error.message) for error in validator.iter_errors(value))


def complaint(schema: dict[str, Any], value: Any) -> str:
    found = islice(problems(schema, value), 5)
    return "; ".join(f"{'.'.join(map(str, path))}: {message[-300:]}".removeprefix(": ") for path, message in found)
