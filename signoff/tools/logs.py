"""Logs of any size, cut down to the places that matter and unwrapped into the lines that a program wrote."""

import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.tools.text import detect

MAX_LOG = 4_000_000_000
EVERY_PLACE = 12_000_000  # characters kept around marks; from then on, only around marks not seen before
NEW_PLACES = 8_000_000
_BLOCK = 1 << 20
_NEAR, _FAR = 4_000, 32_000
_LONGEST_LINE = 2_000

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufeff]")
_ESCAPES = {"\\r": "", "\\n": "\n", "\\t": "\t", '\\"': '"', "#012": "\n", "#011": "\t"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_FOLDED = re.compile(r"(?:\\n|#012)(?:\\t|#011|  )")
_STAMP = re.compile(r"\d++(?:[-/:.,T]\d++)++|\d{10,}|^\s*+\d+")


def excerpts(path: Path, marks: Sequence[re.Pattern[str]]) -> tuple[str, bool]:
    """The lines around every match of `marks`, and whether that is all of them or repeats were left out."""
    kept: list[str] = []
    seen: set[str] = set()
    text, done, until, size = "", 0, 0, 0
    for block in _blocks(path):
        dropped = text.rfind("\n", 0, max(len(text) - _FAR, 0)) + 1 or max(len(text) - _FAR, 0)
        text, done, until = text[dropped:] + block, max(done - dropped, 0), until - dropped
        sampling, offset = size > EVERY_PLACE, len(text) - len(block)
        margin = _FAR if sampling else _NEAR
        places = [(offset + at - margin, offset + at + margin) for at in _places(block, marks, seen, sampling)]
        for start, end in [(done, until), *places]:
            until = max(until, end)
            if end > done:
                start = text.rfind("\n", done, start) + 1 or done if start > done else done
                done = text.find("\n", end) + 1 or len(text)
                kept.append(text[start:done])
                size += done - start
        if size > EVERY_PLACE + NEW_PLACES:
            break
    return "".join(kept), size <= EVERY_PLACE


def _places(block: str, marks: Sequence[re.Pattern[str]], seen: set[str], only_new: bool) -> list[int]:
    new = {found for mark in marks for found in mark.findall(block)}
    if only_new:
        new -= seen
    if not new:
        return []
    seen |= new
    return sorted(match.start() for mark in marks for match in mark.finditer(block) if match[0] in new)


def _blocks(path: Path) -> Iterator[str]:
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file. Save the log to a file and name that.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw:
            encoding = _encoding(raw, path)
        with opener(path, "rt", encoding=encoding, errors="replace") as file:
            size = 0
            while block := file.read(_BLOCK) + file.readline(_BLOCK):
                _check_size(size := size + len(block), path)
                yield without_colour(block)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def _encoding(file: BufferedIOBase, path: Path) -> str:
    """A log is too long to show the detector, and mostly ASCII, so it is shown the first lines that are not."""
    while block := file.read(_BLOCK):
        _check_size(file.tell(), path)
        if b"\n\0" in block and file.tell() <= _BLOCK:
            sample = block[:8192]
        elif block.isascii():
            continue
        else:
            lines = (block + file.readline(_BLOCK)).splitlines()
            sample = b"\n".join([line for line in lines if not line.isascii()][:200])
        return detect(sample).original_encoding or "utf-8"
    return "utf-8"


def _check_size(size: int, path: Path) -> None:
    if max(size, path.stat().st_size) > MAX_LOG:
        raise BadInput(f"{path} holds more than the limit of {MAX_LOG / 1e9:g} GB. Cut it down to the failure's time.")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text.replace("\\u001b[", "\x1b[").replace("#033[", "\x1b["))


def lines_of(text: str) -> list[str]:
    """Plain lines: no colours, and JSON records and folded lines opened up."""
    return [
        _CONTROL.sub("", line[:_LONGEST_LINE]).rstrip()
        for record in re.split(r"\r*\n|\r", without_colour(text))
        for line in _unfold(record)
    ]


def _unfold(line: str) -> list[str]:
    before, brace, rest = line.partition('{"')
    if brace and rest.rstrip().endswith("}"):
        try:
            values = list(_strings(json.JSONDecoder().raw_decode(brace + rest)[0]))
        except (ValueError, RecursionError):
            values = []
        in_a_message = re.search(r"Error|Exception|panic", before) and not any("\n" in value for value in values)
        if values and not in_a_message:
            return [inner for value in values for part in value.rstrip("\r\n").split("\n") for inner in _unfold(part)]
    if _FOLDED.search(line):
        return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], line).split("\n")
    return [line.replace("#011", "\t")]


def _strings(value: object, key: str = "") -> Iterator[str]:
    """The strings of a JSON record that may hold a trace or a line of one."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, "log")
    elif isinstance(value, str) and ("\n" in value or key.lower() in {"log", "message", "msg", "textpayload"}):
        yield value


def streams(lines: list[str], marks: Sequence[re.Pattern[str]]) -> list[list[str]]:
    """The lines of each writer, without its prefix.

    Whatever stands before a mark is a prefix: a container's name, a host, a logger. Lines that begin the same way,
    times apart, come from the same writer. So no list of log formats is needed.
    """
    prefixes = {line[: match.start()].rstrip() for line in lines for mark in marks if (match := mark.search(line))}
    shapes = {_STAMP.sub("\0", prefix) for prefix in prefixes if 0 < len(prefix) < 300}
    if not shapes:
        return [lines]
    lengths = sorted({len(shape) for shape in shapes}, reverse=True)
    writers = defaultdict(list)
    for line in lines:
        masked = _STAMP.sub("\0", line[:400])
        shape = next((masked[:length] for length in lengths if masked[:length] in shapes), "")
        stamps = _STAMP.findall(line[:400])[: shape.count("\0")]
        writers[shape].append(line[len(shape) + sum(len(stamp) - 1 for stamp in stamps) :])
    return list(writers.values())
