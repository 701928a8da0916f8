"""A run's life: created, driven, parked, revised, forked, ended, deleted."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.database import Database, Row
from signoff.ledger.effects import Effects
from signoff.ledger.events import Events
from signoff.ledger.pauses import Pauses, new_id
from signoff.ledger.stages import Stages
from signoff.ledger.tasks import Tasks
from signoff.state.contract import digest
from signoff.state.errors import BadInput, Fenced
from signoff.state.request import TeamRequest
from signoff.state.runs import LIVE, Delivery, Options, RunRecord, RunStatus
from signoff.state.stages import FOLLOW_UPS

GRAPH_VERSION = 2
"""Node names are a stored format. Raise this when one changes: older runs then re-enter their graph from its start."""

CLAIM_SECONDS = 2
TURN_SECONDS = 5
RUNS = "SELECT * FROM runs WHERE kind != 'chat'"
TABLES = (
    "tasks",
    "attempts",
    "pauses",
    "effects",
    "spending",
    "memory",
    "events",
    "threads",
    "holdings",
    "stages",
    "routes",
    "webhooks",
)


@lru_cache(64)
def _options(stored: str) -> Options:
    """Every transaction reads its run. Whoever wants to change the options makes a copy."""
    return Options.model_validate(json.loads(stored))


def _webhooks(request: BaseModel) -> list[str]:
    return request.webhooks() if isinstance(request, TeamRequest) else []


def _indexable(key: str) -> str:
    return key if len(key) <= 400 else key[:400] + digest(key)


@dataclass
class Runs:
    db: Database
    artifacts: Artifacts
    events: Events
    pauses: Pauses
    effects: Effects
    tasks: Tasks
    stages: Stages
    redact: Callable[[str], str] = str
    """For titles, in which 1.0.0 stored keys."""

    def create(
        self, kind: str, team: str, title: str, request: BaseModel, options: Options, key: str | None = None
    ) -> RunRecord:
        """A new run, or the one that was already created under `key`."""
        with self.db.transaction("runs"):
            if key and (known := self.by_key(key)):
                return known
            while self.exists(id := new_id()):
                pass
            now = time.time()
            self.db.insert(
                "runs",
                id=id,
                key=key and _indexable(key),
                kind=kind,
                team=team,
                title=title,
                request=self.artifacts.put(id, request),
                options=options.model_dump_json(),
                graph_version=GRAPH_VERSION,
                created=now,
                updated=now,
            )
            self.events.hide(id, _webhooks(request))
            self.events.add(id, "created", team=team)
            return self.get(id)

    def _record(self, row: Row) -> RunRecord:
        del row["key"]
        texts = self.events.masked(row["id"], {"title": row["title"], "error": row["error"]})
        texts["title"] = self.redact(texts["title"])
        return RunRecord(**row | texts | {"options": _options(row["options"])})

    def get(self, id: str) -> RunRecord:
        row = self.db.one("SELECT * FROM runs WHERE id = ?", id)
        if row is None:
            raise BadInput(f"There is no run '{id}'. `signoff list` shows the runs.")
        return self._record(row)

    def by_key(self, key: str) -> RunRecord | None:
        row = self.db.one("SELECT * FROM runs WHERE key = ?", _indexable(key))
        return self._record(row) if row else None

    def keyed(self, prefix: str) -> list[RunRecord]:
        """The runs whose key starts so."""
        return [self._record(row) for row in self.db.all("SELECT * FROM runs WHERE key LIKE ?", f"{prefix}%")]

    def all(self) -> list[RunRecord]:
        """Newest first."""
        return [self._record(row) for row in self.db.all(f"{RUNS} ORDER BY created DESC")]

    def chats(self) -> list[RunRecord]:
        """Last used first. A chat has a record for its spending, its log and its lock, but it is not a run."""
        return [
            self._record(row) for row in self.db.all("SELECT * FROM runs WHERE kind = 'chat' ORDER BY updated DESC")
        ]

    def wanting_a_driver(self) -> dict[str, int]:
        """The runs that should be under way, each with its count of signals."""
        rows = self.db.all("SELECT id, signals FROM runs WHERE status = 'running' AND stopped = 0 AND kind != 'chat'")
        return {row["id"]: row["signals"] for row in rows}

    def of_chat(self, chat: str) -> list[RunRecord]:
        return [self._record(row) for row in self.db.all("SELECT * FROM runs WHERE chat = ?", chat)]

    def exists(self, id: str) -> bool:
        return bool(self.db.one("SELECT 1 FROM runs WHERE id = ?", id))

    def find(self, name: str) -> RunRecord:
        """By id, unique prefix, or `last`."""
        if name.lower() == "last":
            rows = self.db.all(f"{RUNS} ORDER BY created DESC LIMIT 1")
            if not rows:
                raise BadInput("There are no runs yet. `signoff demo` starts one.")
        else:
            rows = self.db.all(f"{RUNS} AND substr(id, 1, ?) = ? LIMIT 6", len(name) or 1, name.lower())
        if len(rows) > 1:
            raise BadInput(f"'{name}' could be {', '.join(row['id'] for row in rows)}. Type more of the id.")
        if (run := self._record(rows[0]) if rows else self.get(name)).kind == "chat":
            raise BadInput(f"{name} is a chat, not a run. To open it: signoff chat {name}")
        return run

    def status(self, run: RunRecord) -> RunStatus:
        """The stored status, or `interrupted` when it says running and no process holds the run."""
        unclaimed = run.signals > run.seen and time.time() - run.updated < CLAIM_SECONDS
        if run.status != "running" or unclaimed:
            return run.status
        with self._turn():
            if not (release := self.db.lock(run.id, 0)):
                return run.status
            try:
                status = self.get(run.id).status
            finally:
                release()
        return "interrupted" if status == "running" else status

    def lock(self, id: str) -> Callable[[], None] | None:
        """Take the driver's lock and return its release, or None if a driver has it."""
        with self._turn():
            return self.db.lock(id, 0)

    def _turn(self) -> AbstractContextManager[None]:
        """Readers hold a run's lock for a moment, to see if it is free. By taking turns, none passes for a driver."""
        return self.db.in_turn("turn", TURN_SECONDS)

    @contextmanager
    def current(self, id: str, revision: int) -> Iterator[RunRecord]:
        """A transaction that goes ahead only for a live run that is still on this revision."""
        with self.db.transaction(id):
            run = self.get(id)
            if run.status not in LIVE or run.revision != revision:
                raise Fenced(f"Run {id} is {run.status} on revision {run.revision}.")
            yield run

    def change(self, id: str, **columns: Any) -> None:
        self.db.update("runs", {"id": id}, **columns, updated=time.time())

    def signal(self, id: str, **columns: Any) -> None:
        """Change the run from outside. It now needs a driver, and a live one will look again."""
        with self.db.transaction(id):
            self.change(id, status="running", error="", stopped=0, signals=self.get(id).signals + 1, **columns)

    def claim(self, id: str) -> RunRecord:
        """The driver has seen every signal so far, and its clock runs."""
        with self.db.transaction(id):
            run = self.get(id)
            expires = time.time() + run.options.deadline - run.seconds if run.options.deadline else None
            generation = run.generation + (run.graph_version != GRAPH_VERSION)
            self.change(
                id, seen=run.signals, stopped=0, expires=expires, generation=generation, graph_version=GRAPH_VERSION
            )
            run = self.get(id)
            self.add_thread(id, run.thread)
            return run

    def park(self, id: str) -> None:
        """Mark the run as waiting, unless a signal came that the driver has not seen."""
        with self.db.transaction(id):
            run = self.get(id)
            if run.status == "running" and run.signals == run.seen:
                self.change(id, status="waiting")
                self.events.add(id, "waiting")

    def count_time(self, id: str, seconds: float) -> None:
        with self.db.transaction(id):
            self.db.all("UPDATE runs SET seconds = seconds + ? WHERE id = ?", seconds, id)

    def deliver(self, id: str, delivery: Delivery) -> None:
        with self.db.transaction(id):
            self.change(id, delivery=self.artifacts.put(id, delivery))

    def delivery(self, run: RunRecord) -> Delivery | None:
        return self.artifacts.load(run.delivery, Delivery) if run.delivery else None

    def end(self, id: str, status: RunStatus, error: str = "", **facts: bool) -> None:
        """A failed run keeps its open work, because `resume` takes it up again."""
        with self.db.transaction(id):
            self.change(id, status=status, error=error)
            self.pauses.void(id)
            if status != "failed":
                self.tasks.close(id, self.tasks.unfinished(id), "cancelled", f"The run was {status}.")
                self.effects.drop_unsent(id)
            self.events.add(id, "ended", status=status, error=error, **facts)

    def retry(self, id: str) -> None:
        """Give a failed run's failed tasks another go."""
        with self.db.transaction(id):
            run = self.get(id)
            if run.status == "failed":
                if not run.delivery:
                    failed = [t.id for t in self.tasks.all(id) if t.status in ("failed", "skipped")]
                    self.tasks.reopen(id, failed)
                    self.stages.retry(run)
                self.signal(id, generation=run.generation + 1)
                self.events.add(id, "retried", error=run.error)

    def revise(self, id: str, title: str, request: BaseModel, options: Options) -> None:
        with self.db.transaction(id):
            run = self.get(id)
            if any(pause.ask.kind == "reconcile" for pause in self.pauses.open(id)):
                raise BadInput(f"An effect of run {id} is in doubt. Settle it first: `signoff show {id}` says how.")
            self.tasks.unplan(id, [record.id for record in self.tasks.all(id)])
            self.pauses.void(id)
            self.effects.drop_unsent(id)
            old, new = self.artifacts.json(run.request), request.model_dump(mode="json")
            self.stages.reconsider(id, everything=old | {FOLLOW_UPS: []} != new | {FOLLOW_UPS: []})
            self.signal(
                id,
                title=title,
                request=self.artifacts.put(id, request),
                options=options.model_dump_json(),
                revision=run.revision + 1,
                generation=run.generation + 1,
                delivery=None,
            )
            self.events.hide(id, _webhooks(request))
            self.events.add(id, "revised", revision=run.revision + 1)

    def fork(self, source: RunRecord, title: str, request: BaseModel, options: Options) -> RunRecord:
        """A new run that holds the source's verified work, and none of its decisions, effects or spending."""
        with self.db.transaction(source.id):
            id = self.create(source.kind, source.team, title, request, options).id
            self.change(id, parent=source.id)
            self.db.all(
                "INSERT INTO holdings SELECT ?, hash FROM holdings WHERE run = ? ON CONFLICT DO NOTHING", id, source.id
            )
            self.db.all(
                "INSERT INTO memory SELECT ?, layer, key, value, version, task, id FROM memory WHERE run = ?",
                id,
                source.id,
            )
            self.db.all(
                "INSERT INTO tasks (run, id, parent, task, agent, basis, report, checks, feedback, planned, status) "
                "SELECT ?, id, parent, task, agent, basis, report, checks, feedback, 0, 'not_needed' FROM tasks "
                "WHERE run = ? AND basis IS NOT NULL ORDER BY seq",
                id,
                source.id,
            )
            self.stages.copy(source.id, id, routes=self.get(id).request == source.request)
            self.events.add(id, "forked", source=source.id)
            return self.get(id)

    def add_thread(self, id: str, thread: str) -> None:
        with self.db.transaction(id):
            self.db.insert("threads", run=id, id=thread)

    def threads(self, id: str) -> list[str]:
        return [row["id"] for row in self.db.all("SELECT id FROM threads WHERE run = ?", id)]

    def delete(self, id: str) -> None:
        with self.db.transaction(id):
            for table in TABLES:
                self.db.all(f"DELETE FROM {table} WHERE run = ?", id)
            self.db.all("DELETE FROM runs WHERE id = ?", id)
