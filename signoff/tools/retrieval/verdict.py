"""Whether a passage answers a question: how much of it one sentence holds, in words and in meaning."""

import re
from typing import NamedTuple

import numpy as np

from signoff.tools.retrieval.corpus import Corpus, rarity
from signoff.tools.retrieval.encoder import Encoder
from signoff.tools.retrieval.index import Floats, Texts
from signoff.tools.retrieval.layout import sentences
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import terms, without_figures

FOUND = 0.5
KEY_RARITY = 4.0
"""From this rarity, that of one span in fifty, a term is a whole key term. Commoner ones are part of one."""
SENTENCE_WORDS = 40
"""Words further apart than this do not count as being in one sentence."""

# With the model, a sentence's share of the key terms and its cosine with the question must add up to this.
FOR_A_CLAIM = 1.0
FOR_A_QUESTION = 0.75
WHOLE_QUESTION = 3.0
"""This many key terms are all of a question, since no answer repeats a long one. Every term of a claim counts."""
ON_TOPIC = 0.25
"""Below this cosine, shared words count for less: they are used in another sense."""
SYNONYM = (0.4, 0.9)
"""Between these cosines, a word goes from counting for nothing to counting as the one that was asked for."""
SYNONYMS_UP_TO = 12
"""A question of more terms than this does not hang on one of them, so no synonyms are sought."""

# By words alone, a sentence must hold this share of the key terms.
OF_A_CLAIM = 0.35
OF_A_QUESTION = {4: 0.5, 6: 0.21}
"""By the question's number of terms."""
ENOUGH = 1.25
"""This many key terms do for a question of any length."""
OF_PAIRS = 0.38
"""Where terms are pairs of characters, and a whole span counts as one sentence."""

_WORD = re.compile(r"[a-z]{3,}")


class Verdict(NamedTuple):
    """One value for each of the spans that were judged."""

    share: Floats
    """Of the question's key terms, in the span's best sentence."""
    confidence: Floats
    """From 0 to 1, and `FOUND` where a span has just what is needed."""


def by_words(corpus: Corpus, question: Question, picks: list[int]) -> Verdict:
    weights = key_weights(corpus, question)
    asked = sum(weights.values())
    held = np.array([_held(question, weights, _statements(corpus, question, pick)).max() for pick in picks])
    if question.unspaced:
        needed = OF_PAIRS * asked
    elif question.is_claim:
        needed = OF_A_CLAIM * asked
    else:
        needed = min(ENOUGH, asked * np.interp(len(weights), list(OF_A_QUESTION), list(OF_A_QUESTION.values())))
    return Verdict(held / asked, _confidence(held / needed))


def by_meaning(encoder: Encoder, corpus: Corpus, question: Question, picks: list[int], likeness: Floats) -> Verdict:
    """`likeness` is the cosine between the question and each whole span."""
    weights = key_weights(corpus, question)
    asked = sum(weights.values())
    held, best = np.zeros(len(picks)), []
    for place, pick in enumerate(picks):
        statements = _statements(corpus, question, pick)
        amounts = _held(question, weights, statements, encoder if len(weights) <= SYNONYMS_UP_TO else None)
        held[place] = amounts.max()
        best.append(without_figures(statements[amounts.argmax()]))
    meaning = (likeness + encoder.likeness(question.text, best)).clip(min=0) / 2
    whole, needed = (asked, FOR_A_CLAIM) if question.is_claim else (min(asked, WHOLE_QUESTION), FOR_A_QUESTION)
    words = np.minimum(1, held / whole) * np.minimum(1, meaning / ON_TOPIC)
    return Verdict(held / asked, _confidence((words + meaning) / needed))


def stress_words(encoder: Encoder, question: Question) -> None:
    """Weigh a short question's words by how much of its meaning they carry: "parking policy" is about parking."""
    words = {term: word for term, word in _words(question.text).items() if question.weights.get(term) == 1}
    if words and question.short:
        likeness = encoder.likeness(question.text, list(words.values())).clip(min=0.05)
        question.weights |= zip(words, ((likeness / likeness.max()) ** 2).tolist(), strict=True)


def key_weights(corpus: Corpus, question: Question) -> dict[str, float]:
    """From 0 to 1 for each term: how well it tells the passage that answers from the rest of the documents."""
    key = min(KEY_RARITY, rarity(np.zeros(len(corpus))))
    weights = {
        term: weight * min(1.0, rarity(corpus.count(question, term)) / key) for term, weight in question.weights.items()
    }
    # Documents shorten and vary names, so beside other terms a name tells no more than its commonest word.
    # In a long question a name mostly says whom it is about, and counts only where all of its words are rare.
    if weights.keys() - {term for name in question.names for term in name}:
        for name in question.names:
            least = min(weights[term] for term in name)
            weights |= dict.fromkeys(name, least if question.short or least == 1 else 0.0)
    return weights


def _held(
    question: Question, weights: dict[str, float], statements: list[str], encoder: Encoder | None = None
) -> Floats:
    """The weight of the terms that each statement holds. With the model, a word of like meaning holds part of one."""
    texts = Texts.of(statements)
    holds = np.array([question.count(term, texts) > 0 for term in weights], np.float64).T
    if encoder:
        spelled = _words(question.text)
        are_words = [term in spelled for term in weights]  # one number or code is no synonym of another
        wanted = encoder.encode([spelled[term] for term in weights if term in spelled])
        for row, statement in zip(holds, statements, strict=True):
            nearest = (encoder.encode(list(_words(statement).values())) @ wanted.T).max(0, initial=0)
            row[are_words] = np.maximum(row[are_words], np.interp(nearest, SYNONYM, (0, 1)))
    held: Floats = holds @ np.array(list(weights.values()))
    return held


def _confidence(multiple: Floats) -> Floats:
    """From a multiple of what an answer needs."""
    return multiple**3 / (1 + multiple**3)


def _statements(corpus: Corpus, question: Question, position: int) -> list[str]:
    """The span or its sentences, each under the span's headings."""
    text = corpus.text(position)
    parts = [text] if question.unspaced else [part for sentence in sentences(text) for part in _stretches(sentence)]
    return ["\n".join([*corpus.spans[position].headings, part]) for part in parts]


def _stretches(sentence: str) -> list[str]:
    """A sentence, or overlapping parts of one that runs on. A table's row stays whole."""
    words, step = sentence.split(), SENTENCE_WORDS // 2
    if "|" in words:
        return [sentence]
    return [" ".join(words[start : start + SENTENCE_WORDS]) for start in range(0, max(1, len(words) - step), step)]


def _words(text: str) -> dict[str, str]:
    """A word for each term, since the model cannot read stems."""
    return {term: word for word in _WORD.findall(text.lower()) for term in terms(word)}
