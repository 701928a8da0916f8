"""Users' text files, however they were saved."""

from pathlib import Path

from bs4 import UnicodeDammit

from signoff.state.errors import BadInput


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


def detect(data: bytes, declared: str | None = None) -> UnicodeDammit:
    """The text and its encoding. Statistical detectors misread short UTF-8, or a few Chinese words among ASCII."""
    return UnicodeDammit(data, user_encodings=["utf-8", declared or "gb18030", "gb18030", "cp1252"])


def decode(data: bytes, name: object, declared: str | None = None) -> str:
    """Text with `\\n` line ends. `name` is for the error, and `declared` is the charset that a web page names."""
    text = detect(data, declared).unicode_markup if data else ""
    if text is None or text.count("\0") > 2 + len(text) // 1000:  # a stray NUL or two does not make a file binary
        raise BadInput(f"{name} is not text in any known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)
