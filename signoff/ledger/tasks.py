"""The plan: an append-only graph of tasks.

A task that leaves the plan keeps its verified report and the digest of what that was made from. If it is planned
again and that digest still holds, the report is reused. This one rule serves `revise`, `fork` and `reject --redo`.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.database import Database, Row
from signoff.ledger.events import Events
from signoff.ledger.pauses import Pauses
from signoff.state.tasks import UNFINISHED, Check, Report, Task, TaskRecord, TaskStatus

COLUMNS = ", ".join(TaskRecord.model_fields)


def _record(row: Row) -> TaskRecord:
    lists = {column: json.loads(row[column]) for column in ("avoid", "feedback")}
    return TaskRecord(**row | lists | {"task": _task(row["task"])})


@lru_cache(64)
def _task(spec: str) -> Task:
    """An attempt reads its task several times. Whoever wants to change it makes a copy."""
    return Task.model_validate(json.loads(spec))


@dataclass
class Tasks:
    db: Database
    artifacts: Artifacts
    events: Events
    pauses: Pauses

    def plan(self, run: str, tasks: Sequence[Task], parent: str | None = None, stage: str = "") -> int:
        """Add the tasks, and return how many are new. One that is planned already, unchanged, is left as it stands."""
        with self.db.transaction(run):
            changed, added = [], 0
            for task in tasks:
                spec = task.model_dump_json(exclude_defaults=True)
                old = self.db.one("SELECT task, planned FROM tasks WHERE run = ? AND id = ?", run, task.id)
                if old is None:
                    self.db.insert(
                        "tasks", run=run, id=task.id, stage=stage, parent=parent, task=spec, agent=task.agent
                    )
                    added += 1
                elif not old["planned"]:
                    self.change(run, task.id, task=spec, stage=stage, parent=parent, planned=1, status="pending")
                elif old["task"] != spec and _task(old["task"]) != _task(spec):
                    self.change(run, task.id, task=spec)
                    changed.append(task.id)
            self.reopen(run, changed)
            return added

    def get(self, run: str, id: str) -> TaskRecord:
        return _record(self.db.all(f"SELECT {COLUMNS} FROM tasks WHERE run = ? AND id = ?", run, id)[0])

    def all(self, run: str, prefix: str = "") -> list[TaskRecord]:
        return self._where("run = ? AND substr(id, 1, ?) = ?", run, len(prefix), prefix)

    def of_stage(self, run: str, stage: str) -> list[TaskRecord]:
        """Without those of the stages within it."""
        return self._where("run = ? AND stage = ?", run, stage)

    def children(self, run: str, parent: str) -> list[TaskRecord]:
        return self._where("run = ? AND parent = ?", run, parent)

    def _where(self, condition: str, *values: Any) -> list[TaskRecord]:
        rows = self.db.all(f"SELECT seq, {COLUMNS} FROM tasks WHERE {condition} AND planned = 1", *values)
        return [_record(row) for row in sorted(rows, key=lambda row: row.pop("seq"))]

    def planned(self, run: str, ids: Iterable[str]) -> set[str]:
        sql = "SELECT 1 FROM tasks WHERE run = ? AND id = ? AND planned = 1"
        return {id for id in ids if self.db.one(sql, run, id)}

    def unfinished(self, run: str, prefix: str = "") -> list[str]:
        sql = "SELECT id FROM tasks WHERE run = ? AND status IN ('pending', 'running', 'waiting')"
        return [row["id"] for row in self.db.all(sql, run) if row["id"].startswith(prefix)]

    def statuses(self, run: str, stage: str, **where: str) -> dict[str, str]:
        """By id, of the stage's planned tasks that have these values in their columns."""
        conditions = "".join(f" AND {column} = ?" for column in where)
        sql = f"SELECT id, status FROM tasks WHERE run = ? AND stage = ? AND planned = 1{conditions}"
        return {row["id"]: row["status"] for row in self.db.all(sql, run, stage, *where.values())}

    def lineage(self, run: str, id: str) -> list[TaskRecord]:
        """The task, its parent, and so on up."""
        record = self.get(run, id)
        return [record, *(self.lineage(run, record.parent) if record.parent else [])]

    def report(self, record: TaskRecord) -> Report | None:
        """What it produced, if it ended with something: verified, partial, or its last failure."""
        ended = record.status in ("verified", "partial") or (record.status == "failed" and not record.basis)
        return self.artifacts.load(record.report, Report) if ended and record.report else None

    def change(self, run: str, id: str, **columns: Any) -> None:
        if "error" in columns:
            columns.setdefault("cause", "")
        lists = {column: json.dumps(value) for column, value in columns.items() if isinstance(value, list)}
        self.db.update("tasks", {"run": run, "id": id}, **columns | lists)

    def credit(self, run: str, id: str, outcomes: Mapping[Check, bool]) -> None:
        """Record whether a task's work passed checks that other tasks made of it afterwards."""
        with self.db.transaction(run):
            [row] = self.db.all("SELECT checks FROM tasks WHERE run = ? AND id = ?", run, id)
            passed = dict.fromkeys(json.loads(row["checks"]), True) | dict(outcomes)
            self.change(run, id, checks=[check for check in passed if passed[check]])

    def close(self, run: str, ids: Iterable[str], status: TaskStatus, why: str) -> None:
        """End unfinished tasks, and their children, without a result."""
        with self.db.transaction(run):
            for id in ids:
                if self.get(run, id).status in UNFINISHED:
                    self._stop(run, id, status, why)
                    self.change(run, id, status=status, error=why)
                    self.events.add(run, status, id, why=why)
                    self.close(run, self._child_ids(run, id), "cancelled", why)

    def reuse(self, run: str, id: str) -> None:
        """Stand by the old report, and by those of the children that it was made with."""
        with self.db.transaction(run):
            self.change(run, id, status="verified", planned=1, error="")
            self.events.add(run, "reused", id, why="Nothing that it reads has changed.")
            for row in self.db.all("SELECT id FROM tasks WHERE run = ? AND parent = ? AND basis IS NOT NULL", run, id):
                self.reuse(run, row["id"])

    def reopen(self, run: str, ids: Sequence[str], feedback: str | None = None) -> None:
        """Make these tasks, and all that depend on them, pending again. With feedback, their work is not reused."""
        if not ids:
            return
        with self.db.transaction(run):
            records = {record.id: record for record in self.all(run)}
            affected = _dependents(records, [id for id in ids if id in records])
            for id in affected:
                self._reset(run, id, "reopened", status="pending")
                self._wake_parents(run, records, id)
            for id in affected:
                self.unplan(run, self._child_ids(run, id))
            for id in ids if feedback is not None else ():
                self.change(run, id, basis=None, feedback=[*self.get(run, id).feedback, feedback])
                # It will act again, so the approval that let it start the first time is spent.
                self.db.update("pauses", {"run": run, "slot": f"gate:{id}", "state": "approved"}, state="void")
                self.events.add(run, "sent back", id, why=feedback)

    def _wake_parents(self, run: str, records: dict[str, TaskRecord], id: str) -> None:
        """A finished parent must gather its child's work again."""
        while (parent := records[id].parent) and records[parent].status not in UNFINISHED:
            self.change(run, id := parent, status="waiting", basis=None)

    def unplan(self, run: str, ids: Iterable[str]) -> None:
        for id in ids:
            if self.planned(run, [id]):
                self._reset(run, id, "superseded", status="not_needed", planned=0)
                self.unplan(run, self._child_ids(run, id))

    def _reset(self, run: str, id: str, outcome: str, **columns: Any) -> None:
        self._stop(run, id, outcome, "Its input changed.")
        fresh = {"epoch": self.get(run, id).epoch + 1, "failures": 0, "avoid": [], "error": "", "not_before": 0}
        self.change(run, id, **fresh, **columns)

    def _stop(self, run: str, id: str, outcome: str, why: str) -> None:
        """Fence out whoever works on it, and withdraw what it asked."""
        self.db.all("UPDATE tasks SET fence = fence + 1, suspended = 0 WHERE run = ? AND id = ?", run, id)
        self.end_attempt(run, id, outcome, why)
        self.pauses.void(run, id)

    def end_attempt(self, run: str, task: str, outcome: str, why: str) -> None:
        where = {"run": run, "task": task, "outcome": "running"}
        self.db.update("attempts", where, outcome=outcome, why=why, ended=time.time())

    def _child_ids(self, run: str, id: str) -> list[str]:
        return [row["id"] for row in self.db.all("SELECT id FROM tasks WHERE run = ? AND parent = ?", run, id)]


def _dependents(records: dict[str, TaskRecord], ids: Sequence[str]) -> list[str]:
    """These tasks and all that read their work, a finished parent's readers included."""
    readers = defaultdict(list)
    for record in records.values():
        for need in record.task.needs:
            readers[need].append(record.id)
    found, parents, queue = dict.fromkeys(ids), set(), list(ids)
    for id in queue:
        if (parent := records[id].parent) and parent not in parents:
            parents.add(parent)
            queue.append(parent)
        for reader in readers[id]:
            if reader not in found:
                found[reader] = None
                queue.append(reader)
    return list(found)
