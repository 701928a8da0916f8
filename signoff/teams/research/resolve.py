"""Checking a research request before a run exists, and merging a revision into it."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.teams.research.formats.render import renderer
from signoff.teams.research.gridfile import locate, read_grid
from signoff.teams.research.request import Request
from signoff.tools.documents.library import expand
from signoff.tools.documents.parse import is_document
from signoff.tools.publish import check_file, check_url
from signoff.tools.secrets import without_keys
from signoff.tools.urls import is_url
from signoff.tools.websearch import check_provider

CELL_LIMIT = 5000
EXAMPLE = 'For example: signoff research --subject Acme=acme.pdf --ask "What is the notice period?"'


def resolve(request: Request, options: Options) -> Request:
    resolved = request.model_copy()
    resolved.question = without_keys(request.question or "").strip() or None
    resolved.asks = _distinct([without_keys(ask).strip() for ask in request.asks])
    resolved.subjects = {name: _located(own) for name, own in request.subjects.items()}
    resolved.sources = _located(request.sources)
    resolved.grid = request.grid and locate(request.grid, Path.cwd())
    resolved.rows = read_grid(Path(resolved.grid)) if resolved.grid else []
    resolved.out = request.out and str(check_file(Path(request.out)))
    resolved.webhook = request.webhook and check_url(request.webhook)
    _check_sense(resolved, options)
    _check_paths(resolved)
    resolved.seen = resolved.locations
    return resolved


def revised(old: Request, changes: dict[str, Any]) -> Request:
    """Questions, sources and subjects are added. Naming a subject again replaces its sources."""
    new = Request.model_validate(old.model_dump() | changes)
    asked = old.asks
    if old.question and new.question == old.question and new.asks and not (old.asks or old.grid):
        asked = [old.question]  # or the first --ask would turn the one question into a mere title
    spelling = {name.casefold(): name for name in old.subjects if name not in new.subjects}
    new.subjects = old.subjects | {spelling.get(name.casefold(), name): own for name, own in new.subjects.items()}
    new.asks, new.sources = asked + new.asks, old.sources + new.sources
    return new


def _distinct(items: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, items)))


def _located(locations: list[str]) -> list[str]:
    return _distinct([locate(location, Path.cwd()) for location in locations if location])


def _check_sense(request: Request, options: Options) -> None:
    if not (request.question or request.asks or request.rows):
        raise BadInput(f"There is no question. Give one, or use --ask or --grid. {EXAMPLE}")
    if request.question and is_document(request.question) and os.path.isfile(request.question):  # noqa: PTH113
        raise BadInput(f"{request.question} is a file, not a question. Give each file its own --source, or its folder.")
    if request.web and not options.model:
        raise BadInput("--web needs a model to search with. Add --model, or name pages with --source URL.")
    if request.web:
        check_provider()
    elif not request.sources:
        _check_own_sources(request)
    if request.since and request.until and request.since > request.until:
        raise BadInput(f"--since {request.since} is after --until {request.until}. Swap them.")
    if len(request.rows) + len(request.subjects) * len(request.asks) > CELL_LIMIT:
        raise BadInput(f"That is more than {CELL_LIMIT:,} cells. Split the work into several runs.")


def _check_own_sources(request: Request) -> None:
    """With no shared source and no web, each subject needs its own."""
    if not (request.subjects or request.rows):
        raise BadInput(f"There is nothing to read. Use --source, --subject, --grid or --web. {EXAMPLE}")
    named = {row.subject for row in request.rows if row.sources}
    if not (named or request.subjects):
        raise BadInput(f"{request.grid} names no source. Fill in a column called source, or add --source.")
    for name, own in request.subjects.items():
        if not own and name not in named:
            raise BadInput(f"'{name}' has nothing to read. Write --subject \"{name}=PATH_OR_URL\".")


def _check_paths(request: Request) -> None:
    """A grid's sources are not checked here: one bad row becomes a `missing` cell, and the rest goes on."""
    for location in request.locations:
        if is_url(location) or location in request.seen:
            continue
        if not Path(location).exists():
            raise BadInput(f"{location} does not exist. {_hint(Path(location))}")
        if not expand(location):
            raise BadInput(f"{location} holds no PDF, DOCX, HTML, Markdown, text, CSV or XLSX file. Check the folder.")
    if request.out:
        renderer(request.out)
        if request.out in {request.grid, *request.locations, *(s for row in request.rows for s in row.sources)}:
            raise BadInput(f"--out would overwrite {request.out}, which this run reads. Choose another name.")


def _hint(absent: Path) -> str:
    if "*" in absent.name:
        return "A source takes no wildcard: name its folder."
    beside = {path.name.casefold(): path.name for path in absent.parent.glob("*")}
    if close := get_close_matches(absent.name.casefold(), beside, n=1, cutoff=0.85):
        return f"Did you mean {beside[close[0]]}?"
    return "Check the path; a URL starts with http:// or https://."
