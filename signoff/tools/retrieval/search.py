"""Rank passages against a question, and say whether any of them answers it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signoff.state.documents import Document
from signoff.tools.retrieval.corpus import Corpus
from signoff.tools.retrieval.encoder import Encoder, load_encoder
from signoff.tools.retrieval.index import Floats
from signoff.tools.retrieval.layout import widen
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import without_figures
from signoff.tools.retrieval.values import nearness, wanted_kinds
from signoff.tools.retrieval.verdict import FOUND, by_meaning, by_words, key_weights, stress_words

CANDIDATES = 20
"""How many spans the model reads for a question. This sets the cost of a search."""
POOL = 200
"""How many spans are searched for the amount or time that a short question asks for."""

# What each signal adds to the lexical score at its best.
SENTENCE = 0.8
SENTENCE_WITH_MODEL = 4.0
VALUE = 5.0
MEANING = 5.0
PAGE_TITLE = 2.0
# What a span loses for each one that was already taken from its printed page.
SAME_PAGE_CANDIDATE = 0.25
SAME_PAGE_QUOTE = 1.2


@dataclass(frozen=True)
class Passage:
    """`text` is `pages[page_index].text[start:end]` of the document whose id is `document`."""

    document: str
    page_index: int
    page: int | None
    start: int
    end: int
    text: str
    score: float
    """Compares passages of one search only."""
    confidence: float
    """From 0 to 1: how well the passage covers what the question asks."""

    @property
    def found(self) -> bool:
        return self.confidence >= FOUND


@dataclass(frozen=True)
class Matches:
    passages: tuple[Passage, ...] = ()
    """Best first. When nothing is found, these are the nearest misses."""

    @property
    def confidence(self) -> float:
        return max((passage.confidence for passage in self.passages), default=0.0)

    @property
    def found(self) -> bool:
        return self.confidence >= FOUND


class _Hit(NamedTuple):
    position: int
    score: float
    confidence: float


def search(
    documents: Sequence[Document], question: str, *, cache: Path | None = None, subject: str = "", limit: int = 3
) -> Matches:
    """The passages that best answer a question about a subject. Indexes are kept in the folder `cache`.

    Each document that answers gets one of the `limit` places before any gets a second.
    """
    documents = list({document.id: document for document in documents}.values())
    asked = Question(question, subject)
    if not documents or not asked.terms or not (corpus := Corpus(documents, cache)):
        return Matches()
    asked.learn_acronyms(documents)
    encoder = None if asked.unspaced else load_encoder()[0]  # the model knows only English
    chosen = _choose(corpus, _rank(corpus, asked, encoder, limit), limit)
    return Matches(tuple(_quote(corpus, chosen)))


def _rank(corpus: Corpus, question: Question, encoder: Encoder | None, limit: int) -> list[_Hit]:
    """Every span is scored by its words, and the best get a closer look, which adds to their scores."""
    if encoder:
        stress_words(encoder, question)
    scores = corpus.scores(question)
    scores += VALUE * _values(corpus, question, scores)
    pool = np.arange(len(corpus)) if encoder else np.flatnonzero(scores)  # only the model finds other words
    if not (picks := _shortlist(corpus, pool.tolist(), scores, max(CANDIDATES, limit))):
        return []
    if encoder:
        likeness = encoder.likeness(question.text, [_gist(corpus, pick) for pick in picks]).astype(np.float64)
        titles = np.array([encoder.likeness(question.text, corpus.page_title(pick)).max(initial=0) for pick in picks])
        verdict = by_meaning(encoder, corpus, question, picks, likeness)
        scores[picks] += MEANING * likeness + PAGE_TITLE * titles + SENTENCE_WITH_MODEL * verdict.share
    else:
        verdict = by_words(corpus, question, picks)
        scores[picks] += SENTENCE * verdict.share
    confidence = dict(zip(picks, verdict.confidence.tolist(), strict=True))
    order = _spread(corpus, picks, scores, len(picks), SAME_PAGE_QUOTE)
    return [_Hit(pick, float(scores[pick]), confidence[pick]) for pick in order]


def _values(corpus: Corpus, question: Question, lexical: Floats) -> Floats:
    """How close each span has the kind of value that the question asks for to the question's terms."""
    near = np.zeros(len(corpus))
    if question.short and wanted_kinds(question):
        weights = key_weights(corpus, question)
        for position in np.argsort(-lexical, kind="stable")[: min(POOL, np.count_nonzero(lexical))]:
            near[position] = nearness(question, weights, corpus.text(position), corpus.spans[position].headings)
    return near


def _shortlist(corpus: Corpus, pool: list[int], scores: Floats, count: int) -> list[int]:
    """The spans that are worth a closer look: the best of all, and the best of each document."""
    pool = sorted(pool, key=lambda position: -scores[position])
    leaders: dict[str, int] = {}
    for position in pool:
        leaders.setdefault(corpus.documents[position].id, position)
    best = _spread(corpus, pool[: 10 * count], scores, count, SAME_PAGE_CANDIDATE)
    return list(dict.fromkeys(best + list(leaders.values())[:count]))


def _spread(corpus: Corpus, picks: list[int], scores: Floats, count: int, penalty: float) -> list[int]:
    """The best of `picks` in order, with a penalty for returning to a printed page."""
    left, pages, order = scores[picks], corpus.surroundings[picks], []
    for _ in range(min(count, len(picks))):
        place = int(left.argmax())
        order.append(picks[place])
        left[place] = -np.inf
        if corpus.page(picks[place]):
            left[pages == pages[place]] -= penalty
    return order


def _gist(corpus: Corpus, position: int) -> str:
    """A span under its headings, as the model reads it."""
    text = " ".join(corpus.text(position).split())
    headings = [heading for heading in corpus.spans[position].headings if heading not in text]
    return without_figures(" ".join([*headings, text]))


def _choose(corpus: Corpus, ranked: list[_Hit], limit: int) -> list[_Hit]:
    """The best hits without repeats, among them the best answer of as many documents as fit."""
    distinct: dict[tuple[str, str], _Hit] = {}
    answers: dict[str, _Hit] = {}
    for hit in ranked:
        document = corpus.documents[hit.position].id
        if distinct.setdefault((document, corpus.text(hit.position)), hit) is hit and hit.confidence >= FOUND:
            answers.setdefault(document, hit)
    return sorted(list(dict.fromkeys([*answers.values(), *distinct.values()]))[:limit], key=ranked.index)


def _quote(corpus: Corpus, hits: list[_Hit]) -> Iterator[Passage]:
    """Each hit with the context that fits, short of the text of any other."""
    taken = {hit.position: corpus.spans[hit.position] for hit in hits}
    for position, score, sure in hits:
        document, span = corpus.documents[position], taken[position]
        page, (low, high) = document.pages[span.page], corpus.room(position)
        others = [other for at, other in taken.items() if corpus.surroundings[at] == corpus.surroundings[position]]
        low = max([low, *(other.end for other in others if other.start < span.start)])
        high = min([high, *(other.start for other in others if other.start > span.start)])
        start, end = widen(page.text, span.start, span.end, low, high)
        taken[position] = span._replace(start=start, end=end)
        yield Passage(document.id, span.page, page.number, start, end, page.text[start:end], score, sure)
