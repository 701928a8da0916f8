"""The debug team, as the shared runtime sees it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from signoff.agents.job import Job
from signoff.nodes import repository
from signoff.runtime.context import TeamContext
from signoff.runtime.team import BaseTeam
from signoff.state.contract import Contract
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Check, Report, Task
from signoff.teams.debug import fixer, fixing, historian, investigator, memory, report, reproducer, specialists, triage
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.request import Request
from signoff.teams.debug.resolve import resolve
from signoff.tools import git

ROLES: dict[str, Callable[[Job, Investigation], Awaitable[Contract]]] = {
    "triage": triage.reproduce,
    "reproducer": reproducer.write_test,
    "tracebacks": specialists.tracebacks,
    "coverage": specialists.coverage,
    "history": historian.look_back,
    "search": specialists.search,
    "cases": memory.recall,
    "experiments": specialists.experiments,
    "investigator": investigator.investigate,
    "fixer": fixer.fix,
    "reverter": fixing.revert,
    "tester": fixing.test,
    "reviewer": fixing.review,
}


class DebugTeam(BaseTeam[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve(request, options)

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        return super().revised(old, repository.revised(changes))

    def from_folder(self, request: Request, folder: Path) -> Request:
        return repository.from_folder(request, folder)

    async def build_on(self, ctx: TeamContext, request: Request) -> Request:
        return await repository.build_on(ctx, request)

    def title(self, request: Request) -> str:
        texts = [request.symptom, *(failure.error for failure in request.traces)]
        title = next(filter(None, texts), f"the failing tests of {Path(request.repo).name}")
        return title.partition("\n")[0][:120]

    def empty_result(self) -> dict[str, Any]:
        lists: dict[str, Any] = {name: [] for name in ("suspects", "ruled_out", "similar_cases")}
        return lists | dict.fromkeys(("root_cause", "culprit", "patch")) | {"confidence": 0, "tested": False}

    async def plan(self, ctx: TeamContext) -> list[Task]:
        if (done := ctx.tasks().get("triage")) and done.status == "verified":
            return [done.task]  # the graph is entered again, and the checkout may have changed since
        request = ctx.request(Request)
        request.head = request.head or await git.resolve(Path(request.repo))  # release 1.0.0 pinned none
        head, base = request.head, await repository.open_scratch(ctx, request)
        inputs = request.model_dump(mode="json", include={"test", "folder", "timeout", "traces"}) | {
            "head": head,
            "base": base,
        }
        return [Task(id="triage", agent="triage", goal="Reproduce the failure", inputs=inputs)]

    async def work(self, job: Job) -> Report:
        return Report(output=(await ROLES[job.task.agent](job, Investigation(job))).plain())

    def passed(self, job: Job, report: Report) -> list[Check]:
        if job.task.agent == "tester" and report.output["tested"]:
            return ["tests"]
        return ["review"] if job.task.agent == "reviewer" else []

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
        return await report.edit(ctx, text)

    def tidy(self, ctx: TeamContext) -> None:
        git.Scratch(ctx.run_folder / repository.SCRATCH).clean()
        memory.remember(ctx)


TEAM = DebugTeam()
