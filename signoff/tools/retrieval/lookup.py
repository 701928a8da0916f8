"""A question to a table is a look-up: its words name a row and a column, and the answer is where they cross."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from signoff.state.documents import QUOTE_LIMIT, Document
from signoff.tools.retrieval.layout import Span
from signoff.tools.retrieval.quantities import quantities
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import simplified, terms

MOST_ROWS = 5
"""More rows than this are a table, not an answer."""

_ROW = re.compile(r"(?m)^.* \| .*$")
_RULE = re.compile(r"[-:| ]+")
_COLUMN_FOR = {
    r"(?i)^\W*where\b|哪里": "city location place country region address site office 城市 地点 地址",
    r"(?i)^\W*when\b|何时|什么时候": "date day time year deadline 日期 时间",
    r"(?i)^\W*who\b|谁": "name owner manager contact person lead author 姓名 负责人",
    r"(?i)\bhow much\b|多少钱": "price cost fee amount 价格 金额",
}
_OVER_ROWS = re.compile(r"(?i)\b(?:total|sum|number of|how many)\b|总|合计|一共")
"""Asks for arithmetic, which a list of the rows does not answer."""
_AMOUNT = re.compile(r"[$€£¥] ?\d|\d ?%|^\d[\d.,]* [a-z]+$")


class Lookup(NamedTuple):
    """An answer that was read off one document's rows, not matched."""

    answer: str
    spans: list[Span]
    sure: bool
    """Whether it accounts for every word of the question."""


class _Crossing(NamedTuple):
    span: Span
    label: str
    column: str
    value: str
    keys: float
    """How much of the question names the row."""
    left: set[str]
    """The question's terms that nothing accounts for."""


def look_up(question: Question, document: Document, spans: Sequence[Span]) -> Lookup | None:
    """The cell that the question names, among the table rows in these spans."""
    crossings = [crossing for span in spans for crossing in _crossings(question, document, span)]
    if not crossings:
        return None
    best = min((len(each.left), -each.keys) for each in crossings)
    rows = sorted(each for each in crossings if (len(each.left), -each.keys) == best)
    first = rows[0]
    if first.left and not first.keys:
        return None
    shown = [row for row in rows if row.span.page == first.span.page and row.span.end - first.span.start <= QUOTE_LIMIT]
    shown = shown[:MOST_ROWS]
    is_one = len({row.value for row in rows}) == 1 and first.keys
    values = (
        first.value if is_one else ", ".join(f"{row.value} ({row.label})" if row.label else row.value for row in shown)
    )
    unit = re.search(r"[(（].*[)）]", first.column)
    answer = f"{values} {unit[0]}" if unit and is_one else values
    is_whole = bool(is_one) or (len(shown) == len(rows) and len({row.column for row in rows}) == 1)
    is_whole = is_whole and not (rows[1:] and _OVER_ROWS.search(question.text))
    span = first.span if is_one else first.span._replace(end=shown[-1].span.end)
    return Lookup(answer, [span], is_whole and not first.left)


def _crossings(question: Question, document: Document, span: Span) -> Iterator[_Crossing]:
    page = document.pages[span.page]
    asked = {term for term, weight in question.weights.items() if weight == 1}
    hinted = {term for asks, names in _COLUMN_FOR.items() if re.search(asks, question.text) for term in terms(names)}
    for row in _ROW.finditer(page.text, span.start, span.end):
        if _RULE.fullmatch(row[0]):
            continue
        cells, head = _cells(row[0]), page.head_at(row.start())
        names = _cells(head or row[0])
        is_pair = len(cells) == 2 and bool(_AMOUNT.search(names[-1]) or not head or not question.held(names[-1]))
        if not (head or is_pair) or (not head and not (quantities(cells[1]) or not _has_head(page.text, row.end()))):
            continue
        names = ["", ""] if is_pair else [*names, *[""] * len(cells)][: len(cells)]
        keys = {at: held for at, cell in enumerate(cells) if (held := _named(question, cell))}
        by_row = {term for held in keys.values() for term in held}
        rest = [at for at, cell in enumerate(cells) if at not in keys and cell.strip("-—")]
        fit = {at: _fit(question, names[at], by_row, hinted) for at in rest}
        if not rest or not (max(fit.values()) or (keys and len(rest) == 1)):
            continue
        around = " ".join([*span.headings[: -1 if document.format == "table" else None], *(names[at] for at in keys)])
        for at in (at for at in rest if fit[at] == max(fit.values())):
            label = next((cells[other] for other in rest if other != at), "") if at else ""
            label = names[at] if list(fit.values()).count(fit[at]) > 1 else label
            left = asked - by_row - question.held(f"{around} {names[at]} {cells[at]} {document.title or ''}")
            weight = len(by_row) + sum(_is_written(question, cells[key]) for key in keys) / 2
            place = span._replace(start=row.start(), end=row.end())
            yield _Crossing(place, label, names[at], cells[at], weight, _unexplained(question, left, row[0], names))


def _has_head(text: str, end: int) -> bool:
    """Whether a table's first row, which ends here, may be its head: that is, unless it is its only row."""
    return "|" in text[end + 1 : end + QUOTE_LIMIT].partition("\n")[0]


def _cells(row: str) -> list[str]:
    return [cell.strip(" *") for cell in row.strip().removeprefix("|").removesuffix("|").split("|")]


def _named(question: Question, cell: str) -> set[str]:
    """The question's terms in a cell, if the question names most of the cell."""
    held, own = question.held(cell), set(terms(re.sub(r"[(（].*?[)）]", "", cell)))
    covered = {word for term in held for phrase in question.phrases(term) for word in phrase}
    return held if own and 2 * len(own & covered) > len(own) else set()


def _is_written(question: Question, cell: str) -> bool:
    """To the letter, which tells "Plan A" from "Plan" and a word from its synonym."""
    return re.search(rf"(?<![a-z\d]){re.escape(simplified(cell))}(?![a-z\d])", question.text, re.IGNORECASE) is not None


def _fit(question: Question, name: str, taken: set[str], hinted: set[str]) -> float:
    """How well a column's name is what the question asks for."""
    held, own = question.held(name.replace("_", " ")) - taken, set(terms(name))
    exact = len(own.intersection(*[" ".join(held).split()]))
    return len(held) + exact / (2 * len(own) or 1) + bool(own & hinted) / 4


def _unexplained(question: Question, left: set[str], row: str, names: list[str]) -> set[str]:
    """Less the pairs of Chinese characters that only join two of the table's words."""
    written = simplified(" ".join([row, *names])) + "的"
    return {term for term in left if term.isascii() or not all(character in written for character in term)}
