"""The debug team, as the shared runtime sees it."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from signoff.agents.job import Job
from signoff.nodes.contract import Team
from signoff.nodes.debug import fixing, historian, investigator, memory, report, specialists, triage
from signoff.nodes.debug.bench import SCRATCH, Bench, snapshot
from signoff.nodes.debug.request import Request
from signoff.nodes.debug.resolve import resolve
from signoff.nodes.scene import Scene
from signoff.state.contract import Contract
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Report, Task
from signoff.tools.git import Scratch

ROLES: dict[str, Callable[[Job, Bench], Awaitable[Contract]]] = {
    "triage": triage.reproduce,
    "tracebacks": specialists.tracebacks,
    "coverage": specialists.coverage,
    "history": historian.look_back,
    "search": specialists.search,
    "cases": memory.recall,
    "experiments": specialists.experiments,
    "investigator": investigator.investigate,
    "fixer": fixing.fix,
    "reverter": fixing.revert,
    "tester": fixing.test,
    "reviewer": fixing.review,
}


class DebugTeam(Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        return await resolve(request)

    def title(self, request: Request) -> str:
        texts = [request.symptom, *(failure.error for failure in request.traces)]
        title = next(filter(None, texts), f"the failing tests of {Path(request.repo).name}")
        return title.partition("\n")[0][:120]

    async def plan(self, scene: Scene) -> list[Task]:
        request = scene.request(Request)
        head, base = await snapshot(Path(request.repo), scene.run_folder / SCRATCH)
        inputs = request.model_dump(mode="json", include={"test", "folder", "timeout", "traces"}) | {
            "head": head,
            "base": base,
        }
        return [Task(id="triage", agent="triage", goal="Reproduce the failure", inputs=inputs)]

    async def work(self, job: Job) -> Report:
        return Report(output=(await ROLES[job.task.agent](job, Bench(job))).plain())

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> Delivery:
        return await report.edit(scene, text)

    def tidy(self, scene: Scene) -> None:
        Scratch(scene.run_folder / SCRATCH).clean()
        memory.remember(scene)


TEAM = DebugTeam()
