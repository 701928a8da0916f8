"""Finding a quote in its source, and telling copies from independent sources."""

import math
import re
import unicodedata
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from heapq import nlargest

from signoff.state.documents import QUOTE_LIMIT, Document, Evidence, Page, Source

_CONTEXT = 400
_WINDOW = 5000
_TYPOGRAPHY = str.maketrans("‘’“”‐‑–—−", "''\"\"-----", "\u00ad\u200b")
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")
_INSIDE_WORD = re.compile(r"(?<=[a-zA-Z])[a-zA-Z]|(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_SENTENCE = re.compile(r"\S.{0,400}?(?:[.?!](?=\s)|[。？！]|$)|\S.{0,400}(?<=\S)(?=\s)|\S.{0,400}", re.MULTILINE)
"""Or a line, or as much of a long one as can be quoted."""
_COPIED_SHARE = 0.7
_COPIED_WORDS = 25
"""Two authors do not write this many words alike by chance."""


def cite(source: Source, page: Page, start: int, end: int) -> Evidence:
    """Evidence cut from the stored text, so that its words, page and date are never a model's."""
    before, after = page.text[max(start - _CONTEXT, 0) : start], page.text[end : end + _CONTEXT]
    return Evidence(
        source=source.location,
        page=page.number,
        quote=page.text[start:end],
        document=source.document or "",
        date=source.date,
        version=source.version,
        heading=next((heading.text for heading in reversed(page.headings) if heading.start <= start), None),
        columns=page.head_at(start),
        ocr=page.ocr,
        before=before if len(before) == start else re.sub(r"^\S{0,20}", "…", before),
        after=after if end + len(after) == len(page.text) else re.sub(r"\S{0,20}\Z", "…", after, count=1),
    )


def find(quote: str, source: Source, document: Document, near: int | None = None) -> Evidence | None:
    """The quote as the source has it, looking first on page `near`. Spacing and typography may differ, nothing else."""
    wanted = _fold(quote)
    if not any(map(str.isalnum, wanted)):
        return None
    for page in sorted(document.pages, key=lambda page: page.number != near):
        for start, end in _places(wanted, page.text):
            if end - start <= QUOTE_LIMIT and _is_whole(page.text, start, end, quote):
                return cite(source, page, start, end)
    return None


def closest(quote: str, documents: Sequence[tuple[Source, Document]]) -> Evidence | None:
    """The sentences that are most like a quote that is not in the documents. Rare words count for most."""
    wanted = _runs(quote, 1) | _runs(quote, 2)

    def shared(text: str) -> frozenset[int]:
        return wanted & (_runs(text, 1) | _runs(text, 2))

    pages = [(source, page, shared(page.text)) for source, document in documents for page in document.pages]
    counts = Counter(word for _, _, held in pages for word in held)
    weights = {word: math.log(1 + len(pages) / count) for word, count in counts.items()}

    def likeness(held: frozenset[int], length: int = 0) -> float:
        return sum(weights.get(word, 0) for word in held) * math.pow(0.9, length / (len(quote) + 1))

    best, most = None, 0.0
    for source, page, _ in nlargest(10, pages, key=lambda each: likeness(each[2])):
        pieces = [(*found.span(), shared(found[0])) for found in _SENTENCE.finditer(page.text)]
        for first, (start, _, held) in enumerate(pieces):
            for _, end, words in pieces[first : first + 8] if held else ():
                held |= words
                if end - start <= QUOTE_LIMIT and len(held) > len(wanted) / 5 and likeness(held, end - start) > most:
                    best, most = (source, page, start, end), likeness(held, end - start)
    return cite(*best) if best else None


def occurs(quote: str, text: str) -> bool:
    """Whether the words stand in the text, by the same rule as `find`, whatever their length."""
    wanted = _fold(quote)
    return bool(wanted) and any(_is_whole(text, start, end, quote) for start, end in _places(wanted, text))


def _places(wanted: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the folded words stand in the text. Only a window that holds them is mapped character by character."""
    for offset in range(0, len(text), _WINDOW):
        window = text[offset : offset + _WINDOW + max(QUOTE_LIMIT, 4 * len(wanted))]
        if wanted in (folded := _fold(window)):
            places = [at for at, character in enumerate(window, offset) for _ in _fold(character)]
            for found in re.finditer(f"(?={re.escape(wanted)})", folded):
                yield places[found.start()], places[found.start() + len(wanted) - 1] + 1


def _fold(text: str) -> str:
    return "".join(unicodedata.normalize("NFKD", text).translate(_TYPOGRAPHY).split())


def _is_whole(text: str, start: int, end: int, quote: str) -> bool:
    """Not "5 days" out of "45 days", "able" out of "unable", or "12" out of two columns "1 2"."""
    splits = _INSIDE_WORD.match(text, start) or _INSIDE_WORD.match(text, end)
    return not splits and _digits(text[start:end]) == _digits(quote)


def _digits(text: str) -> list[str]:
    """Each run of digits. A raised run is one of its own, so that "$752" is not a quote of "$75²"."""
    return [unicodedata.normalize("NFKD", run) for run in re.findall(r"\d+|[⁰¹²³⁴-⁹]+", text)]


def stands(evidence: Evidence, document: Document) -> bool:
    """Whether the quote is, to the letter, on the page that it cites."""
    return any(page.number == evidence.page and evidence.quote in page.text for page in document.pages)


def origins(evidence: Sequence[Evidence], get: Callable[[str], Document]) -> dict[str, str]:
    """For each quoted source, the one that it copies, or else itself. Of a set of copies, the oldest is the origin."""
    quoted: dict[str, list[Evidence]] = {}
    for item in sorted(evidence, key=lambda item: (item.date is None, str(item.date))):
        quoted.setdefault(item.source, []).append(item)
    origin: dict[str, str] = {}
    for source, items in quoted.items():
        copied = next((earlier for earlier in origin if _copies(items, quoted[earlier], get)), None)
        origin[source] = origin[copied] if copied else source
    return origin


def _copies(ours: list[Evidence], theirs: list[Evidence], get: Callable[[str], Document]) -> bool:
    """Most of one document is in the other, or what is quoted was lifted from it."""
    if ours[0].document == theirs[0].document:
        return True
    if any(_runs(a.quote, _COPIED_WORDS) & _runs(b.quote, _COPIED_WORDS) for a in ours for b in theirs):
        return True
    a, b = (_fingerprint(get(side[0].document)) for side in (ours, theirs))
    return len(set(a).intersection(b)) > _COPIED_SHARE * min(len(a), len(b))


@lru_cache(maxsize=64)
def _fingerprint(document: Document) -> Sequence[int]:
    return array("L", _runs(document.text, 5))


def _runs(text: str, length: int) -> frozenset[int]:
    """A hash of every run of `length` words. A Chinese character counts as a word."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return frozenset(zlib.crc32(" ".join(words[at : at + length]).encode()) for at in range(len(words) - length + 1))
