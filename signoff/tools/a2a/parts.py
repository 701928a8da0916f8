"""Reading the parts of an A2A message or artifact."""

from collections.abc import Sequence
from typing import Any

from a2a import types as wire
from a2a.helpers import get_data_parts


def data_in(parts: Sequence[wire.Part]) -> list[Any]:
    return [_whole(data) for data in get_data_parts(parts)]


def text_in(parts: Sequence[wire.Part]) -> str:
    """A file is never fetched: a link stands for itself, and bytes that are not text are only named."""
    return "\n".join(filter(None, map(_text, parts)))


def joined(parts: Sequence[wire.Part]) -> str:
    """As `text_in`, for a streamed artifact, whose text arrives as many parts, cut anywhere."""
    return "".join(part.text if part.HasField("text") else f"\n{_text(part)}\n" for part in parts).strip("\n")


def _text(part: wire.Part) -> str:
    if not part.HasField("raw"):
        return part.text or part.url
    if part.media_type.startswith("text/"):
        return part.raw.decode(errors="replace")
    return f"[{part.filename or 'a file'}: {len(part.raw)} bytes of {part.media_type or 'unknown type'}, not kept]"


def _whole(value: Any) -> Any:
    """Protobuf's JSON values turn every number into a float."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
