"""Runs by what they need, a page at a time. Without a search, its cost hardly grows with the number of runs."""

from dataclasses import dataclass
from typing import Literal

from signoff.ledger.store import Ledger
from signoff.state.runs import RunRecord

Group = Literal["waiting", "running", "ended"]
_STATUSES: dict[Group, tuple[str, ...]] = {
    "waiting": ("waiting",),
    "running": ("running",),
    "ended": ("done", "partial", "failed", "rejected", "cancelled"),
}


@dataclass(frozen=True)
class Entry:
    run: RunRecord
    asks: list[str]
    """What it needs a person for."""


class Listing:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.db = ledger, ledger.db
        self.unpublished = ledger.effects.unpublished()
        asking = "EXISTS (SELECT 1 FROM pauses WHERE run = runs.id AND state = 'open')"
        rows = self.db.all(f"SELECT id FROM runs WHERE status = 'running' AND {asking}")
        self._promoted = {row["id"]: "running" for row in rows} | dict.fromkeys(self.unpublished, "failed")
        """Runs that need a person although their status is not `waiting`, with that status."""

    def count(self, group: Group) -> int:
        statuses = _STATUSES[group]
        where = f"status IN ({', '.join('?' * len(statuses))}) AND kind != 'chat'"
        stored = int(self.db.all(f"SELECT count(*) AS n FROM runs WHERE {where}", *statuses)[0]["n"])
        if group == "waiting":
            return stored + len(self._promoted)
        return stored - sum(status in statuses for status in self._promoted.values())

    def page(self, group: Group, most: int, search: str = "") -> tuple[list[Entry], int]:
        """The newest runs whose title, team, id or status have all the words of `search`, and how many there are."""
        words = search.casefold().split()
        ids = self._ids(group, None if words else most, words)
        entries = [self._entry(id) for id in ids[:most]]
        return entries, len(ids) if words else self.count(group)

    def next_waiting(self, run: RunRecord) -> tuple[str | None, int]:
        """The waiting run that is listed after this one, or else the first, and how many others wait."""
        older = self._ids("waiting", 1, before=run.created)
        others = [id for id in older or self._ids("waiting", 2) if id != run.id]
        is_one = run.status == "waiting" or run.id in self._promoted
        return next(iter(others), None), self.count("waiting") - is_one

    def _ids(self, group: Group, most: int | None, words: list[str] | None = None, before: float = 1e18) -> list[str]:
        columns = "id, created" + (", title, team, status" if words else "")
        query = f"SELECT {columns} FROM runs WHERE kind != 'chat' AND created < ? AND"
        limit = f"LIMIT {most + len(self._promoted)}" if most else ""
        rows = [
            row
            for status in _STATUSES[group]
            for row in self.db.all(f"{query} status = ? ORDER BY created DESC {limit}", before, status)
            if row["id"] not in self._promoted
        ]
        for id in self._promoted if group == "waiting" else ():
            rows += self.db.all(f"{query} id = ?", before, id)
        rows.sort(key=lambda row: -row["created"])
        if words:
            texts = (self._text(row) for row in rows)
            rows = [row for row, text in zip(rows, texts, strict=True) if all(word in text for word in words)]
        return [row["id"] for row in rows][:most]

    def _text(self, row: dict[str, str]) -> str:
        title = self.ledger.events.masked(row["id"], row["title"])
        return f"{title} {row['team']} {row['id']} {row['status']}".casefold()

    def _entry(self, id: str) -> Entry:
        run = self.ledger.runs.get(id)
        rows = self.db.all("SELECT kind FROM pauses WHERE run = ? AND state = 'open' ORDER BY seq", id)
        asks = ["not published"] if id in self.unpublished else [row["kind"] for row in rows]
        return Entry(run.model_copy(update={"status": self.ledger.runs.status(run)}), asks)
