"""While a long list of sources is still being read, show each cell whose own sources are ready. Only with no model."""

import asyncio

from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.teams.research import sources
from signoff.teams.research.formats.layout import STATUS, line
from signoff.teams.research.merge import to_cell
from signoff.teams.research.progress import GridProgress
from signoff.teams.research.state import CellTask, Shelf
from signoff.tools.concurrency import in_thread, wind_up

PAUSE = 1.0
"""Seconds between looks at what has been read. A run that reads faster than this shows its grid at once."""


async def gather(job: Job) -> Shelf:
    shelf = Shelf()
    showing = asyncio.ensure_future(asyncio.sleep(0) if job.options.model else _show(job, shelf))
    try:
        return await sources.gather(job, shelf)
    finally:
        await wind_up(showing)


async def _show(job: Job, shelf: Shelf) -> None:
    """The search stores its results, so the cell's own task does not repeat this work."""
    progress, shown = GridProgress(TeamContext(job.context, job.run, job.stage_id)), set[str]()
    progress.shelf = shelf
    while True:
        await asyncio.sleep(PAUSE)
        from signoff.teams.research.matcher import read_cell

        for standing in progress.standings():
            is_ready = all(source.location in shelf.sources for source in standing.sources)
            if standing.due and is_ready and standing.due.id not in shown:
                shown.add(standing.due.id)
                task = CellTask.model_validate(standing.due.inputs)
                cell = to_cell(task, standing.sources, await in_thread(read_cell, job, task), sources.library(job))
                finding = ": ".join(filter(None, [STATUS[cell.status], line(cell.answer, 100)]))
                job.log("note", text=f"{line(cell.subject, 40)}: {line(cell.question, 60)} → {finding}")
