"""The run document and the trace, read without loading any graph."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from signoff.ledger.budget import Budget
from signoff.ledger.database import Database
from signoff.ledger.effects import Effects
from signoff.ledger.events import Events
from signoff.ledger.pauses import Pauses
from signoff.ledger.runs import Runs
from signoff.ledger.stages import Stages
from signoff.ledger.tasks import Tasks
from signoff.state.runs import LIMIT_SLOT, LIVE, Delivery, Pause, RunRecord
from signoff.state.stages import FIXED, OWN_HEADING, ROUTED, Stage
from signoff.state.tasks import GAPS
from signoff.state.views import (
    AttemptView,
    DecisionView,
    EffectView,
    PendingView,
    RunSummary,
    RunView,
    Spend,
    StageView,
    TaskTrace,
    TaskView,
    Trace,
)

SHORT_EDIT = 1000
CONVERSATION = ("context", "model", "tool")
"""Events that only the trace of a single task shows."""


@dataclass
class Views:
    db: Database
    events: Events
    pauses: Pauses
    effects: Effects
    tasks: Tasks
    stages: Stages
    runs: Runs
    budget: Budget

    def summary(self, run: RunRecord) -> RunSummary:
        return RunSummary(**self._head(run))

    def run(self, run: RunRecord, *, result: bool = True) -> RunView:
        head = self._head(run)
        if head["status"] not in (run.status, "interrupted"):  # its driver has moved it on since `run` was read
            return self.run(self.runs.get(run.id), result=result)
        delivery = self.runs.delivery(run) if result else None
        shown = delivery.model_dump(include={"result", "gaps", "content", "format"}) if delivery else {}
        if result and not delivery and head["pending"] and run.kind == "team":  # at a gate, the work so far
            shown = {"result": {"outputs": self.events.masked(run.id, self._outputs(run.id))}}
        if delivery:
            shown["gaps"] = self.events.masked(run.id, shown["gaps"])
            shown["is_editable"] = not head["pending"] or self._is_editable(run, delivery)
        endings = self.events.of_kind(run.id, "ended") if run.status == "failed" else []
        return RunView(
            **head,
            model=run.options.model,
            started_by=run.options.started_by,
            decisions=self.decisions(run.id),
            stages=self._stages(run, head, shown.get("result", {}), with_results=result),
            tasks=self._tasks(run.id),
            budget=self._budget(run),
            pause_at=self.budget.allowance(run.id),
            notes=[*dict.fromkeys(event.data["text"] for event in self.events.of_kind(run.id, "notice"))],
            nothing_to_do=any("nothing_to_do" in event.data for event in endings[-1:]),
            effects=[
                EffectView(key=effect.key, kind=effect.action.kind, state=effect.state, target=effect.action.shown)
                for effect in self.effects.all(run.id)
            ],
            **shown,
        )

    def pending(self, run: str, pause: Pause) -> PendingView:
        shown = ("kind", "digest", "task", "choices", "format", "content", "answer_schema")
        same = {name: getattr(pause.ask, name) for name in shown}
        rule = self.runs.get(run).options.approver_rule if pause.ask.kind != "question" else ""
        notes = [*pause.ask.notes, *filter(None, [rule])]
        texts = self.events.masked(run, {"summary": pause.ask.summary, "notes": notes})
        if pause.ask.task:  # a result is shown exactly as it will be published
            same["content"] = self.events.masked(run, pause.ask.content)
        return PendingView(
            id=pause.id, since=pause.created, limit=pause.ask.slot.startswith(LIMIT_SLOT), **same, **texts
        )

    def decisions(self, run: str) -> list[DecisionView]:
        found = []
        for event in self.events.of_kind(run, "decided"):
            same = {name: event.data[name] for name in ("id", "verdict", "by", "digest")}
            is_long_edit = same["verdict"] == "edited" and len(event.data["text"]) > SHORT_EDIT
            text = "" if is_long_edit else event.data["text"]
            found.append(DecisionView(task=event.task, at=event.at, text=text, **same))
        return found

    def _is_editable(self, run: RunRecord, delivery: Delivery) -> bool:
        if not (stages := [stage for stage in self.stages.current(run) if stage.delivery]):
            return True
        if f"\n{OWN_HEADING}\n" not in delivery.content:
            return False
        theirs = [action for stage in stages if (its := self.stages.delivery(stage)) for action in its.actions]
        return any(action.kind in ("file", "webhook") and action not in theirs for action in delivery.actions)

    def _stages(self, run: RunRecord, head: dict[str, Any], own: dict[str, Any], with_results: bool) -> list[StageView]:
        """The teams that worked. A run that started no other team is its own one stage."""
        stages = self.stages.current(run)
        if not stages and run.kind != ROUTED:
            same = {name: head[name] for name in ("team", "title", "status", "error")}
            return [StageView(id=run.team, why=FIXED, result=own, **same)]
        asking = [item.task or "" for item in head["pending"]]
        return [self._stage(run, stage, head["status"], asking, with_results) for stage in stages]

    def _stage(self, run: RunRecord, stage: Stage, status: str, asking: list[str], with_result: bool) -> StageView:
        view = stage.model_dump(include={"id", "team", "title", "status", "why", "error"})
        task = self.tasks.get(run.id, stage.id) if stage.is_task else None
        if task and task.status in GAPS and stage.status != "rejected":  # as when its result fails the task's check
            view |= {"status": "failed" if task.status == "failed" else "cancelled", "error": task.error}
        elif stage.status == "running" or (task and task.status != "verified" and not stage.error):
            view["status"] = "waiting" if any(id.startswith(stage.prefix) for id in asking) else status
        delivery = self.stages.delivery(stage) if with_result else None
        return StageView(**self.events.masked(run.id, view), result=delivery.result if delivery else {})

    def _outputs(self, run: str) -> dict[str, Any]:
        verified = (record for record in self.tasks.of_stage(run, "") if record.status == "verified")
        return {record.id: report.output for record in verified if (report := self.tasks.report(record))}

    def trace(self, run: str, task: str | None = None) -> Trace:
        history = defaultdict(list)
        columns = ", ".join(AttemptView.model_fields)
        for row in self.db.all(f"SELECT task, {columns} FROM attempts WHERE run = ? ORDER BY fence", run):
            history[row.pop("task")].append(AttemptView(**self.events.masked(run, row)))
        tasks = [
            TaskTrace(**dict(view), history=history[view.id], spent=self.budget.used(run, view.id))
            for view in self._tasks(run)
        ]
        events = [e for e in self.events.since(run) if (e.task == task if task else e.kind not in CONVERSATION)]
        asked = {event.task: event.at for event in reversed(events) if event.kind == "asked"}
        shown = [trace for trace in tasks if task in (None, trace.id)]
        return Trace(run=run, tasks=shown, critical_path=_critical_path(tasks, asked), events=events)

    def _head(self, run: RunRecord) -> dict[str, Any]:
        same = ("team", "title", "revision", "created", "updated", "error")
        status = self.runs.status(run)
        pauses = self.pauses.open(run.id) if status in LIVE else []
        return {name: getattr(run, name) for name in same} | {
            "run": run.id,
            "status": status,
            "forked_from": run.parent,
            "pending": [self.pending(run.id, pause) for pause in pauses],
            "needs_person": bool(pauses) or (status == "failed" and run.id in self.effects.unpublished()),
        }

    def _tasks(self, run: str) -> list[TaskView]:
        rows = self.db.all(
            "SELECT id, agent, attempts, status, parent, error, checks, task FROM tasks "
            "WHERE run = ? AND (planned = 1 OR attempts > 0) ORDER BY seq",
            run,
        )
        for row in rows:
            row["error"] = self.events.masked(run, row["error"])
            row["checks"] = json.loads(row["checks"]) if row["status"] == "verified" else []
        return [TaskView(needs=json.loads(row.pop("task")).get("needs", []), **row) for row in rows]

    def _budget(self, run: RunRecord) -> dict[str, Spend]:
        used = self.budget.used(run.id)
        budget = {
            name: Spend(used=round(used.get(name, 0), 8 if name == "cost" else None), limit=limit)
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
