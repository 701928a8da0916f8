"""What the API passes down through `runtime.context`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from signoff.ledger.store import Ledger
from signoff.state.runs import Options, RunRecord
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


class RunAccess:
    """What a node and a worker may both read of their run."""

    context: Context
    run: RunRecord

    @property
    def ledger(self) -> Ledger:
        return self.context.ledger

    @property
    def options(self) -> Options:
        return self.run.options

    @property
    def run_folder(self) -> Path:
        """Scratch space on this machine. `fork` copies it and `prune` removes it."""
        return self.context.home / "work" / self.run.id

    def request(self, model: type[M]) -> M:
        """The run's input on its current revision."""
        return self.shared(self.run.request, model)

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
