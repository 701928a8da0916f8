"""The plan of a change, and the merge queue that its tasks go through."""

import shlex
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from pathlib import PurePath
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from signoff.state import commits
from signoff.state.coding import Coder, Objection, Review, Work
from signoff.state.contract import Contract
from signoff.state.display import listed, mentions
from signoff.state.tasks import Limits
from signoff.state.testing import Verification
from signoff.tools.secrets import redact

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


class Chain(Contract):
    """Tasks that need each other, and fail the tests together."""

    tasks: list[str]
    suspects: list[list[str]]
    """Groups of them to send back, the likeliest first."""
    why: str


class Integration(Contract):
    """What one pass of the merge queue found."""

    commits: dict[str, str] = {}
    """The tasks that are in, in order, each with the branch's tip after it."""
    tree: str = ""
    refused: dict[str, str] = {}
    """The tasks that were put out, with the reason."""
    conflicts: list[Conflict] = []
    chains: list[Chain] = []
    verification: Verification = Verification()
    runs: list[str] = []
    """An id for each test run that it rests on."""

    @model_validator(mode="before")
    @classmethod
    def _from_release_1(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "tested" not in stored:
            return stored
        kept = {name: value for name, value in stored.items() if name in cls.model_fields}
        found = {name: stored[name] for name in ("tested", "summary", "failed_before")} | {"lost": stored["notes"]}
        if stored["summary"]:
            found |= {"command": "The test command", "doubt": "" if stored["tested"] else "does not vouch for it"}
        return kept | {"verification": found}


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
    summaries: list[str] = []
    """Its worker's first summary, and those of the redos that changed something."""
    redone: bool = False
    """Its work comes from a redo."""
    same_as_before: bool = False
    """Its last redo gave the same diff."""

    @property
    def work(self) -> Work:
        """Of a change that is queued or verified."""
        assert self.made
        return self.made.work

    @property
    def files(self) -> list[str]:
        return self.made.work.files if self.made else []

    def entry(self, goal: str) -> Entry:
        assert self.made
        step, work, message = self.step, self.made.work, self._message(goal)
        return Entry(
            id=step.id, start=self.made.start, commit=work.commit, files=work.files, needs=step.needs, message=message
        )

    def _message(self, goal: str) -> str:
        """Tasks that share the whole change's `goal` are told apart by their ids."""
        step, title = self.step, self.step.goal.strip()
        if step.goal == goal and step.id != WHOLE:
            first, _, rest = title.partition("\n")
            title = f"{first.rstrip('.')} ({step.id})\n{rest}"
        part = f"Part of: {goal.strip().splitlines()[0]}" if step.goal != goal else ""
        words = [word.replace("{path}", step.paths[0]) for word in step.coder.command]
        shown = shlex.join(PurePath(word).name if PurePath(word).is_absolute() else word for word in words)
        made = f"Made by `{shown}`." if words and len(shown) < 200 and "\n" not in shown else ""
        about = self.summaries or [f"Changes {listed(self.files, 6)}."]
        return redact(commits.message(title, *about, made, part, trailer=f"Task: {step.id}"))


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
            redo = "gave the same diff" if change.same_as_before else "did not help" if change.redone else "failed"
            return f"It conflicts with {', '.join(rivals)}, and a redo {redo}. {why}"
        return why

    def note(self, conflict: Conflict) -> None:
        if not any((old.kind, set(old.tasks)) == (conflict.kind, set(conflict.tasks)) for old in self.conflicts):
            self.conflicts.append(conflict)

    def accept(self, id: str, made: Made) -> None:
        change = self.changes[id]
        said = made.work.notes.summary
        change.same_as_before = change.made is not None and change.work.digest == made.work.digest
        if change.same_as_before:
            change.chances = 0  # it will not do better next time
        elif said and not (change.step.coder.command and said in str(made.work.output)):  # not a tool's log
            change.summaries.append(said)
        change.redone = change.made is not None
        if change.made:  # what a worker says of a redo answers the feedback, and does not describe the task
            made.work.notes.summary = change.work.notes.summary or said
        change.made, change.status = made, "queued"

    def merge(self, integration: Integration) -> None:
        earlier = self.integration.verification.flaky
        integration.verification.flaky = sorted({*earlier, *integration.verification.flaky})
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
        for chain in integration.chains:
            self._blame(chain)
        if (found := integration.verification).hook == "failed":
            for change in self.having("verified"):
                if change.chances > 0 and mentions(found.hook_output, change.files):
                    self.send_back(change.step.id, f"The pre-commit hook refuses it.\n\n{found.hook_output}")

    def _blame(self, chain: Chain) -> None:
        """Send the likeliest suspects back, while the rest of the chain waits. With no chance left, all stay out."""
        for group in chain.suspects:
            if ids := [id for id in group if self.changes[id].chances > 0 and self.changes[id].status == "queued"]:
                for id in ids:
                    if self.changes[id].status == "queued":
                        self.send_back(id, chain.why)
                return
        failed = chain.suspects[0]
        for id in failed:
            self.leave_out(id, "failed", chain.why)
        for id in chain.tasks:
            if self.changes[id].status == "queued":
                self.leave_out(id, "skipped", f"It cannot pass the tests without '{failed[0]}', which is left out.")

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
