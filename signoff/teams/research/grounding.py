"""Whether each figure, date and name that a model wrote is in its quotes, or comes from a formula over them.

This is a check of presence. Whether the figure is the one that was asked for is the checker's to judge.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

from signoff.state.documents import Evidence
from signoff.teams.research.figures import Figure, dates, figures, stated_scales, without_dates
from signoff.teams.research.formats.layout import line
from signoff.teams.research.state import Calculation
from signoff.tools.retrieval.quantities import Quantity
from signoff.tools.retrieval.terms import simplified

_MOST_ROUNDING = 0.05
"""How far a quoted figure may be rounded: 1.4 billion is not "1 billion"."""
_HEDGED = re.compile(r"(?i)(?:\b(?:about|around|approx\w*\.?|roughly|nearly|almost|some)|[~≈约約])\s?$")
_COMPARED = re.compile(r"(?i)(?:\b(?:than|above|below|over|under|exceeds?|least|most|not)|[于过])\s?$")
_DOWNWARD = re.compile(
    r"(?i)(?<!\()\b(?:los[st]|deficit|negative|minus|de(?:creas|clin)|drop|f[ae]ll|down|lower|less|fewer|below|short"
    r"|reduc|shr[aiu]nk|contract(?:ed|ion)|cut|outflow|used|spent|discount)|[亏虧损損降减減跌负負少低]"
)
"""Words that stand for a minus sign."""
_REPEATED = re.compile(r"(?i)\b(?:the|for) $")
_REFERENCE = re.compile(
    r"(?i)(?:\b(?:section|clause|article|page|p\.|table|note|item|exhibit|form|version)|[#§第])\s?$"
)
_CLAUSE = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_NUMBERED = re.compile(rf"(?i)(?:\b(?:section|clause|article|exhibit)|§)\s?{_CLAUSE.pattern}|第\s?\d+\s?条")
_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏ"
_WORD = re.compile(rf"[{_LETTERS}][{_LETTERS}0-9]*")
_CAPITALISED = re.compile(rf"(?<![{_LETTERS}0-9'’-])[A-ZÀ-ÖØ-Þ][{_LETTERS}0-9]+")
_CHINESE = re.compile(r"[\u3040-\u9fff]")
_NAME = re.compile(rf"{_CAPITALISED.pattern}(?: [A-ZÀ-ÖØ-Þ][{_LETTERS}0-9]+)*")
_CHINESE_NAME = re.compile(
    r"(?:(?![是为由在与和及的向即交给于经按方])[\u4e00-\u9fff]){2,20}?(?:公司|法院|委员会|事务所|银行|大学|集团)"
)
_STARTS_SENTENCE = re.compile(r"(?:^|[.?!:;。—–] ?|[“\"(] ?)[-*• ]*$")
_ASKS_FOR_NAME = re.compile(
    r"(?i)\b(?:who|whom|whose|where|name)\b|\b(?:which|what)\b.*\b(?:law|state|country|city|court|firm|company)|governing"
)
_GERMAN = re.compile(r"\b(?:der|das|und|ist|nicht|wird|beträgt)\b")
"""It gives every noun a capital, so names cannot be told."""
_ORDINARY = frozenset(
    """a an the this that these those it its they their there we our you he she yes no not none neither nor both either
    each every all any some most more less only also but and or if unless while whereas although though however because
    since as at by for from in of on to under over with within without after before between during per about up until
    when where which who what one two three four five other another unlike like so overall according among compared
    source sources usd eur gbp cny rmb jpy hkd cad aud sgd chf inr fy yoy q1 q2 q3 q4 h1 h2
    ok na""".split()  # noqa: SIM905
)


@dataclass
class Grounds:
    """What a text may draw on."""

    evidence: Sequence[Evidence]
    question: str = ""
    """With the conventions. Its names and years may be repeated, and its figures compared with."""
    subjects: Sequence[str] = ()
    calculations: Sequence[Calculation] = ()
    vouched: str = ""
    """What a person wrote, which counts as a quote."""
    background: str = ""
    """The rest of the request, which lends what the question does."""

    def lacking(self, text: str) -> list[str]:
        """The figures, dates and names in the text that nothing here bears out."""
        text = line(text)
        for subject in sorted(self.subjects, key=len, reverse=True):
            if re.search(r"\d", subject) and not subject.isdigit():
                text = re.sub(rf"(?<![\w$€£¥.,]){re.escape(subject)}(?!\w)", "it", text)
        rest = without_dates(text)
        lacking = [date.text for date in dates(text) if not self._has_date(date)]
        lacking += [figure.text for figure in figures(rest) if not self._has_figure(figure, rest)]
        return list(dict.fromkeys([*lacking, *self._strange_names(rest), *self._mixed_names(rest)]))

    def complaint(self, text: str) -> str | None:
        """The same, in words for the model that wrote the text."""
        if not (lacking := self.lacking(text)):
            return None
        return (
            f"Not in the quotes, nor the result of a formula: {'; '.join(lacking[:10])}. Write each as its quote does, "
            "with its sign, add the quote that gives it or its unit, give its formula, or leave it out."
        )

    @cached_property
    def _quoted(self) -> str:
        """A row is quoted with its table's head, and a clause with its heading."""
        parts = (part for item in self.evidence for part in (item.quote, item.columns, item.heading))
        return " ; ".join(line(part) for part in [*parts, self.vouched] if part)

    @cached_property
    def _asked(self) -> str:
        return line(f"{self.question} ; {self.background}")

    @cached_property
    def _known(self) -> str:
        """With what the citations and the request say anyway."""
        cited = (f"{PurePath(item.source).name} ; {item.date or ''} ; {item.version or ''}" for item in self.evidence)
        return " ; ".join([self._quoted, self._asked, *self.subjects, *cited]).replace("_", " ")

    @cached_property
    def _around(self) -> str:
        return " ; ".join([self._known, *(line(f"{e.before} ; {e.after} ; {e.page or ''}") for e in self.evidence)])

    @cached_property
    def _figures(self) -> list[Figure]:
        return figures(without_dates(self._quoted), generous=True)

    @cached_property
    def _amounts(self) -> list[Figure]:
        """Less the numbers of clauses: "Section 12" does not bear out "$12"."""
        return figures(_NUMBERED.sub(" ", without_dates(self._quoted)), generous=True)

    @cached_property
    def _has_downward_word(self) -> bool:
        return bool(_DOWNWARD.search(self._quoted))

    def _has_date(self, date: Quantity) -> bool:
        """A table's head may give the day once, and then each year."""
        quoted = [end for each in dates(f"{self._quoted} ; {self._asked}") for end in _ends(each, date)]
        if any(date.low <= end <= date.high for end in quoted):
            return True
        year, low, high = int(date.low) // 10_000, date.low % 10_000, date.high % 10_000
        is_loose = not year or any(each.value == year for each in figures(without_dates(self._quoted)))
        return is_loose and any(low <= end % 10_000 <= high for end in quoted)

    def _has_figure(self, figure: Figure, text: str) -> bool:
        before = text[max(figure.start - 12, 0) : figure.start]
        if _CLAUSE.fullmatch(figure.text) and (_REFERENCE.search(before) or figure.text.count(".") > 1):
            return figure.text in _CLAUSE.findall(self._around)
        if figure.is_year and any(each.value == figure.value for each in figures(self._known)):
            return True
        has_rival = any(_is_same_measure(figure, quoted) for quoted in self._figures)
        is_lent = _COMPARED.search(before) or (_REPEATED.search(before) and not has_rival)
        if is_lent and any(self._fits(figure, each) for each in figures(self._asked)):
            return True
        quoted = self._amounts if figure.currency or figure.days or figure.is_percent else self._figures
        is_down = figure.is_negative or figure.is_bracketed or bool(_DOWNWARD.search(f"{text} ; {self.question}"))
        quoted = [each for each in quoted if self._keeps_sign(figure, each, is_down)]
        if any(self._fits(figure, each, bool(_HEDGED.search(before))) for each in quoted):
            return True
        results = (each for each in self.calculations if (is_down if each.value < 0 else not figure.is_negative))
        return any(self._results_in(figure, calculation) for calculation in results)

    def _keeps_sign(self, figure: Figure, quoted: Figure, is_down: bool) -> bool:
        """A loss may be written "-5" or "a loss of 5". A cost in brackets may be given as it is."""
        if quoted.is_negative:
            return is_down
        return not figure.is_negative or quoted.is_bracketed or self._has_downward_word

    def _fits(self, figure: Figure, quoted: Figure, is_hedged: bool = False) -> bool:
        """A figure may be rounded only if it says so, or is in thousands or more: 99.5% is not "100%"."""
        if figure.differs_in_unit(quoted) or (figure.currency and quoted.is_count):
            return False
        if figure.is_percent and not quoted.is_percent:  # a column of percentages has the sign only once
            is_bare = not (quoted.currency or quoted.scale or quoted.days)
            if not (is_bare and re.search(r"(?i)[%％]|per\s?cent|百分|\bhalf\b", self._quoted)):
                return False
        if quoted.is_percent and (figure.currency or figure.days or figure.scale):
            return False
        if figure.days and quoted.days:
            return math.isclose(figure.value * figure.days, quoted.value * quoted.days, rel_tol=_month(figure, quoted))
        scales = {quoted.scale} if quoted.scale else {1.0, *stated_scales(self._around)}
        exact = [quoted.value * scale / unit for scale in scales for unit in self._units(figure)]
        slack = _MOST_ROUNDING if is_hedged or (self._units(figure) != {1.0} and not figure.is_percent) else 1e-9
        return any(figure.rounds(each) and abs(figure.value - each) <= slack * each for each in exact)

    def _results_in(self, figure: Figure, calculation: Calculation) -> bool:
        """The result is in the unit of its inputs, and a ratio may be given as a percentage."""
        if not figure.value and calculation.value:
            return False
        if figure.is_percent:
            is_scaled = re.search(r"\*\s*100\b|\b100\s*\*|×\s*100\b", calculation.formula)
            is_ratio = not is_scaled and re.search("[/÷]", calculation.formula)
            of_rates = re.search(r"(?i)[%％]|per\s?cent", self._quoted)  # an average of percentages is one already
            factors = (1,) if not is_ratio else (1, 100) if of_rates else (100,)
            return any(figure.rounds(calculation.value * factor) for factor in factors)
        units = self._units(figure)
        scales = {1.0, *stated_scales(self._around), *(each.scale for each in self._figures if each.scale)}
        exact = [abs(calculation.value) * scale / unit for scale in scales for unit in units]
        is_coarse = figure.scale and figure.step == 1  # 550 is not "1 thousand"
        return any(
            figure.rounds(each) and not (is_coarse and abs(figure.value - each) > _MOST_ROUNDING * each)
            for each in exact
        )

    def _units(self, figure: Figure) -> set[float]:
        """A bare figure may be in the scale that the question asks for, as in "in USD millions"."""
        return {figure.scale} if figure.scale else {1.0, *stated_scales(self._asked)}

    def _strange_names(self, text: str) -> Iterator[str]:
        """A sentence's first word has its capital anyway. It is a name if another follows or one is asked for."""
        is_translated = _CHINESE.search(self._quoted) and not _CHINESE.search(text)
        if is_translated or _GERMAN.search(text):
            return
        words = _WORD.findall(re.sub(r"(?<=\b[A-Z])\.", "", self._known))
        known = {_plain(word) for word in words}
        initials = ["".join(word[0] for word in words if len(word) > short).upper() for short in (0, 3)]
        for found in _CAPITALISED.finditer(text):
            word = found[0]
            if word.casefold() in _ORDINARY or _plain(word) in known or re.fullmatch(r"FY\d+", word):
                continue
            if word.removesuffix("s").isupper() and any(word.removesuffix("s") in each for each in initials):
                continue
            is_first = _STARTS_SENTENCE.search(text[: found.start()]) and word[1:].islower()
            if not is_first or self._opens_with_name(word, text[found.end() :]):
                yield word

    def _mixed_names(self, text: str) -> Iterator[str]:
        """Names made of parts of others, as "Ann Ray" is of Ann Lee and Tom Ray, and Chinese names of organisations."""
        runs = [name.split() for name in _NAME.findall(self._known)]
        for name in _NAME.findall(text):
            for first, second in pairwise(name.split()):
                holding = [run for run in runs if first in run]
                others = [run for run in runs if second in run]
                is_apart = holding and others and not any(second in run for run in holding)
                is_part = all(run[-1] != first for run in holding) and all(len(run) > 1 for run in others)
                if is_apart and is_part and first.casefold() not in _ORDINARY and not first.isupper():
                    yield f"{first} {second}"
        if _CHINESE.search(text) and _CHINESE.search(self._quoted):
            known = set(simplified(self._known))
            yield from (name for name in _CHINESE_NAME.findall(simplified(text)) if len(set(name) - known) > 1)

    def _opens_with_name(self, word: str, rest: str) -> bool:
        if word.endswith(("ed", "ing", "ly")):  # "Governed by", "Solely Ohio"
            return False
        following = re.match(r" ([A-Z][a-z]+)", rest)
        is_pair = following and not word.endswith("s") and not any(following[1] in each for each in self.subjects)
        return bool(is_pair or _ASKS_FOR_NAME.search(self.question))


def _is_same_measure(a: Figure, b: Figure) -> bool:
    return bool((a.days and b.days) or (a.currency and b.currency) or (a.is_percent and b.is_percent))


def _ends(quoted: Quantity, wanted: Quantity) -> set[float]:
    """The days that a quoted date can mean. A month does not give a day."""
    is_month = (quoted.low % 100, quoted.high % 100) == (1, 31)
    return set() if is_month and wanted.low == wanted.high else {quoted.low, quoted.high}


def _month(a: Figure, b: Figure) -> float:
    """The tolerance between two lengths of time: a month is also 30 days."""
    return 0.015 if a.days != b.days else 1e-9


def _plain(word: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold()))).removesuffix("s")
