"""What a node sees: its run and stage, read fresh from the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from signoff.agents.context import Context, RunAccess
from signoff.state.errors import Fenced, SignoffError
from signoff.state.graph import Artifacts, Handoff, RunState
from signoff.state.plans import plan_errors
from signoff.state.runs import Delivery, Pause, RunRecord
from signoff.state.stages import RESULT, Stage
from signoff.state.tasks import UNFINISHED, Task, TaskRecord

if TYPE_CHECKING:
    from langgraph.runtime import Runtime


@dataclass
class TeamContext(RunAccess):
    context: Context
    run: RunRecord
    stage_id: str = ""
    user: str = ""
    """During an edit: who makes it."""

    @classmethod
    def of(cls, state: Mapping[str, Any], runtime: "Runtime[Context]") -> "TeamContext":
        run = runtime.context.ledger.runs.get(state["run"])
        if run.revision != state["revision"] or run.status == "cancelled":
            raise Fenced(f"Run {run.id} is {run.status} on revision {run.revision}.")
        return cls(runtime.context, run, state.get("stage", ""))

    def within(self, stage: Stage) -> "TeamContext":
        ctx = TeamContext(self.context, self.run, stage.id, self.user)
        ctx.stage = stage
        return ctx

    def of_task(self, record: TaskRecord) -> "TeamContext":
        return self if record.stage == self.stage_id else TeamContext(self.context, self.run, record.stage)

    def state(self) -> RunState:
        """What the stage's graph is entered with."""
        return {"run": self.run.id, "revision": self.run.revision, "stage": self.stage_id}

    def remaining(self) -> dict[str, float]:
        """What the stage may still spend, of each resource that has a limit."""
        return self.ledger.budget.remaining(self.run.id, self.stage_id if self.stage.is_task else None, self.stage_id)

    def unfinished(self) -> bool:
        return bool(self.ledger.tasks.unfinished(self.run.id, self.stage.prefix))

    @property
    def sent_back(self) -> list[Pause]:
        """Each time that a person sent this revision's result back, oldest first: `redo` or `edited`, with `text`."""
        return [pause for pause in self.ever_sent_back if pause.ask.slot == self.result_slot]

    @property
    def ever_sent_back(self) -> list[Pause]:
        """The same, for the results of all revisions."""
        pauses, slot = self.ledger.pauses.all(self.run.id), self.stage.prefix + RESULT
        return [pause for pause in pauses if pause.ask.slot.startswith(slot) and pause.state in ("redo", "edited")]

    @property
    def result_slot(self) -> str:
        return f"{self.stage.prefix}{RESULT}{self.run.revision}"

    def lasting(self) -> dict[str, Any]:
        """The `Delivery.lasting` of all edits so far, on any revision."""
        return self.ledger.memory.kept(self.run.id, self.stage_id)

    def result_pause(self) -> Pause | None:
        return self.ledger.pauses.latest(self.run.id, self.result_slot)

    @contextmanager
    def current(self) -> Iterator[RunRecord]:
        """A transaction that goes ahead only while the run is live on this revision, and the stage has not moved on."""
        with self.ledger.runs.current(self.run.id, self.run.revision) as run:
            if self.stage_id and (now := self.ledger.stages.get(run.id, self.stage_id)):
                is_over = now.is_task and self.ledger.tasks.get(run.id, now.id).status not in UNFINISHED
                if is_over or (now.status, now.generation) != ("running", self.stage.generation):
                    raise Fenced(f"Stage {now.id} has moved on.")
            yield run

    def plan(self, tasks: Sequence[Task], *, reserve: bool = False) -> None:
        """Check the tasks and add them to the plan. `reserve` keeps budget for a `final` task that is planned later."""
        tasks = self.stage.stored(tasks)
        known = self.ledger.tasks.planned(
            self.run.id, {n for task in tasks for n in task.needs} - {t.id for t in tasks}
        )
        if found := plan_errors(tasks, known):
            raise SignoffError(" ".join(found))
        with self.current():
            self.ledger.tasks.plan(self.run.id, tasks, self.stage_id if self.stage.is_task else None, self.stage_id)
            if reserve or any(task.final for task in tasks):
                self.ledger.runs.change(self.run.id, keeps_reserve=1)

    def note(self, text: str) -> None:
        """Tell whoever watches, and the trace, what is happening or why."""
        self.ledger.events.add(self.run.id, "note", text=text)

    def deliver(
        self,
        delivery: Delivery,
        established: Sequence[str] = (),
        ruled_out: Sequence[str] = (),
        artifacts: Artifacts | None = None,
    ) -> dict[str, Any]:
        """The update with which a team's last node hands its work back."""
        stage = self.stage
        back = Handoff(sender=stage.id or stage.kind, to="supervisor", goal=stage.title)
        back.established, back.ruled_out = [*established], [*ruled_out]
        with self.current():
            if stage.id:
                back.artifacts = (artifacts or Artifacts()).model_copy(update={"result": self.put(delivery.result)})
                made = {"delivery": self.put(delivery), "handoff": self.put(back)}
                self.ledger.stages.end(self.run.id, stage, "partial" if delivery.gaps else "done", **made)
            else:
                self.ledger.runs.deliver(self.run.id, delivery)
        return {"handoff": back.plain()}
