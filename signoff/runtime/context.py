"""What a node sees: its run, read fresh from the ledger."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from signoff.agents.context import Context, RunAccess
from signoff.state.errors import Fenced, SignoffError
from signoff.state.graph import Handoff
from signoff.state.plans import plan_errors
from signoff.state.runs import Delivery, Pause, RunRecord
from signoff.state.tasks import Task, TaskRecord

if TYPE_CHECKING:
    from langgraph.runtime import Runtime

_RESULT = "result@"


@dataclass
class TeamContext(RunAccess):
    context: Context
    run: RunRecord

    @classmethod
    def of(cls, state: Mapping[str, Any], runtime: "Runtime[Context]") -> "TeamContext":
        run = runtime.context.ledger.runs.get(state["run"])
        if run.revision != state["revision"] or run.status == "cancelled":
            raise Fenced(f"Run {run.id} is {run.status} on revision {run.revision}.")
        return cls(runtime.context, run)

    @property
    def sent_back(self) -> list[Pause]:
        """Each time that a person sent this revision's result back, oldest first: `redo` or `edited`, with `text`."""
        return [pause for pause in self.ever_sent_back if pause.ask.slot == self.result_slot]

    @property
    def ever_sent_back(self) -> list[Pause]:
        """The same, for the results of all revisions."""
        pauses = self.ledger.pauses.all(self.run.id)
        return [pause for pause in pauses if pause.ask.slot.startswith(_RESULT) and pause.state in ("redo", "edited")]

    @property
    def result_slot(self) -> str:
        return f"{_RESULT}{self.run.revision}"

    def result_pause(self) -> Pause | None:
        return self.ledger.pauses.latest(self.run.id, self.result_slot)

    def current(self) -> AbstractContextManager[RunRecord]:
        return self.ledger.runs.current(self.run.id, self.run.revision)

    def plan(self, tasks: Sequence[Task], *, reserve: bool = False) -> None:
        """Check the tasks and add them to the plan. `reserve` keeps budget for a `final` task that is planned later."""
        known = self.ledger.tasks.planned(
            self.run.id, {n for task in tasks for n in task.needs} - {t.id for t in tasks}
        )
        if found := plan_errors(tasks, known):
            raise SignoffError(" ".join(found))
        with self.current():
            self.ledger.tasks.plan(self.run.id, tasks)
            if reserve or any(task.final for task in tasks):
                self.ledger.runs.change(self.run.id, keeps_reserve=1)

    def tasks(self) -> dict[str, TaskRecord]:
        """The plan of this revision, in the order in which it grew."""
        return {record.id: record for record in self.ledger.tasks.all(self.run.id)}

    def note(self, text: str) -> None:
        """Tell whoever watches, and the trace, what is happening or why."""
        self.ledger.events.add(self.run.id, "note", text=text)

    def deliver(
        self, delivery: Delivery, established: Sequence[str] = (), ruled_out: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The update with which a team's last node hands its work back."""
        with self.current():
            self.ledger.runs.deliver(self.run.id, delivery)
        back = Handoff(
            sender=self.run.kind, to="propose", goal=self.run.title, established=[*established], ruled_out=[*ruled_out]
        )
        return {"handoff": back.plain()}
