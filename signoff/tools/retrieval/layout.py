"""Cut a document into quotable spans at the places where a reader would, and name the headings above each."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from signoff.state.documents import Document, Page
from signoff.tools.retrieval.terms import is_unspaced

MAX_QUOTE = 600
MAX_HEADING = 100
MAX_RUN = 5
"""The most lines that a heading or a page header has."""
MIN_SECTION = 100

_SENTENCE_END = re.compile(r"""(?<=[^\W\d_]{2}|.[\d)"”’%])[.?!]["”’)]*\s+(?=[^\sa-z\d])|[。！？]+[”」』）]*\s*""")
# Where a span may end, best first: paragraph or table row, sentence, clause, line, phrase, word.
_BREAKS = (
    re.compile(r"""\n\s*\n|\n(?=[^\n]* \| )|(?<=[.?!。！？])["”’)]*[^\S\n]*\n"""),
    _SENTENCE_END,
    re.compile(r"[;:]\s+|[；：]|\s(?=\([a-z]{1,4}\)\s[^\W\d])"),
    re.compile(r"\n"),
    re.compile(r",\s+|[，、]"),
    re.compile(r"\s+"),
)
_SENTENCE_OR_ROW = re.compile(rf"{_BREAKS[0].pattern}|{_SENTENCE_END.pattern}|\n(?=[-*•] )")
ROW_END = re.compile(r"(?<=[\d)%])[^\S\n]*\n(?![a-z])")
"""Where a printed row of figures ends."""
_ENDS_IN_PROSE = re.compile(r"(?:[a-z%)][.?!]|[。！？])\s*$")
_BLANK_LINE = re.compile(r"\n\s*\n")
_LINE = re.compile(r"\S[^\n]*")
_WORD = re.compile(r"[^\W\d_]{4,}")
_NUMBERED = re.compile(r"(\w+ )?\d{1,2}[A-Z]?[. ]")
_RUN_IN_HEADING = re.compile(r"(?:\n|\. )\s*\d\d?\.[\d.]*\s+(?:[A-Z][\w ,;/&-]{2,45}\.\s+)?\Z")
"""A clause's number and title, which stay with its first sentence."""
_FIGURES = re.compile(r"\d[)%]*\s+[$€£(\s]*\d|[$€£|]|\s[\d,.()%]+$")


class Span(NamedTuple):
    page: int
    """An index into the document's pages."""
    start: int
    end: int
    headings: tuple[str, ...]


class _Section(NamedTuple):
    start: int
    headings: tuple[str, ...]


def spans(document: Document) -> list[Span]:
    """Spans of at most `MAX_QUOTE` characters that hold all of the text. None crosses a page or a heading."""
    running = _running_lines(document)
    found = []
    for index, page in enumerate(document.pages):
        if document.format == "table":
            names = [*(heading.text for heading in page.headings[:1]), _column_heads(page)]
            sections = [_Section(0, tuple(name[:MAX_QUOTE] for name in names))]
        elif page.headings and document.format != "pdf":
            sections = [_Section(0, ()), *_marked_sections(page)]
        else:
            sections = _join_short(page, [_Section(0, ()), *_guessed_sections(page, running)])
        for section, following in pairwise([*sections, _Section(len(page.text), ())]):
            found += [Span(index, *cut, section.headings) for cut in _cuts(page.text, section.start, following.start)]
    return found


def sentences(text: str) -> list[str]:
    """A text's sentences and table rows. There is always at least one."""
    stops = [0, *(match.end() for match in _SENTENCE_OR_ROW.finditer(text)), len(text)]
    return [part for start, end in pairwise(stops) if (part := text[start:end].strip())] or [text]


def widen(text: str, start: int, end: int, low: int, high: int) -> tuple[int, int]:
    """A span with the clauses around it that fit in a quote, from its own paragraph and from within `low:high`."""
    if " | " in text[start:end]:  # a row is complete, and half of the next would mislead
        return start, end
    low, high = max(low, end - MAX_QUOTE), min(high, start + MAX_QUOTE)
    for gap in _BLANK_LINE.finditer(text, low, high):
        if gap.end() <= start:
            low = gap.start()
        elif gap.start() >= end:
            high = min(high, gap.end())
    stops = sorted({match.end() for pattern in (*_BREAKS[:3], ROW_END) for match in pattern.finditer(text, low, high)})
    half = (MAX_QUOTE - (end - start)) // 2
    end = max([end, *(stop for stop in stops if stop <= end + half)])
    start = min([start, *(stop for stop in stops if stop >= end - MAX_QUOTE)])
    end = max([end, *(stop for stop in stops if stop <= start + MAX_QUOTE)])
    return _trimmed(text, start, end)


def _running_lines(document: Document) -> set[str]:
    """Page headers, which repeat too often to say what one page is about."""
    tops = Counter(line for page in document.pages for line in {_plain(top) for top in _top_lines(page)})
    return {line for line, count in tops.items() if count > max(3, len(document.pages) / 10)}


def _column_heads(page: Page) -> str:
    """The first of the widest rows at the top. Narrower ones above it are a title or notes."""
    return max(page.text.split("\n", 10)[:10], key=lambda row: row.count(" | "))


def _top_lines(page: Page) -> list[str]:
    return page.text.lstrip().split("\n", MAX_RUN)[:MAX_RUN]


def _plain(line: str) -> str:
    return " ".join(line.split())


def _marked_sections(page: Page) -> Iterator[_Section]:
    """Sections as the format marks them, each under its own heading and the outer ones."""
    path: dict[int, str] = {}
    for heading in sorted(page.headings, key=lambda heading: heading.start):
        path = {level: text for level, text in path.items() if level < heading.level}
        path[heading.level] = heading.text[:MAX_HEADING]
        yield _Section(heading.start, tuple(path.values()))


def _guessed_sections(page: Page, running: set[str]) -> Iterator[_Section]:
    """Sections as they look: each starts at a run of lines that are set like headings."""
    title: tuple[str, ...] = ()
    for position, run in _heading_runs(page.text, running):
        headings = tuple(_plain(line[0]) for line in run[:MAX_RUN])
        if page.number and position == 0:
            title = headings
            yield _Section(0, title)
        else:
            yield _Section(run[0].start(), title + headings)


def _heading_runs(text: str, running: set[str]) -> Iterator[tuple[int, list[re.Match[str]]]]:
    """Each run of heading lines, with the number of lines above it."""
    lines = [line for line in _LINE.finditer(text) if (plain := _plain(line[0])) not in running and not plain.isdigit()]
    plain_lines = [_plain(line[0]) for line in lines]
    flags = [looks_like_heading(line) and not _runs_on(above) for above, line in pairwise(["", *plain_lines])]
    for is_heading, group in groupby(range(len(lines)), flags.__getitem__):
        if is_heading:
            positions = list(group)
            yield positions[0], [lines[position] for position in positions]


def _runs_on(line: str) -> bool:
    """Whether this is a line of prose whose sentence goes on in the next."""
    return len(line) > MAX_HEADING * 0.7 and (line[-1].isalpha() or line[-1] == ",") and not looks_like_heading(line)


def _join_short(page: Page, sections: list[_Section]) -> list[_Section]:
    """A section that is too short to quote, such as a table's column heads, joins the next one.

    Outside printed pages, where a full stop can be trusted, a sentence is long enough.
    """
    joined = sections[:1]
    for section in sections[1:]:
        text = page.text[joined[-1].start : section.start]
        if len(text) < MIN_SECTION and (page.number or not _ENDS_IN_PROSE.search(text)):
            headings = tuple(dict.fromkeys(joined[-1].headings + section.headings))
            joined[-1] = _Section(joined[-1].start, headings[: 2 * MAX_RUN])
        else:
            joined.append(section)
    return joined


def looks_like_heading(line: str) -> bool:
    if len(line) > MAX_HEADING or line[-1] in ",;，；。！？、" or _FIGURES.search(line):
        return False
    if not line.isascii() and any(map(is_unspaced, line)):
        return len(line) <= MAX_HEADING / 4 and "，" not in line and "。" not in line
    if line.endswith(".") and not _NUMBERED.match(line) and not line.isupper():
        return False
    words = _WORD.findall(line)
    return not line[0].islower() and sum(word[0].isupper() for word in words) > 0.75 * len(words)


def _cuts(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cover `text[start:end]` with pieces that each end at the best break in their last two thirds."""
    while start < end:
        stop = end if end - start <= MAX_QUOTE else _last_break(text, start + MAX_QUOTE // 3, start + MAX_QUOTE)
        if text[start:stop].strip():
            yield _trimmed(text, start, stop)
        start = stop


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def _last_break(text: str, low: int, high: int) -> int:
    for pattern in _BREAKS:
        for match in reversed(list(pattern.finditer(text, low, high))):
            if not _RUN_IN_HEADING.search(text, max(0, match.end() - 70), match.end()):
                return match.end()
    return high
