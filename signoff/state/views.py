"""The run document and the trace: what every front end shows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import Field

from signoff.state.contract import Contract
from signoff.state.runs import EffectKind, EffectState, Event, Format, PauseKind, RunStatus, Verdict
from signoff.state.tasks import Check, TaskStatus

T = TypeVar("T", bound="TaskView")


class PendingView(Contract):
    id: str
    kind: PauseKind
    digest: str
    summary: str
    task: str | None
    choices: list[str]
    notes: list[str]
    format: Format
    content: str
    since: float
    answer_schema: dict[str, Any] | None = None
    """Set if an answer is read as JSON, which must fit it."""
    limit: bool = False
    """It asks whether the run may go on spending."""


class DecisionView(Contract):
    id: str
    """That of the item."""
    task: str | None
    verdict: Verdict
    by: str
    at: float
    text: str
    """The note, the reason or the answer. Empty for an edit."""
    digest: str


class TaskView(Contract):
    id: str
    agent: str
    attempts: int
    status: TaskStatus
    parent: str | None
    needs: list[str]
    error: str
    checks: list[Check] = []
    """Those that it passed."""

    @property
    def standing(self) -> str:
        """Its status as a person is told it."""
        if self.status == "verified":
            return "checked" if self.checks else "unchecked"
        return self.status.replace("_", " ")


class StageView(Contract):
    id: str
    team: str
    title: str
    status: RunStatus
    why: str
    error: str
    result: dict[str, Any] = {}


class Spend(Contract):
    used: int | float
    limit: int | float | None


class EffectView(Contract):
    key: str
    kind: EffectKind
    state: EffectState
    target: str


class RunSummary(Contract):
    run: str
    team: str
    title: str
    revision: int
    status: RunStatus
    created: float
    updated: float
    error: str
    forked_from: str | None
    pending: list[PendingView]
    needs_person: bool = False
    """Something is pending, or what was approved could not be published."""


class RunView(RunSummary):
    model: str | None
    started_by: str | None = None
    decisions: list[DecisionView] = []
    """Oldest first."""
    stages: list[StageView] = []
    tasks: list[TaskView]
    budget: dict[str, Spend]
    pause_at: dict[str, int | float] = {}
    """With no limit on calls, tokens or cost: the calls and cost at which the run asks whether to go on."""
    effects: list[EffectView]
    gaps: list[str] = []
    notes: list[str] = []
    """What publishing came upon: a file that it replaced and kept, or a source that had changed."""
    result: dict[str, Any] = {}
    content: str = Field("", exclude=True)
    """The result as a person reads it."""
    format: Format = Field("text", exclude=True)
    nothing_to_do: bool = Field(False, exclude=True)
    """It failed because its input asks for no work."""


class AttemptView(Contract):
    number: int
    agent: str
    worker: str
    revision: int
    queued: float
    started: float
    ended: float | None
    outcome: str
    why: str


class TaskTrace(TaskView):
    history: list[AttemptView]
    spent: dict[str, float]
    """Its children's spending is included."""


class Trace(Contract):
    run: str
    tasks: list[TaskTrace]
    critical_path: list[str]
    events: list[Event]


def tally(tasks: Sequence[TaskView]) -> list[str]:
    """How many tasks stand where, as in `3 checked (quotes)` and `1 unchecked`."""
    checks = ", ".join(dict.fromkeys(check for task in tasks for check in task.checks))
    counts = Counter(task.standing for task in tasks)
    return [f"{count} {word}" + f" ({checks})" * (word == "checked") for word, count in counts.items()]


def nested(tasks: Sequence[T]) -> list[tuple[T, int]]:
    """Each task with its depth, and its children right after it."""
    children = defaultdict(list)
    for task in tasks:
        children[task.parent].append(task)

    def walk(parent: str | None, depth: int) -> Iterator[tuple[T, int]]:
        for task in children[parent]:
            yield task, depth
            yield from walk(task.id, depth + 1)

    known = {task.id for task in tasks}
    return [row for parent in list(children) if parent not in known for row in walk(parent, 0)]
