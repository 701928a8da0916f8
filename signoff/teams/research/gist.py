"""With no model, a cell's answer is the amount, date or name in its best statement, or else that whole statement."""

import re

from signoff.teams.research.formats.layout import line
from signoff.tools.retrieval import clauses
from signoff.tools.retrieval.quantities import COUNT, MONEY, NAME, Quantity, quantities
from signoff.tools.retrieval.question import Question

_BOUND = re.compile(
    r"(?i)(?:\b(?:up to|at (?:least|most)|(?:not? )?(?:more|less|later|fewer) than|over|under|about|around|nearly"
    r"|approximately|within|from|every|minus)\s|约|至少|最[多高低]|不?[低高少]于|不?超过|每[\w]{0,6}?|[-−(])\Z"
)
_PER = re.compile(
    r"(?i)\)?(?:\s?/\s?\w+|,? (?:per|an?|each|every) (?:calendar |business |metric )?(?!and\b)[a-z]+"
    r"| (?:month|year|annual)ly"
    r"| (?:plus|(?:ex|in)cluding) (?:VAT|tax)| (?:after|from|before|of|following) [^,;.()]{3,60}(?=[,;.]|$))*"
)
_QUALIFIED = re.compile(r"(?i)\b(?:if|unless|except|or|provided|whichever|until|but)\b|如果|除非|或")
_ASKS_LIMIT = re.compile(r"(?i)^what\b.*\b(?:cap|limit|maximum)\b")
_LAW = re.compile(r"\blaws? of (?:the )?([A-Z][\w’'-]*(?:,? (?:of |and |the )*[A-Z][\w’'-]*)*)")
_MARKS = re.compile(r"\*\*|^[-*•●#| ]+|^\(?[a-z]\) |[| ]+$")


def clause(statement: str) -> str:
    """Without its heading and its markup. An ellipsis shows where the passage held only a part of the sentence."""
    text = _MARKS.sub("", line(clauses.body(statement)))
    return f"… {text}" if re.match(r"[a-z]+\b", text) and len(text) > 100 else text


def gist(question: Question, statement: str) -> str:
    """A value stands alone only if the statement has no rival to it, does not deny it, and sets it no condition."""
    text = clause(statement)
    if NAME in question.kinds and (law := _LAW.search(text)) and re.search(r"(?i)\blaw", question.text):
        return law[1]
    if clauses.is_denial(question, text) or _QUALIFIED.search(text):
        return text
    if NAME in question.kinds:
        return _names(question, text) or text
    values = clauses.values(question, text)
    if not question.kinds and _ASKS_LIMIT.search(question.text) and not re.search(r"(?i)\b(?:times|fees|plus)\b", text):
        values = quantities(text)
        values = values if all(value.family == MONEY for value in values) else []
    if question.kinds != {COUNT} and any(value.family != COUNT for value in values):
        values = [value for value in values if value.family != COUNT]  # "$9, for at least five seats"
    if question.kinds == {COUNT}:  # "40 stores in nine countries"
        values = [value for value in values if question.held(_with_unit(text, value))]
    return _with_unit(text, values[0]) if len(values) == 1 else text


def _with_unit(text: str, value: Quantity) -> str:
    start = text.index(value.text, value.start)
    bound, end = _BOUND.search(text, 0, start), start + len(value.text)
    if value.family == COUNT:  # what it counts may take several words
        noun = re.compile(
            r"[^,;.，。；(]{0,40}?(?=[,;.，。；(]| (?:as|at|in|on|with|across|who|that|are|were)\b|$)"
        ).match(text, end)
        return text[bound.start() if bound else start : noun.end()].strip() if noun else text
    per = _PER.match(text, end)
    shown = text[bound.start() if bound else start : per.end() if per else end]
    return shown if shown.count("(") == shown.count(")") else shown.strip("()")


def _names(question: Question, text: str) -> str | None:
    """One name, or a plain list of them."""
    names = clauses.names(question, text)
    if not names or not all(name in text for name in names):
        return None
    run = text[text.index(names[0]) : text.rindex(names[-1]) + len(names[-1])]
    if text.startswith(f"The {run} ") and re.search(r"\bthe [A-Z]", text):  # one party, and then the other
        return None
    if re.search(rf"[\d(]\w* ?{re.escape(run)}", text):  # a part of an address, or a caption
        return None
    return run if re.fullmatch("(?:,|,? and|、) ?".join(map(re.escape, names)), run) else None
