"""What the ledger says of one finished run."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from signoff.ledger.store import Ledger
from signoff.state.contract import digest
from signoff.state.runs import Event
from signoff.state.stages import RESULT
from signoff.state.tasks import Evidence, Report, TaskRecord
from signoff.teams.custom.tasks import RUNTIME

RESUMED = "eval resumed"
"""The kind of event that marks a run whose clock was cut."""
_PASSED_ON = re.compile(r'<result task="[^\n]*">\n.*?\n</result>|<memory>\n.*?\n</memory>', re.DOTALL)


class Facts:
    def __init__(self, ledger: Ledger, id: str) -> None:
        self.ledger, self.run = ledger, ledger.runs.get(id)
        self.tasks = {view.id: ledger.tasks.get(id, view.id) for view in ledger.views.run(self.run).tasks}
        self.events = ledger.events.since(id)
        self.pauses = [pause for pause in ledger.pauses.all(id) if not pause.ask.slot.startswith(RESULT)]
        self.used = ledger.budget.used(id)
        self.events_of: dict[str | None, list[Event]] = defaultdict(list)
        for event in self.events:
            self.events_of[event.task].append(event)
        self.replies = [event for event in self.events if event.kind == "model" and "spent" in event.data]
        self.thinkers = {event.task or "" for event in self.replies}
        """The tasks that a model worked on."""

    def report(self, task: TaskRecord) -> Report:
        return self.ledger.tasks.report(task) or Report.failure(task.error, "permanent")

    def turns(self, task: TaskRecord) -> list[dict[str, Any]]:
        """Its requests to a model, answered or not."""
        return [event.data for event in self.events_of[task.id] if event.kind == "model"]

    def verified(self) -> dict[str, Report]:
        """The reports that agents made, and the runtime accepted."""
        workers = [task for task in self.tasks.values() if task.status == "verified" and task.agent != RUNTIME]
        return {task.id: self.report(task) for task in workers}

    def quotes(self) -> list[Evidence]:
        """Each was found in its source. To quote what another model said is not evidence."""
        steps = {_step_name(id) for id in self.thinkers}
        claims = [claim for report in self.verified().values() for claim in report.claims]
        return [item for claim in claims for item in claim.evidence if item.source not in steps]

    def outage(self) -> str | None:
        """What the provider said, if a task ended because it would not answer. A full context is the task's own."""
        for task in self.tasks.values():
            turns = self.turns(task)
            error = turns[-1].get("error") if turns and task.status == "failed" else None
            if error and self.report(task).cause != "wrong_agent":
                return str(error)
        return None

    def measures(self) -> dict[str, Any]:
        replies, tokens = self.replies, round(self.used.get("tokens", 0))
        priced = all("cost" in reply.data["spent"] for reply in replies) if replies else not tokens
        coordination = sum(sum(self._coordinating(task)) for task in self.tasks.values())
        return {
            "calls": round(self.used.get("calls", 0)),
            "tokens": tokens,
            "cost": self.used.get("cost", 0) if priced else None,
            "seconds": None if any(event.kind == RESUMED for event in self.events) else self.run.seconds,
            "coordination": round(coordination),
            "duplicates": self._duplicates(),
            "interventions": len(self.pauses),
            "models": sorted({reply.data["model"] for reply in replies}),
        }

    def _coordinating(self, task: TaskRecord) -> Iterator[float]:
        """For each turn: all of its tokens if it directs others, or else the share that others' results take up."""
        children = self.ledger.tasks.children(self.run.id, task.id)
        if not children and self.thinkers == {task.id}:
            return  # it works alone
        subagents = {re.sub(r"[^A-Za-z0-9_-]", "_", child.agent.rpartition("/")[2]) for child in children}
        channels = {"recall", "remember", *subagents}  # the tools through which it reaches other agents
        whole = passed = 0  # characters in its context, and those of them that other agents wrote
        for event in self.events_of[task.id]:
            data = event.data
            if event.kind == "context" and "prompt" in data:
                whole = len(data.get("instructions", "")) + len(data["prompt"]) + len(json.dumps(data.get("tools", "")))
                passed = sum(map(len, _PASSED_ON.findall(data["prompt"])))
            elif event.kind == "tool" and "arguments" in data:
                whole += len(data["reply"])
                passed += len(data["reply"]) if data["name"] in channels else 0
            elif event.kind == "model" and "spent" in data:
                whole += len(data["text"]) + len(json.dumps(data["tool_calls"]))
                directs = task.task.config.get("proposes") or any(_directs(c, channels) for c in data["tool_calls"])
                yield data["spent"]["tokens"] * (1 if directs else passed / whole)

    def _duplicates(self) -> int:
        """Tool calls and assignments that were made before, and attempts that had to be made again."""
        made = Counter[str]()
        for event in self.events:
            if event.kind == "tool" and "arguments" in event.data and event.data["name"] != "recall":
                made[digest([event.data["name"], event.data["arguments"]])] += 1
        for task in self.tasks.values():
            first = next((event.data for event in self.events_of[task.id] if event.kind == "context"), {})
            if given := {key: first[key] for key in ("prompt", "goal", "inputs", "needs") if first.get(key)}:
                made[digest([task.agent, given, task.task.config.get("agents"), first.get("instructions")])] += 1
        return made.total() - len(made) + sum(event.kind in ("retrying", "outraced") for event in self.events)


def _step_name(task: str) -> str:
    """`group/read[2]#3` is the step `read`."""
    return re.split(r"[\[#]", task.rpartition("/")[2])[0]


def _directs(call: dict[str, Any], channels: set[str]) -> bool:
    return call["name"] in channels or (isinstance(call["arguments"], dict) and bool(call["arguments"].get("handoff")))
