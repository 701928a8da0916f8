"""The figures and dates in a text, each with its unit and the precision to which it is written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from signoff.tools.retrieval.quantities import DATE, DURATION, PERCENT, YEARLY_DATE, Quantity, quantities

_SCALES = {
    name: scale
    for names, scale in {
        "thousand k 千": 1e3,
        "万 萬": 1e4,
        "million mn mm m 百万 百萬": 1e6,
        "千万": 1e7,
        "亿 億": 1e8,
        "billion bn b": 1e9,
        "trillion 万亿": 1e12,
    }.items()
    for name in names.split()
}
_DAYS = {
    name: days
    for names, days in {
        "minute 分钟": 1 / 1440,
        "hour 小时 个小时": 1 / 24,
        "day 天 日 个工作日": 1,
        "week 周": 7,
        "month 个月 個月": 365 / 12,
        "year 年": 365,
    }.items()
    for name in names.split()
}
_CURRENCIES = {
    name: currency
    for currency, names in {
        "$": "$ dollar",
        "$US": "us$ usd 美元",
        "$HK": "hk$ hkd 港元 港币",
        "$CA": "c$ ca$ cad",
        "$AU": "a$ au$ aud",
        "$SG": "s$ sgd",
        "€": "€ eur euro 欧元",
        "£": "£ gbp pound 英镑",
        "¥": "¥ ￥",
        "¥CN": "cny rmb yuan",
        "¥JP": "jpy yen 日元 円",
        "元": "元",
        "CHF": "chf franc",
        "₹": "₹ inr rupee",
    }.items()
    for name in names.split()
}
"""A bare sign, such as `$`, may be any currency that begins with it."""
_SCALE, _TIME, _CURRENCY = (
    "|".join(map(re.escape, sorted(names, key=len, reverse=True))) for names in (_SCALES, _DAYS, _CURRENCIES)
)
_PERIOD = re.compile(
    r"(?i)(?:\s?(?:/|per\s|an?\s|each\s|every\s|每)\s?(?:[a-z]+\s?(?:/|per\s|an?\s)\s?)?(hour|day|week|mo|quarter|y(?:ea)?r|annum"
    r"|[天月年])|\s(hour|dai|week|mo(?=nth)|quarter|year|annual)(?:nth)?ly)"
)
_PERIODS = {"yr": "year", "annum": "year", "annual": "year", "年": "year", "月": "mo", "天": "day", "dai": "day"}
_WORKING = re.compile(r"(?i)business|working|工作日")
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．", "0123456789.")
_MEASURE_WORD = "[名人位个個家台件次份]"
_IN_CHINESE = re.compile(
    rf"[一二两兩三四五六七八九][十百千](?:[零一二两兩三四五六七八九][十百千]?)*(?={_MEASURE_WORD})"
)
_FIGURE = re.compile(
    rf"""(?:(?P<currency>[$€£¥￥₹]|(?<![a-z])(?=[a-z]{{3}}(?![a-z])|[a-z]+\$)(?:{_CURRENCY}))\s?\(?|(?<![a-z\d])(?<!\d[.,]))
    (?P<digits>[0-9]{{1,3}}(?:(?P<mark>[,.'’])[0-9]{{3}})(?:(?P=mark)[0-9]{{3}})*(?:[.,][0-9]+)?(?![0-9])
      |[0-9]{{1,30}}(?:[.,][0-9]{{1,30}})*|(?<![a-z)])\.[0-9]{{1,30}})\)?
    (?:(?:\s?(?=[a-z]{{2}}|[^a-z])|(?(currency)\s?))(?P<scale>{_SCALE})s?(?![a-z]))?
    (?:[\s-]?(?:(?:calendar|business|working)\s)?
      (?:(?P<percent>[%％]|per\s?cent\b)|(?P<time>{_TIME})s?(?![a-z])
        |(?(currency)(?!)|(?P<money>{_CURRENCY})s?(?![a-z]|\s?\(?[0-9]))))?""",
    re.IGNORECASE | re.VERBOSE,
)
_STATED_SCALE = re.compile(
    r"(?i)\b(thousand|million|billion)s?\b|[$€£]\s?(m|bn|k)\b|(['’(]000)|(千万|百万|百萬|[千万萬亿億])(?:美|港|欧)?元"
)
_MINUS = re.compile(
    r"(?i)(?:(?:^|(?<![\d%])\s|[(|=:≈~：为為是达達约約率润潤])[-−–]|\b(?:minus|negative)\s|[负負])[$€£¥]?$"
)
"""Before a figure. The dash of a range, a compound or a list is no sign."""
_RESULT_ROW = re.compile(
    r"(?i)(?:\(loss(?:es)?\)[a-z ,]*|\b(?:net|operating|gross|total) (?:income|profit|earnings|equity))[^a-z;]*$"
)
"""Before a figure whose brackets mean a loss. Elsewhere they may mark a cost, or an aside."""
_COUNTED = re.compile(
    r" (?:staff|people|personnel|(?!(?:was|has|less|plus|gross|across|versus|thus|this)\b)[a-z]{2,}s)\b"
    rf"|{_MEASURE_WORD}"
)
_FISCAL_YEAR = re.compile(r"(?i)\bFY\s?'?(?:20)?(\d\d)\b")
_IN_WORDS = {r"\bone\b|\bsingle\b|一": 1, r"\btwice\b": 2, r"\bdozen\b": 12, r"\bfortnight\b": 14, r"\bhalf\b": 50}


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    """As it is written, without its scale or sign."""
    start: int = 0
    step: float = 1
    """The value of its last digit."""
    scale: float | None = None
    currency: str | None = None
    is_percent: bool = False
    days: float | None = None
    """For a length of time: the days in its unit."""
    per: str | None = None
    """For a rate: its period, such as "year"."""
    is_negative: bool = False
    is_bracketed: bool = False
    is_count: bool = False
    """It is followed by what it counts, as in "40 seats"."""

    def differs_in_unit(self, other: "Figure") -> bool:
        """Whether both state a currency, a period or a kind of day, and not the same."""
        ours, theirs = sorted([self.currency or "", other.currency or ""], key=len)
        if ours == "元":  # the yuan, or the dollar of Taiwan or Hong Kong
            ours = theirs if theirs in ("¥", "¥CN", "$HK") else ours
        elif theirs == "元" and ours == "¥":
            theirs = ours
        days = {bool(_WORKING.search(each.text)) for each in (self, other)}
        is_other_day = len(days) > 1 and (self.days != other.days or "calendar" in (self.text + other.text).lower())
        is_other_period = self.per and other.per and self.per != other.per
        return bool(not theirs.startswith(ours) or is_other_period or (self.days and other.days and is_other_day))

    @property
    def is_year(self) -> bool:
        return bool(re.fullmatch(r"(1[6-9]|2[01])\d\d\)?\s?年?", self.text))

    def rounds(self, exact: float) -> bool:
        """Whether this is `exact` to the last digit that it gives."""
        return abs(self.value - abs(exact)) <= self.step / 2 * (1 + 1e-9)


def dates(text: str) -> list[Quantity]:
    """Those that name a month. A year alone is a figure."""
    found = (each for each in quantities(text) if each.kind in (DATE, YEARLY_DATE))
    return [each for each in found if not re.fullmatch(r"\d{4}\s?年?", each.text)]


def without_dates(text: str) -> str:
    for date in dates(text):
        text = text.replace(date.text, " " * len(date.text), 1)
    return text


def figures(text: str, *, generous: bool = False) -> list[Figure]:
    """`generous` is for a quote: it adds each other way in which its figures can be read, and plain words for them."""
    text = _FISCAL_YEAR.sub(r"20\1", text.translate(_FULL_WIDTH))
    found = [figure for match in _FIGURE.finditer(text) for figure in [*_readings(match)][: None if generous else 1]]
    for each in quantities(text):
        is_measure = each.kind in (DURATION, PERCENT) or "/" in each.kind or each.low > 12
        if each.kind not in (DATE, YEARLY_DATE) and not re.search(r"\d", each.text) and (generous or is_measure):
            found.append(_spelled(each))
    for words in _IN_CHINESE.finditer(text):  # a count, which `quantities` takes for an ordinary word
        found += [Figure(words[0], each.low, words.start()) for each in quantities(words[0] + "元")]
    if generous:
        found += [Figure(m[0], n) for word, n in _IN_WORDS.items() if (m := re.search(word, text, re.IGNORECASE))]
    return found


def stated_scales(text: str) -> set[float]:
    """What a table's bare figures may be counted in, as in "(in millions)"."""
    return {_SCALES.get("".join(words).lower(), 1e3) for words in _STATED_SCALE.findall(text)}


def _readings(match: re.Match[str]) -> Iterator[Figure]:
    """The English reading comes first. "1.500" and "3,5" are also read as much of Europe writes them."""
    digits, currency = re.sub("['’]", "", match["digits"]), (match["currency"] or match["money"] or "").lower()
    period = _PERIOD.match(match.string, match.end())
    per = (period[1] or period[2]).lower() if period else ""
    start, end = match.span()
    before, after = match.string[max(start - 80, 0) : start], match.string[end : end + 40]
    is_bracketed = ("(" in match[0] or before.endswith("(")) and (")" in match[0] or after.startswith(")"))
    is_loss = is_bracketed and (")" in match[0] if match["percent"] else _RESULT_ROW.search(before))
    english = digits.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d\d)*(,\d{3})+(\.\d+)?|\d*\.?\d+", digits) else None
    european = re.fullmatch(r"(\d{1,3}(\.\d{3})+|\d+)(,\d\d?)?", digits) and digits.replace(".", "").replace(",", ".")
    for number in dict.fromkeys(filter(None, [english, european])) or re.findall(r"\d+", digits):
        yield Figure(
            text=match[0] if "(" in match[0] else match[0].replace(")", ""),
            value=float(number),
            start=start,
            step=10 ** -len(number.partition(".")[2]),
            scale=_SCALES.get((match["scale"] or "").lower()),
            currency=_CURRENCIES.get(currency),
            is_percent=bool(match["percent"]),
            days=_DAYS.get((match["time"] or "").lower()),
            per=_PERIODS.get(per, per) or None,
            is_negative=bool(is_loss or _MINUS.search(before)),
            is_bracketed=is_bracketed,
            is_count=not currency and bool(_COUNTED.match(after)),
        )


def _spelled(words: Quantity) -> Figure:
    value, days = (words.low + words.high) / 2, None
    if words.kind == DURATION:
        days = next((size for name, size in _DAYS.items() if name in words.text.lower()), 1)
        value = round(value / days)
    return Figure(words.text, value, words.start, is_percent=words.kind == PERCENT, days=days)
