"""The audit log. It is only ever appended to."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.database import Database
from signoff.state.contract import map_text
from signoff.state.display import address, host
from signoff.state.runs import Action, Event

INLINE = 2000
POLL = 0.15


@dataclass
class Events:
    db: Database
    artifacts: Artifacts

    def add(self, run: str, kind: str, task: str | None = None, /, **data: Any) -> None:
        text = json.dumps(data, default=str)
        with self.db.relaxed(), self.db.transaction(run):
            if len(text) > INLINE:
                text = json.dumps(self.artifacts.put(run, text.encode()))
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

    def masked(self, run: str, value: Any) -> Any:
        """A JSON value with the URLs of the run's webhooks, or a chat's, replaced by their host and fingerprint.

        Stored text can hold them: digests and the log cannot be rewritten, and users type them.
        """
        return masked(value, self._webhooks(run)) if "://" in str(value) else value

    def unmasked(self, run: str, text: str) -> str:
        """For an edit of what was shown masked."""
        for url in self._webhooks(run):
            text = text.replace(address(url), url)
        return text

    def hide(self, run: str, webhooks: Collection[str]) -> None:
        """Mask them from now on, and not only once an effect names them."""
        for url in set(webhooks) - self._webhooks(run):
            self.db.insert("webhooks", run=run, url=url)

    def _webhooks(self, run: str) -> set[str]:
        ours = "run IN (SELECT id FROM runs WHERE id = ? OR chat = ?)"
        effects = self.db.all(f"SELECT action FROM effects WHERE {ours}", run, run)
        actions = (Action.model_validate_json(row["action"]) for row in effects)
        urls = {action.target for action in actions if action.kind == "webhook" and "secrets" not in action.params}
        return urls | {row["url"] for row in self.db.all(f"SELECT url FROM webhooks WHERE {ours}", run, run)}

    def _where(self, run: str, condition: str, value: Any) -> list[Event]:
        query = f"SELECT seq, at, task, kind, data FROM events WHERE run = ? AND {condition} ORDER BY seq"
        rows = self.db.all(query, run, value)
        masked = self.masked(run, [self._data(row["data"]) for row in rows])
        return [Event(**row | {"data": data}) for row, data in zip(rows, masked, strict=True)]

    def _data(self, text: str) -> Any:
        data = json.loads(text)
        return self.artifacts.json(data) if isinstance(data, str) else data


def masked(value: Any, webhooks: Collection[str]) -> Any:
    return map_text(value, lambda text: _masked(text, webhooks)) if webhooks else value


def _masked(text: str, urls: Collection[str]) -> str:
    for url in sorted(urls, key=len, reverse=True):
        text = text.replace(url, address(url))

    def partly_redacted(found: re.Match[str]) -> str:
        same_host = (url for url in sorted(urls) if host(url) == host(found[0].replace("[REDACTED]", "")))
        return next(map(address, same_host), found[0]) if "[REDACTED]" in found[0] else found[0]

    return re.sub(r"https?://\S+", partly_redacted, text)
