"""What research finds."""

import datetime
from typing import Literal

from signoff.state.contract import Contract
from signoff.state.documents import Evidence, Source

Status = Literal["found", "unsure", "not_found", "missing", "conflict"]
"""`unsure`: the evidence is the closest passages, and the answer, if any, is only what the first of them says."""


class Query(Contract):
    """One cell to fill."""

    subject: str
    question: str
    sources: list[str]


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


class CellTask(Contract):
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
