"""What every format shows alike: labels, citations and the shape of the grid."""

import os
import re
import sys
from itertools import pairwise
from pathlib import PurePath

from signoff.state.display import clipped
from signoff.state.documents import Evidence, Source
from signoff.teams.research.state import Cell, Findings
from signoff.tools.urls import is_url

STATUS = {"found": "Found", "unsure": "Unsure", "not_found": "Not found", "missing": "Missing", "conflict": "Conflict"}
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


def _shared_folder(files: list[PurePath]) -> str:
    """With its closing separator. Empty if the files share only a drive, or not even that."""
    if len({file.anchor for file in files}) != 1:
        return ""
    shared = PurePath(os.path.commonpath([file.parent for file in files]))
    return f"{shared}{os.sep}" if shared.name else ""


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
        self.root = _shared_folder([PurePath(s.location) for s in findings.sources if not is_url(s.location)])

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

    def name(self, location: str) -> str:
        """A URL in full, and a file without the folder that all the files share."""
        return line(location if is_url(location) else location.removeprefix(self.root))

    def short(self, note: str) -> str:
        """With the files in it named likewise."""
        return line(note.replace(self.root, ""))

    def citation(self, evidence: Evidence) -> str:
        page = f"p. {evidence.page}" if evidence.page else None
        heading = evidence.heading and f"§ {line(evidence.heading, 60)}"
        how = "read by OCR" if evidence.ocr else None
        place = ", ".join(filter(None, [self.name(evidence.source), page, heading, *self.edition(evidence), how]))
        copies = ", ".join(map(self.name, evidence.copies))
        return place + (f" (repeated in {copies})" if copies else "") + (" (a weaker match)" if evidence.weak else "")

    def citations(self, evidence: list[Evidence]) -> str:
        return "; ".join(dict.fromkeys(map(self.citation, evidence)))

    def edition(self, item: Evidence | Source) -> list[str]:
        return [text for text in (item.version and f"version {item.version}", item.date and str(item.date)) if text]
