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
    """What `--id` takes."""
    kind: PauseKind
    digest: str
    """What `--digest` takes. It changes with the content, the action or the target."""
    summary: str
    task: str | None
    """The task that waits, or null if it is the run itself."""
    choices: list[str]
    """The answers that a question takes. Empty if it takes any text."""
    notes: list[str]
    """What to know before deciding: gaps, what was not checked, and anything that looks like a secret."""
    format: Format
    content: str
    since: float
    """Seconds since 1970, as all times are."""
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
    """The note, the reason, the answer, or an edit if it is short. The trace has every edit."""
    digest: str


class TaskView(Contract):
    id: str
    agent: str
    attempts: int
    status: TaskStatus
    """`verified` with no `checks` means only that it completed."""
    parent: str | None
    """The task that spawned it."""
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
    """The supervisor's reason for starting it."""
    error: str
    result: dict[str, Any] = {}
    """That team's result."""


class Spend(Contract):
    used: int | float
    limit: int | float | None


class EffectView(Contract):
    key: str
    """Its idempotency key, which outlasts retries."""
    kind: EffectKind
    state: EffectState
    target: str
    """A path, a branch, a tool, or a webhook's host and fingerprint."""


class RunSummary(Contract):
    run: str
    """Its id."""
    team: str
    title: str
    revision: int
    """Starts at 1, and rises with each `revise`."""
    status: RunStatus
    """`interrupted` means that the process that drove it is gone. `partial` means that it ended with `gaps`."""
    created: float
    updated: float
    error: str
    forked_from: str | None
    pending: list[PendingView]
    """What waits for a person."""
    needs_person: bool = False
    """Something is pending, or what was approved could not be published."""


class RunView(RunSummary):
    model: str | None
    """Null if it works without one."""
    started_by: str | None = None
    decisions: list[DecisionView] = []
    """Oldest first."""
    stages: list[StageView] = []
    """The teams that worked, in the order in which they started."""
    tasks: list[TaskView]
    budget: dict[str, Spend]
    """By what is counted: calls, tokens, cost and the rest."""
    pause_at: dict[str, int | float] = {}
    """With no limit on calls, tokens or cost: the calls and cost at which the run asks whether to go on."""
    effects: list[EffectView]
    """What it does to the outside world."""
    gaps: list[str] = []
    """The work that is missing from the result, and why."""
    notes: list[str] = []
    """What publishing came upon: a file that it replaced and kept, or a source that had changed."""
    result: dict[str, Any] = {}
    """The team's result, as its page describes it. It is filled as soon as there is something to approve."""
    content: str = Field("", exclude=True)
    """The result as a person reads it."""
    format: Format = Field("text", exclude=True)
    nothing_to_do: bool = Field(False, exclude=True)
    """It failed because its input asks for no work."""
    is_editable: bool = Field(True, exclude=True)
    """False if all that it publishes comes from its stages, whose results are corrected or sent back instead."""

    def offers_edit(self, item: PendingView) -> bool:
        return bool(item.task) or self.is_editable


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
