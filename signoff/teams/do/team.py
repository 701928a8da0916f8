"""The router, as the shared runtime sees it."""

from typing import Any

from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.runtime.team import Registry, Router
from signoff.state.runs import Delivery, Options
from signoff.state.stages import ROUTED, Outcome, Route
from signoff.state.tasks import Report
from signoff.teams.do import model, report, resolve, rules
from signoff.teams.do.project import Project
from signoff.teams.do.request import Request
from signoff.tools.concurrency import in_thread


class Supervisor(Router[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        request = await in_thread(resolve.resolve, request, options)
        await resolve.check_branch(request, options)
        return request

    async def try_stages(self, request: Request, options: Options, teams: Registry) -> None:
        await resolve.try_out(request, options, teams)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        """Follow-ups, team files, inputs, questions and sources are added. A new goal drops the old follow-ups."""
        new = super().revised(old, changes)
        for name in changes:
            before, given = getattr(old, name), getattr(new, name)
            if isinstance(given, list | dict):
                setattr(new, name, before | given if isinstance(given, dict) else [*dict.fromkeys(before + given)])
        new.then = new.then if new.goal == old.goal else changes.get("then", [])
        return new

    def title(self, request: Request) -> str:
        return request.goal.partition("\n")[0][:200]

    async def route(self, ctx: TeamContext, history: list[Outcome]) -> Route:
        request = _request(ctx)
        if ctx.options.model:
            route = await model.route(ctx, request, history)
        else:
            route = await in_thread(rules.route, request, Project.of(request.folder, ctx.options), history)
        return route.model_copy(update={"name": file.stage if (file := request.file(route.fields)) else ""})

    async def work(self, job: Job) -> Report:
        return await model.decide(job)

    def closing(self, ctx: TeamContext, text: str) -> Delivery:
        return report.closing(ctx, _request(ctx), text)

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
        return report.edited(ctx, delivery, text)


def _request(ctx: TeamContext) -> Request:
    request: Request = ctx.request(ctx.context.teams.request(ROUTED))
    return request


TEAM = Supervisor()
