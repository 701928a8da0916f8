"""A cell beside its source: the stored text around a quote, a search of the cell's sources, and a PDF's page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from signoff.api.client import Client
from signoff.serve.inbox.grid import Cell
from signoff.serve.inbox.web import draw, number
from signoff.state.documents import QUOTE_LIMIT, Document, Source
from signoff.state.errors import BadInput
from signoff.state.views import RunView
from signoff.tools.concurrency import in_thread
from signoff.tools.documents import highlight, quotes
from signoff.tools.http import SIZE_LIMIT
from signoff.tools.text import read_bytes
from signoff.tools.urls import is_url

AROUND = 8000
"""Characters of a source that are shown on each side of a quote."""
MATCHES = 20
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|(?=\n\s*\n)|\Z)", re.DOTALL)


@dataclass
class Panel:
    cell: Cell
    passages: list[dict[str, Any]]
    """The cell's evidence, or else what a search found."""
    chosen: int
    """From 1."""
    before: str = ""
    after: str = ""
    is_pdf: bool = False

    @property
    def passage(self) -> dict[str, Any] | None:
        return self.passages[self.chosen - 1] if self.passages else None


def result_of(run: RunView, stage: str) -> dict[str, Any]:
    return next((each.result for each in run.stages if each.id == stage), {}) if stage else run.result


def panel(client: Client, run: RunView, request: Request, cell: Cell) -> Panel:
    stage, words = request.query_params.get("stage", ""), request.query_params.get("find", "").casefold().split()
    passages = cell.get("evidence", [])
    if words:
        passages = [*islice(_search(client, _sources(client, run, stage, cell), words), MATCHES)]
    shown = Panel(cell, passages, min(max(number(request, "passage", 1), 1), len(passages)))
    if passage := shown.passage:
        shown.before, shown.after = passage.get("before", ""), passage.get("after", "")
        with suppress(BadInput):  # the stored text is on another machine
            _widen(shown, passage, _document(client, passage["document"]))
    return shown


def _widen(shown: Panel, passage: dict[str, Any], document: Document) -> None:
    shown.is_pdf = document.format == "pdf" and bool(passage["page"])
    lead = shown.before.removeprefix("…")
    for page in document.pages:
        if page.number == passage["page"] and (at := page.text.find(lead + passage["quote"])) >= 0:
            start, end = at + len(lead), at + len(lead) + len(passage["quote"])
            shown.before = "…" * (start > AROUND) + page.text[max(start - AROUND, 0) : start]
            shown.after = page.text[end : end + AROUND] + "…" * (end + AROUND < len(page.text))
            return


def _document(client: Client, id: str) -> Document:
    from signoff.tools.documents.library import Library  # slow to import

    if not re.fullmatch("[0-9a-f]{64}", id):
        raise BadInput("The quote names no stored document.")
    return Library(client.home / "documents").get(id)


def _sources(client: Client, run: RunView, stage: str, cell: Cell) -> list[Source]:
    """Those that were named for the cell's subject or for all, and those that it quotes."""
    record = client.ledger.runs.get(run.run)
    asked = client.ledger.artifacts.json((client.ledger.stages.find(record, stage) if stage else record).request)
    rows = [row for row in asked.get("rows", []) if row["subject"] == cell["subject"]]
    named = {*asked.get("subjects", {}).get(cell["subject"], []), *asked.get("sources", [])}
    named |= {source for row in rows for source in row["sources"]} | {
        item["source"] for item in cell.get("evidence", [])
    }
    return [
        Source.model_validate(source)
        for source in result_of(run, stage).get("sources", [])
        if source["document"]
        and not named.isdisjoint([source["location"], *map(str, PurePath(source["location"]).parents)])
    ]


def _search(client: Client, sources: list[Source], words: list[str]) -> Iterator[dict[str, Any]]:
    for source in sources:
        with suppress(BadInput):
            for page in _document(client, source.document or "").pages:
                for start, end in _sentences(page.text):
                    if all(word in page.text[start:end].casefold() for word in words):
                        yield quotes.cite(source, page, start, end).plain()


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    """One that is too long for a quote, such as a table, is taken line by line."""
    lines = re.compile(rf"\S.{{0,{QUOTE_LIMIT - 1}}}(?!\S)|\S{{1,{QUOTE_LIMIT}}}")
    for found in _SENTENCE.finditer(text):
        is_long = len(found[0]) > QUOTE_LIMIT
        yield from (line.span() for line in lines.finditer(text, *found.span())) if is_long else [found.span()]


async def picture(shown: Panel | None, may_fetch: bool) -> Response:
    if not (shown and shown.is_pdf and (passage := shown.passage)):
        raise BadInput("That passage is not on a page of a PDF.")
    pdf = await _original(passage["source"], passage["document"], may_fetch)
    drawn = await highlight.draw(pdf, passage["page"], passage["quote"], shown.before[-400:]) if pdf else None
    return HTMLResponse(draw("picture.html", picture=drawn, passage=passage, is_gone=not pdf))


async def _original(source: str, document: str, may_fetch: bool) -> bytes | None:
    """The very bytes that were read, if they are still there."""
    from signoff.tools.documents.library import download
    from signoff.tools.documents.parse import is_read_from

    with suppress(BadInput, OSError):
        if is_url(source):
            data = (await download(source, trusted=False))[0] if may_fetch else b""
        else:
            data = await in_thread(read_bytes, Path(source), SIZE_LIMIT) if Path(source).is_file() else b""
        is_same = await in_thread(is_read_from, document, data, source) if data else False
        if is_same:
            return data
    return None
