"""Which terms occur where. An index is a few flat arrays, so storing one and joining several are both cheap."""

import hashlib
import io
import json
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self
from zipfile import BadZipFile
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from signoff.state.documents import Document
from signoff.tools.files import write_whole
from signoff.tools.retrieval.layout import Span, spans
from signoff.tools.retrieval.terms import terms

VERSION = 6
"""Raise it when the layout or the terms change, so that stored indexes are rebuilt."""

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
_NUMBER = re.compile(r"\d[\d,.]*")
_building = threading.Lock()


@dataclass(frozen=True)
class Texts:
    """The terms of many texts, end to end, as checksums."""

    codes: NDArray[np.uint32]
    lengths: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        rows = [terms(text) for text in texts]
        codes = np.array([crc32(term.encode()) for row in rows for term in row], np.uint32)
        return cls(codes, np.array([len(row) for row in rows], np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate([part.lengths for part in parts]))

    def count(self, *phrase: str) -> Ints:
        """How often each text holds a term, or several terms in a row."""
        places = np.flatnonzero(self.codes[: len(self.codes) - len(phrase) + 1] == crc32(phrase[0].encode()))
        for offset, term in enumerate(phrase[1:], 1):
            places = places[self.codes[places + offset] == crc32(term.encode())]
        return np.bincount(self.lengths.cumsum().searchsorted(places, "right"), minlength=len(self.lengths))


@dataclass(frozen=True)
class Index:
    """One document's spans. `lines` holds the headings of the first span, then those of the second, and so on."""

    spans: list[Span]
    body: Texts
    lines: Texts
    figures: Floats
    """From 0 for prose to 1 for a table of numbers."""


def rarity(counts: Ints | Floats) -> float:
    """BM25's inverse document frequency. A term that occurs nowhere is as rare as one that occurs once."""
    holders = max(1, int(np.count_nonzero(counts)))
    return float(np.log((len(counts) + 1) / (holders + 0.5)))


def bm25(counts: Ints | Floats, lengths: Ints | Floats, k1: float = 1.2, b: float = 0.5) -> Floats:
    """One term's score in each text, from 0 to its rarity.

    Not bm25s: it knows no synonyms, and reindexing for each set of documents took 13 times as long.
    """
    saturation = k1 * (1 - b + b * lengths / max(1.0, float(lengths.mean())))
    return rarity(counts) * counts / (counts + saturation)


def load_index(document: Document, cache: Path | None) -> Index:
    """The document's index, built at most once for each cache folder."""
    if cache is None:
        return _build(document)
    path = cache / f"{fingerprint(document)}.npz"
    with _building:
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):  # absent or damaged: build it again
            return _read(path)
        index = _build(document)
        with suppress(OSError):  # a full or read-only disk costs time, never the answer
            _write(index, path)
        return index


@lru_cache(maxsize=64)
def fingerprint(document: Document) -> str:
    """Of the parsed text rather than the file, since another parser would move every offset."""
    digest = hashlib.sha256(f"{VERSION} {document.format}".encode())
    for page in document.pages:
        digest.update(f"{page.number} {page.headings} {len(page.text)} {page.text}".encode(errors="replace"))
    return digest.hexdigest()


def _build(document: Document) -> Index:
    cuts = spans(document)
    texts = [document.pages[span.page].text[span.start : span.end] for span in cuts]
    body = Texts.of(texts)
    numbers = np.array([len(_NUMBER.findall(text)) for text in texts])
    figures = np.minimum(1.0, 3 * numbers / np.maximum(body.lengths, 20))
    return Index(cuts, body, Texts.of([line for span in cuts for line in span.headings]), figures)


def _read(path: Path) -> Index:
    with path.open("rb") as file, np.load(file) as stored:
        cuts, *arrays = (stored[f"arr_{position}"] for position in range(6))
    rows = [Span(page, start, end, tuple(headings)) for page, start, end, headings in json.loads(cuts.tobytes())]
    return Index(rows, Texts(*arrays[0:2]), Texts(*arrays[2:4]), arrays[4])


def _write(index: Index, path: Path) -> None:
    cuts = np.frombuffer(json.dumps(index.spans).encode(), np.uint8)
    body, lines, stored = index.body, index.lines, io.BytesIO()
    np.savez(stored, cuts, body.codes, body.lengths, lines.codes, lines.lengths, index.figures)
    write_whole(path, stored.getvalue())
