"""The rows of a report's income statement, balance sheet and cash flow statement, as line items with a value a year."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from signoff.state.documents import Document
from signoff.tools.retrieval.layout import Span

GLOSSARY = tomllib.loads(Path(__file__).with_name("accounts.toml").read_text("utf-8"))
ITEMS = GLOSSARY["items"]
TITLES = {
    "income": r"statements? of (?:consolidated )?(?:income|operations|earnings|profit or loss"
    r"|comprehensive (?:income|loss))|(?:income|p&l|profit and loss) (?:statement|account)s?",
    "balance": r"balance sheets?|statements? of (?:consolidated )?financial (?:position|condition)",
    "cash": r"statements? of (?:consolidated )?cash flows?|cash flows? statements?",
}
_NUMBER = r"(?:[$€£¥] ?)?[(−-]? ?(?:[$€£¥] ?)?\d[\d,]*(?:\.\d+)?(?: ?\))?|(?:\$ ?)?[—–-]"
YEAR = re.compile(r"(?<![\d,.])(?:19|20)\d\d(?![\d%])")
_FIGURE = re.compile(r"\d,\d{3}|\d\.\d|[$€£¥] *\(?\d|(?<!\d)\d{3}(?![\d’'])")
_LABEL = re.compile(r"(?:Cash Flows?\W+\w+ Activities +)?([A-Z(][^\n:]*(?:\n *[a-z$][^\n:]*)*)\Z")
"""A row's label starts with a capital, after any heading, and may wrap."""
_SCALE = re.compile(r"(?i)\b(thousand|million|billion)s?\b")
_SQUEEZED = {kind: re.compile(title.replace(" ", "")) for kind, title in TITLES.items()}
_NO_STATEMENT = re.compile(r"supplement|information|parent|guarantor|obligor|segment|selected|summar|proforma|data$|:$")


class Statement(NamedTuple):
    head: str
    years: list[int]
    unit: str


class Row(NamedTuple):
    label: str
    printed: dict[int, str]
    values: dict[int, float]
    span: Span
    statement: Statement


@lru_cache(maxsize=64)
def line_items(document: Document) -> dict[str, Row]:
    """The line items of the document's fullest statement of each kind. Summaries and segments' tables have fewer."""
    fullest: dict[str, dict[str, Row]] = {kind: {} for kind in TITLES}
    for kind, page, start in _titles(document):
        if len(items := _items(kind, list(_printed_rows(document, page, start)))) > max(2, len(fullest[kind])):
            fullest[kind] = items
    return {item: row for items in fullest.values() for item, row in items.items()}


def _titles(document: Document) -> Iterator[tuple[str, int, int]]:
    """Each line that is a statement's title. Spaces are ignored, since a PDF may have one within a word."""
    for index, page in enumerate(document.pages):
        for word in re.finditer("Stateme|STATEME|statement|Shee|SHEE|sheet", page.text):
            start = page.text.rfind("\n", 0, word.start()) + 1
            title = "".join(page.text[start : start + 150].partition("\n")[0].lower().split())
            if word.start() - start < 60 and len(title) < 90 and not _NO_STATEMENT.search(title):
                yield from ((kind, index, start) for kind, name in _SQUEEZED.items() if name.search(title))


def _printed_rows(document: Document, page: int, start: int) -> Iterator[Row]:
    """The rows below a title that have a figure for each of the years in its head. A PDF may run several together."""
    text = document.pages[page].text[: start + 6000].replace("\xa0", " ").replace("|", " ")
    figure = _FIGURE.search(text, start)
    dated = list(YEAR.finditer(text, start, figure.start())) if figure else []
    if not figure or len(dated) < 2 or dated[-1].end() - start > 700:
        return
    top = dated[-1].end()
    lines = (YEAR.findall(line) for line in reversed(text[start:top].split("\n")))
    years = [int(year) for year in next((found for found in lines if found[1:]), [year[0] for year in dated])]
    head = text[max(0, start - 100) : figure.start()]
    scale, currency = _SCALE.search(head), re.search("[$€£¥]", text[start : top + 400])
    statement = Statement(head, years, f"{currency[0] if currency else ''} {scale[1].lower() if scale else ''}")
    for run in re.compile(rf"(?:\s+(?:{_NUMBER})){{{len(years)}}}(?= *$| +[A-Z])", re.MULTILINE).finditer(text, top):
        label = _LABEL.search(text, max(top, run.start() - 250), run.start())
        if any(
            re.fullmatch(f"#*(?:condensed)?(?:consolidated)?(?:{name.pattern})", "".join(line.lower().split()))
            for line in text[top : run.start()].split("\n")
            for name in _SQUEEZED.values()
        ):
            return
        top = run.end()
        if label:
            printed = dict(
                zip(years, (re.sub(r"[$€£¥ ]", "", each) for each in re.findall(_NUMBER, run[0])), strict=False)
            )
            values = {year: _number(each) for year, each in printed.items()} if len(printed) == len(years) else {}
            span = Span(page, label.start(1), run.end(), ())
            yield Row(" ".join(label[1].split()).strip(" .$"), printed, values, span, statement)


def _number(printed: str) -> float:
    size = float(re.sub(r"[^\d.]", "", printed) or 0)
    return -size if printed.startswith(("(", "-", "−")) else size


def _items(kind: str, rows: list[Row]) -> dict[str, Row]:
    labels = [" ".join(re.findall(r"[a-z&]+", re.sub(r"\([^)]*\)", " ", row.label.lower()))) for row in rows]
    items: dict[str, Row] = {}
    for item, known in ITEMS.items():
        places = (at for pattern in known["labels"] for at, label in enumerate(labels) if re.fullmatch(pattern, label))
        if item == "diluted_eps":  # the count of shares has the same label, and no cents
            places = (at for at in places if all(re.search(r"\.\d\d\)?$", each) for each in rows[at].printed.values()))
        if (
            known["statement"] == kind
            and (at := next((at for at in places if "liabilities and" not in labels[at]), None)) is not None
        ):
            items[item] = rows[at]
    for item in [item for item in items if ITEMS[item].get("spent")]:
        items[item] = items[item]._replace(values={year: abs(value) for year, value in items[item].values.items()})
    if items.keys() >= {"tax", "pretax_income", "net_income"}:  # the sign that takes the one profit nearer to the other
        tax, before, after = (items[item].values for item in ("tax", "pretax_income", "net_income"))
        sign = min((1, -1), key=lambda sign: sum(abs(before[year] - sign * tax[year] - after[year]) for year in tax))
        items["tax"] = items["tax"]._replace(values={year: sign * value for year, value in tax.items()})
    return items
