"""Changes to the outside world: intended, approved, submitted, confirmed."""

import json
from dataclasses import dataclass
from typing import Any

from signoff.ledger.database import Database
from signoff.ledger.events import Events
from signoff.state.contract import digest
from signoff.state.errors import Fenced
from signoff.state.runs import Action, Effect, EffectState, RunRecord


@dataclass
class Effects:
    db: Database
    events: Events

    def intend(self, run: RunRecord, task: str | None, position: str, action: Action) -> Effect:
        """The effect's record. Its key leaves the attempt out, so that a retry finds what was already done."""
        key = digest([run.id, task, position, action.digest])[:32]
        with self.db.transaction(run.id):
            self.db.insert(
                "effects", key=key, run=run.id, task=task, action=action.model_dump_json(), revision=run.revision
            )
            effect = self.get(key)
            stale = effect.revision < run.revision
            # A later revision may have replaced the file; writing one again is harmless.
            if (effect.state == "dropped" and (stale or not effect.sends)) or (stale and action.kind == "file"):
                self.db.update("effects", {"key": key}, state="intended", revision=run.revision)
            return self.get(key)

    def get(self, key: str) -> Effect:
        return self._where("key = ?", key)[0]

    def all(self, run: str) -> list[Effect]:
        return self._where("run = ?", run)

    def move(self, run: str, effect: Effect, state: EffectState, receipt: Any = None) -> Effect:
        """Compare and set: of two processes that hold the same record, one moves it."""
        with self.db.transaction(run):
            now = self.get(effect.key)
            if (now.state, now.sends) != (effect.state, effect.sends):
                raise Fenced(f"Effect {effect.key} is already {now.state}.")
            sends = effect.sends + (state == "submitted")
            self.db.update("effects", {"key": effect.key}, state=state, sends=sends, receipt=json.dumps(receipt))
            self.events.add(run, "effect", key=effect.key, state=state, target=effect.action.shown)
            return self.get(effect.key)

    def unpublished(self) -> set[str]:
        """The runs that failed while they made what was approved."""
        rows = self.db.all(
            "SELECT DISTINCT run FROM effects JOIN runs ON runs.id = run "
            "WHERE status = 'failed' AND task IS NULL AND state IN ('approved', 'submitted')"
        )
        return {row["run"] for row in rows}

    def drop_unsent(self, run: str) -> None:
        self.db.all("UPDATE effects SET state = 'dropped' WHERE run = ? AND state IN ('intended', 'approved')", run)

    def _where(self, condition: str, *values: Any) -> list[Effect]:
        rows = self.db.all(
            f"SELECT {', '.join(Effect.model_fields)} FROM effects WHERE {condition} ORDER BY seq", *values
        )
        return [Effect(**row | {column: json.loads(row[column]) for column in ("action", "receipt")}) for row in rows]
