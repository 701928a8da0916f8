"""The passages that come closest to a question, each with the signals that the verdict weighs."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from signoff.tools.files import write_whole
from signoff.tools.retrieval import clauses
from signoff.tools.retrieval.corpus import Corpus
from signoff.tools.retrieval.encoder import MULTILINGUAL, RERANKER, Encoder, Vectors, load_encoder
from signoff.tools.retrieval.index import Floats, rarity
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import simplified, terms, without_figures

POOL, SHORTLIST, FINALISTS = 60, 12, 6
"""How many spans are searched for a value, read whole by the reranker, and read sentence by sentence."""
SMALL, LARGE = 60, 4000
"""Up to this many spans, all of a document is encoded: in the question's language, and in another."""
WINDOW = 300
"""Bytes of text to a vector."""
ATTACHED = 0.7
"""What a match counts in an exhibit to a long document, which is often another document altogether."""
NEAR = 16
"""How many terms may lie between the first and the last of a question's, if they are to be read together."""
KEY_RARITY = 4.0
"""From this rarity, that of one span in fifty, a term is a whole key term. Commoner ones are part of one."""

Mode = Literal["question", "claim", "foreign", "across", "words"]
"""An English question or claim; both sides in one other language; in two languages; or no model."""


@dataclass
class Candidate:
    position: int
    statement: str
    """The sentence or row of the span that comes closest."""
    signals: dict[str, float]
    """More is better in each."""

    @property
    def can_answer(self) -> bool:
        return bool(self.signals["plain"] and self.signals["has_value"])


@dataclass(frozen=True)
class Models:
    mode: Mode
    encoder: Encoder | None = None
    reranker: Encoder | None = None
    notice: str | None = None
    """Why there are none."""

    @classmethod
    def load(cls, question: Question, same_language: bool) -> "Models":
        if not same_language or question.language != "english":
            encoder, notice = load_encoder(MULTILINGUAL)
            return cls("words", notice=notice) if notice else cls("foreign" if same_language else "across", encoder)
        encoder, notice = load_encoder()
        reranker, notice = (None, notice) if notice else load_encoder(RERANKER)
        return (
            cls("words", notice=notice)
            if notice
            else cls("claim" if question.is_claim else "question", encoder, reranker)
        )


def candidates(corpus: Corpus, question: Question, models: Models, limit: int) -> list[Candidate]:
    """Narrows the spans down in three steps, each with a costlier look at fewer of them."""
    weights, words = key_weights(corpus, question), corpus.scores(question)
    telling = [term for term, weight in question.weights.items() if weight == max(question.weights.values())]
    if not models.encoder and not any(corpus.count(question, term).any() for term in telling):
        return []
    order = words.copy()
    for position in _best(corpus, words, POOL) if question.kinds and question.short else ():
        order[position] += 3 * _nearness(question, weights, clauses.statements(corpus.text(position)))
    order /= order.max() or 1
    meaning = _meaning(corpus, question, models)
    order = order + (4 if models.mode == "across" else 1) * meaning
    order *= np.where(corpus.attached, ATTACHED, 1)
    picks = _best(corpus, order, max(SHORTLIST, limit), limit)
    relevance = np.zeros(len(corpus))
    if models.reranker:
        relevance[picks] = models.reranker.relevance(question.plain, [_under_headings(corpus, pick) for pick in picks])
        narrowed = np.zeros(len(corpus))
        narrowed[picks] = order[picks] + (relevance[picks] + 20) / 12
        picks = _best(corpus, narrowed, max(FINALISTS, limit), limit)
    elif models.mode == "foreign":
        picks = _best(corpus, order, max(FINALISTS, limit), limit)
    total = sum(weights.values())
    known = sum(weight for term, weight in weights.items() if corpus.count(question, term).any()) / total
    parts = clauses.parts(question, [each for pick in picks for each in clauses.statements(corpus.text(pick))])
    found = [_judged(corpus, question, models, weights, pick, parts) for pick in picks]
    for each in found:
        each.signals |= {
            "bm25": float(words[each.position] / (words.max() or 1)),
            "span_relevance": float(relevance[each.position]) / 10,
            "in_document": known,
            "main_text": float(not corpus.attached[each.position]),
            "small": float(len(corpus) <= SMALL),
        }
    return found


def key_weights(corpus: Corpus, question: Question) -> dict[str, float]:
    """From 0 to 1 for each term: how well it tells the passage that answers from the rest of the documents."""
    key = min(KEY_RARITY, rarity(np.zeros(len(corpus))))
    counts = {term: corpus.count(question, term) for term in question.weights}
    weights = {term: weight * min(1.0, rarity(counts[term]) / key) for term, weight in question.weights.items()}
    # Documents shorten and vary names, so beside other terms a name tells no more than its commonest word.
    # In a claim a name says whom it is about, and the document may call them something else.
    if weights.keys() - {term for name in question.names for term in name}:
        for name in question.names:
            least = min(weights[term] for term in name)
            is_role = question.is_claim or (not question.short and least < 1)
            weights |= dict.fromkeys(name, min(least, 0.1) if is_role else least)
    return weights


def _best(corpus: Corpus, scores: Floats, count: int, documents: int = 0) -> list[int]:
    """The best spans with a score, at most two of a printed page, and the best of each of as many `documents`."""
    picks, on_page, leaders = list[int](), dict[int, int](), dict[str, int]()
    for position in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)].tolist():
        page = corpus.surroundings[position]
        on_page[page] = on_page.get(page, 0) + 1
        if len(picks) < count and (on_page[page] <= 2 or len(corpus) <= SMALL or not corpus.page(position)):
            picks.append(position)
        if len(leaders) < documents:
            leaders.setdefault(corpus.documents[position].id, position)
    return list(dict.fromkeys([*picks, *leaders.values()]))


def _nearness(question: Question, weights: dict[str, float], statements: list[str]) -> float:
    texts = [clauses.body(statement) for statement in statements if question.held(statement)]
    near = (
        clauses.nearness(question, weights, text, value) for text in texts for value in clauses.values(question, text)
    )
    return max(near, default=0.0)


def _stretches(question: Question, statement: str) -> list[set[str]]:
    """For each of the question's terms in a statement, those that follow it closely."""
    places = question.places(statement)
    return [{term for at, term in places if start <= at <= start + NEAR} for start, _ in places] or [set()]


def _judged(
    corpus: Corpus, question: Question, models: Models, weights: dict[str, float], position: int, parts: set[str]
) -> Candidate:
    """The span's best statement, and what speaks for it."""
    text, headings = corpus.text(position), corpus.spans[position].headings
    above, total = question.held(" ".join(headings)), sum(weights.values())

    def share(held: set[str]) -> float:
        return sum(weights[term] for term in held) / total

    def by_words(statement: str) -> Candidate:
        held, exact = question.held(statement), set(terms(statement))
        signals = {
            "share": share(held | above),
            "own_share": share(held),
            "exact": share({term for term in held if exact.issuperset(term.split())}),
            "complete": 1 - max((weights[term] for term in weights.keys() - held - above), default=0),
            "together": max(share(window | above) for window in _stretches(question, statement)),
            "near_value": _nearness(question, weights, [statement]),
            "has_value": float(statement not in parts and not clauses.lacks_value(question, statement)),
            "plain": float(not clauses.is_decoy(question, statement, headings)),
        }
        return Candidate(position, statement, signals)

    def promise(each: Candidate) -> float:
        signals = each.signals
        words = signals["share"] + signals["own_share"] / 4 + signals["near_value"] / 2 + each.can_answer
        return words + 2 * signals.get("likeness", 0) + signals.get("relevance", 0)

    options = sorted(map(by_words, clauses.statements(text)), key=promise, reverse=True)
    is_wordless = not options[0].signals["own_share"] or models.mode == "across"
    options = options[: 8 if is_wordless else 2 if models.reranker and len(corpus) > SMALL else 3]
    for each in options:
        said = simplified(": ".join([*(line for line in headings[-1:] if line not in each.statement), each.statement]))
        if models.encoder:
            each.signals["likeness"] = float(models.encoder.likeness(question.plain, [said])[0])
        if models.reranker:
            each.signals["relevance"] = float(models.reranker.relevance(question.plain, [said])[0]) / 10
    best, in_span = max(options, key=promise), question.held(text) | above
    best.signals |= {
        "span_share": share(in_span),
        "span_terms": min(1.0, share(in_span) * total / 4),
        "heading": share(above),
    }
    if models.mode == "across" and models.encoder:
        best.signals["span_likeness"] = float(models.encoder.likeness(question.text, _windows(corpus, position)).max())
    return best


def _under_headings(corpus: Corpus, position: int) -> str:
    """A span as a model reads it. A table's figures cost it much and tell it little."""
    text = " ".join(corpus.text(position).split())
    text = " ".join([*(heading for heading in corpus.spans[position].headings if heading not in text), text])
    return without_figures(text) if corpus.figures[position] > 0.9 else text


def _windows(corpus: Corpus, position: int) -> list[str]:
    """A span's statements in runs that are short enough for one vector each, under their heading."""
    runs: list[str] = []
    for statement in clauses.statements(corpus.text(position)):
        if runs and len(f"{runs[-1]}{statement}".encode(errors="replace")) <= WINDOW:
            runs[-1] += f" {statement}"
        else:
            runs.append(statement)
    heading = "".join(corpus.spans[position].headings[-1:])
    runs = [simplified(run if heading in run else f"{heading}: {run}") for run in runs]
    return [without_figures(" ".join(runs))] if corpus.figures[position] > 0.9 else runs


def _meaning(corpus: Corpus, question: Question, models: Models) -> Floats:
    """For each span, the best cosine of a part of it with the question. Zero where it would take too long."""
    best = np.zeros(len(corpus))
    if models.encoder and len(corpus) <= (LARGE if models.mode == "across" else SMALL):
        asked = models.encoder.encode([question.text])[0]
        for document in corpus.sources:
            own = [position for position, owner in enumerate(corpus.documents) if owner is document]
            windows = [(position, window) for position in own for window in _windows(corpus, position)]
            vectors = _vectors(corpus, models, [window for _, window in windows])
            np.maximum.at(best, [position for position, _ in windows], (vectors @ asked).clip(min=1e-3))
    return best


def _vectors(corpus: Corpus, models: Models, windows: list[str]) -> Vectors:
    """Stored beside the document's index."""
    assert models.encoder
    name = f"{hashlib.sha256(ascii([bool(models.reranker), windows]).encode()).hexdigest()}.npy"
    with suppress(OSError, ValueError, EOFError):  # absent or damaged
        if corpus.cache and len(stored := np.load(corpus.cache / name)) == len(windows):
            return np.asarray(stored, np.float32)
    vectors, file = models.encoder.encode(windows), io.BytesIO()
    np.save(file, vectors)
    with suppress(OSError):
        if corpus.cache:
            write_whole(corpus.cache / name, file.getvalue())
    return vectors
