"""What the research team is asked."""

import datetime
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from signoff.state.errors import BadInput
from signoff.state.request import Flag, TeamRequest
from signoff.teams.research.state import Query


def _subjects(given: list[str]) -> dict[str, list[str]]:
    subjects: dict[str, list[str]] = {}
    for entry in given:
        name, _, location = (part.strip() for part in entry.partition("="))
        if "=" not in entry and Path(entry).suffix and os.path.isfile(entry):  # noqa: PTH113 (it never raises)
            name, location = Path(entry).stem, entry
        if not name or "://" in name:
            raise BadInput(f"--subject {entry} has no name. Write it as NAME=PATH_OR_URL.")
        subjects.setdefault(name, []).append(location)
    return subjects


def _grid_sources(path: Path) -> list[str]:
    from signoff.teams.research.gridfile import read_grid  # slow to import

    return [source for row in read_grid(path) for source in row.sources]


def _whole_date(given: Any) -> Any:
    """Pydantic would take a bare year for seconds since 1970."""
    if isinstance(given, str | int) and str(given).count("-") != 2:
        raise ValueError(f"'{given}' is not a date. Write it as YYYY-MM-DD")
    return given


Day = Annotated[datetime.date, BeforeValidator(_whole_date)]
QUESTION = Flag("QUESTION", "What you want to know. With --ask, the title.", positional=True)
SUBJECT = Flag("NAME=PATH_OR_URL", "A subject and its source.", name="subject", parse=_subjects, names="sources")
SOURCE = Flag("PATH_OR_URL", "A file, folder or page for all subjects.", name="source", names="sources")
GRID = Flag("FILE", "A table with the columns subject, question and source.", names="grid", sources_in=_grid_sources)
OUT = Flag("FILE", "Write on approval: .md, .html, .docx, .csv, .xlsx or .json.", names="path")


class Request(TeamRequest):
    examples = ('signoff research --subject Acme=acme.pdf --subject Bolt=bolt/ --ask "What is the notice period?"',)

    question: Annotated[str | None, QUESTION] = None
    subjects: Annotated[dict[str, list[str]], SUBJECT] = {}
    asks: Annotated[list[str], Flag("QUESTION", "Asked of every subject.", name="ask")] = []
    sources: Annotated[list[str], SOURCE] = []
    grid: Annotated[str | None, GRID] = None
    web: Annotated[bool, Flag("", "Let the model search the web.", needs="network")] = False
    since: Annotated[Day | None, Flag("YYYY-MM-DD", "Use only sources dated from this day on.")] = None
    until: Annotated[Day | None, Flag("YYYY-MM-DD", "Use only sources dated up to this day.")] = None
    min_sources: Annotated[PositiveInt, Flag("N", "Independent sources that an answer needs.")] = 1
    rounds: Annotated[int, Field(ge=1, le=5), Flag("N", "Most readings of a cell that has a gap.")] = 2
    out: Annotated[str | None, OUT] = None
    webhook: Annotated[str | None, Flag("URL", "Post the result there on approval.", needs="network")] = None

    rows: list[Query] = []
    """The grid file's cells."""
    seen: list[str] = []
    """The paths that existed. One that is deleted later does not stop a revision."""

    @property
    def locations(self) -> list[str]:
        """Those that were named outside a grid file."""
        return [*(location for own in self.subjects.values() for location in own), *self.sources]
