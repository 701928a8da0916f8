"""A question that asks for an amount or a time is answered where one stands next to the words that it asks about."""

import re
from collections.abc import Iterator

from signoff.tools.retrieval.layout import ROW_END, sentences
from signoff.tools.retrieval.quantities import DATE, DURATION, PERCENT, YEARLY_DATE, Quantity, quantities
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import terms

REACH = 4
"""At this many terms from a value, a word of the question counts half. At three times as many it no longer counts."""

_COUNT, _MONEY = "(count)", "(money)"
_ASKS_FOR = {
    r"\bhow (?:long|soon|quickly|old|many (?:minute|hour|day|week|month|year)s)\b": {DURATION},
    r"\bhow many\b|\bnumber of\b": {_COUNT},
    r"^\W*when\b|\b(?:what|which) (?:year|date)\b": {DATE, YEARLY_DATE, DURATION},
    r"\bhow much\b|^\W*what (?:was|were)\b": {_COUNT, _MONEY, PERCENT, DURATION},
}
_CLAUSE_NUMBER = re.compile(r"(?m)^\d+(?:\.\d+)+[^\w\s%]* (?![a-z]|\d+[.,]\d)")
_YEAR = re.compile(r"(?:19|20)\d\d\b")


def wanted_kinds(question: Question) -> set[str]:
    """The kinds of value that would answer the question. Empty if it asks for none."""
    return next((kinds for asks, kinds in _ASKS_FOR.items() if re.search(asks, question.text, re.IGNORECASE)), set())


def nearness(question: Question, weights: dict[str, float], text: str, headings: tuple[str, ...]) -> float:
    """From 0 to 1: how much of the question stands how close to one value of a kind that it asks for.

    A word in the headings is `REACH` from every value, since a table names its columns only once.
    """
    kinds = wanted_kinds(question)
    # A count precedes what it counts ("40 stores"), so a word before it may well be about something else.
    head_start = REACH if kinds == {_COUNT} else 0
    above = [(head_start + REACH, term) for term in terms(" ".join(headings))]
    best = 0.0
    for before, after in _around_values(text, kinds):
        gaps = [*above, *enumerate(before, head_start), *enumerate(after)]
        held = (weight * _closeness(question.forms(term), gaps) for term, weight in weights.items())
        best = max(best, sum(held))
    return best / sum(weights.values())


def _closeness(forms: set[str], gaps: list[tuple[int, str]]) -> float:
    return max((REACH / (REACH + gap) for gap, term in gaps if term in forms), default=0.0)


def _around_values(text: str, kinds: set[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The terms before and after each value in its sentence, nearest first."""
    rows = ROW_END.split(_CLAUSE_NUMBER.sub("", text))
    for sentence in (" ".join(part.split()) for row in rows for part in sentences(row)):
        for value in quantities(sentence):
            if _kind(value) in kinds:
                before, after = terms(sentence[: value.start]), terms(sentence[value.start :])[1:]
                yield before[::-1][: 3 * REACH], after[: 3 * REACH]


def _kind(value: Quantity) -> str:
    if value.kind in (DATE, YEARLY_DATE, DURATION, PERCENT):
        return value.kind
    return _MONEY if "/" in value.kind else DATE if _YEAR.match(value.text) else _COUNT
