"""The list of runs, and the pages of one run."""

import asyncio
import time
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from signoff.api.client import Client
from signoff.api.display import charts
from signoff.api.display.markup import RICH_LIMIT
from signoff.ledger.listing import Group, Listing
from signoff.serve.background import load_team
from signoff.serve.inbox import diffs, downloads, grid, sources, start
from signoff.serve.inbox.web import Site, number, page, visitor
from signoff.state.runs import LIVE
from signoff.state.stages import FIXED, RESULT
from signoff.state.views import PendingView, RunView
from signoff.tools.concurrency import in_thread

GROUPS: dict[Group, str] = {"waiting": "Waiting for a decision", "running": "In progress", "ended": "Finished"}
ROWS: dict[Group, int] = {"waiting": 50, "running": 20, "ended": 20}
EVENTS = 200


def listing(site: Site, request: Request) -> Response:
    runs, search = Listing(site.background.client.ledger), request.query_params.get("q", "")
    groups = {group: runs.page(group, number(request, group, ROWS[group]), search) for group in GROUPS}
    return page(request, "listing.html", groups=groups, names=GROUPS, search=search)


def review(site: Site, request: Request) -> Response:
    run, client, stage = (
        site.runs.get(request.path_params["run"]),
        site.client(request),
        request.query_params.get("stage", ""),
    )
    values = _frame(site, request, run)
    offer = next((item for item in run.pending if item.kind == "approval" and not item.task), None)
    values |= {"stage": stage, "offer": offer, "result": sources.result_of(run, stage)}
    wanted = request.query_params.get("view") or ("report" if run.result.get("edited") and not stage else "grid")
    if wanted == "grid" and (stage or values["has_grid"]) and (cells := _cells(client, run, stage)):
        place, query = _place(request, cells), request.query_params
        table = grid.lay_out(cells, query.get("show", ""), query.get("q", ""), number(request, "page", 1), place)
        panel = None if place is None else sources.panel(client, run, request, cells[place])
        values |= {"grid": table, "filters": grid.FILTERS, "standing": grid.standing, "place": place, "panel": panel}
        return page(request, "grid.html", **values, **start.widgets(site), form=start.additions(site, "research"))
    content, format = (offer.content, offer.format) if offer else (run.content, run.format)
    if stage:
        delivery = client.ledger.stages.delivery(client.ledger.stages.find(client.ledger.runs.get(run.run), stage))
        content, format = (delivery.content, delivery.format) if delivery else ("", "text")
    by_file = diffs.sections(content) if format == "diff" and len(content) <= RICH_LIMIT else None
    return page(request, "review.html", **values, content=content, format=format, sections=by_file)


def work(site: Site, request: Request) -> Response:
    run = site.runs.get(request.path_params["run"])
    trace = site.client(request).trace(run.run)
    tasks = charts.chosen(trace.tasks, trace.critical_path)
    now = time.time() if run.status == "running" else trace.events[-1].at
    drawn = {"graph": charts.graph(tasks), "timeline": charts.timeline(tasks, now), "events": trace.events[-EVENTS:]}
    return page(request, "work.html", **_frame(site, request, run), trace=trace, tasks=tasks, **drawn)


async def picture(site: Site, request: Request) -> Response:
    """The PDF's page for the passage that the run's own page shows under the same query."""
    return await sources.picture(await in_thread(_opened_panel, site, request), site.grants.allows("network"))


def _opened_panel(site: Site, request: Request) -> sources.Panel | None:
    run, client = site.runs.get(request.path_params["run"]), site.client(request)
    place = _place(request, cells := _cells(client, run, request.query_params.get("stage", "")))
    return None if place is None else sources.panel(client, run, request, cells[place])


def _place(request: Request, cells: list[grid.Cell]) -> int | None:
    place = number(request, "cell", 0) - 1
    return place if 0 <= place < len(cells) else None


def _cells(client: Client, run: RunView, stage: str) -> list[grid.Cell]:
    """Those of the result, or while there is none, those read so far."""
    cells: list[grid.Cell] = sources.result_of(run, stage).get("cells", [])
    if cells or (kind := client.kind(run.run, stage or None)) != "research":
        return cells

    async def so_far() -> list[grid.Cell]:
        await load_team(kind)
        return await client.cells(run.run, stage or None)

    return asyncio.run(so_far())  # pages are drawn in threads, so that a large grid does not hold up the runs


def _frame(site: Site, request: Request, run: RunView) -> dict[str, Any]:
    """What every page of a run shows round its body."""
    client = site.client(request)
    record = client.ledger.runs.get(run.run)
    decided = None if run.status in LIVE else client.ledger.pauses.latest(run.run, f"{RESULT}{run.revision}")
    return {
        "run": run,
        "has_grid": record.kind == "research",
        "stages": [stage for stage in run.stages if stage.why != FIXED],
        "next": Listing(client.ledger).next_waiting(record),
        "downloads": downloads.offered(client, run),
        "may_approve": record.options.may_approve(visitor(request).name),
        "shown_notes": client.ledger.events.masked(run.run, decided.ask.notes) if decided else [],
        "unchanged": [item.id for item in run.pending if _came_back_unchanged(client, run, item)],
    }


def _came_back_unchanged(client: Client, run: RunView, item: PendingView) -> bool:
    last = next((each for each in reversed(run.decisions) if each.task == item.task), None)
    if not (last and last.verdict == "redo"):
        return False
    before = next(pause.ask.content for pause in client.ledger.pauses.all(run.run) if pause.id == last.id)
    return before == item.content or (item.format == "diff" and diffs.are_same(before, item.content))
