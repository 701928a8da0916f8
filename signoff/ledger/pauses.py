"""What people were asked, and what they decided. Of two decisions at once, one wins."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.database import Database
from signoff.ledger.events import Events
from signoff.state.errors import Stale
from signoff.state.runs import LIMIT_SLOT, POLICY, Ask, Pause, PauseKind, RunRecord, Verdict


@dataclass
class Pauses:
    db: Database
    artifacts: Artifacts
    events: Events

    def ask(self, run: RunRecord, ask: Ask) -> Pause:
        """The pause that stands for this very question, opened now if there is none."""
        with self.db.transaction(run.id):
            last = self.latest(run.id, ask.slot)
            if last and last.origin == ask.origin and _stands(last, run):
                return last
            self.db.update("pauses", {"run": run.id, "slot": ask.slot, "state": "open"}, state="void")
            if not (run.options.yes and ask.kind == "approval") or run.options.approver_rule:
                return self.add(run, ask, ask.origin)
            if ask.flagged:
                notes = [*ask.notes, "--yes does not approve what is flagged, so this waits for a person."]
                return self.add(run, ask.model_copy(update={"notes": notes}), ask.origin)
            return self.settle(run.id, self.add(run, ask, ask.origin), "approved", "", POLICY)

    def renew(self, run: RunRecord, approved: Pause, ask: Ask) -> Pause:
        """Void an approval that no longer covers the files that it showed, and ask again whoever gave it."""
        with self.db.transaction(run.id):
            self.db.update("pauses", {"run": run.id, "id": approved.id}, state="void")
            pause = self.add(run, ask, approved.origin)
            by_policy = approved.decider == POLICY and not run.options.approver_rule
            return self.settle(run.id, pause, "approved", "", POLICY) if by_policy else pause

    def add(self, run: RunRecord, ask: Ask, origin: str) -> Pause:
        id, stored = new_id(), self.artifacts.put(run.id, ask)
        row = {"run": run.id, "id": id, "task": ask.task, "slot": ask.slot, "kind": ask.kind, "ask": stored}
        self.db.insert("pauses", **row, origin=origin, revision=run.revision, created=time.time())
        self.events.add(run.id, "asked", ask.task, id=id, what=ask.kind, summary=ask.summary, digest=ask.digest)
        return self._where("run = ? AND id = ?", run.id, id)[0]

    def settle(self, run: str, pause: Pause, verdict: Verdict, text: str, decider: str) -> Pause:
        with self.db.transaction(run):
            [now] = self._where("run = ? AND id = ?", run, pause.id)
            if now.state != "open":
                raise Stale(f"Item {pause.id} is already {now.state}. `signoff show {run}` shows what waits now.")
            self.db.update("pauses", {"run": run, "id": pause.id}, state=verdict, text=text, decider=decider)
            self.events.add(
                run,
                "decided",
                pause.ask.task,
                id=pause.id,
                verdict=verdict,
                text=text,
                by=decider,
                digest=pause.ask.digest,
            )
            return pause.model_copy(update={"state": verdict, "text": text, "decider": decider})

    def pass_on(self, run: RunRecord, ask: Ask, reason: str) -> None:
        """Record, for one stage, a send-back that a person gave for a result that the stage had a part in."""
        row = {"run": run.id, "id": new_id(), "slot": ask.slot, "kind": ask.kind, "origin": ask.origin}
        row |= {"ask": self.artifacts.put(run.id, ask), "state": "redo", "text": reason}
        self.db.insert("pauses", **row, revision=run.revision, created=time.time())

    def void(self, run: str, task: str | None = None) -> None:
        """Withdraw what the run, or one of its tasks, is asking."""
        self.db.update("pauses", {"run": run, "state": "open"} | ({"task": task} if task else {}), state="void")

    def latest(self, run: str, slot: str) -> Pause | None:
        return next(
            iter(self._where("seq = (SELECT max(seq) FROM pauses WHERE run = ? AND slot = ?)", run, slot)), None
        )

    def all(self, run: str) -> list[Pause]:
        return self._where("run = ?", run)

    def open(self, run: str) -> list[Pause]:
        return self._where("run = ? AND state = 'open'", run)

    def answered(self, run: str, task: str) -> list[Pause]:
        return self._where("run = ? AND task = ? AND kind = 'question' AND state = 'answered'", run, task)

    def asking(self, run: str) -> set[str]:
        """The tasks that wait for a person. The question whether to go on spending holds every waiting task."""
        rows = self.db.all("SELECT task, slot FROM pauses WHERE run = ? AND state = 'open'", run)
        if any(row["slot"].startswith(LIMIT_SLOT) for row in rows):
            rows += self.db.all("SELECT id AS task FROM tasks WHERE run = ? AND status = 'waiting'", run)
        return {row["task"] for row in rows}

    def last_allowance(self, owner: str) -> Pause | None:
        """The last time that a person let this run, or any run of this chat, go on spending."""
        runs = "run IN (SELECT id FROM runs WHERE id = ? OR chat = ?)"
        granted = self._where(
            f"{runs} AND slot LIKE ? AND state = 'answered' AND text = 'yes'", owner, owner, f"{LIMIT_SLOT}%"
        )
        return granted[-1] if granted else None

    def kinds(self) -> dict[str, list[PauseKind]]:
        """What each run is asking, without loading any content."""
        kinds: dict[str, list[PauseKind]] = {}
        for row in self.db.all("SELECT run, kind FROM pauses WHERE state = 'open' ORDER BY seq"):
            kinds.setdefault(row["run"], []).append(row["kind"])
        return kinds

    def _where(self, condition: str, *values: Any) -> list[Pause]:
        rows = self.db.all(
            f"SELECT {', '.join(Pause.model_fields)} FROM pauses WHERE {condition} ORDER BY seq", *values
        )
        return [Pause(**row | {"ask": self.artifacts.json(row["ask"])}) for row in rows]


def _stands(pause: Pause, run: RunRecord) -> bool:
    if pause.state == "redo":  # an agent's own request stays refused; work that was sent back is offered anew
        return pause.ask.task is not None and not pause.ask.authors
    if pause.state == "rejected":
        return pause.revision == run.revision
    return pause.state not in ("void", "edited")


def new_id() -> str:
    return "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(6))
