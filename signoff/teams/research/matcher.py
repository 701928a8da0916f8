"""Filling a cell with no model: the passages that match, and whether their numbers or dates disagree."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePath

from signoff.agents.job import Job
from signoff.state.documents import Document, Evidence, Page, Source
from signoff.teams.research.formats.layout import line
from signoff.teams.research.gist import gist
from signoff.teams.research.sources import index_folder, library
from signoff.teams.research.state import CellTask, Reading
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.quotes import cite
from signoff.tools.retrieval.conflicts import conflict
from signoff.tools.retrieval.search import search

QUOTES, MOST_QUOTES = 3, 8
WORTH_SHOWING = 0.1
"""The least confidence at which a runner-up is still quoted."""
_PAGE_NUMBER = re.compile(r"(?<=[.。])\s*\n\d{1,3}\s*\Z")
"""After a full stop only, since a table may end in a number too."""
_PLAIN_HEADING = re.compile(r"[\d. ]*[A-Z][A-Z &/'-]{2,50}\n\n|第[^\s条章节]{1,6}[条章节][^\n，。；]{0,20}\n")
"""How a text file, which cannot mark its headings, sets them."""


def passages(
    job: Job, sources: Sequence[Source], query: str, subject: str, limit: int, least: float = 0
) -> list[Evidence]:
    """The best passages whose confidence is `least` or more. Those that fall short of the threshold are `weak`."""
    documents = {source.document: library(job).get(source.document) for source in sources if source.document}
    evidence = []
    for hit in search(list(documents.values()), query, cache=index_folder(job), subject=subject, limit=limit).passages:
        if hit.confidence < least:
            continue
        source = next(source for source in sources if source.document == hit.document)
        document = documents[hit.document]
        page = document.pages[hit.page_index]
        start, end = _inside_margins(document, page, hit.start, hit.end) if page.number else (hit.start, hit.end)
        heading, start = _below_heading(page, start, end)
        found = cite(source, page, start, end)
        found.weak, found.heading = not hit.found, found.heading or heading
        evidence.append(found)
    return evidence


def _inside_margins(document: Document, page: Page, start: int, end: int) -> tuple[int, int]:
    """A quote from a PDF need not begin with the header that many pages have, nor end with the page's number."""
    header = page.text[: page.text.find("\n") + 1]
    is_running = sum(other.text.startswith(header) for other in document.pages) > max(3, len(document.pages) / 4)
    top = max(start, len(header)) if is_running else start
    number = _PAGE_NUMBER.search(page.text, start)
    bottom = min(end, number.start()) if number else end
    return (top, bottom) if page.text[top:bottom].strip() else (start, end)


def _below_heading(page: Page, start: int, end: int) -> tuple[str | None, int]:
    """The heading that the passage begins with, if any, and where its text starts. The citation names the section."""
    first, _, rest = page.text[start:end].partition("\n")
    is_marked = any(heading.text == first.strip("# ") for heading in page.headings)
    is_plain = not page.headings and page.number is None and _PLAIN_HEADING.match(page.text, start, end)
    if (is_marked or is_plain) and rest.strip():
        return first, end - len(rest.lstrip())
    return None, start


async def match(job: Job) -> Reading:
    task = CellTask.model_validate(job.task.inputs)
    return _weigh(task.question, await in_thread(_evidence, job, task))


def _evidence(job: Job, task: CellTask) -> list[Evidence]:
    own = [source for source in task.sources if source.location not in task.shared]
    shared = {source.location: source for source in task.sources if source.location in task.shared}
    limit = max(QUOTES, task.min_sources, min(len(task.sources), MOST_QUOTES))
    evidence = passages(job, own, task.question, task.subject, limit, WORTH_SHOWING)
    query = f"{task.subject} {task.question}"
    about_anyone = passages(job, [*shared.values()], query, "", MOST_QUOTES, 0.5)
    if about_it := [item for item in about_anyone if _names(task.subject, item, shared[item.source])][:limit]:
        evidence = sorted(evidence + about_it, key=lambda item: item.weak)
    return evidence


def _weigh(question: str, evidence: list[Evidence]) -> Reading:
    strong = [item for item in evidence if not item.weak]
    if not evidence:
        return Reading(status="not_found")
    if not strong:
        return Reading(status="unsure", answer=gist(question, evidence[0]), evidence=evidence)
    sides, notes = dict[str, Evidence](), []
    for a, b in combinations(strong, 2):
        if a.document == b.document or not (values := conflict(question, a.quote, b.quote)):
            continue
        if a.rivals(b):
            sides.setdefault(line(values[0]), a)
            sides.setdefault(line(values[1]), b)
        else:
            notes.append(f"Version {a.version} says {values[0]}, and version {b.version} says {values[1]}.")
    if sides:
        answer = " or ".join(f"{value} ({PurePath(side.source).name})" for value, side in sides.items())
        sides_first = sorted(evidence, key=lambda item: item not in sides.values())
        return Reading(status="conflict", answer=answer, evidence=sides_first, notes=notes)
    return Reading(status="found", answer=gist(question, strong[0]), evidence=evidence, notes=notes)


def _names(subject: str, evidence: Evidence, source: Source) -> bool:
    """In a source on several subjects, a passage is about the one that it, its heading or the document names."""
    around = [evidence.quote, evidence.heading, source.title, PurePath(source.location).stem]
    return line(subject).casefold() in line(" ".join(filter(None, around))).casefold()
