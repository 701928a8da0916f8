"""A worker's second job: driving the runs whose driver has died."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from signoff.ledger.database import StorageError
from signoff.ledger.postgres import session
from signoff.ledger.store import Ledger
from signoff.runtime.machines.placement import began_here, team_folder
from signoff.runtime.machines.queue import Offer
from signoff.state.errors import BadInput, describe
from signoff.state.runs import RunRecord
from signoff.tools.secrets import redact

Drive = Callable[[str], Awaitable[bool]]
"""Drives a run on a database session of its own, and so under a lock of its own. False if it has a driver."""

MOST_RUNS = 8
"""Each takes a connection. Further runs wait their turn, or go to another worker."""


class Takeover:
    def __init__(self, ledger: Ledger, home: Path, offer: Offer, drive: Drive, say: Callable[[str], None]) -> None:
        self.ledger, self.home, self.offer, self.drive, self.say = ledger, home, offer, drive, say
        self.driving: dict[str, asyncio.Task[None]] = {}
        self.driverless: dict[str, float] = {}
        """Since when each run has been seen with no driver."""
        self.declined: dict[str, int] = {}
        """Runs that this worker cannot drive, as they stood at that signal."""

    def look(self) -> None:
        """A run must be seen with no driver for a while: after an outage, its own driver is about to come back."""
        db, now = session(self.ledger.db), time.monotonic()
        signals = self.ledger.runs.wanting_a_driver()
        self.declined = {id: signal for id, signal in self.declined.items() if signals.get(id) == signal}
        self.driving = {id: driver for id, driver in self.driving.items() if not driver.done()}
        free = db.unlocked(signals.keys() - self.declined.keys() - self.driving.keys())
        self.driverless = {id: self.driverless.get(id, now) for id in free}
        for id, since in self.driverless.items():
            if now - since >= db.stall / 2 and len(self.driving) < MOST_RUNS:
                self._consider(id, signals[id])

    def _consider(self, id: str, signal: int) -> None:
        run = self.ledger.runs.get(id)
        if self._is_ours(run):
            self.driving[id] = asyncio.create_task(self._drive(id, signal))
        elif run.host:  # until its first driver has come, it may yet turn out to be ours
            self.declined[id] = signal

    def _is_ours(self, run: RunRecord) -> bool:
        if folder := team_folder(self.ledger, run):
            return self.offer.covers(folder) and Path(folder).is_dir()
        return began_here(run, self.home)

    async def _drive(self, id: str, signal: int) -> None:
        try:
            self.say(f"{id}: it has no driver, so this worker takes it over")
            ours = await self.drive(id)
            self.say(f"{id}: {self.ledger.runs.get(id).status if ours else 'another process came first'}")
        except Exception as error:
            if not isinstance(error, StorageError | BadInput):  # only trouble with the database may pass by itself
                self.declined[id] = signal
            self.say(f"{id}: {redact(describe(error))}")

    async def hand_back(self) -> None:
        """Stop driving. No person stopped these runs, so another worker may take them."""
        live = {id: driver for id, driver in self.driving.items() if driver.cancel()}
        await asyncio.gather(*live.values(), return_exceptions=True)
        for id in live:
            with suppress(StorageError):
                self.ledger.runs.change(id, stopped=0)
