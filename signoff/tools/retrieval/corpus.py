"""The spans of several documents as one list, scored by the words that they share with a question."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from signoff.state.documents import Document
from signoff.tools.retrieval.index import Floats, Ints, Texts, bm25, load_index, rarity
from signoff.tools.retrieval.question import Question

# What each signal adds at its best. BM25 of the span itself adds 1.
SURROUNDINGS = 0.3
HEADING = 0.4
PHRASES = 0.2
ONE_PHRASE = 1.5
"""A question of two terms is one phrase: "water filter" is not "filter the water"."""
FIGURES = 0.9

MAIN_TEXT = 25
"""In pages. A shorter text may be only a cover for its exhibits."""
_EXHIBIT = re.compile(r"(?im)^\s*exhibit\s+(?!13\b|99\b)\(?\d[\w.()]*\s*$")
"""Numbers 13 and 99 of a securities filing are its annual report and its press release."""


class Corpus:
    """A span is known by its position. Term statistics span all the documents, so that their scores compare."""

    def __init__(self, documents: Sequence[Document], cache: Path | None) -> None:
        indexes = [load_index(document, cache) for document in documents]
        self.sources, self.cache = documents, cache
        self.spans = [span for index in indexes for span in index.spans]
        self.documents = [document for document, index in zip(documents, indexes, strict=True) for _ in index.spans]
        self.body = Texts.joined([index.body for index in indexes])
        self._lines = Texts.joined([index.lines for index in indexes])
        self.figures = np.concatenate([index.figures for index in indexes])
        exhibits = {document.id: _first_exhibit(document) for document in documents}
        self.attached = np.array(
            [span.page >= exhibits[each.id] for each, span in zip(self.documents, self.spans, strict=True)]
        )
        self._span_of_line = np.repeat(np.arange(len(self)), [len(span.headings) for span in self.spans] or 0)
        self.surroundings = _numbered(
            (document.id, span.page, document.format == "pdf" or span.headings)
            for document, span in zip(self.documents, self.spans, strict=True)
        )
        """Equal for the spans of one printed page, or of one section where there are no pages."""

    def __len__(self) -> int:
        return len(self.spans)

    def text(self, position: int) -> str:
        span = self.spans[position]
        return self.documents[position].pages[span.page].text[span.start : span.end]

    def page(self, position: int) -> int | None:
        return self.documents[position].pages[self.spans[position].page].number

    def room(self, position: int) -> tuple[int, int]:
        """The offsets of the span together with its neighbours under the same headings."""
        near = [
            self.spans[other]
            for other in range(max(0, position - 1), min(len(self), position + 2))
            if self.surroundings[other] == self.surroundings[position]
            and self.spans[other].headings == self.spans[position].headings
        ]
        return near[0].start, near[-1].end

    def count(self, question: Question, term: str) -> Ints:
        """How often each span holds the term, in its text or the headings above it."""
        in_headings = np.bincount(self._span_of_line, question.count(term, self._lines), len(self))
        return question.count(term, self.body) + in_headings.astype(np.int64)

    def scores(self, question: Question) -> Floats:
        """Zero for a span that has nothing in common with the question."""
        own, around = np.zeros(len(self)), np.zeros(len(self))
        sizes = np.bincount(self.surroundings, self.body.lengths)
        heading, matched = np.zeros(len(self._span_of_line)), np.zeros(len(self._span_of_line))
        for term, weight in question.weights.items():
            counts = self.count(question, term)
            own += weight * bm25(counts, self.body.lengths)
            around += weight * bm25(np.bincount(self.surroundings, counts), sizes)[self.surroundings]
            in_line = question.count(term, self._lines) > 0
            heading += weight * rarity(counts) * in_line
            matched += in_line
        # A heading counts by how much of the question it holds, and by how little else.
        best_heading = np.zeros(len(self))
        np.maximum.at(best_heading, self._span_of_line, heading * matched / np.maximum(self._lines.lengths, 1))
        phrases = (ONE_PHRASE if len(question.terms) == 2 else PHRASES) * self._phrases(question)
        context = SURROUNDINGS * _scaled(around) + HEADING * _scaled(best_heading) + phrases
        return (own > 0) * (_scaled(own) + context + FIGURES * question.wants_figures * self.figures)

    def _phrases(self, question: Question) -> Floats:
        total = np.zeros(len(self))
        for pair in dict.fromkeys(pairwise(question.terms)):
            counts = self.body.count(*" ".join(pair).split())
            total += min(question.weights[term] for term in pair) * rarity(counts) * (counts > 0)
        return _scaled(total)


def _first_exhibit(document: Document) -> int:
    """The index of the first page, past a long main text, that is headed as an exhibit."""
    later = range(MAIN_TEXT, len(document.pages))
    return next((at for at in later if _EXHIBIT.search(document.pages[at].text[:120])), len(document.pages))


def _scaled(scores: Floats) -> Floats:
    return scores / (float(scores.max(initial=0)) or 1.0)


def _numbered(keys: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
