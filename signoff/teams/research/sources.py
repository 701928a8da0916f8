"""The task that reads every file and URL of a run, and where their text is kept."""

import re
import shutil
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from signoff.agents.context import RunAccess
from signoff.agents.job import Job
from signoff.ledger.store import Ledger
from signoff.state.documents import Document, Source
from signoff.state.errors import BadInput
from signoff.state.tasks import Report
from signoff.teams.research.request import Request
from signoff.teams.research.state import Shelf
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.library import Library, expand
from signoff.tools.urls import is_url


def library(run: RunAccess) -> Library:
    return Library(run.context.home / "documents")


def index_folder(run: RunAccess) -> Path:
    return run.context.home / "indexes"


def share(run: RunAccess, documents: Iterable[str]) -> None:
    """Keep these documents' text in a database that other machines use, so that they can read it too."""
    if run.ledger.db.shared:
        texts = {id: run.put(library(run).get(id)) for id in sorted(set(documents))}
        run.ledger.events.add(run.run.id, "sources shared", texts=texts)


def quoted(ledger: Ledger, home: Path, run: str, document: str) -> Document:
    """A document that the run's findings quote, on any machine."""
    for event in ledger.events.of_kind(run, "sources shared"):
        if artifact := event.data["texts"].get(document):
            return ledger.artifacts.load(artifact, Document)
    return Library(home / "documents").get(document)


def earlier_output(job: Job) -> Any:
    """What this task gave before the run was revised, if anything."""
    return job.ledger.artifacts.load(job.record.report, Report).output if job.record.report else None


async def gather(job: Job, shelf: Shelf) -> Shelf:
    """Fill the shelf as sources are read. One that has gone since an earlier revision keeps the text stored then."""
    from signoff.tools.retrieval.encoder import fetch_english

    request, earlier = job.request(Request), Shelf.model_validate(earlier_output(job) or {})
    named = dict.fromkeys([*request.locations, *(location for row in request.rows for location in row.sources)])
    files = {location: await in_thread(_files, location, earlier, request.out) for location in named}
    shelf.files = {location: list(map(_as_text, each)) for location, each in files.items()}
    shelf.notice = await in_thread(fetch_english)

    def progress(location: str, done: int, total: int) -> None:
        if done == total or done % (1 + total // 20) == 0:
            text = f"Reading {_as_text(Path(location).name)} by OCR: {done} of {total} page(s)"
            job.log("note", text=text, done=done, total=total)

    def shelve(source: Source) -> None:
        shelf.sources[_as_text(source.location)] = _usable(source, earlier)

    wanted = [file for each in files.values() for file in each]
    await library(job).add(wanted, trusted=True, progress=progress, on_read=shelve)
    shelf.sources = {name: shelf.sources[name] for name in map(_as_text, wanted)}
    return shelf


def _files(location: str, earlier: Shelf, out: str | None) -> list[str]:
    """A folder that gives no files stands for itself, and so is named as unreadable."""
    if _may_be_gone(location):
        return earlier.files.get(location, [location])
    try:
        return [file for file in expand(location) if file != out] or [location]
    except BadInput:
        return [location]


def _as_text(file: str) -> str:
    """Unpacking an archive from another system can leave names whose bytes are not text."""
    return file.encode(errors="replace").decode()


def _usable(source: Source, earlier: Shelf) -> Source:
    if (name := _as_text(source.location)) != source.location:
        return Source(location=name, problem=f"{name} cannot be cited, as its name is not valid UTF-8. Rename it.")
    stored = earlier.sources.get(source.location)
    return stored if source.problem and stored and stored.document and _may_be_gone(source.location) else source


def _may_be_gone(location: str) -> bool:
    return is_url(location) or not Path(location).exists()


def sweep(ledger: Ledger, home: Path) -> None:
    """Delete the stored text that no run names. While a run is at work, it may not yet have named its own."""
    runs = [run for run in ledger.runs.all() if "research" in (run.kind, *(s.kind for s in ledger.stages.all(run.id)))]
    if any(ledger.runs.status(run) == "running" for run in runs):
        return
    named: set[str] = set()
    for run in runs:
        fetched = map(
            Path.read_bytes,
            (file for at in ("*", "stages/*/*") for file in home.glob(f"work/{run.id}/{at}/fetched-*.json")),
        )
        for record in chain(ledger.artifacts.held(run.id), fetched):
            named.update(id.decode() for id in re.findall(rb'"document": ?"(\w+)"', record))
    if Library(home / "documents").keep_only(named):
        shutil.rmtree(home / "indexes", ignore_errors=True)  # those that are still wanted are built again
