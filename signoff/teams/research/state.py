"""What research finds."""

import datetime
import operator
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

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


class Operand(Contract):
    """An input of a formula, and where it is quoted."""

    figure: str
    source: str
    page: int | None


class Calculation(Contract):
    """A formula over quoted figures, which code has evaluated."""

    formula: str
    value: float
    inputs: list[Operand]


class Reading(Contract):
    """One round's result for one cell, after the fact check."""

    status: Status
    answer: str | None = None
    evidence: list[Evidence] = []
    notes: list[str] = []
    fetched: list[Source] = []
    objection: str = Field(default="", exclude_if=operator.not_)
    """Why the reader's answer was refused. It goes to the next round, and into no report."""
    calculations: list[Calculation] = Field(default=[], exclude_if=operator.not_)


class Correction(Contract):
    """What a person says of one cell. With only its names, they accept it as it stands."""

    subject: str = ""
    question: str = ""
    """Each in full, or by words that only one has."""
    answer: str | None = Field(default=None, max_length=5000)
    status: Status | None = None
    passage: PositiveInt | None = None
    """Which of the cell's quotes is its evidence, from 1."""
    quote: str | None = None
    """Or other words of the cell's sources. `source` and `page` say where to look."""
    source: str | None = None
    page: int | None = None
    keep: bool = False
    """Renew a correction whose sources have changed."""
    undo: bool = False
    """Go back to what was read."""

    @model_validator(mode="after")
    def _one_wish(self) -> Self:
        if self.passage and self.quote is not None:
            raise ValueError("give a passage or a quote, not both")
        if (self.source or self.page) and self.quote is None:
            raise ValueError("a source or a page goes with a quote")
        changes = self.answer is not None or self.quote is not None or bool(self.status or self.passage)
        if changes + self.keep + self.undo > 1:
            raise ValueError("keep and undo each stand alone")
        return self


class Review(Contract):
    """Who accepted or corrected a cell, when, and as what."""

    action: Literal["accepted", "corrected"]
    by: str
    at: datetime.datetime
    status: Status
    answer: str | None
    quote: str | None = None
    """The one that goes with the answer."""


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
    calculations: list[Calculation] = Field(default=[], exclude_if=operator.not_)
    review: Review | None = Field(default=None, exclude_if=operator.not_)
    outdated_review: Review | None = Field(default=None, exclude_if=operator.not_)
    """One that was made before the cell's sources changed. The person has yet to keep or drop it."""

    @property
    def is_answered(self) -> bool:
        return self.status in ("found", "conflict") and bool(self.answer)


class Statement(Contract):
    """A sentence of the summary, and what it rests on."""

    text: str
    evidence: list[Evidence]
    calculations: list[Calculation] = Field(default=[], exclude_if=operator.not_)
    reviews: list[Review] = Field(default=[], exclude_if=operator.not_)
    """The corrections that it rests on, in place of a quote."""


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
    """A person changed more of `report` than its cells, so it is not what they alone would give."""
