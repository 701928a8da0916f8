"""The driver's side of the queue: hand a portable task to the workers, and wait until its attempt has ended."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from langgraph.checkpoint.serde.base import SerializerProtocol

from signoff.agents.context import Context, Ticket
from signoff.ledger.database import StorageError
from signoff.ledger.store import Ledger
from signoff.runtime.attempt import attempt
from signoff.runtime.machines.queue import Entry, Queue, attempt_fence
from signoff.runtime.machines.saver import Saver
from signoff.runtime.team import Registry
from signoff.state.contract import digest
from signoff.state.tasks import UNFINISHED, TaskRecord
from signoff.tools import process

POLL, SLOWEST_POLL = 0.02, 0.5
NOTICE_SECONDS = 2
"""How long a task waits before its driver says that no worker fits."""


def shared_context(ledger: Ledger, home: Path, teams: Registry, serde: SerializerProtocol) -> Context:
    """The context that graphs run in when the ledger is on PostgreSQL."""
    saver, queue = Saver(ledger, serde), Queue(ledger.db)
    queue.install()
    saver.install()
    return Context(ledger, home, saver, teams, Executor(ledger, queue))


class Executor:
    def __init__(self, ledger: Ledger, queue: Queue) -> None:
        self.ledger, self.queue = ledger, queue
        self.awaited: dict[Entry, asyncio.Future[str]] = {}
        self.watcher: asyncio.Task[None] | None = None
        self.unserved: set[tuple[str, str]] = set()

    async def __call__(self, context: Context, ticket: Ticket) -> None:
        if not self.ledger.tasks.get(ticket.run, ticket.task).task.portable:
            return await attempt(context, ticket)
        if not (entry := self._queue_once(ticket)):
            return None
        self.awaited[entry] = ended = asyncio.get_running_loop().create_future()
        if not self.watcher or self.watcher.done():
            self.watcher = asyncio.create_task(self._watch())
        try:
            state = await ended
        except asyncio.CancelledError:  # an attempt that is under way goes on for as long as its lease holds
            with suppress(StorageError), self.ledger.transaction(ticket.run):
                self.queue.withdraw(entry.id)
            raise
        finally:
            del self.awaited[entry]
        return self._recover(entry, state)

    def _queue_once(self, ticket: Ticket) -> Entry | None:
        """The job that an earlier driver left, or a new one. None if a worker has moved the task on meanwhile."""
        with self.ledger.runs.current(ticket.run, ticket.revision):
            record = self.ledger.tasks.get(ticket.run, ticket.task)
            awaits_person = record.status == "waiting" and record.id in self.ledger.pauses.asking(ticket.run)
            if record.status not in UNFINISHED or awaits_person or record.not_before > time.time():
                return None
            for entry in self.queue.of_task(ticket.run, ticket.task):
                if _is_open(entry, record):
                    return entry
            return self.queue.put(replace(ticket, fence=record.fence), record.task.config["folder"])

    def _recover(self, entry: Entry, state: str) -> None:
        """If the job has ended or stalled and its attempt has not, fence the worker out. The task is then due again."""
        ticket = entry.ticket
        if state == "ended" and not _is_open(entry, self.ledger.tasks.get(ticket.run, ticket.task)):
            return
        why = "Its worker fell silent." if state == "stalled" else "Its worker gave it up."
        with self.ledger.transaction(ticket.run):
            self.queue.remove(entry.id)
            if _is_open(entry, self.ledger.tasks.get(ticket.run, ticket.task)):
                self.ledger.attempts.revoke(ticket.run, ticket.task, why)
        reap_lost(self.ledger, ticket)

    async def _watch(self) -> None:
        noticed, pause = time.monotonic(), POLL
        try:
            while True:
                await asyncio.sleep(pause)
                if not self.awaited:
                    return
                began = time.process_time()
                waiting = self._look()
                if time.monotonic() - noticed > NOTICE_SECONDS:
                    noticed = time.monotonic()
                    self._notice(waiting)
                cost = time.process_time() - began
                pause = min(max(POLL, 10 * cost), SLOWEST_POLL)  # looking takes about a tenth of the time at most
        except Exception as error:
            for ended in self.awaited.values():
                if not ended.done():
                    ended.set_exception(error)

    def _look(self) -> list[Entry]:
        """Wake the waiter of each job that has ended or stalled. Returns the jobs that no worker has taken."""
        states = self.queue.states([entry.id for entry in self.awaited])
        for entry, ended in self.awaited.items():
            state = states.get(entry.id, "ended")
            if state in ("ended", "stalled") and not ended.done():
                ended.set_result(state)
        return [entry for entry in self.awaited if states.get(entry.id) == "todo"]

    def _notice(self, waiting: list[Entry]) -> None:
        """Say once that no worker fits an agent."""
        offers = self.queue.offers()
        kinds = {(entry.folder, entry.ticket.agent): entry.ticket.run for entry in waiting}
        unserved = {kind for kind in kinds if not any(offer.fits(*kind) for offer in offers)}
        for folder, agent in sorted(unserved - self.unserved):
            text = f"No worker takes the tasks of '{agent}', so they wait. Start one: `signoff worker` in {folder}"
            self.ledger.events.add(kinds[folder, agent], "note", text=text)
        self.unserved = unserved


def _is_open(entry: Entry, record: TaskRecord) -> bool:
    """Whether the job's attempt is still to start, or is the one under way."""
    under_way = record.status == "running" and attempt_fence(entry.ticket) == record.fence
    return under_way or (record.status in UNFINISHED and entry.ticket.fence == record.fence)


def owner(run: str, task: str, fence: int) -> str:
    """Marks a worker's commands: as the run's, so that `cancel` finds them, but not as its driver's."""
    return f"{run}W{digest([task, fence])[:12]}"


def reap_lost(ledger: Ledger, ticket: Ticket) -> None:
    """Kill what the task's lost attempts still have running on this machine."""
    for fence in ledger.attempts.cut_off(ticket.run, ticket.task):
        if fence <= attempt_fence(ticket):  # never a successor's
            process.reap(owner(ticket.run, ticket.task, fence))
