"""The team behind `signoff run`: whatever a team file or a Python `Team` defines."""

from collections.abc import Awaitable, Callable
from typing import Any

from signoff.agents.approvals import Watched
from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.runtime.team import BaseTeam, Registry
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Check, Limits, Report, Task, TaskRecord
from signoff.teamfiles import loading
from signoff.teams.custom import (
    checks,
    flow,
    lint,
    orchestrate,
    prepare,
    report,
    resolve,
    stages,
    timeouts,
    versions,
    voting,
    workers,
)
from signoff.teams.custom.request import Request
from signoff.teams.custom.scope import WHOLE, Role, Scope, StepContext, team_at
from signoff.teams.custom.tasks import tasks_of
from signoff.tools import templates
from signoff.tools.secrets import HIDDEN, redact

ROLES: dict[Role, Callable[[Job, StepContext], Awaitable[Report]]] = {
    "for_each": flow.for_each,
    "repeat": flow.repeat,
    "group": flow.group,
    "plan": orchestrate.orchestrate,
    "team": flow.inner_team,
    "stage": stages.work,
    "relay": flow.relay,
    "vote": voting.tally,
    "ask": workers.ask,
    "value": workers.value,
    "agent": workers.agent,
}


class UserTeam(BaseTeam[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve.resolve(request, options)

    def check_servers(self, request: Request, options: Options) -> None:
        assert request.team
        loading.check_servers(request.team, options)

    def check_stages(self, request: Request, teams: Registry) -> None:
        assert request.team
        stages.check(request.team, request.file, teams)

    async def try_stages(self, request: Request, options: Options, teams: Registry) -> None:
        await stages.try_out(request, options, teams)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        return resolve.revised(old, changes)

    def title(self, request: Request) -> str:
        assert request.team
        hidden = templates.fields_read("inputs", request.team.publish and request.team.publish.webhook)
        hidden += [name for name, value in request.inputs.items() if str(value) in request.secrets]
        given = ", ".join(f"{name}={HIDDEN if name in hidden else value}" for name, value in request.inputs.items())
        return redact((given or request.team.description or request.team.name)[:20_000])[:200]

    def name(self, request: Request) -> str | None:
        return request.team.name if request.team else None

    def flags(self, request: Request) -> dict[str, Any]:
        assert request.team
        return {f"max_{name}" if name in Limits.model_fields else name: value for name, value in request.team.limits}

    async def plan(self, ctx: TeamContext) -> list[Task]:
        team = team_at(ctx)
        for warning in lint.warnings(team):
            ctx.note(warning)
        if any(step.final or step.plan for each in team.teams() for _, step in each.steps()):
            ctx.plan([], reserve=True)
        results = {each.sender: each.artifacts.result for each in ctx.handoffs if each.artifacts}
        needs = {stage: ctx.ledger.artifacts.json(result) for stage, result in results.items() if result}
        return tasks_of(ctx, team.tasks, Scope(inputs=ctx.request(Request).values, needs=needs))

    def prepare(self, ctx: TeamContext, task: Task, needs: dict[str, Any]) -> Task | None:
        return prepare.prepared(StepContext(ctx, task), needs)

    def shown(self, ctx: TeamContext, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
        return StepContext(ctx, task).shown(needs)

    def authors(self, ctx: TeamContext, record: TaskRecord) -> list[str]:
        """An instance, and the first task of a group, get their material from the needs of the task above them."""
        while record.parent and not record.task.needs:
            record = ctx.task_record(record.parent)
        return report.authors(ctx, record.task.needs)

    def code(self, ctx: TeamContext, record: TaskRecord, task: Task) -> Watched:
        return versions.code_of(StepContext(ctx, record.task), task)

    def timeout(self, ctx: TeamContext, task: Task, agent: str) -> float | None:
        if agent == task.agent:
            return task.timeout
        step_ctx = StepContext(ctx, task)
        return step_ctx.step.timeout or step_ctx.agent(agent).timeout

    def capacity(self, ctx: TeamContext, agent: str) -> int | None:
        *path, name = agent.split("/")
        found = team_at(ctx, path).agents.get(name)
        return found.concurrency if found else None

    async def work(self, job: Job) -> Report:
        step_ctx = StepContext(job, job.record.task)
        if job.task.approve and not job.task.control:
            job.task.config = prepare.settings_as_approved(step_ctx, job.task, job.needs)
        if step_ctx.role == "agent":
            workers.wait_for_secrets(job)
        async with timeouts.of_groups(job, step_ctx):
            result = await ROLES[step_ctx.role](job, step_ctx)
        return checks.with_typed_output(step_ctx, result)

    async def check(self, job: Job, report: Report) -> str | None:
        step_ctx = StepContext(job, job.record.task)
        if job.task.control and step_ctx.role not in WHOLE:
            return None  # the tasks below it were checked, each for itself
        async with timeouts.of_groups(job, step_ctx):
            return await checks.complaint(job, step_ctx, report)

    def passed(self, job: Job, report: Report) -> list[Check]:
        step_ctx = StepContext(job, job.record.task)
        if report.handoff or (job.task.control and step_ctx.role not in WHOLE):
            return []
        made: dict[Check, object] = {
            "schema": step_ctx.step.output,
            "command": step_ctx.step.check,
            "quotes": any(claim.evidence for claim in report.claims),
            "tests": step_ctx.role == "stage" and report.output.get("tested"),
            "person": step_ctx.role == "ask",
        }
        return [check for check in made if made[check]]

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
        return report.edit(ctx, delivery, text)


TEAM = UserTeam()
