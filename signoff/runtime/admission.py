"""What happens to a task once its needs have ended: it is skipped, reused, held for approval, or let through."""

import json
from dataclasses import dataclass, replace
from typing import Any

from signoff.agents.approvals import approval, recheck
from signoff.runtime.context import TeamContext
from signoff.runtime.team import team_of
from signoff.state.contract import digest, pretty
from signoff.state.errors import BadInput
from signoff.state.runs import Ask, Pause
from signoff.state.tasks import GAPS, Task, TaskRecord, TaskStatus
from signoff.tools.urls import is_url

SCHEDULING = {"retries", "timeout", "budget", "width", "final", "portable"}
"""Fields that do not shape a result, so that raising a limit keeps the work that was done under the old one."""


@dataclass(frozen=True)
class Brief:
    """All that a task's worker is given."""

    task: Task
    needs: dict[str, Any]
    basis: str


@dataclass(frozen=True)
class Closed:
    status: TaskStatus
    why: str


def admit(ctx: TeamContext, record: TaskRecord) -> bool:
    """Whether a worker is needed now. If not, the ledger says why."""
    tasks, run, outer, ctx = ctx.ledger.tasks, ctx.run.id, ctx, ctx.of_task(record)
    brief = _prepare(ctx, record)
    if isinstance(brief, Brief) and brief.basis != record.basis and not record.task.approve:
        return True  # the usual case costs no transaction
    with outer.current():
        if tasks.get(run, record.id).fence != record.fence:
            return False
        if isinstance(brief, Closed):
            tasks.close(run, [record.id], brief.status, brief.why)
        elif brief.basis == record.basis:
            tasks.reuse(run, record.id)
        elif (pause := _ask(ctx, record, brief)).state == "approved":
            return True
        elif pause.state == "rejected":
            tasks.close(run, [record.id], "cancelled", f"A person rejected it. {pause.text}".strip())
        else:
            tasks.change(run, record.id, status="waiting")
    return False


def brief_of(ctx: TeamContext, record: TaskRecord) -> Brief | None:
    """The brief of an admitted task, with a person's edits. None if it may no longer start.

    A gated task's code is compared with what was approved here, on the machine that is about to run it.
    """
    brief = _prepare(ctx, record)
    if isinstance(brief, Closed):
        return None
    if not record.task.approve:
        return brief
    gate = _gate(ctx, record, brief)
    pause = ctx.ledger.pauses.latest(ctx.run.id, gate.slot)
    if not pause or (pause.state, pause.origin) != ("approved", gate.origin):
        return None
    code = {**dict.fromkeys(pause.ask.world or ()), **team_of(ctx).code(ctx, ctx.stage.local(record), brief.task)}
    if recheck(ctx.ledger, ctx.run, pause, code, "runs it as it is now").state == "approved":
        return _as_approved(brief, pause)
    ctx.ledger.tasks.change(ctx.run.id, record.id, status="waiting")
    return None


def _ask(ctx: TeamContext, record: TaskRecord, brief: Brief) -> Pause:
    code = team_of(ctx).code(ctx, ctx.stage.local(record), brief.task)
    if isinstance(url := brief.task.inputs.get("webhook"), str) and is_url(url):  # a template may have made it
        ctx.ledger.events.hide(ctx.run.id, [url])
    return ctx.ledger.pauses.ask(ctx.run, approval(_gate(ctx, record, brief), code))


def _prepare(ctx: TeamContext, record: TaskRecord) -> Brief | Closed:
    needs = [ctx.ledger.tasks.get(ctx.run.id, need) for need in record.task.needs]
    if not record.task.tolerant and (gap := next((need for need in needs if need.status in GAPS), None)):
        return Closed("skipped", f"It needs '{gap.id}', which is {gap.status}.")
    if needs and all(need.status == "not_needed" for need in needs):
        return Closed("not_needed", "Nothing that it needs was needed.")
    outputs = {ctx.stage.local(need).id: ctx.output(need) for need in needs if need.status == "verified"}
    try:
        task = team_of(ctx).prepare(ctx, ctx.stage.local(record).task, outputs)
    except BadInput as error:
        return Closed("failed", str(error))
    if task is None:
        return Closed("not_needed", "Its condition does not hold.")
    outputs = team_of(ctx).shown(ctx, ctx.stage.local(record).task, outputs)
    return Brief(
        task, outputs, digest([task.model_dump(mode="json", exclude=SCHEDULING, exclude_defaults=True), outputs])
    )


def _gate(ctx: TeamContext, record: TaskRecord, brief: Brief) -> Ask:
    task = brief.task
    by = "" if task.agent == "signoff" else f" with {task.agent}"
    content = pretty({"goal": task.goal, "inputs": task.inputs, "needs": brief.needs})
    return Ask(
        kind="approval",
        slot=f"gate:{record.id}",
        task=record.id,
        summary=f"Start task '{record.id}'{by}" + (f": {task.goal.splitlines()[0]}" if task.goal else ""),
        content=content,
        format="json",
        notes=["It runs: " + shown] if (shown := task.config.get("shown")) else [],
        authors=[ctx.stage.prefix + id for id in team_of(ctx).authors(ctx, ctx.stage.local(record)) or [task.id]],
        binds=brief.basis,
    )


def _as_approved(brief: Brief, pause: Pause) -> Brief:
    edited = json.loads(pause.ask.content)
    task = brief.task.model_copy(update={"goal": edited["goal"], "inputs": edited["inputs"]})
    return replace(brief, task=task, needs=edited["needs"])
