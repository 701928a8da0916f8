"""A run's results as files, in every format that they have."""

import mimetypes
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.api.client import Client
from signoff.serve.inbox.web import Site, visitor
from signoff.state.contract import pretty
from signoff.state.errors import BadInput
from signoff.state.views import RunView

GRID_FORMATS = {
    ".xlsx": "Excel",
    ".docx": "Word",
    ".html": "Web page",
    ".csv": "CSV",
    ".md": "Markdown",
    ".json": "JSON",
}
TEXT_FORMATS = {"markdown": (".md", "Markdown"), "json": (".json", "JSON"), "text": (".txt", "Text")}
OPENED = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
"""The policy of a file that is opened in a tab. It has an origin of its own, so it cannot reach the token."""


@dataclass(frozen=True)
class Download:
    label: str
    make: Callable[[], bytes | str]


def offered(client: Client, run: RunView) -> dict[str, Download]:
    """By file name."""
    is_single = len(run.stages) == 1 and run.stages[0].result == run.result
    found = {}
    stages = [] if is_single else client.ledger.stages.current(client.ledger.runs.get(run.run))
    texts = {each.id: delivery for each in stages if (delivery := client.ledger.stages.delivery(each))}
    for stage, result in [("", run.result)] if is_single else [(each.id, each.result) for each in run.stages]:
        stem, of = _stem(stage) or "result", f" ({stage})" if stage else ""
        for suffix, label in GRID_FORMATS.items() if "cells" in result else ():
            found[stem + suffix] = Download(label + of, partial(client.export, run.run, suffix, stage or None))
        if isinstance(diff := result.get("diff") or result.get("patch"), str):
            found[f"{stem}.patch"] = Download(f"Patch{of}", partial(str, diff))
        if (text := texts.get(stage)) and text.content and text.format in TEXT_FORMATS:
            suffix, label = TEXT_FORMATS[text.format]
            found.setdefault(stem + suffix, Download(label + of, partial(str, text.content)))
    if run.content:
        suffix, label = TEXT_FORMATS.get(run.format, TEXT_FORMATS["text"])
        found.setdefault(f"result{suffix}", Download(label + " (all stages)" * bool(texts), lambda: run.content))
    if any(run.result.values()):
        found.setdefault("result.json", Download("JSON", lambda: pretty(run.result)))
    if run.result:
        found["record.json"] = Download("Record of the run", lambda: pretty(run.plain()))
    return found


def ticket(site: Site, request: Request) -> Response:
    """The browser fetches a file by itself, without the token, so it is given an address that needs none."""
    path = request.scope["path"].removesuffix("/ticket")
    return JSONResponse({"url": f"{quote(path)}?token={site.access.ticket(visitor(request), path)}"})


def file(site: Site, request: Request) -> Response:
    client, name = site.client(request), request.path_params["name"]
    run = site.runs.get(request.path_params["run"])
    if not (download := offered(client, run).get(name)):
        raise BadInput(f"Run {run.run} has no file {name}.")
    data = download.make()
    stem, _, suffix = name.rpartition(".")
    marks = [
        _stem(run.title)[:60],
        "" if stem == "result" else stem,
        "" if run.status in ("done", "partial") else "draft",
    ]
    is_opened = "open" in request.query_params
    kind = mimetypes.guess_type(name)[0] if suffix == "html" or not is_opened else "text/plain"
    saved_as = quote(f"{'-'.join(filter(None, marks)) or run.run}.{suffix}")
    headers = {
        "Content-Disposition": f"{'inline' if is_opened else 'attachment'}; filename*=UTF-8''{saved_as}",
        "Content-Security-Policy": OPENED,
    }
    content = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return Response(content, media_type=kind or "application/octet-stream", headers=headers)


def _stem(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.lower()))
