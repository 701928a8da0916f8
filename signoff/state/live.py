"""Python objects in a team. A run stores a reference to each, and the process that defined the team holds the object.

A reference reads `IMPORT#PLACE:VERSION~TOKEN`. The token tells apart two objects that look alike. Another process
finds the object without it: by defining the team again, or through the import where there is one.
"""

import inspect
import re
import secrets
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel

from signoff.state.contract import digest

M = TypeVar("M", bound=BaseModel)

_objects: dict[str, Any] = {}
_TOKEN = re.compile(r"~[0-9a-f]{16}\b")


def refer_fields(spec: M, place: str, *fields: str) -> M:
    """A copy in which these fields hold references."""
    return spec.model_copy(update={field: _refer(getattr(spec, field), f"{place}/{field}") for field in fields})


def _refer(value: Any, place: str) -> Any:
    if value is None or isinstance(value, str | dict):
        return value
    if isinstance(value, list):
        return [_refer(item, f"{place}/{index}") for index, item in enumerate(value)]
    version = ""
    with suppress(OSError, TypeError):
        version = digest(inspect.getsource(value))[:8]
    reference = f"{_import_path(value)}#{place}:{version}~{secrets.token_hex(8)}"
    _objects[reference] = _objects[_place(reference)] = value
    return reference


def is_live(reference: object) -> bool:
    return isinstance(reference, str) and "#" in reference and bool(_TOKEN.search(reference))


def find(reference: str) -> Any:
    return _objects.get(reference, _objects.get(_place(reference)))


def stable(text: str) -> str:
    """The text without tokens, which differ in every process."""
    return _TOKEN.sub("", text)


def _place(reference: str) -> str:
    return reference.partition("#")[2].rpartition(":")[0]


def _import_path(value: Any) -> str:
    """Where another process can import the object from, or nothing."""
    module, name = inspect.getmodule(value), getattr(value, "__name__", "")
    if not module or module.__name__ == "__main__" or getattr(module, name, None) is not value:
        return ""
    source = module.__name__ if module.__package__ else getattr(module, "__file__", module.__name__)
    return f"{source}:{name}"
