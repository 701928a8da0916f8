"""The research team, as the shared runtime sees it."""

import os
from pathlib import Path, PurePath
from pkgutil import resolve_name
from typing import Any

from signoff.agents.job import Job
from signoff.ledger.store import Ledger
from signoff.runtime.context import TeamContext
from signoff.runtime.team import BaseTeam
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Check, Report, Task
from signoff.teams.research import sources
from signoff.teams.research.editing import edit
from signoff.teams.research.formats.layout import line
from signoff.teams.research.request import Request
from signoff.teams.research.resolve import resolve, revised
from signoff.teams.research.state import Reading
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.quotes import stands

ROLES = {
    "librarian": "preview:gather",
    "planner": "planner:outline",
    "reader": "reader:read",
    "matcher": "matcher:match",
    "writer": "writer:write",
}
"""Imported on first use: a run with no model never loads LangChain's agents, nor an approval the local model."""
USUAL_CALLS = 5
"""What a cell tends to cost."""


class ResearchTeam(BaseTeam[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        from signoff.tools.retrieval.encoder import fetch_english

        resolved = await in_thread(resolve, request, options)
        await in_thread(fetch_english)  # a first download draws its progress bar before the run's own display starts
        return resolved

    def revised(self, old: Request, changes: dict[str, Any]) -> Request:
        return revised(old, changes)

    def sweep(self, ledger: Ledger, home: Path) -> None:
        sources.sweep(ledger, home)

    def title(self, request: Request) -> str:
        if request.question or len(request.asks) == 1:
            return line(request.question or request.asks[0])
        first = request.grid or next(iter(request.sources), "the web")
        return f"Research: {line(', '.join(request.subjects) or PurePath(first).name, 100)}"

    async def plan(self, ctx: TeamContext) -> list[Task]:
        """Sources are read again on each revision, since files change. What has not changed is not parsed again."""
        request, model = ctx.request(Request), ctx.options.model
        revision = {"for": [ctx.run.id, ctx.run.revision]}
        tasks = [Task(id="sources", agent="librarian", goal="Read the sources", inputs=revision)]
        if model and request.question and not request.grid:
            inputs = {"model": model, "sources": request.sources}
            tasks.append(Task(id="outline", agent="planner", goal=request.question, inputs=inputs, needs=["sources"]))
        return tasks

    def capacity(self, ctx: TeamContext, agent: str) -> int | None:
        """On a tight budget, finish some cells instead of beginning them all."""
        if not ctx.options.model:
            return os.cpu_count() or 1
        calls = ctx.remaining().get("calls")
        return None if calls is None else max(1, int(calls) // USUAL_CALLS)

    async def work(self, job: Job) -> Report:
        role = "matcher" if job.task.agent == "reader" and not job.options.model else job.task.agent
        output = await resolve_name(f"{__package__}.{ROLES[role]}")(job)
        return Report(output=output.plain())

    async def check(self, job: Job, report: Report) -> str | None:
        """Whoever picked a quote, it must stand on the page that it cites."""
        if job.task.agent == "reader":
            for evidence in Reading.model_validate(report.output).evidence:
                if not stands(evidence, sources.library(job).get(evidence.document)):
                    return f"A quote is not in {evidence.source}."
        return None

    def passed(self, job: Job, report: Report) -> list[Check]:
        """With a model, an answer counts only once a separate checker has upheld it."""
        if job.task.agent != "reader" or not (reading := Reading.model_validate(report.output)).evidence:
            return []
        return ["quotes", "review"] if job.options.model and reading.status == "found" else ["quotes"]

    async def edit(self, ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
        return edit(ctx, delivery, text)


TEAM = ResearchTeam()
