"""The base of every contract, and the digest that approvals and effects bind to."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict


class Contract(BaseModel):
    """Stored as plain JSON. A field added later needs a default, so that old records still open."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def digest(value: object) -> str:
    """SHA-256 of bytes, or of a JSON value whatever the order of its keys."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


def pretty(value: object) -> str:
    """Text as it is, and any other JSON value laid out for a reader."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each text in it changed. Keys stay."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
