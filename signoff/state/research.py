"""What research finds."""

import datetime
from typing import Literal

from signoff.state.contract import Contract

QUOTE_LIMIT = 600
Status = Literal["found", "not_found", "missing", "conflict"]


class Query(Contract):
    """One cell to fill."""

    subject: str
    question: str
    sources: list[str]


class Source(Contract):
    """A file or URL as it was read: `document` names its stored text, or `problem` says why it has none."""

    location: str
    document: str | None = None
    problem: str | None = None
    """With a `document`, it was read but falls outside the date window."""
    title: str | None = None
    date: datetime.date | None = None
    version: str | None = None
    pages: int = 0
    scanned: tuple[int, ...] = ()

    def within(self, since: datetime.date | None, until: datetime.date | None) -> "Source":
        """This source, with a `problem` unless it is known to be inside the window."""
        if self.problem or not (since or until):
            return self
        if self.date and (since or self.date) <= self.date <= (until or self.date):
            return self
        why = f"is dated {self.date}, outside" if self.date else "has no date, so it may be outside"
        return self.model_copy(update={"problem": f"{self.location} {why} the date window."})


class Shelf(Contract):
    """The sources of a run."""

    files: dict[str, list[str]] = {}
    """What each location that was named stands for."""
    sources: dict[str, Source] = {}
    notice: str | None = None
    """Why passages are ranked without the local model."""


class Outline(Contract):
    """What a model made of a free question."""

    subjects: dict[str, list[str]] = {}
    questions: list[str] = []
    conventions: list[str] = []
    question: str | None = None
    files: list[str] = []
    """What it was made from. While they stay the same, a revision keeps it."""


class Assignment(Contract):
    """All that one reading of one cell depends on. While it stays the same, the reading is reused."""

    subject: str
    question: str
    sources: list[Source]
    shared: list[str]
    """Those of the sources that speak of other subjects too."""
    engine: str
    conventions: list[str]
    web: bool
    since: datetime.date | None
    until: datetime.date | None
    min_sources: int
    gap: str | None = None
    """From the second round on: what the last one left open."""
    kept: list["Evidence"] = []
    """And what it established."""


class Evidence(Contract):
    source: str
    page: int | None
    quote: str
    document: str
    date: datetime.date | None = None
    version: str | None = None
    heading: str | None = None
    columns: str | None = None
    """For a quote that starts below the head of a table: that head."""
    before: str = ""
    after: str = ""
    """The text around the quote."""
    claim: str | None = None
    """What a model says that the quote shows."""
    weak: bool = False
    """A runner-up among matching passages. It is shown, but counts for nothing."""
    copies: list[str] = []
    """Other sources that repeat this one, and so do not count."""

    def rivals(self, other: "Evidence") -> bool:
        """Whether the two could conflict: what is said of one version does not contradict another."""
        return not (self.version and other.version and self.version != other.version)


class Reading(Contract):
    """One round's result for one cell, after the fact check."""

    status: Status
    answer: str | None = None
    evidence: list[Evidence] = []
    notes: list[str] = []
    fetched: list[Source] = []


class Cell(Contract):
    subject: str
    question: str
    status: Status
    answer: str | None = None
    evidence: list[Evidence] = []
    independent_sources: int = 0
    notes: list[str] = []
    edited: bool = False
    """A person wrote the status and answer, which were not checked against the evidence."""


class Statement(Contract):
    """A sentence of the summary, and what it rests on."""

    text: str
    evidence: list[Evidence]


class Summary(Contract):
    statements: list[Statement] = []


class Findings(Contract):
    """The run's `result`, and all that an output file is drawn from."""

    title: str
    model: str | None = None
    method: str
    """Says how the cells were filled, and so how to read them."""
    conventions: list[str] = []
    summary: list[Statement] = []
    cells: list[Cell]
    sources: list[Source]
    report: str = ""
    edited: bool = False
    """A person rewrote `report`, of which the cells follow only the grid."""
