"""What every format shows alike: labels, citations and the shape of the grid."""

import os
import re
import sys
from collections import Counter
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

from signoff.state.display import clipped
from signoff.state.documents import Evidence, Source
from signoff.teams.research.state import Calculation, Cell, Findings, Operand, Review, Statement
from signoff.tools.urls import is_url

STATUS = {"found": "Found", "unsure": "Unsure", "not_found": "Not found", "missing": "Missing", "conflict": "Conflict"}
TONES = {"Unsure": ("6B46C1", "F1ECFA"), "Conflict": ("A85A00", "FCF1E3"), "Missing": ("C22B2B", "FBEAEA")}
"""By label: the colours of its text and of its cell, in Word and Excel."""
HEAD_FILL = "EEF1F5"
_SENTENCE_END = re.compile(r"(?<=[a-z\d)]{2}[.?!])\s+(?=[A-Z])|(?<=[。？！])|\n")
_WIDEST = 6
_FULL_LINE = 55
_ITEM_OR_PAGE_NUMBER = re.compile(r"\s*(([-*•●]|\(?\w{1,3}\)|\d+\.)\s|\d+\s*$)")
_ROW_END = re.compile(r"(\d\)?%?|[—:：])\s*$")
_UNSAFE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def line(text: str | None, limit: int | None = None) -> str:
    """One line, without the characters that steer a terminal or reorder text."""
    return clipped(_UNSAFE.sub("", text or ""), limit or sys.maxsize)


def unwrap(text: str) -> str:
    """Spaces for the line ends that only wrap prose, as a PDF's do. Headings and rows keep theirs. The length stays."""
    rows = text.split("\n")
    return "".join(row + (" " if _runs_on(row, following) else "\n") for row, following in pairwise(rows)) + rows[-1]


def stamp(by: str, at: datetime) -> str:
    return f"{line(by, 80)} on {at:%Y-%m-%d %H:%M} UTC"


def signed(review: Review) -> str:
    return f"{review.action} by {stamp(review.by, review.at)}"


def mark(cell: Cell) -> str:
    """What a person had to do with the cell, if anything."""
    if cell.outdated_review:
        return f"sources changed since it was {signed(cell.outdated_review)}"
    if not cell.review:
        return "edited by hand" if cell.edited else ""
    return signed(cell.review) + ("; no quote" if cell.answer and not backing(cell) else "")


def outdated(cell: Cell) -> str:
    if not (review := cell.outdated_review):
        return ""
    said = f"“{line(review.answer, 200)}”" if review.answer else STATUS[review.status].lower()
    return f"It was {signed(review)} as {said}, and its sources have changed since."


def backing(cell: Cell) -> Evidence | None:
    """The quote that goes with the answer. One that a person typed has none, unless they picked it."""
    best = cell.evidence[0] if cell.evidence else None
    return None if cell.edited and (not cell.review or (best and best.weak)) else best


def excerpt(cell: Cell) -> str:
    """What the grid quotes under the answer: the sentences that hold it, or the whole quote. Never the answer again."""
    best, answer = backing(cell), line(cell.answer)
    if not (best and answer) or cell.status == "conflict":
        return ""
    parts = [line(part) for part in _SENTENCE_END.split(unwrap(best.quote))]
    shown = next((part for part in parts if answer.strip("… ") in part), line(best.quote))
    return "" if len(shown) < len(answer) + 6 and answer.strip("… ") in shown else shown


def _short_names(locations: list[str]) -> dict[str, str]:
    """For each file, the shortest end of its path that no other has."""
    paths = {each: PurePath(each).parts[1:] for each in locations if not is_url(each) and PurePath(each).anchor}
    ends = Counter(parts[at:] for parts in paths.values() for at in range(len(parts)))
    return {
        location: "/".join(next((parts[at:] for at in reversed(range(len(parts))) if ends[parts[at:]] == 1), parts))
        for location, parts in paths.items()
        if parts
    }


def _runs_on(row: str, following: str) -> bool:
    if not (row.strip() and following.strip()) or " | " in row + following or _ITEM_OR_PAGE_NUMBER.match(following):
        return False
    is_full = len(row.encode()) >= _FULL_LINE  # in bytes, since a Chinese character is wide
    return following.lstrip()[0].islower() or (is_full and not _ROW_END.search(row))


class Layout:
    def __init__(self, findings: Findings) -> None:
        self.cells = findings.cells
        self.subjects = list(dict.fromkeys(cell.subject for cell in self.cells))
        self.questions = list(dict.fromkeys(cell.question for cell in self.cells))
        quoted = (location for cell in self.cells for item in cell.evidence for location in (item.source, *item.copies))
        self.names = _short_names([*(source.location for source in findings.sources), *quoted])

    def table(self) -> tuple[list[str], list[tuple[str, list[Cell | None]]]]:
        """Column names and named rows. A grid that is mostly holes, or too large both ways, has no columns."""
        at = {(cell.subject, cell.question): cell for cell in self.cells}
        if len(at) * 2 > len(self.subjects) * len(self.questions):
            if len(self.subjects) <= _WIDEST:
                return self.subjects, [(q, [at.get((s, q)) for s in self.subjects]) for q in self.questions]
            if len(self.questions) <= _WIDEST:
                return self.questions, [(s, [at.get((s, q)) for q in self.questions]) for s in self.subjects]
        return [], []

    def counts(self) -> dict[str, int]:
        return {status: n for status in STATUS if (n := sum(cell.status == status for cell in self.cells))}

    def tally(self) -> str:
        """How many cells were accepted and corrected."""
        actions = Counter(cell.review.action for cell in self.cells if cell.review)
        said = " and ".join(f"{actions[action]} {action}" for action in ("accepted", "corrected") if actions[action])
        return f"Of these, {said}, as marked." if said else ""

    def name(self, location: str) -> str:
        """A URL in full, and a file by the end of its path."""
        return line(self.names.get(location, location))

    def portable(self, text: str) -> str:
        """With the files in it named likewise, so that it says nothing of this machine's folders."""
        if text in self.names or not self.names or os.sep not in text:
            return self.names.get(text, text)
        return self._any_file.sub(lambda found: self.names[found[0]], text)

    @cached_property
    def _any_file(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self.names, key=len, reverse=True))))

    def short(self, text: str | None) -> str:
        return line(self.portable(text or ""))

    def citation(self, evidence: Evidence, cell: Cell | None = None) -> str:
        heading = evidence.heading and f"§ {line(evidence.heading, 60)}"
        how = "read by OCR" if evidence.ocr else None
        place = ", ".join(filter(None, [self._page(evidence), heading, *self.edition(evidence), how]))
        copies = ", ".join(map(self.name, evidence.copies))
        place += f" (repeated in {copies})" if copies else ""
        if cell and cell.edited and evidence is not backing(cell):
            return f"{place} (read before the correction)"
        if evidence.weak:
            return f"{place} ({'may not answer' if cell and cell.status == 'unsure' else 'a weaker match'})"
        return place

    def basis(self, statement: Statement) -> str:
        """What a statement of the summary rests on."""
        cited = [*map(self.citation, statement.evidence), *map(signed, statement.reviews)]
        return "; ".join(dict.fromkeys([*cited, *(f"calculated: {self.working(c)}" for c in statement.calculations)]))

    def working(self, calculation: Calculation) -> str:
        """The formula and its result, then each input with its page."""
        inputs = "; ".join(f"{each.figure} from {self._page(each)}" for each in calculation.inputs)
        return f"{line(calculation.formula)} = {calculation.value:,.10g}" + (f", with {inputs}" if inputs else "")

    def remarks(self, cell: Cell) -> list[str]:
        """All that is said of a cell beside its answer and quotes."""
        worked = [f"Calculated: {self.working(each)}." for each in cell.calculations]
        return [*filter(None, [outdated(cell)]), *worked, *map(self.short, cell.notes)]

    def _page(self, item: Evidence | Operand) -> str:
        return self.name(item.source) + (f", p. {item.page}" if item.page else "")

    def edition(self, item: Evidence | Source) -> list[str]:
        return [text for text in (item.version and f"version {item.version}", item.date and str(item.date)) if text]
