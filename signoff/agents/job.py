"""What a worker holds during one attempt: its task, the results it needs, and its only way to the ledger.

`ask`, `effect`, `delegate` and `reserve` raise `Suspend` when they must wait. The task then gives up its slot, and when
the wait is over its worker is called again from the top and gets the recorded answer. So a worker is straight-line
code, a wait can outlast the process, and any depth of delegation runs under any limit on concurrency.
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signoff.agents.approvals import Watched, approval, recheck
from signoff.agents.context import Context, RunAccess
from signoff.agents.effects import Suspend, carry_out
from signoff.state.contract import digest, pretty
from signoff.state.errors import BadInput, Denied
from signoff.state.plans import plan_errors
from signoff.state.runs import Action, Ask, Pause, RunRecord
from signoff.state.tasks import UNFINISHED, Lease, Resource, Task, TaskRecord, Write
from signoff.tools import secrets

__all__ = ["Job", "Suspend"]

MAX_DEPTH = 12


@dataclass
class Job(RunAccess):
    context: Context
    run: RunRecord
    record: TaskRecord
    task: Task
    """As prepared for this attempt: `task.agent` is who took it. The ledger knows it as `lease.task`."""
    needs: dict[str, Any]
    """The outputs of its verified needs."""
    lease: Lease
    deadline: float | None
    """When this attempt is cut off, in seconds since the epoch."""
    code: Callable[[], Watched] = dict
    """The files that hold its agent's and its tools' code, which the approval of a tool call covers."""
    _threads: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.stage_id = self.record.stage

    @property
    def attempt(self) -> int:
        return self.record.attempts

    @property
    def feedback(self) -> list[str]:
        """Why earlier attempts were sent back."""
        return self.record.feedback

    @property
    def answers(self) -> list[dict[str, str]]:
        """What people have told this task."""
        pauses = self.ledger.pauses.answered(self.run.id, self.lease.task)
        return [{"question": pause.ask.summary, "answer": pause.text} for pause in pauses]

    @property
    def folder(self) -> Path:
        """A path of this task's own, below the run's scratch folder."""
        return self.run_folder / digest(self.task.id)[:10]

    def log(self, kind: str, /, **data: Any) -> None:
        """Add to the audit log, with secrets taken out. `context`, `model` and `tool` show in `trace --task`."""
        self.ledger.events.add(self.run.id, kind, self.lease.task, **_redacted(data))

    def thread(self, name: str) -> str:
        """A checkpoint thread that outlasts crashes and waits, but not a failed attempt or new input."""
        thread = f"{self.run.id}/{self.lease.task}/{self.record.epoch}/{name}"
        if thread not in self._threads:
            self.ledger.runs.add_thread(self.run.id, thread)
            self._threads.add(thread)
        return thread

    def reserve(self, amounts: Mapping[Resource, float]) -> None:
        """Charge the budget before a request, or raise OverBudget. A run with no limit may first ask to go on."""
        with self.ledger.attempts.holding(self.lease):
            if not (amounts.get("calls") and self.ledger.budget.ask_to_go_on(self.run)):
                return self.ledger.budget.reserve(self.run.id, self.lease.task, amounts)
        raise Suspend  # outside the transaction, which must commit the question

    def settle(self, difference: Mapping[Resource, float]) -> None:
        """Correct a reservation by what was used minus what was reserved."""
        self.ledger.budget.adjust(self.run.id, self.lease.task, difference)

    def remaining(self) -> dict[str, float]:
        return self.ledger.budget.remaining(self.run.id, self.lease.task)

    def permissions(self) -> set[str] | None:
        """What the task and every one of its parents allow, or None if none of them restricts it."""
        parents = self.ledger.tasks.lineage(self.run.id, self.lease.task)[1:]
        declared = [task.config.get("permissions") for task in (self.task, *(record.task for record in parents))]
        grants = [set(names) for names in declared if names is not None]
        return set.intersection(*grants) if grants else None

    def recall(self) -> dict[str, dict[str, Any]]:
        return self.ledger.memory.read(self.run.id, self.task.agent)

    def remember(self, write: Write) -> int:
        """The entry's new version. Raises Stale when another writer came first."""
        with self.ledger.attempts.holding(self.lease):
            return self.ledger.memory.write(self.run.id, self.lease.task, self.task.agent, write)

    def ask(self, question: str, choices: Sequence[str] = (), content: str = "", key: str = "") -> str:
        """A person's answer. The same question is asked once, unless its `key` differs."""
        slot = f"question:{self.task.id}:{digest([question, key])[:12]}"
        ask = Ask(
            kind="question", slot=slot, summary=question, choices=list(choices), content=content, format="markdown"
        )
        return self.pause(ask).text

    def pause(self, ask: Ask) -> Pause:
        """The settled pause. Raises Denied, with the person's reason, when it was rejected."""
        prefix = self.stage.prefix
        stored = {"task": self.lease.task, "slot": prefix + ask.slot, "authors": [prefix + id for id in ask.authors]}
        with self.ledger.attempts.holding(self.lease):
            pause = self.ledger.pauses.ask(self.run, ask.model_copy(update=stored))
        if pause.state == "open":
            raise Suspend
        if pause.state in ("rejected", "redo"):
            raise Denied(f"A person rejected this: {pause.text or 'no reason was given'}")
        return pause

    async def effect(
        self,
        tool: str,
        arguments: dict[str, Any],
        perform: Callable[[dict[str, Any], str], Awaitable[Any]],
        *,
        position: int = 0,
        idempotent: bool = False,
    ) -> Any:
        """Call a tool that has a side effect, after approval and at most once, and return its JSON reply.

        `position` counts the earlier calls in this conversation with the same tool and arguments, so it is the same
        in a retry. `perform` gets the arguments as approved, edits included, and the effect's key. It returns whenever
        the outcome is known, an error too. It raises NotSent if nothing happened; any other exception means doubt.
        """
        ask = Ask(
            kind="approval",
            slot=f"tool:{self.task.id}:{digest([tool, arguments, position])[:16]}",
            summary=f"Let {self.task.agent} call {tool}",
            content=pretty(arguments),
            format="json",
            binds=[tool, position],
        )
        pause = self.pause(approval(ask, code := self.code()))
        approved = json.loads(pause.ask.content)
        action = Action(kind="tool", target=tool, content=self.put(approved), idempotent=idempotent)
        with self.ledger.attempts.holding(self.lease):
            effect = self.ledger.effects.intend(self.run, self.lease.task, str(position), action)
            if effect.state in ("intended", "approved"):
                pause = recheck(self.ledger, self.run, pause, code, "runs it as it is now")
        if pause.state == "open":
            raise Suspend
        return await carry_out(self.ledger, self.run, effect, lambda: perform(approved, effect.key), lease=self.lease)

    def delegate(self, tasks: Sequence[Task]) -> list[TaskRecord]:
        """Add these children to the plan and return their records once all have ended. Ids are the caller's to keep
        unique within the run, and the same on every call."""
        lineage = {record.id for record in self.ledger.tasks.lineage(self.run.id, self.lease.task)}
        if len(lineage) >= MAX_DEPTH:
            raise BadInput(f"Tasks are nested {MAX_DEPTH} deep, which is the limit. Flatten the team.")
        tasks = self.stage.stored(tasks)
        known = self.ledger.tasks.planned(self.run.id, {need for task in tasks for need in task.needs}) - lineage
        if found := plan_errors(tasks, known):
            raise BadInput(" ".join(found))
        with self.ledger.attempts.holding(self.lease):
            if added := self.ledger.tasks.plan(self.run.id, tasks, self.lease.task, self.stage_id):
                self.ledger.budget.reserve(self.run.id, self.lease.task, {"tasks": added})
        records = [self.stage.local(self.ledger.tasks.get(self.run.id, task.id)) for task in tasks]
        if any(record.status in UNFINISHED for record in records):
            raise Suspend
        return records


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value
