"""What research is asked."""

import datetime

from pydantic import Field, PositiveInt

from signoff.state.contract import Contract
from signoff.state.research import Query


class Request(Contract):
    question: str | None = None
    asks: list[str] = []
    subjects: dict[str, list[str]] = {}
    """Each subject's own files, folders and URLs."""
    sources: list[str] = []
    """Those that all subjects share."""
    grid: str | None = None
    web: bool = False
    since: datetime.date | None = None
    until: datetime.date | None = None
    min_sources: PositiveInt = 1
    rounds: int = Field(2, ge=1, le=5)
    out: str | None = None
    webhook: str | None = None
    rows: list[Query] = []
    """Set when the request is resolved: the grid file's cells."""
    seen: list[str] = []
    """Set likewise: the paths that existed. One that is deleted later does not stop a revision."""

    @property
    def locations(self) -> list[str]:
        """Those that were named outside a grid file."""
        return [*(location for own in self.subjects.values() for location in own), *self.sources]
