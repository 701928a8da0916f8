"""The team behind `signoff run`: whatever a team file or a Python `Team` defines."""

import json
import shlex
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.agents.assignment import Assignment, report_of
from signoff.agents.command import run_command
from signoff.agents.job import Job
from signoff.nodes import contract
from signoff.nodes.scene import Scene
from signoff.nodes.team import checks, flow, loading, remotes, steps, voting
from signoff.nodes.team.orchestrate import orchestrate
from signoff.nodes.team.request import Request
from signoff.nodes.team.scope import Scope, Site, is_checked_whole, tasks_of, team_at
from signoff.state import teamfile
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, needs_extra
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Limits, Report, Task, TaskRecord
from signoff.tools import schemas


class UserTeam(contract.Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        team = loading.load(source := _source(request))
        values = loading.values(team, request.inputs)
        loading.check_models(team, options)
        await remotes.introduce(team)
        file = str(source) if isinstance(source, Path) else None
        return Request(file=file, team=team, inputs=request.inputs, values=values)

    def check_servers(self, request: Request, options: Options) -> None:
        assert request.team
        loading.check_servers(request.team, options)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        kept = {"file": None if "team" in changes else old.file, "team": old.team}
        new = Request.model_validate(kept | changes)
        accepted = loading.accepted(loading.load(_source(new))) if old.inputs else {}
        new.inputs = {name: value for name, value in old.inputs.items() if name in accepted} | new.inputs
        return new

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
        team = team_at(scene, [])
        if any(step.final or step.plan for _, step in team.steps()):
            scene.plan([], reserve=True)
        return tasks_of(scene, team.tasks, Scope(inputs=scene.request(Request).values))

    def prepare(self, scene: Scene, task: Task, needs: dict[str, Any]) -> Task | None:
        return Site(scene, task).prepared(needs)

    def shown(self, scene: Scene, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
        return Site(scene, task).shown(needs)

    def authors(self, scene: Scene, record: TaskRecord) -> list[str]:
        """An instance, and the first task of a group, get their material from the needs of the task above them."""
        lineage = scene.ledger.tasks.lineage(scene.run.id, record.id)
        return steps.authors(scene, next((each.task.needs for each in lineage if each.task.needs), []))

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
        if job.task.control:
            return await _steer(job, site)
        if job.task.approve:
            job.task.config = site.as_approved(job.task, job.needs)
        report = await _act(job, site) if site.team.able(site.step) else _compute(job, site)
        if isinstance(report.output, str) and site.step.output and schemas.complaint(site.step.output, report.output):
            with suppress(ValueError, RecursionError):  # a command printed its output as bare JSON
                report.output = json.loads(report.output)
        return report

    async def check(self, job: Job, report: Report) -> str | None:
        site = Site(job, job.record.task)
        if job.task.control and not is_checked_whole(site.team, site.step):
            return None  # its instances were checked, each for itself
        if report.handoff:
            return flow.refuse_handoff(job, site, report)
        return await checks.of_content(job, site, report) or await checks.by_the_team(job, site, report)

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> Delivery:
        return steps.edited(scene, delivery, text)


def _source(request: Request) -> Path | teamfile.Team:
    if not (source := Path(request.file).expanduser().resolve() if request.file else request.team):
        raise BadInput("Name a team file: signoff run TEAM.yaml")
    return source


async def _steer(job: Job, site: Site) -> Report:
    step = site.step
    if step.for_each is not None:
        return await flow.for_each(job, site)
    if step.repeat:
        return await flow.repeat(job, site)
    if step.tasks:
        return await flow.group(job, site)
    if step.plan:
        return await orchestrate(job, site)
    return await (flow.inner_team if site.team.agents[site.team.able(step)[0]].team else flow.relay)(job, site)


def _compute(job: Job, site: Site) -> Report:
    settings = job.task.config
    if site.step.vote:
        return voting.tally(job, site)
    if site.step.ask:
        shown = "\n\n".join(f"**{name}**\n\n{_markdown(output)}" for name, output in job.needs.items())
        question = " ".join([settings["ask"], *(f"(Asked again: {reason})" for reason in job.feedback[-1:])])
        return Report(output=job.ask(question, settings.get("choices", ()), shown, key=str(len(job.feedback))))
    return Report(output=settings["value"][0])


def _markdown(value: Any) -> str:
    return value if isinstance(value, str) else f"```json\n{pretty(value)}\n```"


async def _act(job: Job, site: Site) -> Report:
    agent, filled = site.agent(job.task.agent), job.task.config["agents"][job.task.agent]
    assignment = Assignment.of(job, memory=agent.memory)
    if agent.instructions is not None:
        from signoff.nodes.team.thinker import think

        return await think(job, site, agent, filled["instructions"], assignment)
    if agent.a2a:
        with needs_extra("a2a"):
            from signoff.agents import remote

        return await remote.work(job, agent.a2a, agent.token_env, agent.skill)
    given = {"command": shlex.join(filled["command"])} | assignment.model_dump(exclude={"task_id"})
    job.log("context", **{name: value for name, value in given.items() if value})
    if agent.command:
        return await run_command(job, filled["command"], site.folder, assignment, filled["env"])
    if agent.graph:
        return await python.run_graph(job, python.load(agent.graph, site.folder), assignment)
    try:
        return report_of(await python.call(python.load(agent.function, site.folder), assignment))
    except Exception:
        job.log("tool", name="function", traceback=traceback.format_exc(limit=-5))
        raise


TEAM = UserTeam()
