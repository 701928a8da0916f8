"""The lines that a program wrote, out of what loggers, containers and terminals made of them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

_LONGEST_LINE = 2_000

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufeff]")
_ESCAPES = {"\\r": "", "\\n": "\n", "\\t": "\t", '\\"': '"', "#012": "\n", "#011": "\t"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_FOLDED = re.compile(r"(?:\\n|#012)(?:\\t|#011|  )")
_STAMP = re.compile(r"\d++(?:[-/:.,T]\d++)++|\d{10,}|^\s*+\d+")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text.replace("\\u001b[", "\x1b[").replace("#033[", "\x1b["))


def as_printed(text: str) -> str:
    """Without a terminal's colours, or the no-break spaces of a web page that the text was copied from."""
    return without_colour(text).replace("\xa0", " ")


def lines_of(text: str) -> list[str]:
    """Plain lines: no colours, and JSON records and folded lines opened up."""
    return [
        _CONTROL.sub("", line[:_LONGEST_LINE]).rstrip()
        for record in re.split(r"\r*\n|\r", as_printed(text))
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
