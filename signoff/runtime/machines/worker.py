"""A worker: it takes queued tasks, and runs the same attempt that a driver would.

Procrastinate's own worker loop is not used. It stops when the server restarts, and beats its heart on the event loop,
where one long import would pass for death.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from signoff.agents import tracing
from signoff.agents.context import Context, Ticket
from signoff.ledger.database import StorageError
from signoff.ledger.postgres import Postgres
from signoff.runtime.attempt import attempt
from signoff.runtime.machines.executor import owner, reap_lost
from signoff.runtime.machines.queue import Entry, Offer, Queue, attempt_fence
from signoff.runtime.machines.saver import Saver
from signoff.runtime.machines.takeover import Drive, Takeover
from signoff.state.errors import SignoffError, describe
from signoff.state.tasks import Lease
from signoff.tools import process
from signoff.tools.concurrency import wind_up
from signoff.tools.secrets import redact

LEASE_POLL = 0.25
"""How soon a worker notices that its attempt was cancelled or replaced."""
TICK = 1
CACHED_REQUESTS = 32

log = logging.getLogger("signoff")


class Worker:
    def __init__(self, context: Context, offer: Offer, drive: Drive, say: Callable[[str], None]) -> None:
        self.context, self.ledger, self.offer, self.say = context, context.ledger, offer, say
        self.queue = Queue(self.ledger.db)
        self.takeover = Takeover(self.ledger, context.home, offer, drive, say)
        self.flying: dict[int, asyncio.Task[None]] = {}
        self.wake = asyncio.Event()
        self.absent: set[str] = set()
        """The folders that it has reported as missing."""
        self.id = 0
        self.draining = False
        """Take nothing new, and return from `run` when the tasks in hand have ended."""
        self.tidied = 0.0

    async def run(self) -> None:
        """Cancelling it gives the tasks in hand back."""
        self.context.teams.team("team")  # a slow import, which must not fall inside a transaction
        stopped = threading.Event()
        pulse = Queue(Postgres(self.queue.db.url))
        threading.Thread(target=self._beat, args=(pulse, asyncio.get_running_loop(), stopped), daemon=True).start()
        try:
            while self.flying or not self.draining:
                self.wake.clear()
                try:
                    await self._tidy()
                    await self._take()
                except StorageError as error:
                    self.say(str(error))
                    await asyncio.sleep(TICK)
                with suppress(TimeoutError):
                    async with asyncio.timeout(TICK):
                        await self.wake.wait()
        finally:
            stopped.set()
            for flight in self.flying.values():
                flight.cancel()
            await asyncio.gather(*self.flying.values(), self.takeover.hand_back(), return_exceptions=True)
            with suppress(StorageError):
                self.queue.leave(self.id)

    def _beat(self, queue: Queue, loop: asyncio.AbstractEventLoop, stopped: threading.Event) -> None:
        """On a thread and a session of its own: say that this process lives, and wake it for each new job."""
        interval, due = min(TICK, queue.db.stall / 5), 0.0
        with closing(queue.db):
            while not stopped.is_set():
                try:
                    if time.monotonic() >= due:
                        queue.beat(self.id)
                        queue.listen()
                        due = time.monotonic() + interval
                    if queue.await_job(max(0, due - time.monotonic())) and len(self.flying) < self.offer.concurrency:
                        with suppress(RuntimeError):  # the loop has just closed
                            loop.call_soon_threadsafe(self.wake.set)
                except StorageError:
                    stopped.wait(interval)

    async def _tidy(self) -> None:
        if time.monotonic() - self.tidied < TICK:
            return
        if not self.queue.is_enrolled(self.id):
            self.id = self.queue.enrol(self.offer)
        for id in await self.queue.taken_by(self.id) - self.flying.keys():  # a reply was lost in an outage
            self.queue.remove(id)
        if len(self.context.requests) > CACHED_REQUESTS:
            self.context.requests.clear()
        if not self.draining:
            self.takeover.look()
        self.tidied = time.monotonic()

    async def _take(self) -> None:
        while len(self.flying) < self.offer.concurrency and not self.draining:
            kinds = [kind for kind in self.queue.waiting() if self._can_run(*kind)]
            entry = await self.queue.take(self.id, kinds) if kinds else None
            if not entry:
                return
            self.flying[entry.id] = asyncio.create_task(self._serve(entry))

    def _can_run(self, folder: str, agent: str) -> bool:
        if not self.offer.fits(folder, agent):
            return False
        if not (present := Path(folder).is_dir()) and folder not in self.absent:
            self.absent.add(folder)
            self.say(f"Tasks wait for {folder}, which this machine lacks. Check it out or mount it there.")
        return present

    async def _serve(self, entry: Entry) -> None:
        ticket, outcome = entry.ticket, "given back"
        try:
            outcome = await self._attempt(ticket)
        except StorageError as error:
            outcome = f"given back. {error}"
        except Exception as error:
            outcome = self._fail(ticket, error)
        finally:
            with suppress(StorageError):
                self.queue.remove(entry.id)
            del self.flying[entry.id]
            self.wake.set()
            self.say(f"{ticket.run} {ticket.task}: {outcome}")

    async def _attempt(self, ticket: Ticket) -> str:
        """Where the task stands afterwards."""
        lease = Lease(run=ticket.run, task=ticket.task, fence=attempt_fence(ticket), revision=ticket.revision)
        reap_lost(self.ledger, ticket)
        process.owner.set(owner(lease.run, lease.task, lease.fence))
        context = replace(self.context, checkpointer=Saver(self.ledger, self.context.checkpointer.serde, lease))
        flight = asyncio.create_task(tracing.of_worker(self.ledger, ticket.run, attempt(context, ticket)))
        try:
            while not (await asyncio.wait([flight], timeout=LEASE_POLL))[0]:
                if not self.ledger.attempts.is_current(lease):
                    why = f"Attempt {lease.fence} is no longer the current one, so its worker stopped it."
                    self.ledger.events.add(ticket.run, "dropped", ticket.task, why=why)
                    return "dropped"
            flight.result()
        finally:
            await wind_up(flight)
        record = self.ledger.tasks.get(ticket.run, ticket.task)
        return record.status if record.fence == lease.fence else "dropped"

    def _fail(self, ticket: Ticket, error: Exception) -> str:
        """An error outside the agent's own work would meet every other worker too."""
        log.debug("Task %s raised", ticket.task, exc_info=error)
        why = redact(describe(error))
        with suppress(SignoffError), self.ledger.runs.current(ticket.run, ticket.revision):
            if self.ledger.tasks.get(ticket.run, ticket.task).fence <= attempt_fence(ticket):  # no successor has it
                self.ledger.tasks.close(ticket.run, [ticket.task], "failed", f"On worker {self.offer.name}: {why}")
        return f"failed. {why}"
