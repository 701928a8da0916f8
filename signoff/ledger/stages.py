"""A run's stages, and the routes that led to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.database import Database
from signoff.ledger.events import Events
from signoff.ledger.pauses import Pauses
from signoff.ledger.tasks import Tasks
from signoff.state.errors import BadInput, nearest
from signoff.state.runs import Ask, Delivery, RunRecord
from signoff.state.stages import ASK, RESULT, SIGN_OFF, Decision, Stage, StageStatus


@dataclass
class Stages:
    db: Database
    artifacts: Artifacts
    events: Events
    pauses: Pauses
    tasks: Tasks

    def get(self, run: str, id: str) -> Stage | None:
        row = self.db.one("SELECT stage FROM stages WHERE run = ? AND id = ?", run, id)
        return Stage.model_validate_json(row["stage"]) if row else None

    def all(self, run: str) -> list[Stage]:
        """Of every revision, in the order in which they first started. The run's own is not among them."""
        rows = self.db.all("SELECT stage FROM stages WHERE run = ? ORDER BY seq", run)
        return [Stage.model_validate_json(row["stage"]) for row in rows]

    def current(self, run: RunRecord) -> list[Stage]:
        """Those that are a part of this revision's plan."""
        stages = [stage for stage in self.all(run.id) if stage.revision == run.revision]
        planned = self.tasks.planned(run.id, (stage.id for stage in stages))
        return [stage for stage in stages if stage.id in planned or not stage.is_task]

    def find(self, run: RunRecord, id: str) -> Stage:
        """The stage that a person named."""
        stages = {stage.id: stage for stage in self.current(run)}
        if id not in stages:
            hint = nearest(id, stages) if stages else "It has started no other team, so leave --stage out."
            raise BadInput(f"Run {run.id} has no stage '{id}'. {hint}")
        return stages[id]

    def save(self, run: str, stage: Stage) -> None:
        with self.db.transaction(run):
            self.db.all(
                "INSERT INTO stages (run, id, stage) VALUES (?, ?, ?) "
                "ON CONFLICT (run, id) DO UPDATE SET stage = excluded.stage",
                *(run, stage.id, stage.model_dump_json()),
            )

    def change(self, run: str, id: str, **fields: Any) -> Stage:
        with self.db.transaction(run):
            stage = self.get(run, id)
            assert stage
            self.save(run, stage := stage.model_copy(update=fields))
            return stage

    def delivery(self, stage: Stage) -> Delivery | None:
        return self.artifacts.load(stage.delivery, Delivery) if stage.delivery else None

    def end(self, run: str, stage: Stage, status: StageStatus, error: str = "", **fields: Any) -> None:
        with self.db.transaction(run):
            self.change(run, stage.id, status=status, error=error, **{"delivery": None, "handoff": None} | fields)
            unfinished = self.tasks.unfinished(run, stage.prefix)
            self.tasks.close(run, unfinished, "cancelled", f"Its stage ended as {status}.")
            self.events.add(run, "stage", id=stage.id, team=stage.team, status=status, why=error)

    def restart(self, run: str, stage: Stage, *, replan: bool = False) -> Stage:
        """Have its graph entered from the start. With `replan` its tasks leave the plan, to be reused if they can."""
        with self.db.transaction(run):
            if replan:
                self.tasks.unplan(run, [record.id for record in self.tasks.all(run, stage.prefix)])
            fresh = {"status": "running", "error": "", "delivery": None, "handoff": None}
            basis = stage.basis if stage.request else ""  # a request that was refused is resolved again
            return self.change(run, stage.id, generation=stage.generation + 1, basis=basis, **fresh)

    def send_back(self, run: RunRecord, authors: Sequence[str], reason: str) -> None:
        """Have these tasks and stages done again."""
        with self.db.transaction(run.id):
            routed = {stage.id: stage for stage in self.current(run) if not stage.is_task}
            self.tasks.reopen(run.id, [id for id in authors if id not in routed], reason)
            for stage in routed.values():
                if stage.id in authors:
                    self.redo(run, stage, reason)
                elif stage.status != "running" and any(id.startswith(stage.prefix) for id in authors):
                    self.restart(run.id, stage)

    def redo(self, run: RunRecord, stage: Stage, reason: str) -> Stage:
        """To the stage's team, this looks just as if its result had been offered alone and sent back."""
        with self.db.transaction(run.id):
            if delivery := self.delivery(stage):
                slot, shown = (
                    f"{stage.prefix}{RESULT}{run.revision}",
                    delivery.model_dump(include={"content", "authors"}),
                )
                self.pauses.pass_on(run, Ask(kind="approval", slot=slot, summary=stage.title, **shown), reason)
                self.tasks.reopen(run.id, [stage.prefix + id for id in delivery.authors], reason)
            return self.restart(run.id, stage, replan=not delivery)

    def refresh(self, run: RunRecord, stage: Stage) -> None:
        """Have a stage that has ended deliver again, from the tasks that it has done."""
        with self.db.transaction(run.id):
            for each in self.current(run):
                if each.id == stage.id or stage.id.startswith(each.prefix):
                    self.tasks.reopen(run.id, [each.id] if each.is_task else [])
                    self.restart(run.id, each)

    def cancel(self, run: RunRecord, stage: Stage) -> None:
        """Take it out of the run, at work or finished. What was built on it goes without it."""
        why = "A person cancelled this stage."
        with self.db.transaction(run.id):
            for outer in self.current(run):
                if stage.id.startswith(outer.prefix) and outer.status != "running":
                    self.restart(run.id, outer)
            if stage.is_task:
                self.tasks.reopen(run.id, [stage.id] if stage.status != "running" else [])
                self.tasks.close(run.id, [stage.id], "cancelled", why)
            self.end(run.id, stage, "cancelled", why)

    def retry(self, run: RunRecord) -> None:
        """Give the failed stages of a failed run another go, from their requests."""
        for stage in self.current(run):
            if stage.status == "failed":
                self.change(run.id, stage.id, basis="")
                self.reconsider(run.id)

    def copy(self, source: str, fork: str, *, routes: bool) -> None:
        """A fork keeps what `revise --stage` changed, and the routes that rest on no person's answer."""
        for stage in self.all(source):
            self.save(fork, stage.model_copy(update={"revision": 0, "basis": "", "redone": 0}))
        kept = takewhile(lambda decision: decision.route.to not in (ASK, SIGN_OFF), self.decisions(source))
        for number, decision in enumerate(kept if routes else ()):
            self.decide(fork, number, decision)

    def reconsider(self, run: str, *, everything: bool = False) -> None:
        """Withdraw the route to the sign-off, so that the router is asked again. After a new goal, every route."""
        self.db.all("DELETE FROM routes WHERE run = ? AND target LIKE ?", run, "%" if everything else SIGN_OFF)

    def decisions(self, run: str) -> list[Decision]:
        rows = self.db.all("SELECT decision FROM routes WHERE run = ? ORDER BY number", run)
        return [Decision.model_validate_json(row["decision"]) for row in rows]

    def decide(self, run: str, number: int, decision: Decision) -> None:
        """Record the run's route of this number, unless it has one."""
        route = decision.route
        with self.db.transaction(run):
            if not self.db.one("SELECT 1 FROM routes WHERE run = ? AND number = ?", run, number):
                self.db.insert("routes", run=run, number=number, target=route.to, decision=decision.model_dump_json())
                told = decision.model_dump(include={"stage", "refused"}, exclude_defaults=True)
                self.events.add(run, "routed", to=route.to, why=route.why, **told)
