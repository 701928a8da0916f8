"""Spending. A task's charge falls on it, on each of its parents and on the run, so a budget is split, never copied.

A routed stage has an account under its prefix.
A run that a chat started also charges that chat, whichever process drives it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from signoff.ledger.database import Database
from signoff.ledger.pauses import Pauses
from signoff.ledger.runs import Runs
from signoff.ledger.stages import Stages
from signoff.ledger.tasks import Tasks
from signoff.state.errors import OverBudget
from signoff.state.runs import ALLOWANCE, LIMIT_SLOT, RESERVE, Ask, Pause, RunRecord
from signoff.state.tasks import Resource

NAMES = {"calls": "model calls", "tokens": "tokens", "cost": "dollars", "tools": "tool calls", "tasks": "spawned tasks"}
RUN = ""


@dataclass
class Budget:
    db: Database
    pauses: Pauses
    tasks: Tasks
    stages: Stages
    runs: Runs

    def reserve(self, run: str, task: str, amounts: Mapping[Resource, float]) -> None:
        """Charge before a request, or refuse it. After a crash the charge stands, so a limit is never passed."""
        with self.db.transaction(run):
            for owner, scope, resource, limit, left in self._headroom(run, task):
                if amounts.get(resource, 0) > left + 1e-9:
                    whose = f"task '{scope}'" if scope else "the run"
                    way = (
                        "Raise it in the team file, then `signoff revise`"
                        if scope
                        else f"Raise it: `signoff revise {run} --max-{resource} N`"
                    )
                    if scope.endswith("/"):
                        whose, way = (
                            f"stage '{scope[:-1]}'",
                            f"Raise the run's: `signoff revise {run} --max-{resource} N`",
                        )
                    if owner.kind == "chat":
                        whose, way = f"chat {owner.id}", f"Raise it in the chat: `/budget --max-{resource} N`"
                    raise OverBudget(f"The budget of {whose}, {limit:g} {NAMES[resource]}, has too little left. {way}.")
            self.adjust(run, task, amounts)

    def allowance(self, run: str) -> dict[str, float]:
        """The spending at which the run asks whether to go on. A chat's runs share one. A limit takes its place."""
        owners = self._owners(run)
        limits = [owner.options.limits for owner in owners]
        if owners[0].kind == "chat" or any((each.calls, each.tokens, each.cost) != (None,) * 3 for each in limits):
            return {}
        granted = self.pauses.last_allowance(owners[-1].id)
        return dict(granted.ask.binds if granted else ALLOWANCE)

    def ask_to_go_on(self, run: RunRecord) -> Pause | None:
        """The open question, once the allowance is used up. After a "no" this raises OverBudget."""
        allowance, used = self.allowance(run.id), self.used(run.chat or run.id)
        if all(used.get(resource, 0) < most for resource, most in allowance.items()):
            return None
        calls, cost, slot = used.get("calls", 0), used.get("cost", 0), f"{LIMIT_SLOT}{run.revision}"
        last = self.pauses.latest(run.id, slot)
        if last and last.state == "open":
            return last
        way = f"`signoff revise {run.id} --max-calls N` sets a limit of your own"
        if last and last.state != "void" and (last.state, last.text) != ("answered", "yes"):
            raise OverBudget(f"A person stopped the spending at {calls:g} model calls. To go on, {way}.")
        spent = f"{calls:g} model calls" + f" and ${cost:.2f}" * (cost >= 0.005)
        more = f"{ALLOWANCE['calls']:g} more calls or ${ALLOWANCE['cost']:g}"
        ask = Ask(
            kind="question",
            slot=slot,
            summary=f"This {'chat' if run.chat else 'run'} has used {spent}, and has no limit. Go on for {more}?",
            notes=[f"Nothing is lost while it waits. With 'no' it delivers what it has. Or {way}."],
            choices=["yes", "no"],
            binds={resource: used.get(resource, 0) + amount for resource, amount in ALLOWANCE.items()},
        )
        return self.pauses.ask(run, ask)

    def adjust(self, run: str, task: str, amounts: Mapping[Resource, float]) -> None:
        """Settle after a request, by the difference between what it used and what was reserved."""
        with self.db.transaction(run):
            accounts = [(owner.id, RUN) for owner in self._owners(run)]
            lineage = self.tasks.lineage(run, task)
            accounts += [(run, f"{lineage[-1].stage}/")] if lineage[-1].stage else []
            for account in [*accounts, *((run, record.id) for record in lineage)]:
                for resource, amount in amounts.items():
                    self.db.all(
                        "INSERT INTO spending VALUES (?, ?, ?, ?) "
                        "ON CONFLICT (run, task, resource) DO UPDATE SET used = spending.used + excluded.used",
                        *(*account, resource, amount),
                    )

    def remaining(self, run: str, task: str | None = None, stage: str = "") -> dict[str, float]:
        """What may still be spent, of each resource that has a limit."""
        least: dict[str, float] = {}
        for _, _, resource, _, left in self._headroom(run, task, stage):
            least[resource] = max(0, min(left, least.get(resource, left)))
        return least

    def used(self, run: str, scope: str = RUN) -> dict[str, float]:
        rows = self.db.all("SELECT resource, used FROM spending WHERE run = ? AND task = ?", run, scope)
        return {row["resource"]: row["used"] for row in rows}

    def _owners(self, run: str) -> list[RunRecord]:
        record = self.runs.get(run)
        return [record, self.runs.get(record.chat)] if record.chat else [record]

    def _headroom(
        self, run: str, task: str | None, stage: str = ""
    ) -> Iterator[tuple[RunRecord, str, Resource, float, float]]:
        record, *_ = owners = self._owners(run)
        lineage = self.tasks.lineage(run, task) if task else []
        withheld = record.keeps_reserve and bool(lineage) and not any(r.task.final for r in lineage)
        accounts = [(owner, RUN, owner.options.limits) for owner in owners]
        if (stage := lineage[-1].stage if lineage else stage) and (routed := self.stages.get(run, stage)):
            accounts.append((record, routed.prefix, routed.budget))
        for owner, scope, limits in [*accounts, *((record, r.id, r.task.budget) for r in lineage)]:
            used = self.used(owner.id, scope)
            for resource in ("calls", "tokens", "cost", "tools", "tasks"):
                if (limit := getattr(limits, resource)) is not None:
                    kept = _reserve(resource, limit) if withheld and (scope == RUN or scope.endswith("/")) else 0
                    yield owner, scope, resource, limit, limit - kept - used.get(resource, 0)


def _reserve(resource: str, limit: float) -> float:
    if resource == "calls":
        return math.ceil(limit * RESERVE) if limit > 2 else 0
    return limit * RESERVE if resource in ("tokens", "cost") else 0
