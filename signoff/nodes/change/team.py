"""The change team, as the shared runtime sees it."""

from pathlib import Path
from typing import Any

from signoff.agents.context import RunAccess
from signoff.agents.job import Job
from signoff.agents.workshop import Workshop
from signoff.nodes.change import integrate, planner, review, sheet, work
from signoff.nodes.change.report import SCRATCH
from signoff.nodes.change.request import Request
from signoff.nodes.change.resolve import resolve
from signoff.nodes.change.steps import PLANNER
from signoff.nodes.contract import Team
from signoff.nodes.scene import Scene
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Report, Task
from signoff.tools import git

ROLES = {"plan": planner.make_plan, "work": work.work, "integrate": integrate.integrate, "review": review.read}


class ChangeTeam(Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve(request, options)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        replaced = {"plan": None, "each": None} if {"plan", "each"} & changes.keys() else {}
        return super().revised(old, replaced | changes)

    def title(self, request: Request) -> str:
        return request.goal.strip().partition("\n")[0]

    async def plan(self, scene: Scene) -> list[Task]:
        request = scene.request(Request)
        scratch = await git.Scratch.create(Path(request.repo), scene.run_folder / SCRATCH)
        scratch.start_from(request.base)
        config = {"role": "plan", "base": request.base, "model": scene.options.model}
        return [] if request.steps else [Task(id=PLANNER, agent="planner", goal=request.goal, config=config)]

    def prepare(self, scene: Scene, task: Task, needs: dict[str, Any]) -> Task:
        return work.ready(task, needs) if task.config["role"] == "work" else task

    def capacity(self, scene: Scene, agent: str) -> int | None:
        return next((step.concurrency for step in scene.request(Request).steps if step.agent == agent), None)

    async def work(self, job: Job) -> Report:
        return await ROLES[job.task.config["role"]](job, _workshop(job))

    async def check(self, job: Job, report: Report) -> str | None:
        return await work.check(job, _workshop(job), report) if job.task.config["role"] == "work" else None

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> None:
        gone = sheet.dropped(delivery.content, text)
        left = [each for each in delivery.result["changes"] if each["status"] == "verified" and each["files"]]
        freed = any(
            set(gone) & set(each["tasks"][:-1]) for each in delivery.result["conflicts"] if not each["resolved"]
        )
        if all(each["task"] in gone for each in left) and not freed:
            raise BadInput("That drops every task. To turn the result down, reject it.")

    def tidy(self, scene: Scene) -> None:
        _workshop(scene).scratch.clean()


def _workshop(access: RunAccess) -> Workshop:
    request = access.request(Request)
    return Workshop(git.Scratch(access.run_folder / SCRATCH), Path(request.repo), request.test, request.timeout)


TEAM = ChangeTeam()
