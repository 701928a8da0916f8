"""The plan of a change, and the merge queue that its tasks go through."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from signoff.state.coding import Coder, Objection, Review, Work
from signoff.state.contract import Contract
from signoff.state.tasks import Limits

MAX_TASKS = 1000
WHOLE = "change"
"""The one task, where there is no plan."""
LEFT_OUT = ("failed", "skipped", "cancelled")


class PlanStep(Contract):
    """A task of the plan, wherever the plan came from."""

    id: str
    goal: str
    paths: list[str]
    needs: list[str] = []
    inputs: dict[str, Any] = {}
    agent: str
    coder: Coder
    output: dict[str, Any] | None = None
    """A JSON Schema."""
    check: list[str] = []
    approve: bool = False
    retries: NonNegativeInt
    timeout: PositiveFloat | None = None
    budget: Limits = Limits()
    concurrency: PositiveInt | None = None
    """Of its agent."""


class Conflict(Contract):
    kind: Literal["file", "scope", "semantic"]
    tasks: list[str]
    """The last is the one that gives way."""
    detail: str = ""


class Made(Contract):
    """A worker task's output."""

    work: Work
    start: str
    """The commit that it was made on."""
    stack: list[str]
    """The commits that a task which needs this one starts from, this one last."""


class Entry(Contract):
    """A change as the integrator sees it."""

    id: str
    start: str
    commit: str
    files: list[str]
    needs: list[str]
    message: str


class Integration(Contract):
    """What one pass of the merge queue found."""

    commits: dict[str, str] = {}
    """The tasks that are in, in order, each with the branch's tip after it."""
    tree: str = ""
    refused: dict[str, str] = {}
    """The tasks that were put out, with the reason."""
    conflicts: list[Conflict] = []
    tested: bool = False
    unseen: bool = False
    """The tests passed, but could not be shown to have run the changed code."""
    summary: str = ""
    failed_before: list[str] = []
    notes: list[str] = []
    runs: list[str] = []
    """An id for each test run that it rests on."""


class Change(Contract):
    step: PlanStep
    status: Literal["todo", "queued", "verified", "failed", "skipped", "cancelled"] = "todo"
    made: Made | None = None
    feedback: list[str] = []
    why: str = ""
    """Why it is left out."""
    tasks: list[str] = []
    """The ledger's task for each time that it was handed out."""
    attempts: int = 0
    chances: int
    """Attempts that it has left."""
    fallback: bool = False
    """Its last work passed the tests, and stands if the redo comes to nothing."""

    @property
    def work(self) -> Work:
        """Of a change that is queued or verified."""
        assert self.made
        return self.made.work

    @property
    def files(self) -> list[str]:
        return self.made.work.files if self.made else []

    def entry(self, goal: str) -> Entry:
        """Tasks that share the whole change's `goal` are told apart by their ids."""
        assert self.made
        step, work = self.step, self.made.work
        subject = step.goal.strip().partition("\n")[0][:100]
        if step.goal == goal and step.id != WHOLE:
            subject += f" ({step.id})"
        body = "" if step.coder.command else f"{work.notes.summary}\n\n"
        message = f"{subject}\n\n{body}Task: {step.id}"
        return Entry(
            id=step.id, start=self.made.start, commit=work.commit, files=work.files, needs=step.needs, message=message
        )


class Queue(Contract):
    """Every change, each after those that it builds on."""

    changes: dict[str, Change]
    round: int = 0
    conflicts: list[Conflict] = []
    integration: Integration = Integration()
    runs: list[str] = []
    review: Review | None = None
    reviewed: str = ""
    """The tree that the reviewer was last given."""
    unreviewed: str = ""
    """Why it gave no verdict."""
    heard: int = 0
    """How many of the person's send-backs and drops have been acted on."""

    @classmethod
    def of(cls, steps: Iterable[PlanStep]) -> "Queue":
        return cls(changes={step.id: Change(step=step, chances=step.retries + 1) for step in steps})

    def having(self, *statuses: str) -> list[Change]:
        return [change for change in self.changes.values() if change.status in statuses]

    @property
    def objections(self) -> list[Objection]:
        return self.review.objections if self.review else []

    def is_resolved(self, conflict: Conflict) -> bool:
        *rivals, loser = (self.changes[id].status for id in conflict.tasks)
        return loser == "verified" and set(rivals) <= {"verified", "cancelled"}

    def why_left_out(self, change: Change) -> str:
        """The reason, without the evidence that follows it."""
        why = change.why.partition("\n\n")[0]
        lost = [conflict for conflict in self.conflicts if conflict.tasks[-1] == change.step.id]
        rivals = dict.fromkeys(rival for conflict in lost for rival in conflict.tasks[:-1])
        if change.status == "failed" and rivals and len(change.tasks) > 1:
            return f"It conflicts with {', '.join(rivals)}, and a redo did not help. {why}"
        return why

    def note(self, conflict: Conflict) -> None:
        if not any((old.kind, set(old.tasks)) == (conflict.kind, set(conflict.tasks)) for old in self.conflicts):
            self.conflicts.append(conflict)

    def accept(self, id: str, made: Made) -> None:
        change = self.changes[id]
        if change.made and change.made.work.digest == made.work.digest:
            change.chances = 0  # it will not do better next time
        change.made, change.status = made, "queued"

    def merge(self, integration: Integration) -> None:
        self.integration = integration
        self.runs = list(dict.fromkeys(self.runs + integration.runs))
        for conflict in integration.conflicts:
            self.note(self._with_rivals(conflict) if conflict.kind == "file" else conflict)
        for id in integration.commits:
            self.changes[id].status = "verified"
        for id, why in integration.refused.items():
            if self.changes[id].status in LEFT_OUT:
                continue
            if self.changes[id].chances > 0:
                self.send_back(id, why)
            else:
                self.leave_out(id, "failed", why)

    def send_back(self, id: str, why: str) -> None:
        """Have it done again on top of the rest, and then whatever was built on it."""
        for change in self._with_dependents(id):
            self._withdraw(change)
            is_dependent = change.step.id != id
            change.feedback.append(f"Task '{id}', which you build on, was redone. {why}" if is_dependent else why)
            change.status, change.why = "todo", ""
            self.changes[change.step.id] = self.changes.pop(change.step.id)  # to the back of the queue
        self._skip_orphans()

    def leave_out(self, id: str, status: Literal["failed", "skipped", "cancelled"], why: str) -> None:
        change = self.changes[id]
        self._withdraw(change)
        change.status, change.why = status, why
        self._skip_orphans()

    def drop(self, ids: Sequence[str]) -> None:
        """Leave these out, as the person wishes. A task that had to give way to one of them gets another go."""
        for id in ids:
            self.leave_out(id, "cancelled", "You dropped it.")
        for conflict in self.conflicts:
            *rivals, loser = conflict.tasks
            if self.changes[loser].status == "failed" and (gone := [id for id in rivals if id in ids]):
                self.changes[loser].chances = 1
                self.send_back(loser, f"The person dropped '{gone[0]}', with which it was in conflict.")

    def _with_rivals(self, conflict: Conflict) -> Conflict:
        """A patch also stops applying when one that it was made on is left out, which the integrator never sees."""
        [loser] = conflict.tasks
        files, later = set(self.changes[loser].files), self._from(loser)
        sharing = [id for id, change in self.changes.items() if not files.isdisjoint(change.files)]
        rivals = [id for id in sharing if id not in later or self.changes[id].status in LEFT_OUT]
        return conflict.model_copy(update={"tasks": [*rivals, loser]})

    def _withdraw(self, change: Change) -> None:
        """What remains has not been tested without it."""
        if change.status != "todo":
            change.fallback = change.status == "verified" or change.step.id in self.integration.commits
        if change.status == "verified":
            for other in self.having("verified"):
                other.status = "queued"

    def _with_dependents(self, id: str) -> list[Change]:
        """The change, and the later ones that need it or touch its files, directly or not."""
        found = {id: self.changes[id]}
        files = set(self.changes[id].files)
        for change in self._from(id).values():
            builds_on = any(need in found for need in change.step.needs) or not files.isdisjoint(change.files)
            if builds_on and change.status not in ("failed", "cancelled"):
                found[change.step.id] = change
                files.update(change.files)
        return list(found.values())

    def _from(self, id: str) -> dict[str, Change]:
        """This change and the later ones."""
        return dict(dropwhile(lambda item: item[0] != id, self.changes.items()))

    def _skip_orphans(self) -> None:
        """Leave out the changes that need one which is left out."""
        for change in self.having("todo", "queued", "verified"):
            if gone := next((need for need in change.step.needs if self.changes[need].status in LEFT_OUT), None):
                change.status, change.why = "skipped", f"It needs '{gone}', which is left out."
