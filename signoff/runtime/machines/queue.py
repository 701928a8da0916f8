"""Procrastinate's queue, on the ledger's own session.

So a job is queued in the transaction that looked at its task, and an outage is met in one place. A job stands for one
attempt and is never handed to a second worker: when its worker is lost, it is deleted and the task is queued anew.
"""

from collections.abc import Collection, Iterable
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
    from procrastinate.jobs import Job
    from procrastinate.manager import JobManager, get_channel_for_queues
    from procrastinate.schema import SchemaManager

OFFERS = (
    "CREATE TABLE offers (worker BIGINT PRIMARY KEY REFERENCES procrastinate_workers ON DELETE CASCADE, offer JSONB)"
)
FORGET_SECONDS = 86400
"""A worker that has been silent for this long is struck off. If it wakes, it enrols again."""
SILENT = "greatest(last_heartbeat, pg_postmaster_start_time()) < now() - make_interval(secs => ?)"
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


class Queue:
    def __init__(self, db: Database) -> None:
        self.db = session(db)
        self.jobs = JobManager(_Connector(self.db))

    def install(self) -> None:
        if not self.db.has_table("offers"):
            with self.db.transaction("queue"):
                if not self.db.has_table("offers"):
                    self.db.execute(f"{SchemaManager.get_schema()}; {OFFERS}")

    def put(self, ticket: Ticket, folder: str) -> Entry:
        job = Job(
            queue=digest([folder, ticket.agent])[:24],
            task_name="attempt",
            task_kwargs={"ticket": asdict(ticket), "folder": folder},
            lock=None,
            queueing_lock=None,
        )
        return Entry.of(self.jobs.defer_job(job).id, job.task_kwargs)

    def of_task(self, run: str, task: str) -> list[Entry]:
        sql = "SELECT id, args FROM procrastinate_jobs WHERE args -> 'ticket' @> ?"
        return [Entry.of(row["id"], row["args"]) for row in self.db.all(sql, {"run": run, "task": task})]

    def states(self, ids: Collection[int]) -> dict[int, str]:
        """`todo`, `doing` or `stalled`. A job that has ended is left out."""
        rows = self.db.all(
            f"SELECT job.id, CASE WHEN status = 'doing' AND (worker.id IS NULL OR {SILENT}) THEN 'stalled' "
            "ELSE status::text END AS state FROM procrastinate_jobs job "
            "LEFT JOIN procrastinate_workers worker ON worker.id = job.worker_id WHERE job.id = ANY(?)",
            self.db.stall,
            list(ids),
        )
        return {row["id"]: row["state"] for row in rows}

    def withdraw(self, id: int) -> None:
        """Delete the job, unless a worker has it."""
        self.jobs.cancel_job_by_id(id, delete_job=True)

    def remove(self, id: int) -> None:
        """Unlike Procrastinate's `finish_job`, this may come second: a driver and a woken worker both call it."""
        self.db.all("DELETE FROM procrastinate_jobs WHERE id = ?", id)

    def remove_runs(self, runs: Iterable[str]) -> None:
        self.db.all("DELETE FROM procrastinate_jobs WHERE args -> 'ticket' ->> 'run' = ANY(?)", list(runs))

    def waiting(self) -> list[Row]:
        """The `queue`, `folder` and `agent` of each kind of job that waits for a worker."""
        return self.db.all(
            "SELECT DISTINCT queue_name AS queue, args ->> 'folder' AS folder, args -> 'ticket' ->> 'agent' AS agent "
            "FROM procrastinate_jobs WHERE status = 'todo'"
        )

    async def take(self, worker: int, queues: list[str]) -> Entry | None:
        job = await self.jobs.fetch_job(queues, worker)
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

    async def enrol(self, offer: Offer) -> int:
        await self.jobs.prune_stalled_workers(FORGET_SECONDS)
        worker = await self.jobs.register_worker()
        self.db.insert("offers", worker=worker, offer=offer.plain())
        return worker

    def offers(self) -> list[Offer]:
        """Of the workers that are alive."""
        rows = self.db.all(
            f"SELECT offer FROM offers JOIN procrastinate_workers ON id = worker WHERE NOT {SILENT} ORDER BY id",
            self.db.stall,
        )
        return [Offer.model_validate(row["offer"]) for row in rows]

    def is_enrolled(self, worker: int) -> bool:
        return bool(self.db.one("SELECT 1 FROM offers WHERE worker = ?", worker))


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
