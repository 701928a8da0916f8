"""The amounts, lengths of time and dates in a sentence, each as the range of values that its wording allows."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from signoff.tools.retrieval.terms import UNSPACED, is_unspaced, terms

DATE, YEARLY_DATE, DURATION, PERCENT, PLAIN = "(date)", "(yearly date)", "(duration)", "(percent)", "(plain)"
COUNT, MONEY, NAME = "(count)", "(money)", "(name)"


class Quantity(NamedTuple):
    kind: str
    """One of the constants above, a currency with its period, or the thing counted. Only equal kinds compare."""
    low: float
    high: float
    text: str
    start: int
    at_least: bool = False

    @property
    def family(self) -> str:
        """Its kind as a question asks for it: any currency is `MONEY`, and anything counted a `COUNT`."""
        if self.kind in (DATE, YEARLY_DATE, DURATION, PERCENT):
            return self.kind
        return MONEY if "/" in self.kind else DATE if re.match(rf"{_YEAR}\b", self.text) else COUNT

    def agrees_with(self, other: "Quantity") -> bool:
        if self.at_least != other.at_least:
            bound, value = (self, other) if self.at_least else (other, self)
            return value.high >= bound.low
        return self.low <= other.high * (1 + 1e-9) and other.low <= self.high * (1 + 1e-9)


def _table(rows: dict[str, float]) -> dict[str, float]:
    return {name: value for names, value in rows.items() for name in names.split()}


_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_SPELLED |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
_SCALES = _table(
    {"十": 10, "hundred 百": 100, "thousand k 千": 1e3, "万 萬": 1e4, "million mn 百万": 1e6, "千万": 1e7}
    | {"亿 億": 1e8, "billion bn": 1e9, "trillion 万亿": 1e12}
)
_DAYS = _table(
    {"second 秒": 1 / 86400, "minute 分钟 分鐘": 1 / 1440, "hour 小时 个小时 小時": 1 / 24, "day 天 日": 1}
    | {"week 周 星期 个星期": 7, "month 个月 個月": 30, "year 年": 365}
)
_CURRENCIES = {"$": "$", "usd": "$", "dollar": "$", "美元": "$", "€": "€", "eur": "€", "euro": "€", "欧元": "€"}
_CURRENCIES |= {"£": "£", "gbp": "£", "¥": "¥", "￥": "¥", "cny": "¥", "rmb": "¥", "yuan": "¥", "元": "¥"}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (9, 4, 3)}


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_YEAR = r"(?P<year>(?:1[6-9]|20)\d\d)"
_MONTH = rf"\b(?P<month>{_any_of(_MONTH_NUMBERS)})\b\.?"
_DAY = r"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?(?!\d)"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"{_DAY}(?P<either>[-/.])(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"{_YEAR}\s?年(?:\s?(?P<month>\d\d?)\s?月(?:\s?{_DAY}\s?[日号])?)?",
        rf"{_MONTH}\s{_DAY},?\s{_YEAR}",
        rf"(?:{_DAY}\s(?:of\s)?)?{_MONTH},?\s{_YEAR}",
        rf"{_DAY}\s(?:of\s)?{_MONTH}",
        rf"{_MONTH}\s{_DAY}",
        rf"(?:\b(?:in|for|of|since|until|during|year|fiscal|q[1-4])\s|\bfy\s?|\bthe\s|^){_YEAR}(?![.,]?\d)",
    )
]
_DIGITS = r"\d{1,15}(?:,\d{3}){0,5}(?:\.\d{1,9}|,\d\d?)?(?![.,]?\d)"
_WORDS = rf"\b(?:{_any_of(_SPELLED)})(?:[- ](?:{_any_of(_SPELLED)}))?\b"
_AMOUNT = re.compile(
    rf"""(?P<hedge>(?:\b(?:about|around|approximately|roughly|nearly|almost)|约|約|~)\s?)?
    (?P<floor>(?:\b(?:over|more\sthan|at\sleast)|超过|至少)\s?)?
    (?P<shown>(?:(?P<currency>[$€£¥￥]|\b(?:usd|eur|gbp|cny|rmb))\s?|(?<![a-z\d.]))
      (?P<low>{_DIGITS}|{_WORDS}|[{"".join(_HAN_DIGITS)}十][{"".join(_HAN_DIGITS)}十百千]{{0,8}})(?:\s\(\d+\))?[⁰¹²³⁴-⁹]*
      (?:\s?(?:[-–~至到]|to)\s?[$€£¥]?(?P<high>{_DIGITS}))?
      (?:\s?(?P<scale>{_any_of(_SCALES)}|(?(currency)[mb]|(?!)))(?![a-z]))?
      (?:[\s-]?(?:calendar\s)?
        (?P<unit>(?![$€£¥￥]\(?\d)(?(currency)(?![$€£¥￥]))
          (?:[%％]|per\s?cent|(?:{_any_of(_DAYS | _CURRENCIES)})s?(?![a-z])|个工作日|[a-z]+|[{UNSPACED}])))?)""",
    re.IGNORECASE | re.VERBOSE,
)
_PERIOD = re.compile(r"(?i)(?:\b(?:per|an?|each|every)\s|[/每]\s?)(hour|day|week|mo|y(?:ea)?r|[天月年])")
_PERIOD_ADVERB = re.compile(r"(?i)\b(hour|week|mo|year|annual)(?:nth)?(?:ly\b|(?<=annual)\b)")
_CLAUSE_NUMBER = re.compile(
    r"^[# ]*(?:\d\d?(?:\.\d\d?)*[.)] |\d\d?(?:\.\d+)+[^\w\s%]* (?=[A-Z][a-z]))|\(\d\) (?=[A-Z])"
)
_LABEL = re.compile(r"(?i)(?:\b(?:section|clause|article|page|table|figure|note|item|no\.|version)\s|[#§第])$")


def quantities(sentence: str) -> list[Quantity]:
    found: list[Quantity] = []
    rest = _CLAUSE_NUMBER.sub(lambda match: "\0" * len(match[0]), sentence)
    for pattern in _DATES:
        found += map(_date, pattern.finditer(rest))
        rest = pattern.sub(lambda match: "\0" * len(match[0]), rest)
    return sorted([*found, *_amounts(rest)], key=lambda quantity: quantity.start)


def _date(match: re.Match[str]) -> Quantity:
    parts = match.groupdict()
    name = (parts.get("month") or "0").casefold()
    month = int(name) if name.isdigit() else _MONTH_NUMBERS.get(name, 0)
    year, day = int(parts.get("year") or 0), int(parts.get("day") or 0)
    ends = [100 * (month or 1) + (day or 1), 100 * (month or 12) + (day or 31)]
    if parts.get("either"):  # 03/04/2025 is read both ways
        ends = [100 * first + second for first, second in ((month, day), (day, month)) if first <= 12] or ends
    low, high = 10_000 * year + min(ends), 10_000 * year + max(ends)
    shown = match[0] if month else match.string[match.start("year") : match.end()]
    return Quantity(DATE if year else YEARLY_DATE, low, high, shown, match.start())


def _amounts(sentence: str) -> Iterator[Quantity]:
    for match in _AMOUNT.finditer(sentence):
        kind, shown = _kind(match, sentence)
        ordinary_word = match["low"].lower() == "one" or (is_unspaced(match["low"]) and len(kind) == 1)
        if _LABEL.search(sentence, max(0, match.start() - 10), match.start()) or (ordinary_word and kind != DURATION):
            continue
        scale = (_SCALES | {"m": 1e6, "b": 1e9}).get((match["scale"] or "").lower())
        low, high = sorted([_number(match["low"]), _number(match["high"] or match["low"])])
        slack = 0.1 * high if match["hedge"] else 0.0
        if scale:  # "1.2 billion" is rounded
            slack = max(slack, 0.5 / 10 ** len(match["low"].partition(".")[2]))
        size = scale or 1.0
        if kind == DURATION:
            size *= _DAYS[match["unit"].lower().removesuffix("s")]
            slack = max(slack, 0.034 * high if size == _DAYS["month"] else 0)  # a month has 30 or 31 days
        yield Quantity(kind, (low - slack) * size, (high + slack) * size, shown, match.start(), bool(match["floor"]))


def _kind(match: re.Match[str], sentence: str) -> tuple[str, str]:
    """What an amount measures, and its wording without a following word that is no unit."""
    unit = (match["unit"] or "").lower().removesuffix("s")
    bare = sentence[match.start("shown") : match.start("unit")].rstrip(" -") if unit else match["shown"]
    if currency := _CURRENCIES.get((match["currency"] or unit).lower()):
        period = _PERIOD.search(sentence, match.end("low")) or _PERIOD.search(sentence)
        period = period or _PERIOD_ADVERB.search(sentence)
        name = period[1].lower() if period else ""
        per = {"yr": "year", "annual": "year", "年": "year", "月": "mo", "天": "day"}.get(name, name)
        return f"{currency}/{per}", match["shown"] if unit in _CURRENCIES else bare
    if unit in _DAYS:
        return DURATION, match["shown"]
    if unit in ("%", "％") or unit.replace(" ", "") == "percent":
        return PERCENT, match["shown"]
    counted = "".join(terms(match["unit"] or ""))
    return (counted, match["shown"]) if counted else (PLAIN, bare)


def _number(text: str) -> float:
    if text[0].isdigit():
        return float(re.sub(r",(?=\d{3})", "", text).replace(",", "."))
    if text[0] not in _HAN_DIGITS and text[0] not in _SCALES:
        return sum(_SPELLED.get(word, 0) for word in re.split("[- ]", text.lower()))
    total, digit = 0.0, 0
    for character in text:
        if character in _HAN_DIGITS:
            digit = _HAN_DIGITS[character]
        else:
            total, digit = total + (digit or 1) * _SCALES[character], 0
    return total + digit
