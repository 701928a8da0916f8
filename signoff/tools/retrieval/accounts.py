"""A company's own figures, read off its financial statements and computed from them by the usual formulas.

The statements hold the whole company's figures under its accounting standard. Elsewhere a report repeats the same words
for segments and adjusted measures, which matching cannot tell apart.
"""

import re
from collections.abc import Iterator
from statistics import fmean

from simpleeval import simple_eval  # type: ignore[import-untyped, unused-ignore]

from signoff.state.documents import QUOTE_LIMIT, Document
from signoff.tools.retrieval.layout import Span
from signoff.tools.retrieval.lookup import Lookup
from signoff.tools.retrieval.question import Question, key_terms
from signoff.tools.retrieval.statements import GLOSSARY, ITEMS, TITLES, YEAR, Row, line_items
from signoff.tools.retrieval.terms import terms

MEASURES = GLOSSARY["measures"]
_NEUTRAL = """
    fy fiscal year end ended amount total net value figure number level balance sheet statement report reported
    consolidated company business group gaap unadjusted usd dollar million billion thousand percent unit ratio metric
    expense spend spent pay paid generate earn make made hold held data information shown based using according
    calculate compute give answer question much average period over during through last latest most recent s
    年度 财年 公司
"""
_TREND = """
    change growth grow grew increase decrease decline drop rise fall improve compare versus vs trend profile yoy
    consistent stable historically positive negative higher lower rate
"""
_OTHER_FIGURE = re.compile(
    r"(?i)\b(?:adjusted|non.?gaap|organic|segments?|exclud\w+|why|drove|driv\w+|caus\w+|expect\w*|forecast\w*|guidance"
    r"|quarter\w*|q[1-4]\w*|h[12]|half|which|region\w*|categor\w+)\b"
)
_WHERE_TO_LOOK = re.compile(rf"(?i).*(?:{'|'.join(TITLES.values())}|report|filing),(?= wh| how)")
_OWN_FORMULA = re.compile(r"(?i)\bdefined? .*|\bcalculate \w[^.?:]* using [^.?:]*")
_FIRM = re.compile(
    r"(?m)(?:^|/[sS]/\s?)((?:[A-Z][\w.]*,?[ \xa0](?:&[ \xa0])?){1,4}(?:LLP|L\.L\.P\.|P\.C\.|AG|GmbH))(?=\s*$)"
)


def from_accounts(question: Question, document: Document) -> Lookup | None:
    """The figure that the question asks for. If it asks for more than that, the rows that bear on it, as not sure."""
    if re.search(
        r"(?i)\b(?:who|which|name)\b.*\b(?:audit|accounting firm)|^\W*auditors?\W*$|审计(?:师|机构)", question.text
    ):
        return _auditor(document)
    mentions = list(_mentions(question.text))
    topics = [
        item for topic, items in GLOSSARY["topics"].items() if re.search(topic, question.text, re.I) for item in items
    ]
    if not (mentions or topics) or not (rows := line_items(document)):
        return None
    if mentions:
        name, unit, formulas, clause = _asked(question, mentions)
        years = sorted({int(year) for year in YEAR.findall(_OWN_FORMULA.sub("", question.text))})
        for formula in formulas:
            if answer := _evaluate(name, unit, formula, rows, years, clause):
                used = [rows[item] for item in _inputs(formula)]
                return Lookup(answer, _quotes(used), _is_all_of(question, clause, formula, used, years, document))
        topics += [item for formula in formulas for item in _inputs(formula)]
    topics += [name for _, _, name in mentions if name in ITEMS]
    used = [rows[item] for item in dict.fromkeys(topics) if item in rows]
    return Lookup("; ".join(map(_latest, used)), _quotes(used), False) if used else None


def asks_for_more(question: Question) -> bool:
    """Whether it is about a part, a variant, a cause or a forecast, which the statements do not give."""
    return _OTHER_FIGURE.search(question.text) is not None


def _mentions(text: str) -> Iterator[tuple[int, int, str]]:
    """The measures and items that a text names, in order. Of two that overlap, the longer counts."""
    text = re.sub("|".join(TITLES.values()), lambda title: " " * len(title[0]), text.lower())
    patterns = {name: each["asked"] for name, each in (ITEMS | MEASURES).items()}
    found = [
        (match.start(), -match.end(), name)
        for name, pattern in patterns.items()
        for match in re.finditer(rf"(?<![a-z])(?:{pattern})(?![a-z])", text)
    ]
    reached = 0
    for start, end, name in sorted(found):
        if start >= reached:
            reached = -end
            yield start, reached, name


def _asked(question: Question, mentions: list[tuple[int, int, str]]) -> tuple[str, str, list[str], str]:
    """The first measure's name, unit and formulas, and what else the clause that names it says."""
    text, (start, end, name) = question.text, mentions[0]
    unit, formulas = (MEASURES[name]["unit"], MEASURES[name]["formulas"]) if name in MEASURES else ("", [name])
    share = re.match(
        r"(?i)(?: \([^)]*\))? (?:(?:% )?margin|as a (?:%|percent\w*) of (?:total |net )?(?:revenues?|sales))",
        text[end:],
    )
    if share and not unit:
        name, unit, end = f"{text[start:end]} / revenue", "%", end + share.end()
        formulas = [f"({formula}) / revenue" if " " in formula else f"{formula} / revenue" for formula in formulas]
    before, after = re.split(r"[?:]|\. ", text[:start])[-1], re.split(r"[?:]|\. ", text[end:])[0]
    before = _WHERE_TO_LOOK.sub("", before)
    return name, unit, formulas, f"{before} {after}"


def _is_all_of(question: Question, clause: str, formula: str, used: list[Row], years: list[int], doc: Document) -> bool:
    """Whether the figure is all that was asked: for the whole company, by this formula, for a certain year."""
    plain = re.sub("|".join(TITLES.values()), " ", re.sub(r"\([^)]*\)", " ", clause), flags=re.IGNORECASE)
    heads = " ".join(row.statement.head for row in used)
    cover = re.search(r"(?i).*\n.*exact name of", doc.pages[0].text)
    company = re.sub(r"\W|_", "", f"{question.subject} {heads} {cover[0] if cover else doc.pages[0].text[:80]}").lower()
    rest = set(key_terms(YEAR.sub(" ", plain))) - set(terms(f"{_NEUTRAL} {_TREND}"))
    rest = {term for term in rest if not term.isdigit() and term[: max(3, len(term) - 1)] not in company}
    if rest - {term for term in rest if "的" in term} or asks_for_more(question):
        return False
    if own := _OWN_FORMULA.search(question.text):
        named = {name for _, _, name in _mentions(own[0]) if name in ITEMS}
        averages = "average" in own[0] or "mean_" not in formula
        if not (named <= set(_inputs(formula)) and averages) or "change in" in own[0]:
            return False
    # A year that ends in January or February is named after either calendar year.
    is_shifted = re.search(r"\b(?:Jan|Feb)", heads) and years and max(years) != max(used[0].statement.years)
    return not is_shifted and not re.search(r"(?i)\b(?:three|six|nine|13|26|39) (?:months|weeks)|quarter", heads)


def _inputs(formula: str) -> list[str]:
    return list(dict.fromkeys(name.removeprefix("mean_") for name in re.findall(r"[a-z_]+", formula)))


def _evaluate(name: str, unit: str, formula: str, rows: dict[str, Row], years: list[int], clause: str) -> str | None:
    """The figure for each year that was asked for, and the formula with the latest year's inputs as printed."""
    if not rows.keys() >= set(_inputs(formula)):
        return None
    used = {item: rows[item] for item in _inputs(formula)}
    first = next(iter(used.values()))
    latest, said = max(years or first.statement.years), set(terms(clause))
    averaged, is_trend = "averag" in said, bool(said & set(terms(_TREND)) - {"posit", "negat", "rate"})
    earliest = min(years) if years[1:] else latest - is_trend
    if (averaged and not years[1:]) or len({row.statement.unit.strip("$€£¥") for row in used.values()}) > 1:
        return None
    try:
        figures = {year: _value(formula, used, year) for year in range(latest, earliest - 1, -1)}
    except (KeyError, ZeroDivisionError):
        return None

    def shown(value: float) -> str:
        if unit:
            return f"{value:.1%}" if unit == "%" else f"{value:.2f}"
        number = (
            f"{abs(value):,.2f}".removesuffix(".00") if formula == "diluted_eps" else f"{round(abs(value), 2):,.10g}"
        )
        currency, _, scale = first.statement.unit.partition(" ")
        return f"{'-' * (value < 0)}{currency}{number} {scale * (formula != 'diluted_eps')}".strip()

    text = ", ".join(f"{shown(value)} ({year})" for year, value in figures.items())
    if averaged:
        text = f"{shown(fmean(figures.values()))}, the mean of {text}"
    elif is_trend and not unit and figures[earliest] > 0:
        text += f": {figures[latest] / figures[earliest] - 1:+.1%}"
    if formula in ITEMS:
        return f"{first.label}: {text}"

    def printed(match: re.Match[str]) -> str:
        row = used[match[2]]
        both = f"mean({row.printed.get(latest)}; {row.printed.get(latest - 1)})"
        return f"{row.label} {both if match[1] else row.printed[latest]}"

    return f"{name}: {text}. Computed for {latest} as {re.sub(r'(mean_)?([a-z_]+)', printed, formula)}"


def _value(formula: str, rows: dict[str, Row], year: int) -> float:
    names = {item: row.values[year] for item, row in rows.items()}
    names |= {
        f"mean_{item}": (row.values[year - 1] + names[item]) / 2
        for item, row in rows.items()
        if f"mean_{item}" in formula
    }
    return float(simple_eval(formula, names=names))


def _latest(row: Row) -> str:
    """With two columns for one year, such as a quarter and a half, the label alone is safe to show."""
    return f"{row.label} {row.printed[max(row.values)]} ({max(row.values)})" if row.values else row.label


def _quotes(rows: list[Row]) -> list[Span]:
    """As few as hold the rows, and one from each page before a second from any."""
    pages: dict[int, list[Span]] = {row.span.page: [] for row in rows}
    for span in sorted(row.span for row in rows):
        on_page = pages[span.page]
        if on_page and span.end - on_page[-1].start <= QUOTE_LIMIT:
            span = on_page.pop()._replace(end=span.end)
        on_page.append(span)
    return [spans[0] for spans in pages.values()] + [span for spans in pages.values() for span in spans[1:]]


def _auditor(document: Document) -> Lookup | None:
    """The firm that signs the auditor's report."""
    signed = [
        (" ".join(firm[1].split()), Span(index, firm.start(), firm.end(), ()))
        for index, page in enumerate(document.pages)
        for firm in _FIRM.finditer(page.text)
        if re.search(r"(?i)\baudit", page.text)
    ]
    firms = {terms(name)[0] for name, _ in signed}
    return Lookup(signed[0][0], [signed[0][1]], len(firms) == 1) if signed else None
