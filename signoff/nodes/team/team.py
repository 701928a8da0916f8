"""The team behind `signoff run`: whatever a team file or a Python `Team` defines."""

from collections.abc import Awaitable, Callable
from typing import Any

from signoff.agents.job import Job
from signoff.nodes.contract import Team
from signoff.nodes.scene import Scene
from signoff.nodes.team import checks, flow, orchestrate, prepare, report, resolve, slips, timeouts, voting, workers
from signoff.nodes.team.request import Request
from signoff.nodes.team.scope import WHOLE, Role, Scope, Site, team_at
from signoff.nodes.team.tasks import tasks_of
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Limits, Report, Task, TaskRecord

ROLES: dict[Role, Callable[[Job, Site], Awaitable[Report]]] = {
    "for_each": flow.for_each,
    "repeat": flow.repeat,
    "group": flow.group,
    "plan": orchestrate.orchestrate,
    "team": flow.inner_team,
    "relay": flow.relay,
    "vote": voting.tally,
    "ask": workers.ask,
    "value": workers.value,
    "agent": workers.agent,
}


class UserTeam(Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve.resolve(request, options)

    def check_servers(self, request: Request, options: Options) -> None:
        assert request.team
        resolve.check_servers(request.team, options)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        return resolve.revised(old, changes)

    def title(self, request: Request) -> str:
        assert request.team
        given = ", ".join(f"{name}={value}" for name, value in request.inputs.items())
        return (given or request.team.description or request.team.name)[:200]

    def name(self, request: Request) -> str | None:
        return request.team.name if request.team else None

    def flags(self, request: Request) -> dict[str, Any]:
        assert request.team
        return {f"max_{name}" if name in Limits.model_fields else name: value for name, value in request.team.limits}

    async def plan(self, scene: Scene) -> list[Task]:
        team = team_at(scene)
        for warning in slips.warnings(team):
            scene.note(warning)
        if any(step.final or step.plan for each in team.teams() for _, step in each.steps()):
            scene.plan([], reserve=True)
        return tasks_of(scene, team.tasks, Scope(inputs=scene.request(Request).values))

    def prepare(self, scene: Scene, task: Task, needs: dict[str, Any]) -> Task | None:
        return prepare.prepared(Site(scene, task), needs)

    def shown(self, scene: Scene, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
        return Site(scene, task).shown(needs)

    def authors(self, scene: Scene, record: TaskRecord) -> list[str]:
        """An instance, and the first task of a group, get their material from the needs of the task above them."""
        lineage = scene.ledger.tasks.lineage(scene.run.id, record.id)
        return report.authors(scene, next((each.task.needs for each in lineage if each.task.needs), []))

    def timeout(self, scene: Scene, task: Task, agent: str) -> float | None:
        if agent == task.agent:
            return task.timeout
        site = Site(scene, task)
        return site.step.timeout or site.agent(agent).timeout

    def capacity(self, scene: Scene, agent: str) -> int | None:
        *path, name = agent.split("/")
        found = team_at(scene, path).agents.get(name)
        return found.concurrency if found else None

    async def work(self, job: Job) -> Report:
        site = Site(job, job.record.task)
        if job.task.approve and not job.task.control:
            job.task.config = prepare.settings_as_approved(site, job.task, job.needs)
        async with timeouts.of_groups(job, site):
            result = await ROLES[site.role](job, site)
        return checks.with_typed_output(site, result)

    async def check(self, job: Job, report: Report) -> str | None:
        site = Site(job, job.record.task)
        if job.task.control and site.role not in WHOLE:
            return None  # the tasks below it were checked, each for itself
        async with timeouts.of_groups(job, site):
            return await checks.complaint(job, site, report)

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> Delivery:
        return report.edit(scene, delivery, text)


TEAM = UserTeam()
