"""Stages, and the routes that lead to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.state.contract import Contract
from signoff.state.graph import Handoff
from signoff.state.runs import RunRecord
from signoff.state.tasks import Limits, Task, TaskRecord

ROUTED = "do"
"""The kind of a run whose stages a router chooses. It does no stage's work itself."""
ASK, SIGN_OFF = "ask", "sign_off"
"""Where a route may lead, besides a team."""
FIXED = "The run was started for this team."
"""The reason of the one route of any other run."""
FOLLOW_UPS = "then"
"""The field of a routed run's request that can grow while the routes so far stay."""
OWN_HEADING = "# Result"
"""On the page of a run of stages, what stands above the run's own part, which alone can be edited."""

RESULT = "result@"
"""With a stage's prefix before it and a revision after it, the slot of the pause that offers a result."""

StageStatus = Literal["running", "done", "partial", "failed", "rejected", "cancelled"]


class Stage(Contract):
    """One invocation of a team. The run itself is the stage with the empty id, and holds all the others."""

    id: str
    kind: str
    team: str
    title: str
    request: str
    """An artifact, as are `delivery`, `handoff` and each of `received`."""
    delivery: str | None = None
    handoff: str | None = None
    received: list[str] = []
    """The handoffs of the stages that it builds on."""
    within: str = ""
    """The stage whose plan or routes it is a part of."""
    is_task: bool = False
    """It is the task of the same id, which is then the parent of its tasks."""
    why: str = ""
    status: StageStatus = "running"
    error: str = ""
    budget: Limits = Limits()
    """A routed stage's share. One that is a task has that task's budget."""
    revision: int = 0
    generation: int = 1
    """Rises whenever its graph must be entered from the start."""
    fields: dict[str, Any] = {}
    """What it was asked, before that was resolved."""
    changes: list[dict[str, Any]] = []
    """What each `revise --stage` laid over the fields."""
    basis: str = ""
    """Digest of all that its request was resolved from."""
    redone: int = 0
    """How much of its task's feedback it has acted on."""

    @classmethod
    def of(cls, run: RunRecord) -> "Stage":
        same = {name: getattr(run, name) for name in ("kind", "team", "title", "request", "delivery", "revision")}
        return cls(id="", **same)

    @property
    def prefix(self) -> str:
        """What its tasks' ids start with in the ledger."""
        return self.id and f"{self.id}/"

    def local(self, record: TaskRecord) -> TaskRecord:
        """One of its tasks as its team knows it: by the ids that it would have in a run of its own."""
        if not self.id:
            return record
        parent = record.parent.removeprefix(self.prefix) if record.parent and record.parent != self.id else None
        task = _renamed(record.task, lambda id: id.removeprefix(self.prefix))
        return record.model_copy(update={"task": task, "parent": parent})

    def stored(self, tasks: Sequence[Task]) -> Sequence[Task]:
        """Its team's tasks as the ledger knows them."""
        return [_renamed(task, lambda id: self.prefix + id) for task in tasks] if self.id else tasks


def _renamed(task: Task, rename: Callable[[str], str]) -> Task:
    return task.model_copy(update={"id": rename(task.id), "needs": [*map(rename, task.needs)]})


class Route(Contract):
    """What a router proposes to do next."""

    to: str
    """A team's kind, `ASK` or `SIGN_OFF`."""
    why: str
    name: str = ""
    """What the stage's id is made from. Default: `to`."""
    fields: dict[str, Any] = {}
    """The team's request, by the fields that have a `Flag`."""
    folder: str = ""
    """Where relative paths in the fields start. Default: the driver's current folder."""
    needs: list[str] | None = None
    """The earlier stages whose handoffs it gets. Default: all."""
    share: Annotated[float, Field(gt=0, le=1)] = 1
    """Of the budget that is left."""
    text: str = ""
    """For `ASK`, the question. For `SIGN_OFF`, what the person reads above the stages' results."""
    choices: list[str] = []
    confirm: str = ""
    """A question to which a person must say yes before the stage starts."""
    gaps: list[str] = []
    """For `SIGN_OFF`, what was asked for and not done."""


class Decision(Contract):
    """A route, as the ledger holds it."""

    route: Route
    stage: str = ""
    refused: str = ""
    """Why it was not taken."""
    basis: str = ""
    """For `SIGN_OFF`, a digest of the results that it speaks of. When they change, the router is asked again."""


@dataclass(frozen=True)
class Outcome:
    """A decision, and what came of it."""

    decision: Decision
    stage: Stage | None = None
    handoff: Handoff | None = None
    answer: str | None = None
