"""A log of any size, read a block at a time and cut down to the places that matter."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.tools.logs.lines import as_printed
from signoff.tools.text import encoding_of

MAX_LOG = 4_000_000_000
EVERY_PLACE = 12_000_000
"""The characters kept around marks. From then on, only marks that were not seen before count."""
NEW_PLACES = 8_000_000
"""The further characters kept around such new marks."""
_BLOCK = 1 << 20
_NEAR = 4_000
"""How much is kept on each side of a mark. The marks of one trace are closer than this, so their excerpts join."""
_FAR = 32_000
"""The same for a new mark, whose neighbours may be old ones that no longer count."""


def excerpts(path: Path, marks: Sequence[re.Pattern[str]]) -> tuple[str, bool]:
    """The lines around every match of `marks`, and whether that is all of them or repeats were left out."""
    window, seen = _Window(), set[str]()
    for block in _blocks(path):
        only_new = window.size > EVERY_PLACE
        margin = _FAR if only_new else _NEAR
        offset = window.slide(block)
        for place in _places(block, marks, seen, only_new):
            window.keep(offset + place - margin, offset + place + margin)
        if window.size > EVERY_PLACE + NEW_PLACES:
            break
    return "".join(window.kept), window.size <= EVERY_PLACE


class _Window:
    """The latest block of a log and the end of the one before, since an excerpt can reach into either."""

    def __init__(self) -> None:
        self.kept: list[str] = []
        self.size = 0
        self._text = ""
        self._kept_until = 0
        self._wanted_until = 0

    def slide(self, block: str) -> int:
        """Move on to the next block. Returns the offset at which it starts."""
        dropped = self._line_start(0, max(len(self._text) - _FAR, 0)) or max(len(self._text) - _FAR, 0)
        self._text = self._text[dropped:] + block
        self._kept_until = max(self._kept_until - dropped, 0)
        self._wanted_until -= dropped
        self.keep(self._kept_until, self._wanted_until)
        return len(self._text) - len(block)

    def keep(self, start: int, end: int) -> None:
        """Keep the whole lines from `start` to `end`, less those that are kept already."""
        self._wanted_until = max(self._wanted_until, end)
        if end > self._kept_until:
            start = self._line_start(self._kept_until, max(start, self._kept_until))
            self._kept_until = self._text.find("\n", end) + 1 or len(self._text)
            self.kept.append(self._text[start : self._kept_until])
            self.size += self._kept_until - start

    def _line_start(self, earliest: int, offset: int) -> int:
        return self._text.rfind("\n", earliest, offset) + 1 or earliest


def _places(block: str, marks: Sequence[re.Pattern[str]], seen: set[str], only_new: bool) -> list[int]:
    """The offsets of the marks in a block, which are added to those `seen`."""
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
                yield as_printed(block)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise BadInput(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def _encoding(file: BufferedIOBase, path: Path) -> str:
    """A log is too long to show the detector, so it is shown the first block that is not plain ASCII."""
    while block := file.read(_BLOCK):
        _check_size(file.tell(), path)
        if not block.isascii():
            whole_lines = block if b"\n\0" in block else block + file.readline(_BLOCK)  # UTF-16 is cut evenly as it is
            return encoding_of(whole_lines) or "utf-8"
    return "utf-8"


def _check_size(size: int, path: Path) -> None:
    if max(size, path.stat().st_size) > MAX_LOG:
        raise BadInput(f"{path} holds more than the limit of {MAX_LOG / 1e9:g} GB. Cut it down to the failure's time.")
