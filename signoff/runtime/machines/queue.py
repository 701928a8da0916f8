"""Procrastinate's queue, on the ledger's own session.

So a job is queued in the transaction that looked at its task, and an outage is met in one place. A job stands for one
attempt and is never handed to a second worker: when its worker is lost, it is deleted and the task is queued anew.
"""

from collections.abc import Collection, Coroutine
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any

from signoff.agents.context import Ticket
from signoff.ledger.database import Database, Row
from signoff.ledger.postgres import Postgres, session
from signoff.state.contract import Contract, digest
from signoff.state.errors import needs_extra

with needs_extra("postgres"):
    from procrastinate.connector import BaseConnector
    from procrastinate.jobs import Job, Status
    from procrastinate.manager import JobManager, get_channel_for_queues
    from procrastinate.schema import SchemaManager

WORKERS = "CREATE TABLE workers (id BIGINT PRIMARY KEY, offer JSONB, heartbeat TIMESTAMPTZ NOT NULL DEFAULT now())"
"""Ours, under Procrastinate's ids. Its API lists no workers, and its tables are its own."""
FORGET_SECONDS = 86400
"""A worker that has been silent for this long is struck off. If it wakes, it enrols again."""
SILENT = "greatest(heartbeat, pg_postmaster_start_time()) < now() - make_interval(secs => ?)"
"""No heartbeat can arrive while the server is down, so after a restart every worker has its full time again."""


class Offer(Contract):
    """What a worker advertises."""

    name: str
    folders: list[str]
    """It takes the tasks of team files in or below these."""
    agents: list[str] = []
    """Only the tasks of these agents, if any are named."""
    concurrency: int = 1

    def covers(self, folder: str) -> bool:
        return any(PurePath(folder).is_relative_to(root) for root in self.folders)

    def fits(self, folder: str, agent: str) -> bool:
        return self.covers(folder) and (not self.agents or agent in self.agents)


@dataclass(frozen=True)
class Entry:
    """A job, as its worker and its driver see it."""

    id: int
    ticket: Ticket
    folder: str

    @classmethod
    def of(cls, id: Any, arguments: Any) -> "Entry":
        return cls(id, Ticket(**arguments["ticket"]), arguments["folder"])


def attempt_fence(ticket: Ticket) -> int:
    """The fence of a queued ticket's attempt. Starting it raises the task's by one."""
    assert ticket.fence is not None
    return ticket.fence + 1


def _queue_name(folder: str, agent: str) -> str:
    return digest([folder, agent])[:24]


def _at_once(call: Coroutine[Any, Any, Any]) -> Any:
    """Run a call that Procrastinate has only as async. `_Connector` never waits, so it fits in a transaction."""
    try:
        call.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError("Procrastinate waited for something other than its connector.")


class Queue:
    def __init__(self, db: Database) -> None:
        self.db = session(db)
        self.jobs = JobManager(_Connector(self.db))

    def install(self) -> None:
        if not self.db.has_table("workers"):
            with self.db.transaction("queue"):
                if not self.db.has_table("workers"):
                    # 1.0.0 installed Procrastinate's schema along with a table `offers`.
                    first = "DROP TABLE offers" if self.db.has_table("offers") else SchemaManager.get_schema()
                    self.db.execute(f"{first}; {WORKERS}")

    def put(self, ticket: Ticket, folder: str) -> Entry:
        job = Job(
            queue=_queue_name(folder, ticket.agent),
            task_name="attempt",
            task_kwargs={"ticket": asdict(ticket), "folder": folder},
            lock=None,
            queueing_lock=None,
        )
        return Entry.of(self.jobs.defer_job(job).id, job.task_kwargs)

    def entries(self, id: int | None = None, status: str | None = None) -> list[Entry]:
        return [Entry.of(job.id, job.task_kwargs) for job in self.jobs.list_jobs(id=id, status=status)]

    def of_task(self, run: str, task: str) -> list[Entry]:
        return [entry for entry in self.entries() if (entry.ticket.run, entry.ticket.task) == (run, task)]

    def states(self, ids: Collection[int]) -> dict[int, str]:
        """`todo`, `doing` or `stalled`. A job that has ended is left out."""
        wanted = set(ids)
        jobs = {job.id: job for job in self.jobs.list_jobs() if job.id in wanted}
        alive = self._alive()  # read second, so that it has every worker that took one of these jobs
        return {
            id: "stalled" if job.status == "doing" and job.worker_id not in alive else str(job.status)
            for id, job in jobs.items()
            if id
        }

    def withdraw(self, id: int) -> None:
        """Delete the job, unless a worker has it."""
        self.jobs.cancel_job_by_id(id, delete_job=True)

    def remove(self, id: int) -> None:
        """Unlike Procrastinate's `finish_job`, this may come second: a driver and a woken worker both call it."""
        for entry in self.entries(id):
            with self.db.transaction(entry.ticket.run):
                if self.entries(id):
                    _at_once(self.jobs.finish_job_by_id_async(id, Status.SUCCEEDED, delete_job=True))

    def remove_runs(self, runs: Collection[str]) -> None:
        for entry in self.entries():
            if entry.ticket.run in runs:
                self.remove(entry.id)

    def waiting(self) -> set[tuple[str, str]]:
        """The folder and agent of each kind of job that waits for a worker."""
        return {(entry.folder, entry.ticket.agent) for entry in self.entries(status="todo")}

    async def take(self, worker: int, kinds: list[tuple[str, str]]) -> Entry | None:
        job = await self.jobs.fetch_job([_queue_name(*kind) for kind in kinds], worker)
        return Entry.of(job.id, job.task_kwargs) if job else None

    async def taken_by(self, worker: int) -> set[int]:
        return {job.id for job in await self.jobs.list_jobs_async(worker_id=worker) if job.id}

    def listen(self) -> None:
        """It lasts for the session, and may be repeated."""
        for channel in get_channel_for_queues():
            self.db.execute(f"LISTEN {channel}")

    def await_job(self, seconds: float) -> bool:
        """Block until any job is queued. False if none was."""
        return self.db.use(lambda connection: bool(list(connection.notifies(timeout=seconds, stop_after=1))))

    def enrol(self, offer: Offer) -> int:
        with self.db.transaction("queue"):
            forgotten = _at_once(self.jobs.prune_stalled_workers(FORGET_SECONDS))
            self.db.all("DELETE FROM workers WHERE id = ANY(?)", forgotten)
            worker: int = _at_once(self.jobs.register_worker())
            self.db.insert("workers", id=worker, offer=offer.plain())
        return worker

    def beat(self, worker: int) -> None:
        self.db.all("UPDATE workers SET heartbeat = now() WHERE id = ?", worker)
        _at_once(self.jobs.update_heartbeat(worker))

    def leave(self, worker: int) -> None:
        self.db.all("DELETE FROM workers WHERE id = ?", worker)
        _at_once(self.jobs.unregister_worker(worker))

    def offers(self) -> list[Offer]:
        """Of the workers that are alive."""
        return [Offer.model_validate(offer) for offer in self._alive().values()]

    def is_enrolled(self, worker: int) -> bool:
        return bool(self.db.one("SELECT 1 FROM workers WHERE id = ?", worker))

    def _alive(self) -> dict[int, Any]:
        rows = self.db.all(f"SELECT id, offer FROM workers WHERE NOT {SILENT} ORDER BY id", self.db.stall)
        return {row["id"]: row["offer"] for row in rows}


class _Connector(BaseConnector):
    """Procrastinate's own would open a pool of further sessions."""

    def __init__(self, db: Postgres) -> None:
        self.db = db

    def get_sync_connector(self) -> BaseConnector:
        return self

    def execute_query_all(self, query: str, **arguments: Any) -> list[Row]:
        return self.db.execute(query, arguments)

    def execute_query_one(self, query: str, **arguments: Any) -> Row:
        return self.db.execute(query, arguments)[0]

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[Row]:
        return self.db.execute(query, arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> Row:
        return self.db.execute(query, arguments)[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        self.db.execute(query, arguments)
