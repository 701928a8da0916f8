"""Handing changes to workers, and taking in what they made."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from signoff.agents.assignment import json_in
from signoff.agents.coder import write_code
from signoff.agents.coder_command import run_command
from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.nodes.repository import work_base
from signoff.runtime.context import TeamContext
from signoff.state import globs
from signoff.state.coding import OUT_OF_SCOPE, Coder, CodingTask, Work
from signoff.state.contract import Contract
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.tasks import Report, Task, TaskRecord
from signoff.teams.change import plans
from signoff.teams.change.request import Request
from signoff.teams.change.state import LEFT_OUT, Change, Conflict, Made, PlanStep, Queue
from signoff.tools import git, process, schemas
from signoff.tools.sandbox import Sandbox
from signoff.tools.secrets import redact


class Order(Contract):
    """A worker task's `config`: all that its result depends on."""

    id: str
    paths: list[str]
    coder: Coder
    output: dict[str, Any] | None
    check: list[str]
    goal: str
    """Of the whole change."""
    model: str | None
    base: str
    onto: list[str]
    """The commits of the work that is integrated already."""
    needs: dict[str, str]
    """The ledger's task for each need that is being made in this round."""
    met: dict[str, Work]
    """The needs that were made earlier."""
    draft: str | None
    """A model's earlier work, which it goes on from."""
    feedback: list[str]
    attempts: int


def hand_out(ctx: TeamContext, queue: Queue) -> list[Task]:
    """A task for each change that is to do. Those whose paths might overlap are put in sequence."""
    request = ctx.request(Request)
    onto = [each.work.commit for each in queue.having("verified", "queued") if each.files]
    ids: dict[str, str] = {}
    steps: list[PlanStep] = []
    tasks = []
    for change in queue.having("todo"):
        step = change.step
        ids[step.id] = f"{step.id}#{len(change.tasks) + 1}" if change.tasks else step.id
        change.tasks.append(ids[step.id])
        order = _order(ctx, queue, change, onto, ids)
        before = [] if request.each else plans.in_the_way(step, steps)  # the matches of a glob never overlap
        needs = list(dict.fromkeys([*order.needs.values(), *(ids[id] for id in before)]))
        steps.append(step)
        tasks.append(
            Task(
                id=ids[step.id],
                **step.model_dump(include={"agent", "goal", "inputs", "approve", "timeout", "budget"}),
                needs=needs,
                tolerant=len(needs) > len(order.needs),
                retries=max(change.chances - 1, 0),
                config={"role": "work", "order": order.plain()},
            )
        )
    return tasks


def _order(ctx: TeamContext, queue: Queue, change: Change, onto: list[str], ids: dict[str, str]) -> Order:
    request, step = ctx.request(Request), change.step
    return Order(
        **step.model_dump(include={"id", "paths", "coder", "output", "check"}),
        goal=request.goal,
        model=None if step.coder.command else ctx.options.model,
        base=work_base(ctx, request),
        onto=onto,
        needs={need: ids[need] for need in step.needs if need in ids},
        met={need: queue.changes[need].work for need in step.needs if need not in ids},
        draft=change.work.commit if change.made and not step.coder.command else None,
        feedback=change.feedback,
        attempts=change.attempts,
    )


def ready(task: Task, outputs: dict[str, Any]) -> Task:
    """A task outlives the failure of one that was only in its way, but not of one that it needs."""
    for need, id in task.config["order"]["needs"].items():
        if id not in outputs:
            raise BadInput(f"It needs '{need}', which is left out.")
    return task


async def work(job: Job, coding: CodingEnv) -> Report:
    order = Order.model_validate(job.task.config["order"])
    stack = list(dict.fromkeys(commit for output in job.needs.values() for commit in output["stack"]))
    start = await _stacked(coding.scratch, order.base, [*order.onto, *stack])
    draft = order.draft and await _stacked(coding.scratch, start, [order.draft])
    done = await write_code(job, coding, order.coder, _assignment(job, order), start, draft)
    notes = done.notes
    if notes.status != "completed":
        unfinished = "It reported only partial work." if notes.status == "partial" else ""
        error = " ".join(filter(None, [unfinished, notes.summary, *notes.open_issues]))
        return Report(status=notes.status, error=error, questions=notes.open_issues, cause="invalid")
    made = Made(work=done, start=start, stack=[*stack, done.commit])
    return Report(output=made.plain(), assumptions=notes.assumptions, uncertainties=notes.open_issues)


async def check(job: Job, coding: CodingEnv, report: Report) -> str | None:
    order, done = Order.model_validate(job.task.config["order"]), Made.model_validate(report.output).work
    complaint = _breach(job, order, done) or _misfit(order.output, done.output)
    return complaint or await _failed_check(job, coding, order, done)


def _breach(job: Job, order: Order, done: Work) -> str | None:
    outside = [file for file in done.files if not any(globs.matches(path, file) for path in order.paths)]
    if not outside:
        return None
    breach = f"{OUT_OF_SCOPE} ({listed(order.paths)}): {listed(outside)}."
    command = order.coder.command
    if job.request(Request).each and command and not any("{path}" in word for word in command):
        return f"{breach} To give the worker its path, put {{path}} in --worker."
    return breach


async def _failed_check(job: Job, coding: CodingEnv, order: Order, done: Work) -> str | None:
    if not order.check:
        return None
    task = _assignment(job, order)
    result = done.notes.plain() | {"output": done.output, "files": done.files}
    result |= {"task_id": task.id, "inputs": task.inputs, "needs": task.needs}

    async def run(commit: str, confined: bool) -> tuple[process.Finished, Sandbox]:
        async with coding.scratch.worktree(commit, "check") as worktree:
            sandbox = coding.sandbox(worktree, disposable=True)
            checker = Coder(command=order.check)
            return await run_command(
                job, coding, worktree, checker, task, result, sandbox if confined else None
            ), sandbox

    ran, sandbox = await run(done.commit, confined=True)
    if ran.code and not (coding.options.no_sandbox or coding.handed_over):
        inside, _ = await run(order.base, confined=True)
        if inside.code and not (await run(order.base, confined=False))[0].code:
            raise sandbox.refused("the check passes", inside.tail(20_000))
    return redact(f"Its check exited with {ran.code}. {ran.tail()}") if ran.code else None


def _misfit(schema: dict[str, Any] | None, output: Any) -> str | None:
    if schema is None:
        return None
    if isinstance(output, str) and schemas.complaint(schema, output):
        with suppress(ValueError):  # the command printed it as bare JSON
            output = json_in(output)
    complaint = schemas.complaint(schema, output)
    return complaint and f"The output does not fit its schema: {complaint}."


def _assignment(job: Job, order: Order) -> CodingTask:
    needs = order.met | {need: Made.model_validate(job.needs[id]).work for need, id in order.needs.items()}
    context = [f"Your task is a part of this change: {order.goal}"] if order.goal != job.task.goal else []
    context += [f"Task '{id}' is done, and is in your checkout. {done.notes.prose()}" for id, done in needs.items()]
    context += filter(None, [job.handed_over()])
    return CodingTask(
        id=order.id,
        goal=job.task.goal,
        paths=order.paths,
        context="\n\n".join(context),
        feedback=[*order.feedback, *job.feedback],
        inputs=job.task.inputs,
        needs={id: done.notes.summary if done.output is None else done.output for id, done in needs.items()},
        attempt=order.attempts + job.attempt,
    )


async def _stacked(scratch: git.Scratch, start: str, commits: Sequence[str]) -> str:
    """`start` with these changes. One that no longer applies is passed over here, and caught by the queue."""
    tree = start
    for patch in await git.patches(scratch, commits):
        with suppress(git.Conflict):
            tree = await scratch.apply(patch, tree)
    return start if tree == start else await scratch.commit(tree, start, "The work so far")


def take_in(ctx: TeamContext, queue: Queue) -> None:
    """Queue what each worker made. Where it made nothing, its earlier work stands or else the change is left out."""
    records = ctx.tasks()
    for change in queue.having("todo"):
        id, record = change.step.id, records[change.tasks[-1]]
        made = _made(ctx, record)
        attempts = record.failures + 1 if made else record.failures
        change.attempts += attempts
        change.chances -= attempts
        if breach := next((why for why in (record.error, *record.feedback) if why.startswith(OUT_OF_SCOPE)), None):
            queue.note(Conflict(kind="scope", tasks=[id], detail=breach))
        if change.status == "skipped":
            continue
        if made:
            queue.accept(id, made)
        elif change.fallback:
            change.status, change.chances = "queued", 0
        else:
            queue.leave_out(id, "cancelled" if record.status == "cancelled" else "failed", record.error)


def overrule(ctx: TeamContext, queue: Queue) -> None:
    """A task whose change is left out does not stand in the run as verified."""
    with ctx.current():
        records = ctx.tasks()
        for change in queue.having(*LEFT_OUT):
            for id in change.tasks:
                if records[id].status == "verified":
                    why = {"error": f"Left out: {queue.why_left_out(change)}", "cause": "left_out"}
                    ctx.ledger.tasks.change(ctx.run.id, ctx.stage.prefix + id, status=change.status, **why)


def _made(ctx: TeamContext, record: TaskRecord) -> Made | None:
    if record.report and (record.status == "verified" or record.cause == "left_out"):
        return Made.model_validate(ctx.ledger.artifacts.load(record.report, Report).output)
    return None
