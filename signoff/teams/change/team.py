"""The change team, as the shared runtime sees it."""

from pathlib import Path
from typing import Any

from signoff.agents.approvals import Watched
from signoff.agents.coding_env import CodingEnv
from signoff.agents.context import RunAccess
from signoff.agents.job import Job
from signoff.nodes import repository
from signoff.runtime.context import TeamContext
from signoff.runtime.team import BaseTeam
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Check, Report, Task, TaskRecord
from signoff.teams.change import integrate, planner, report, review, work
from signoff.teams.change.request import Request
from signoff.teams.change.resolve import resolve
from signoff.tools import scripts

ROLES = {"plan": planner.make_plan, "work": work.work, "integrate": integrate.integrate, "review": review.read}


class ChangeTeam(BaseTeam[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve(request, options)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        replaced = dict.fromkeys(["plan", "each"] if "plan" in changes or "each" in changes else [])
        return super().revised(old, replaced | repository.revised(changes))

    def from_folder(self, request: Request, folder: Path) -> Request:
        return repository.from_folder(request, folder)

    async def build_on(self, ctx: TeamContext, request: Request) -> Request:
        return await repository.build_on(ctx, request)

    def title(self, request: Request) -> str:
        return request.goal.strip().partition("\n")[0]

    async def plan(self, ctx: TeamContext) -> list[Task]:
        request = ctx.request(Request)
        await repository.open_scratch(ctx, request)
        return [] if request.steps else [planner.task(ctx)]

    def prepare(self, ctx: TeamContext, task: Task, needs: dict[str, Any]) -> Task:
        return work.ready(task, needs) if task.config["role"] == "work" else task

    def code(self, ctx: TeamContext, record: TaskRecord, task: Task) -> Watched:
        """Scripts named by their full paths. Any other is the worktree's, and so fixed by its commit."""
        if not (order := task.config.get("order")):
            return {}
        commands = order["coder"]["command"], order["check"]
        return {str(file): None for command in commands for file in scripts.of_command(command, ctx.run_folder)}

    def capacity(self, ctx: TeamContext, agent: str) -> int | None:
        return next((step.concurrency for step in ctx.request(Request).steps if step.agent == agent), None)

    async def work(self, job: Job) -> Report:
        return await ROLES[job.task.config["role"]](job, _coding(job))

    async def check(self, job: Job, report: Report) -> str | None:
        return await work.check(job, _coding(job), report) if job.task.config["role"] == "work" else None

    def passed(self, job: Job, report: Report) -> list[Check]:
        """Tests and review come later, for the changes together: `report.compose` credits each task with them."""
        order = job.task.config.get("order", {})
        made: dict[Check, object] = {
            "schema": order.get("output") is not None,
            "command": order.get("check"),
            "tests": job.task.config["role"] == "integrate" and report.output["verification"]["tested"],
        }
        return [check for check in made if made[check]]

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> None:
        report.check_edit(delivery, text)

    def tidy(self, ctx: TeamContext) -> None:
        _coding(ctx).scratch.clean()


def _coding(access: RunAccess) -> CodingEnv:
    request = access.request(Request)
    return repository.coding_env(access, request, repository.work_base(access, request))


TEAM = ChangeTeam()
