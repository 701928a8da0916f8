"""The distinct stack traces of a noisy log, and the files of a repository that their frames are in."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from signoff.tools.logs.exceptions import MARKS, MAX_FRAMES, Raised, chains
from signoff.tools.logs.exceptions import Frame as Frame
from signoff.tools.logs.excerpts import excerpts
from signoff.tools.secrets import redact

MAX_TRACES = 200
_MAX_CAUSES = 20
_MAX_TEXT = 8_000

_INSTALLED = re.compile(r"(?:site-packages|dist-packages|node_modules|pkg/mod)/")
_STANDARD_LIBRARY = re.compile(
    r"^(?:node:|<|internal/)|/lib(?:64)?/python\d"
    r"|(?i:/python[\d.]*/lib/)|/(?:local|lib)/go[-\d.]*/src/"
)


@dataclass(frozen=True)
class Trace:
    language: str
    error: str  # the exception's type, or "" if the log does not have it
    message: str
    frames: tuple[Frame, ...]  # innermost first
    causes: tuple["Trace", ...] = ()  # the root cause last
    count: int = 1
    text: str = ""

    @property
    def root(self) -> "Trace":
        return self.causes[-1] if self.causes else self


def parse(text: str) -> list[Trace]:
    """The distinct traces of a text, most frequent first, with secrets redacted."""
    counts: Counter[object] = Counter()
    first: dict[object, list[Raised]] = {}
    for chain in chains(text):
        key = tuple((part.error, *part.frames) for part in chain)
        counts[key] += 1
        first.setdefault(key, chain)
    return [_trace(first[key], count) for key, count in counts.most_common(MAX_TRACES)]


def read_log(path: Path) -> list[Trace]:
    """The traces of a log file of any size. Where repeats had to be left out, counts are lower bounds."""
    text, complete = excerpts(path, MARKS)
    return parse(text) if complete else list(_without_fragments(parse(text)))


def locate(frame: Frame, files: Iterable[str]) -> str | None:
    """Which of a repository's files the frame is in, wherever the program ran. None if no single file fits."""
    path = unquote(frame.file).replace("\\", "/")
    *installed_in, inner = _INSTALLED.split(path)
    printed = [part for part in inner.split("/") if part not in {"", "."}]
    if not printed or (not installed_in and _STANDARD_LIBRARY.search(path)):
        return None
    is_package = bool(installed_in) or path.endswith(".java")
    fits = {file: _fit(printed, file.split("/"), is_package) for file in files if file.endswith(printed[-1])}
    top = max(filter(None, fits.values()), default=None)
    best = [file for file, fit in fits.items() if fit and fit == top]
    return best[0] if len(best) == 1 else None


def _fit(printed: list[str], own: list[str], is_package: bool) -> tuple[int, bool] | None:
    """How many last parts two paths share, and whether that is all of the repository's. None if they are too few.

    A package keeps its whole path. Otherwise the top folder may differ, as when an image holds `src/` as `/app`.
    """
    most = min(len(printed), len(own))
    shared = next((count for count in range(most) if printed[-1 - count] != own[-1 - count]), most)
    needed = len(printed) if is_package else min(len(printed), 2 if len(own) > 2 else 1)
    return (shared, shared == len(own)) if shared >= needed else None


def _trace(chain: list[Raised], count: int) -> Trace:
    outer, *causes = (
        Trace(part.language, part.error, redact(part.message), tuple(part.frames[:MAX_FRAMES]))
        for part in [chain[0], *chain[1:][-_MAX_CAUSES:]]
    )
    lines = chain[0].lines[min(part.start for part in chain) : max(part.end for part in chain) + 1]
    text = redact("\n".join(lines if len(lines) <= 200 else [*lines[:100], "...", *lines[-100:]]))
    if len(text) > _MAX_TEXT:
        text = f"{text[: _MAX_TEXT // 2]}\n...\n{text[-_MAX_TEXT // 2 :]}"
    return replace(outer, causes=tuple(causes), count=count, text=text)


def _without_fragments(traces: list[Trace]) -> Iterator[Trace]:
    """An excerpt's edge can cut a repeated trace in two. Such a piece shows nothing that the whole does not."""
    known: set[object] = set()
    for trace in traces:
        facts = {fact for part in (trace, *trace.causes) for fact in (part.error, *part.frames) if fact}
        if not facts <= known or trace.count > 10:
            yield trace
        known |= facts
