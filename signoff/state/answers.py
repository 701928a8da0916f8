"""Typed answers. Every front end hands in text, and an item with an `answer_schema` reads that text as a JSON value."""

import json
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from signoff.state.errors import BadInput

_TRUTH = {"true": True, "false": False}
_YES_OR_NO = _TRUTH | {"yes": True, "y": True, "no": False, "n": False}


def read(text: str, schema: dict[str, Any] | None) -> Any:
    """The value that a person means by this text. What is not plainly JSON stays text, as 007 and 3.10 do."""
    if schema is None:
        return text
    word, wanted = text.strip(), schema.get("type")
    truths = _YES_OR_NO if wanted == "boolean" else _TRUTH
    if wanted != "string" and word.lower() in truths:
        return truths[word.lower()]
    with suppress(ValueError):
        value = from_json(word, allow_inf_nan=False)
        is_exact = not isinstance(value, float) or wanted == "number" or json.dumps(value) == word
        if isinstance(value, str) or (is_exact and wanted != "string"):
            return value
    return text


def write(value: Any, schema: dict[str, Any] | None) -> str:
    """The text that `read` turns back into this value, so that a program's answer keeps its type."""
    if isinstance(value, str) and (schema is None or (value.strip() and read(value, schema) == value)):
        return value
    try:
        return to_json(value).decode()
    except ValueError as error:
        raise BadInput(f"An answer is stored as JSON, and this one cannot be: {error}.") from None
