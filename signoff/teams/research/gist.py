"""With no model, the answer is the sentence or table column of the best quote that is closest to the question."""

import re
from itertools import dropwhile, pairwise, takewhile

from signoff.state.documents import Evidence
from signoff.teams.research.formats.layout import line, unwrap
from signoff.tools.retrieval.layout import sentences
from signoff.tools.retrieval.terms import terms

_HEADING = re.compile(r"(?![-•] )#* ?(?:(?:\w+ )?\d[\d.]*\W+)?[^\d.?!:;|。？！：；，]{1,60}")
"""A short line that is no list item, and has no punctuation or figure but its own number."""
_ASKS_FOR_FIGURE = re.compile(r"\bhow (many|much|long|often)\b|\bwhen\b|多少|多久|几|何时|哪年|什么时候", re.IGNORECASE)
_AMOUNT = re.compile(r"[$€£¥] ?\d|\d ?%")


def gist(question: str, evidence: Evidence) -> str:
    """Of sentences that are equally close, the first wins: later ones tend to qualify it."""
    said = [sentence for row in unwrap(evidence.quote).split("\n") for sentence in sentences(row)]
    best = max(said, key=lambda sentence: _closeness(question, sentence))
    return line(_column(question, best, evidence) or re.sub(r"\*\*(.+?)\*\*", r"\1", best).strip("| "))


def _closeness(question: str, sentence: str) -> tuple[bool, int, bool]:
    """A heading only names the topic. Two of the question's words in their order count as a third."""
    asked, said = terms(question), terms(sentence)
    shared = len({*asked} & {*said}) + len({*pairwise(asked)} & {*pairwise(said)})
    gives_figure = bool(_ASKS_FOR_FIGURE.search(question) and re.search(r"\d", sentence))
    return bool(said) and not _HEADING.fullmatch(sentence), shared, gives_figure


def _column(question: str, best: str, evidence: Evidence) -> str | None:
    """Where the question names a table's column, the answer is in it: in the row that it names, or else in each."""
    if " | " not in best:
        return None
    lines = dropwhile(lambda row: row.count(" | ") < best.count(" | "), evidence.quote.split("\n"))
    rows = list(takewhile(lambda row: "|" in row, lines))
    head = evidence.columns or rows.pop(0)
    names = _cells(head)
    at = max(range(len(names)), key=lambda at: _shared(question, names[at]))
    if at == 0 or _AMOUNT.search(head):  # a list of names and values has no head
        return None
    filled = [cells for cells in map(_cells, rows) if at < len(cells) and cells[at].strip("-:")]
    wanted = [cells for cells in filled if _shared(question, cells[0])] or filled
    values = ", ".join(f"{cells[at]} ({cells[0]})" if cells[0] else cells[at] for cells in wanted)
    return f"{names[at]}: {values}" if values else None


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.removeprefix("|").split("|")]


def _shared(question: str, text: str) -> int:
    return len({*terms(question)} & {*terms(text)})
