"""The run document and the trace, read without loading any graph."""

import json
from collections import defaultdict
from typing import Any

from signoff.ledger.part import Part
from signoff.state.runs import LIMIT_SLOT, LIVE, Pause, RunRecord
from signoff.state.views import (
    AttemptView,
    EffectView,
    PendingView,
    RunSummary,
    RunView,
    Spend,
    TaskTrace,
    TaskView,
    Trace,
)

CONVERSATION = ("context", "model", "tool")
"""Events that only the trace of a single task shows."""


class Views(Part):
    def summary(self, run: RunRecord) -> RunSummary:
        return RunSummary(**self._head(run))

    def run(self, run: RunRecord, *, result: bool = True) -> RunView:
        head = self._head(run)
        if head["status"] not in (run.status, "interrupted"):  # its driver has moved it on since `run` was read
            return self.run(self.ledger.runs.get(run.id), result=result)
        delivery = self.ledger.runs.delivery(run) if result else None
        shown = delivery.model_dump(include={"result", "gaps", "content", "format"}) if delivery else {}
        if result and not delivery and head["pending"] and run.kind == "team":  # at a gate, the work so far
            shown = {"result": {"outputs": self._outputs(run.id)}}
        endings = self.ledger.events.of_kind(run.id, "ended") if run.status == "failed" else []
        return RunView(
            **head,
            model=run.options.model,
            tasks=self._tasks(run.id),
            budget=self._budget(run),
            notes=[*dict.fromkeys(event.data["text"] for event in self.ledger.events.of_kind(run.id, "notice"))],
            nothing_to_do=any("nothing_to_do" in event.data for event in endings[-1:]),
            effects=[
                EffectView(key=effect.key, kind=effect.action.kind, state=effect.state, target=effect.action.shown)
                for effect in self.ledger.effects.all(run.id)
            ],
            **shown,
        )

    def pending(self, run: str, pause: Pause) -> PendingView:
        shown = ("kind", "digest", "task", "choices", "format", "content", "answer_schema")
        same = {name: getattr(pause.ask, name) for name in shown}
        texts = self.ledger.effects.masked(run, {"summary": pause.ask.summary, "notes": pause.ask.notes})
        return PendingView(
            id=pause.id, since=pause.created, limit=pause.ask.slot.startswith(LIMIT_SLOT), **same, **texts
        )

    def _outputs(self, run: str) -> dict[str, Any]:
        verified = (record for record in self.ledger.tasks.all(run) if record.status == "verified")
        return {record.id: report.output for record in verified if (report := self.ledger.tasks.report(record))}

    def trace(self, run: str, task: str | None = None) -> Trace:
        history = defaultdict(list)
        columns = ", ".join(AttemptView.model_fields)
        for row in self.db.all(f"SELECT task, {columns} FROM attempts WHERE run = ? ORDER BY fence", run):
            history[row.pop("task")].append(AttemptView(**row))
        tasks = [
            TaskTrace(**dict(view), history=history[view.id], spent=self.ledger.budget.used(run, view.id))
            for view in self._tasks(run)
        ]
        events = [e for e in self.ledger.events.since(run) if (e.task == task if task else e.kind not in CONVERSATION)]
        asked = {event.task: event.at for event in reversed(events) if event.kind == "asked"}
        shown = [trace for trace in tasks if task in (None, trace.id)]
        return Trace(run=run, tasks=shown, critical_path=_critical_path(tasks, asked), events=events)

    def _head(self, run: RunRecord) -> dict[str, Any]:
        same = ("team", "title", "revision", "created", "updated", "error")
        status = self.ledger.runs.status(run)
        pauses = self.ledger.pauses.open(run.id) if status in LIVE else []
        return {name: getattr(run, name) for name in same} | {
            "run": run.id,
            "status": status,
            "forked_from": run.parent,
            "pending": [self.pending(run.id, pause) for pause in pauses],
            "needs_person": bool(pauses) or (status == "failed" and run.id in self.ledger.effects.unpublished()),
        }

    def _tasks(self, run: str) -> list[TaskView]:
        rows = self.db.all(
            "SELECT id, agent, attempts, status, parent, error, checks, task FROM tasks "
            "WHERE run = ? AND (planned = 1 OR attempts > 0) ORDER BY seq",
            run,
        )
        for row in rows:
            row["checks"] = json.loads(row["checks"]) if row["status"] == "verified" else []
        return [TaskView(needs=json.loads(row.pop("task")).get("needs", []), **row) for row in rows]

    def _budget(self, run: RunRecord) -> dict[str, Spend]:
        used, allowance = self.ledger.budget.used(run.id), self.ledger.budget.allowance(run.id)
        budget = {
            name: Spend(
                used=round(used.get(name, 0), 8 if name == "cost" else None), limit=limit, pause_at=allowance.get(name)
            )
            for name, limit in run.options.limits
        }
        return budget | {"seconds": Spend(used=round(run.seconds, 2), limit=run.options.deadline)}


def _critical_path(tasks: list[TaskTrace], asked: dict[str | None, float]) -> list[str]:
    """From the task that ended last, back through whichever need or child held each one up the longest."""
    ran = {task.id: task for task in tasks if task.history and task.status != "not_needed"}
    children = defaultdict(list)
    for task in ran.values():
        children[task.parent].append(task.id)

    def end(id: str) -> float:
        return ran[id].history[-1].ended or ran[id].history[-1].started

    def walk(group: list[str]) -> list[str]:
        path: list[str] = []
        candidates = group
        while candidates:
            last = max(candidates, key=end)
            path += [*reversed(walk(children[last])), last]
            began = min(ran[last].history[0].queued, asked.get(last, end(last)))
            # A task with no needs was planned when an earlier round ended.
            needs = [id for id in ran[last].needs if id in ran and ran[id].parent == ran[last].parent]
            candidates = [id for id in needs or group if id != last and (needs or end(id) <= began)]
        return path[::-1]

    return walk(children[None])
