"""Users' text files, however they were saved."""

import re
from contextlib import suppress
from pathlib import Path

import webencodings

from signoff.state.errors import BadInput

_MARKS = {"\ufeff".encode(codec): codec for codec in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")}
"""These codecs keep a byte order mark as a character, so a file that is edited keeps its own."""
_CHANCE = 0.04
"""With less confidence, as for a lone `£`, chardet's choice is no better than the browsers' default."""


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, refused if it is unreadable or longer than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise BadInput(f"{path} is larger than the limit of {limit / 1e6:g} MB. Split it or use a smaller file.")
    return data


def encoding_of(data: bytes, declared: str | None = None) -> str | None:
    """The codec for these bytes, or None if they are not text. `declared` is a label from HTTP, HTML or MIME."""
    if marked := next((codec for mark, codec in _MARKS.items() if data.startswith(mark)), None):
        return marked
    label = webencodings.lookup(declared) if declared else None
    with suppress(UnicodeDecodeError):  # what is valid UTF-8 is hardly ever anything else, whatever its label
        if not _is_binary(data.decode()) and not (label and data.isascii()):
            return "utf-8"
    if label:
        return "gb18030" if label.name == "gbk" else str(label.codec_info.name)  # as browsers read it
    import chardet

    # Lines of plain ASCII say nothing of the encoding, and would outweigh the few that do.
    sample = data if b"\0" in data else re.sub(rb"(?m)^[ -~\t\r]*+\n", b"", data)
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
    is_guess = found["confidence"] < _CHANCE and found["language"] not in ("zh", "ja", "ko")
    return found["encoding"] and ("cp1252" if is_guess and b"\0" not in data else found["encoding"])


def _is_binary(text: str) -> bool:
    return text.count("\0") > 2 + len(text) // 1000  # a stray NUL or two does not make a file binary


def decode(data: bytes, name: object, declared: str | None = None) -> str:
    """Text with `\\n` line ends. `name` is for the error."""
    encoding = encoding_of(data, declared)
    if not encoding or _is_binary(text := data.decode(encoding, "replace").removeprefix("\ufeff")):
        raise BadInput(f"{name} is not text in any known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)
