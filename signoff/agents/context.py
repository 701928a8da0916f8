"""What the API passes down through `runtime.context`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from signoff.ledger.store import Ledger
from signoff.state.contract import digest
from signoff.state.graph import Handoff
from signoff.state.runs import Options, RunRecord
from signoff.state.stages import Stage
from signoff.state.tasks import Report, TaskRecord

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Ticket:
    """A task that is ready, by ids only, so that it can cross to another machine."""

    run: str
    revision: int
    task: str
    agent: str
    queued: float
    fence: int | None = None
    """On a queued ticket: the task's fence at the time. The ticket is void once that has moved."""


@dataclass
class Context:
    ledger: Ledger
    home: Path
    checkpointer: "BaseCheckpointSaver[Any]"
    teams: Any
    """A `runtime.team.Registry`."""
    execute: Callable[["Context", Ticket], Awaitable[None]]
    """Returns when an attempt at the task has ended, here or on a worker."""
    requests: dict[str, Any] = field(default_factory=dict)
    graphs: dict[str, Any] = field(default_factory=dict)
    """Compiled, by team. A stage that is a task enters its graph after each phase."""


class RunAccess:
    """What a node and a worker may both read of their run and stage. Task ids are the stage's own, with no prefix."""

    context: Context
    run: RunRecord
    stage_id: str

    @cached_property
    def stage(self) -> Stage:
        stage = self.ledger.stages.get(self.run.id, self.stage_id) if self.stage_id else Stage.of(self.run)
        assert stage
        return stage

    @property
    def handoffs(self) -> list[Handoff]:
        """From the stages that this one builds on, in their order."""
        return [self.shared(artifact, Handoff) for artifact in self.stage.received]

    def handed_over(self) -> str:
        """What those stages found, for a prompt."""
        facts = {"Established": "established", "Ruled out": "ruled_out"}
        return "\n".join(
            f"- {label}, by the stage '{handoff.sender}': {fact}"
            for handoff in self.handoffs
            for label, field in facts.items()
            for fact in getattr(handoff, field)[:20]
        )

    def stages(self) -> list[Stage]:
        """Those directly within this one. One that is a task counts once that is verified."""
        return [
            stage
            for stage in self.ledger.stages.current(self.run)
            if stage.within == self.stage_id
            and (not stage.is_task or self.ledger.tasks.get(self.run.id, stage.id).status == "verified")
        ]

    def tasks(self) -> dict[str, TaskRecord]:
        """The stage's plan on this revision, in the order in which it grew."""
        records = map(self.stage.local, self.ledger.tasks.of_stage(self.run.id, self.stage_id))
        return {record.id: record for record in records}

    def task_record(self, id: str) -> TaskRecord:
        return self.stage.local(self.ledger.tasks.get(self.run.id, self.stage.prefix + id))

    @property
    def ledger(self) -> Ledger:
        return self.context.ledger

    @property
    def options(self) -> Options:
        return self.run.options

    @property
    def run_folder(self) -> Path:
        """The stage's part of the run's scratch space on this machine. `fork` copies it and `prune` removes it."""
        folder = self.context.home / "work" / self.run.id
        return folder / "stages" / digest(self.stage_id)[:10] if self.stage_id else folder

    def request(self, model: type[M]) -> M:
        """The stage's input on the current revision."""
        return self.shared(self.stage.request, model)

    def shared(self, artifact: str, model: type[M]) -> M:
        """An artifact that many tasks read, parsed once. Do not change it."""
        if not isinstance(value := self.context.requests.get(artifact), model):
            value = self.context.requests[artifact] = self.ledger.artifacts.load(artifact, model)
        return value

    def put(self, value: object) -> str:
        """Store bytes, a contract or a JSON value with the run, and return its hash."""
        return self.ledger.artifacts.put(self.run.id, value)

    def output(self, record: TaskRecord) -> Any:
        """The task's output if it is verified, else None."""
        return self.report(record).output if record.status == "verified" else None

    def report(self, record: TaskRecord) -> Report:
        return self.ledger.tasks.report(record) or Report.failure(record.error or record.status, "permanent")
