"""Leases. Only a task's current attempt, on the current revision of a live run, can record anything."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from signoff.ledger.database import Database
from signoff.ledger.events import Events
from signoff.ledger.pauses import Pauses
from signoff.ledger.tasks import Tasks
from signoff.state.errors import Fenced
from signoff.state.tasks import UNFINISHED, Lease, TaskStatus

MOST_LOST = 10
"""Workers lost in a row, after which the task itself is taken to be what kills them."""
_OF_A_LIVE_RUN = (
    "FROM tasks JOIN runs ON runs.id = tasks.run "
    "WHERE tasks.run = ? AND tasks.id = ? AND revision = ? AND runs.status IN ('running', 'waiting')"
)


@dataclass
class Attempts:
    db: Database
    events: Events
    pauses: Pauses
    tasks: Tasks

    def start(self, run: str, revision: int, task: str, agent: str, queued: float) -> Lease:
        """Take the task over from whoever had it. An attempt that was cut off does not count as a failure."""
        with self.db.transaction(run):
            sql = f"SELECT tasks.status, fence, attempts, suspended {_OF_A_LIVE_RUN}"
            if not (row := self.db.one(sql, run, task, revision)):
                raise Fenced(f"Run {run} has ended, or is past revision {revision}.")
            if row["status"] not in UNFINISHED:
                raise Fenced(f"Task {task} is already {row['status']}.")
            if row["status"] == "running":
                self.tasks.end_attempt(run, task, "interrupted", "Its process was gone.")
            fence, number = row["fence"] + 1, row["attempts"] + (not row["suspended"])
            self.tasks.change(run, task, status="running", fence=fence, attempts=number, agent=agent, suspended=0)
            self.db.insert(
                "attempts",
                **{"run": run, "task": task, "fence": fence, "number": number, "agent": agent, "revision": revision},
                worker=f"{socket.gethostname()}:{os.getpid()}",
                queued=queued,
                started=time.time(),
            )
            return Lease(run=run, task=task, fence=fence, revision=revision)

    @contextmanager
    def holding(self, lease: Lease) -> Iterator[None]:
        """A transaction that goes ahead only while the lease is the current one."""
        with self.db.transaction(lease.run):
            if not self.is_current(lease):
                raise Fenced(f"Attempt {lease.fence} at task {lease.task} is no longer the current one.")
            yield

    def is_current(self, lease: Lease) -> bool:
        sql = f"SELECT 1 {_OF_A_LIVE_RUN} AND fence = ? AND tasks.status = 'running'"
        return bool(self.db.one(sql, lease.run, lease.task, lease.revision, lease.fence))

    def finish(self, lease: Lease, status: TaskStatus, outcome: str, why: str = "", **columns: Any) -> None:
        """Accept the attempt's end, once. `status` is where the task stands after it."""
        with self.holding(lease):
            self.tasks.change(lease.run, lease.task, status=status, **columns)
            self.tasks.end_attempt(lease.run, lease.task, outcome, why)
            if status != "waiting":
                self.pauses.void(lease.run, lease.task)
            if status not in UNFINISHED:
                children = [child.id for child in self.tasks.children(lease.run, lease.task)]
                self.tasks.close(lease.run, children, "cancelled", "Its parent ended.")
            self.events.add(lease.run, outcome, lease.task, **({"why": why} if why else {}))

    def revoke(self, run: str, task: str, why: str) -> None:
        """Fence out a worker that was lost, whether or not it had started. The task is then due again."""
        with self.db.transaction(run):
            record = self.tasks.get(run, task)
            self.tasks.change(run, task, fence=record.fence + 1)
            if record.status != "running":
                return
            sql = "SELECT outcome FROM attempts WHERE run = ? AND task = ? ORDER BY fence DESC LIMIT ?"
            if sum(row["outcome"] == "lost" for row in self.db.all(sql, run, task, MOST_LOST)) == MOST_LOST - 1:
                why = f"{MOST_LOST} workers in a row were lost while they ran it. See whether it exhausts their memory."
                self.tasks.close(run, [task], "failed", why)
                return
            self.tasks.change(run, task, status="pending")
            self.tasks.end_attempt(run, task, "lost", why)
            self.events.add(run, "lost", task, why=why)

    def cut_off(self, run: str, task: str) -> list[int]:
        """The fences of the attempts that did not record their own end."""
        outcomes = "'running', 'lost', 'interrupted', 'reopened', 'superseded'"
        rows = self.db.all(
            f"SELECT fence FROM attempts WHERE run = ? AND task = ? AND outcome IN ({outcomes})", run, task
        )
        return [row["fence"] for row in rows]

    def spans_below(self, lease: Lease, group: str) -> list[tuple[float, float]]:
        """The start and end of each attempt within the group's current one, in order. The lease's own ends now."""
        rows = self.db.all(
            "SELECT started, ended FROM attempts WHERE run = ? AND substr(task, 1, ?) = ? "
            "AND (outcome NOT IN ('running', 'lost', 'interrupted') OR (task = ? AND fence = ?)) "
            "AND started >= (SELECT min(started) FROM attempts WHERE run = ? AND task = ? AND number = ?) "
            "ORDER BY started",
            *(lease.run, len(group) + 1, f"{group}/", lease.task, lease.fence),
            *(lease.run, group, self.tasks.get(lease.run, group).attempts),
        )
        return [(row["started"], row["ended"] or time.time()) for row in rows]
