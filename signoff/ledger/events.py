"""The audit log. It is only ever appended to."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

from signoff.ledger.part import Part
from signoff.state.runs import Event

INLINE = 2000
POLL = 0.15


class Events(Part):
    def add(self, run: str, kind: str, task: str | None = None, /, **data: Any) -> None:
        text = json.dumps(data, default=str)
        with self.db.relaxed(), self.db.transaction(run):
            if len(text) > INLINE:
                text = json.dumps(self.ledger.artifacts.put(run, text.encode()))
            self.db.insert("events", run=run, task=task, at=time.time(), kind=kind, data=text)

    def since(self, run: str, seq: int = 0) -> list[Event]:
        return self._where(run, "seq > ?", seq)

    def of_kind(self, run: str, kind: str) -> list[Event]:
        return self._where(run, "kind = ?", kind)

    def last(self, run: str) -> int:
        return int(self.db.all("SELECT coalesce(max(seq), 0) AS seq FROM events WHERE run = ?", run)[0]["seq"])

    async def follow(self, run: str, work: asyncio.Future[Any], tell: Callable[[list[Event]], None]) -> None:
        """Pass on the run's new events, if only an empty list, at short intervals until `work` is done."""
        seen, pause = self.last(run), POLL
        while not work.done():
            await asyncio.wait([work], timeout=pause)
            began = time.monotonic()
            tell(events := self.since(run, seen))
            seen = events[-1].seq if events else seen
            pause = max(POLL, 20 * (time.monotonic() - began))  # drawing a huge plan must not slow it down

    def _where(self, run: str, condition: str, value: Any) -> list[Event]:
        query = f"SELECT seq, at, task, kind, data FROM events WHERE run = ? AND {condition} ORDER BY seq"
        rows = self.db.all(query, run, value)
        masked = self.ledger.effects.masked(run, [self._data(row["data"]) for row in rows])
        return [Event(**row | {"data": data}) for row, data in zip(rows, masked, strict=True)]

    def _data(self, text: str) -> Any:
        data = json.loads(text)
        return self.ledger.artifacts.json(data) if isinstance(data, str) else data
