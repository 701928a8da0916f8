"""Whether two passages give the same answer, different answers, or cannot be compared. In doubt it is the last."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from signoff.tools.retrieval.clauses import is_denial, names
from signoff.tools.retrieval.layout import sentences
from signoff.tools.retrieval.quantities import COUNT, DATE, NAME, PLAIN, Quantity, quantities
from signoff.tools.retrieval.question import Question, synonyms
from signoff.tools.retrieval.terms import UNSPACED, terms

_ASKS_WHY = re.compile(r"(?i)^\W*why\b|为什么")
_CONDITION = re.compile(r"(?i)\b(?:without|unless|except|only|if)\b|未经|除非")
_NUMBERING = re.compile(r"(?m)^[# ]*(?:\d\d?(?:\.\d\d?)*[.)] |\d\d?(?:\.\d\d?)+ (?=[A-Z][a-z]))")
_HEADING = re.compile(r"[^.。,，|]{1,60}")
# Words that say which one of a kind is meant: "the basic plan", "for hardware", "version 2", "专业版".
_NAMES = (
    re.compile(r"(?=(?:\b(?:the|an?|our|its|their)\s|^\W*)(?P<which>[a-z][\w-]*)\s(?P<kind>[a-z]{4,}))"),
    re.compile(r"\b(?=(?P<kind>for|in)\s(?:(?:the|an?|all)\s)?(?P<which>[a-z]+))"),
    re.compile(r"\b(?P<kind>v)(?:ersion\s)?(?P<which>\d+(?:\.\d+)*)"),
    re.compile(rf"(?P<which>[{UNSPACED}]{{2}})(?P<kind>版|型|套餐|会员|用户|地区)"),
)


class _Statement(NamedTuple):
    text: str
    held: set[str]
    """The question's terms that it holds, with its heading."""
    terms: set[str]
    values: list[Quantity]


class _Comparison(NamedTuple):
    agree: bool
    ours: str
    theirs: str


def conflict(question: str, first: str, second: str, subject: str = "") -> tuple[str, str] | None:
    """The two answers that disagree, as each passage writes them, or None."""
    compared = list(_compare(Question(question, subject), first, second))
    return None if not compared or any(each.agree for each in compared) else (compared[0].ours, compared[0].theirs)


def agree(question: str, first: str, second: str, subject: str = "") -> bool:
    """Whether the one passage bears out the other's answer. Being on the same topic is not enough."""
    return any(each.agree for each in _compare(Question(question, subject), first, second))


def _compare(question: Question, first: str, second: str) -> Iterator[_Comparison]:
    for ours, theirs in product(_answers(question, first), _answers(question, second)):
        if _same_thing(question, ours, theirs):
            if NAME in question.kinds:
                compared = _by_names(question, ours, theirs)
            else:
                compared = _by_values(question, ours, theirs)
            if (
                compared := _by_denial(question, ours, theirs, compared)
                or compared
                or _by_words(question, ours, theirs)
            ):
                yield compared


def _answers(question: Question, passage: str) -> list[_Statement]:
    """The statements that hold the most of the question, with the values that the question does not itself give."""
    given = {(value.kind, value.low, value.high) for value in quantities(question.text)}

    def values(clause: str) -> Iterator[Quantity]:
        for value in quantities(clause):  # "800 staff" and "800 people" both count employees
            is_asked = value.kind in (PLAIN, "peopl", "person", "人", "名") or question.held(value.text)
            if question.is_yes_or_no or (value.kind, value.low, value.high) not in given:
                yield value._replace(kind=COUNT) if value.family == COUNT and is_asked else value

    statements = [
        _Statement(clause, question.held(whole := f"{heading} {clause}"), set(terms(whole)), list(values(clause)))
        for heading, clause in _clauses(_NUMBERING.sub("", passage))
    ]
    most = max((_weight(question, statement.held) for statement in statements), default=0)
    return [statement for statement in statements if _weight(question, statement.held) == most and statement.terms]


def _weight(question: Question, held: set[str]) -> float:
    return sum(weight for term, weight in question.weights.items() if term in held)


def _clauses(passage: str) -> Iterator[tuple[str, str]]:
    """Each clause with the heading above it."""
    heading = ""
    headings = {line.strip() for line in passage.splitlines() if _HEADING.fullmatch(line) and not quantities(line)}
    for sentence in sentences(passage):
        if sentence in headings:
            heading = sentence
        else:
            yield from ((heading, " ".join(clause.split())) for clause in re.split("[;；]", sentence))


def _same_thing(question: Question, ours: _Statement, theirs: _Statement) -> bool:
    """Both are about what was asked, or are worded alike, and they do not name two different ones of a kind."""
    answers = [value.text for value in ours.values + theirs.values]
    answers += names(question, ours.text) + names(question, theirs.text) if NAME in question.kinds else []
    measures = set(terms(" ".join(answers)))
    our_words, their_words = ours.terms - measures, theirs.terms - measures
    alike = 2 * len(our_words & their_words) > len(our_words | their_words)
    if not (alike or 2 * _weight(question, ours.held & theirs.held) >= sum(question.weights.values()) > 0):
        return False
    our_names, their_names = _names(ours.text), _names(theirs.text)
    return not any(
        not our_names[kind] & (theirs.terms | measures) and not their_names[kind] & (ours.terms | measures)
        for kind in our_names.keys() & their_names.keys()
    )


def _names(sentence: str) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for match in (match for pattern in _NAMES for match in pattern.finditer(sentence.lower())):
        is_amount = match["which"].isalpha() and quantities(f"{match['which']} days")  # "for two years"
        if (which := terms(match["which"])) and not is_amount:
            names.setdefault(match["kind"].removesuffix("s"), set()).update(which)
    return names


def _by_values(question: Question, ours: _Statement, theirs: _Statement) -> _Comparison | None:
    """Each statement's values of the kind that answers the question, unless they speak of different dates."""
    if _ASKS_WHY.search(question.text) or (kind := _lead(question, ours)) is None or _lead(question, theirs) != kind:
        return None
    our_dates, their_dates = _of_kind(ours, DATE), _of_kind(theirs, DATE)
    if kind != DATE and our_dates and their_dates and not any(a.agrees_with(b) for a in our_dates for b in their_dates):
        return None
    pairs = list(product(_of_kind(ours, kind), _of_kind(theirs, kind)))
    return _Comparison(any(a.agrees_with(b) for a, b in pairs), pairs[0][0].text, pairs[0][1].text)


def _lead(question: Question, statement: _Statement) -> str | None:
    """The kind of the value that a statement gives as its answer: what was asked for, or else the first amount."""
    values = [value for value in statement.values if not question.kinds or value.family in question.kinds]
    counts_first = question.kinds == {COUNT}
    return (
        min(values, key=lambda value: (counts_first and value.kind != COUNT, value.kind == DATE)).kind
        if values
        else None
    )


def _of_kind(statement: _Statement, kind: str) -> list[Quantity]:
    return [value for value in statement.values if value.kind == kind]


def _by_names(question: Question, ours: _Statement, theirs: _Statement) -> _Comparison | None:
    """They agree if one's name is, or is part of, one of the other's: "Austin" and "Austin, Texas"."""
    a, b = (names(question, each.text) for each in (ours, theirs))
    if not (a and b):
        return None
    a, b = (
        (a[1:], b[1:]) if a[0] == b[0] and a[1:] and b[1:] and ours.text.startswith(a[0]) else (a, b)
    )  # whom it is about
    x, y = ([set(terms(name)) for name in each] for each in (a, b))
    is_same = any(x[0] <= name or name <= x[0] for name in y) or any(y[0] <= name or name <= y[0] for name in x)
    return _Comparison(is_same, ", ".join(a), ", ".join(b))


def _by_denial(
    question: Question, ours: _Statement, theirs: _Statement, values: _Comparison | None
) -> _Comparison | None:
    """One says yes and the other no. Beside a condition, a "not" may mean the same as its absence."""
    denials = [is_denial(question, each.text) for each in (ours, theirs)]
    implied = terms(" ".join(re.findall(r"(?<= )[A-Z][a-z]+", question.text)))  # one source names it, and one says "we"
    implied += terms("allowed permitted")  # which a ban does not repeat
    if any(question.weights[term] == 1 and term not in implied for term in ours.held ^ theirs.held):
        return None
    if denials[0] != denials[1]:
        return None if _CONDITION.search(f"{ours.text} {theirs.text}") else _Comparison(False, ours.text, theirs.text)
    return _Comparison(True, ours.text, theirs.text) if (question.is_yes_or_no or all(denials)) and not values else None


def _by_words(question: Question, ours: _Statement, theirs: _Statement) -> _Comparison | None:
    """By what each adds to the question. Two sentences that differ in one word, and only there, give two answers."""
    if question.kinds or question.is_yes_or_no or ours.values or theirs.values:
        return None
    asked = {word for term in question.weights for phrase in question.phrases(term) for word in phrase}
    a, b = (set(terms(each.text)) - asked - set(terms(question.subject)) for each in (ours, theirs))
    shared = {term for term in a if term in b or any(phrase[0] in b for phrase in synonyms(term))}
    if len(a) == len(b) == len(shared) + 1 and len(shared) <= 2 and ours.held == theirs.held:
        return _Comparison(False, ours.text, theirs.text)
    return _Comparison(True, ours.text, theirs.text) if 2 * len(shared) > min(len(a), len(b)) else None
