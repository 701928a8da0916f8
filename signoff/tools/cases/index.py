"""Ranks cases by their words (BM25) and by their meaning. Vectors are cached by content, so none goes out of date."""

import hashlib
import math
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from signoff.tools.cases.case import Case
from signoff.tools.cases.glossary import in_english
from signoff.tools.retrieval.encoder import REPOSITORY, SETTING, Encoder, Vectors, load_encoder
from signoff.tools.retrieval.index import bm25, rarity
from signoff.tools.retrieval.terms import is_unspaced, terms

NEW_PER_SEARCH = 100  # cases encoded by one search; those that match best by words go first
_MAX_TEXT = 20_000
_K1, _B = 1.5, 0.75
_MEANING = 0.5  # its share of the score
_FLOOR = 0.2  # below this score a case is unrelated
_ENOUGH_WORDS = 0.3  # unless its words alone score this
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def rank(query: str, cases: list[Case], cache: Path | None) -> list[tuple[Case, float]]:
    """The related cases, best first, each with a score from 0 to 1."""
    query = query if len(query) <= _MAX_TEXT else query[: _MAX_TEXT // 2] + query[-_MAX_TEXT // 2 :]
    ranked = sorted(zip(cases, _by_words(query, cases), strict=True), key=lambda pair: -pair[1])
    encoder = load_encoder()[0] if cases and terms(english := in_english(query)) else None
    if encoder is None:
        return [(case, score) for case, score in ranked if score >= _FLOOR]
    wanted = encoder.encode([english])[0]
    vectors = _vectors(encoder, [case for case, _ in ranked], cache, NEW_PER_SEARCH)
    related = []
    for (case, words), rows in zip(ranked, vectors, strict=True):
        meaning = 0 if rows is None else max(float((rows.reshape(-1, len(wanted)) @ wanted).max()), 0)
        score = _MEANING * meaning + (1 - _MEANING) * words
        if score >= _FLOOR or words >= _ENOUGH_WORDS:
            related.append((case, score))
    return sorted(related, key=lambda pair: -pair[1])


def build(cases: list[Case], cache: Path) -> None:
    """Encode every case now, so that no search has to."""
    if encoder := load_encoder()[0]:
        _vectors(encoder, cases, cache, len(cases))


def duplicates(cases: list[Case]) -> Iterator[tuple[Case, Case, float]]:
    """Pairs that share most of the words of their title, symptoms and cause, with that share."""
    words = [set(_terms(f"{case.title}\n{case.symptoms}\n{case.root_cause}")) for case in cases]
    frequency = Counter(term for own in words for term in own)
    holders: dict[str, list[int]] = defaultdict(list)
    for index, own in enumerate(words):
        # Two sets that share half of their words must share one from the rarer half of each.
        rare = sorted(own, key=lambda term: (frequency[term], term))[: len(own) // 2 + 1]
        for other in sorted({other for term in rare for other in holders[term]}):
            if (share := len(own & words[other]) / len(own | words[other])) >= 0.5:
                yield cases[other], cases[index], share
        for term in rare:
            holders[term].append(index)


def _terms(text: str) -> list[str]:
    return [term for word in text.split() for term in _terms_of_word(word)]


@lru_cache(maxsize=1 << 16)
def _terms_of_word(word: str) -> list[str]:
    """`NullPointerException` and 空指针异常 both also give null, pointer and exception."""
    plain = terms(word)
    return plain + [term for term in terms(_CAMEL.sub(" ", in_english(word))) if term not in plain]


def _document(case: Case) -> Counter[str]:
    name = " ".join([case.title, *case.tags])
    findings = [*case.diagnosis_steps, *case.ruled_out, *case.evidence, *case.other_sections.values()]
    texts = [case.symptoms, case.error_log, case.root_cause, case.fix, " ".join(findings)]
    rest = [*case.environment.values(), *case.cites, *(text[:_MAX_TEXT] for text in texts)]
    return Counter(_terms(" ".join([name, name, *rest])))


def _by_words(query: str, cases: list[Case]) -> list[float]:
    """BM25, as a share of what a case with every word of the query would get."""
    documents = [_document(case) for case in cases]
    lengths = np.array([document.total() for document in documents], float) + 1
    scores, possible = np.zeros(len(cases)), 1e-9
    for term in set(_terms(query)):
        counts = np.array([document.get(term, 0) for document in documents])
        if counts.any():
            scores += bm25(counts, lengths, _K1, _B)
            possible += rarity(counts)
        elif not is_unspaced(term):  # most pairs of characters are not words, so their absence says nothing
            possible += math.log(1 + len(cases)) / (_K1 + 1)
    return [math.sqrt(score / possible) for score in scores]


def _vectors(encoder: Encoder, cases: list[Case], cache: Path | None, most_new: int) -> list[Vectors | None]:
    """For each case, the vectors of its symptoms and of its cause, end to end."""
    model = os.environ.get(SETTING) or REPOSITORY
    known, new = _load(cache), dict[str, bytes]()
    keys = []
    for case in cases:
        views = [f"{case.title}. {text}"[:1000] for text in (case.symptoms or case.error_log, case.root_cause)]
        views = [in_english(view) for view in views]
        keys.append(key := hashlib.sha256(repr((model, views)).encode()).hexdigest())
        if key not in known and len(new) < most_new:
            known[key] = new[key] = encoder.encode(views).tobytes()
    if cache and new:
        with suppress(sqlite3.Error, OSError), closing(_connect(cache)) as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
    return [np.frombuffer(known[key], np.float32) if key in known else None for key in keys]


def _load(cache: Path | None) -> dict[str, bytes]:
    """A cache that cannot be read only costs time."""
    if cache is None or not cache.exists():
        return {}
    try:
        with closing(_connect(cache)) as database:
            return dict(database.execute("SELECT key, vector FROM vectors"))
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # damaged, rather than busy
            cache.unlink(missing_ok=True)
        return {}


def _connect(cache: Path) -> sqlite3.Connection:
    cache.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(cache)
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
    return database
