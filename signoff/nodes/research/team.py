"""The research team's side of the runtime's contract. Its agents are imported when they are first needed."""

import os
from pathlib import Path, PurePath
from typing import Any

from signoff.agents.job import Job
from signoff.ledger.store import Ledger
from signoff.nodes.contract import Team
from signoff.nodes.research import sources
from signoff.nodes.research.report import edit
from signoff.nodes.research.request import Request
from signoff.nodes.research.resolve import resolve, revised
from signoff.nodes.scene import Scene
from signoff.state.research import Assignment, Reading
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Report, Task
from signoff.tools.documents.quotes import stands
from signoff.tools.process import in_thread
from signoff.tools.reports.layout import line

USUAL_CALLS = 5
"""What a cell tends to cost."""


class ResearchTeam(Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        from signoff.tools.retrieval.encoder import load_encoder

        resolved = await in_thread(resolve, request, options)
        await in_thread(load_encoder)  # a first download draws its progress bar before the run's own display starts
        return resolved

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        return revised(old, changes)

    def sweep(self, ledger: Ledger, home: Path) -> None:
        sources.sweep(ledger, home)

    def title(self, request: Request) -> str:
        names = ", ".join(request.subjects) or PurePath(request.grid or [*request.sources, "the web"][0]).name
        return line(
            request.question or (request.asks[0] if len(request.asks) == 1 else f"Research: {line(names, 100)}")
        )

    async def plan(self, scene: Scene) -> list[Task]:
        """Sources are read again on each revision, since files change. What has not changed is not parsed again."""
        request, model = scene.request(Request), scene.options.model
        tasks = [
            Task(
                id="sources",
                agent="librarian",
                goal="Read the sources",
                inputs={"for": [scene.run.id, scene.run.revision]},
            )
        ]
        if model and request.question and not request.grid:
            inputs = {"model": model, "sources": request.sources}
            tasks.append(Task(id="outline", agent="planner", goal=request.question, inputs=inputs, needs=["sources"]))
        return tasks

    def capacity(self, scene: Scene, agent: str) -> int | None:
        """On a tight budget, finish some cells instead of beginning them all."""
        if not scene.options.model:
            return os.cpu_count() or 1
        if scene.options.limits.calls is None:
            return None
        return max(1, int(scene.ledger.budget.remaining(scene.run.id)["calls"]) // USUAL_CALLS)

    async def work(self, job: Job) -> Report:
        match job.task.agent:
            case "librarian":
                return Report(output=(await sources.gather(job)).plain())
            case "planner":
                from signoff.nodes.research.planner import outline

                return Report(output=await outline(job))
            case "writer":
                from signoff.nodes.research.writer import write

                return Report(output=await write(job))
        return Report(output=(await _read(job, Assignment.model_validate(job.task.inputs))).plain())

    async def check(self, job: Job, report: Report) -> str | None:
        """Whoever picked a quote, it must stand on the page that it cites."""
        if job.task.agent == "reader":
            for evidence in Reading.model_validate(report.output).evidence:
                if not stands(evidence, sources.library(job).get(evidence.document)):
                    return f"A quote is not in {evidence.source}."
        return None

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> Delivery:
        return edit(scene, delivery, text)


async def _read(job: Job, task: Assignment) -> Reading:
    if job.options.model:
        from signoff.nodes.research.reader import read

        return await read(job, task)
    from signoff.nodes.research.matcher import match

    return await in_thread(match, sources.library(job), sources.index_folder(job), task)


TEAM = ResearchTeam()
