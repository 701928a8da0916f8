"""Tasks that steer others: for-each, loop, group, inner team and handoff. Each only delegates and gathers."""

from typing import Any

from signoff.agents.job import Job
from signoff.state.tasks import GAPS, Report, TaskRecord
from signoff.state.teamfile import Step
from signoff.teamfiles import inputs
from signoff.teams.custom.prepare import PASSED_ON, writes_of
from signoff.teams.custom.scope import Scope, StepContext
from signoff.teams.custom.tasks import task_of, tasks_of
from signoff.tools import templates


def inner_scope(job: Job, step_ctx: StepContext, **changes: Any) -> Scope:
    feedback = [*step_ctx.scope.feedback, *job.feedback]
    inherited = {"needs": job.needs, "variables": step_ctx.loop_variables, "feedback": feedback}
    return step_ctx.scope.model_copy(update=inherited | changes)


def inner_step(step: Step, **changes: Any) -> Step:
    """The step without the keys that its own task has acted on."""
    return step.model_copy(update={"needs": [], "when": True, "limits": None, "tolerant": False} | changes)


def filled_step(job: Job, step_ctx: StepContext) -> Step:
    """The same, with what its own task has filled in and had approved."""
    return inner_step(
        step_ctx.step, approve=False, goal=job.task.goal, criteria=job.task.criteria, inputs=job.task.inputs
    )


async def for_each(job: Job, step_ctx: StepContext) -> Report:
    step, variables = step_ctx.step, step_ctx.variables(job.needs)
    sources = templates.fields_read("needs", step.for_each, expression=True)
    scope = inner_scope(job, step_ctx, hidden=[*step_ctx.scope.hidden, *sources])
    stored = job.put(scope)
    body = inner_step(step, for_each=None, key=None, on_failure=None, concurrency=None)
    tasks = []
    for label, own in inputs.instances(step, variables).items():
        task = task_of(step_ctx.team, scope, job.task.id, f"[{label}]", body, {"scope": stored, "variables": own})
        if step.concurrency != 1 and not task.control:  # so that a clash is found before any of them starts
            task.writes = writes_of(step, variables | own)
        tasks.append(task)
    records = job.delegate(tasks)
    outputs = [job.output(record) for record in records if record.status == "verified"]
    return _gathered(records, outputs, step.on_failure or "continue")


async def repeat(job: Job, step_ctx: StepContext) -> Report:
    assert step_ctx.step.repeat
    most, until = step_ctx.step.repeat.max, step_ctx.step.repeat.until
    body = inner_step(step_ctx.step, repeat=None)
    previous, stopped = None, f"its {most} rounds were used"
    for round in range(1, most + 1):
        own = {"round": round, "previous": previous}
        scope = inner_scope(job, step_ctx, variables=step_ctx.loop_variables | own)
        [record] = job.delegate(tasks_of(job, {f"#{round}": body}, scope, job.task.id))
        if record.status != "verified":
            why = f"Round {round} ended as {record.status}: {record.error}"
            return Report(status="partial", output=previous, error=why) if round > 1 else Report.failure(why)
        output = job.output(record)
        if until and templates.holds(until, step_ctx.variables(job.needs) | own | {"output": output}):
            return Report(output=output)
        if round > 1 and output == previous:
            stopped = "a round changed nothing"
            break
        previous = output
    if until:
        return Report(status="partial", output=previous, error=f"The loop stopped before `{until}` held: {stopped}.")
    return Report(output=previous)


async def group(job: Job, step_ctx: StepContext) -> Report:
    assert step_ctx.step.tasks
    return _run_group(job, step_ctx, step_ctx.step.tasks, inner_scope(job, step_ctx), step_ctx.step.timeout)


async def inner_team(job: Job, step_ctx: StepContext) -> Report:
    [name], team = step_ctx.team.able(step_ctx.step), step_ctx.team.inner(step_ctx.step)
    assert team
    offered = job.needs | {"goal": job.task.goal or None} | step_ctx.loop_variables | job.task.inputs
    written = job.task.inputs.keys() - PASSED_ON  # these may also replace the inputs of its tasks
    taken = team.inputs.keys() | (written & inputs.accepted(team).keys())
    values = inputs.values(team, {key: value for key, value in offered.items() if key in taken and value is not None})
    scope = inner_scope(
        job, step_ctx, path=[*step_ctx.scope.path, name], inputs=values, needs={}, variables={}, hidden=[]
    )
    timeout = step_ctx.step.timeout or step_ctx.team.agents[name].timeout or team.limits.deadline
    return _run_group(job, step_ctx, team.tasks, scope, timeout)


def _run_group(job: Job, step_ctx: StepContext, steps: dict[str, Step], scope: Scope, timeout: float | None) -> Report:
    if timeout:
        scope.timeouts = scope.timeouts | {job.task.id: timeout}
    records = job.delegate(tasks_of(job, steps, scope, f"{job.task.id}/"))
    outputs = {name: job.output(r) for name, r in zip(steps, records, strict=True) if r.status == "verified"}
    return _gathered(records, outputs, step_ctx.step.on_failure or "all_or_nothing")


def _gathered(records: list[TaskRecord], outputs: Any, on_failure: str) -> Report:
    gaps = [record for record in records if record.status in GAPS]
    if not gaps or (outputs and on_failure == "continue"):
        return Report(output=outputs)
    cause = next((record for record in gaps if record.status == "failed"), gaps[0])
    why = f"{len(gaps)} of its {len(records)} tasks did not succeed. '{cause.id}': {cause.error}"
    return Report(status="failed", output=outputs, error=why, cause="permanent")


async def relay(job: Job, step_ctx: StepContext) -> Report:
    """Follow the task from agent to agent, until one finishes it."""
    step, scope = filled_step(job, step_ctx), inner_scope(job, step_ctx)
    made = []
    for turn in range(1, step_ctx.team.max_handoffs + 2):
        [record] = job.delegate(tasks_of(job, {f"#{turn}": step}, scope, job.task.id, literal=True, relayed=True))
        report = job.report(record)
        if record.status != "verified" or not (handoff := report.handoff):
            return report.model_copy(update={"writes": [], "claims": [], "cause": "permanent"})
        progress = handoff.model_dump(include={"to", "established", "ruled_out"})
        if progress in made:
            return Report.failure(f"It went back to {handoff.to} with nothing new established or ruled out.")
        made.append(progress)
        payload = handoff.model_dump(exclude={"remaining", "artifacts"}) | {
            "sender": record.agent,
            "first_goal": job.task.goal,
        }
        changes = {"agent": handoff.to, "capability": None, "goal": handoff.goal}
        step = step.model_copy(update=changes | {"inputs": job.task.inputs | {"handoff": payload}})
    return Report.failure(f"It was handed on more than {step_ctx.team.max_handoffs} times, which is `max_handoffs`.")
