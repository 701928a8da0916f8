"""Filling a cell with no model: the passages that answer, and whether their sources agree."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from signoff.agents.job import Job
from signoff.state.documents import Document, Evidence, Page, Source
from signoff.teams.research.formats.layout import line
from signoff.teams.research.gist import clause, gist
from signoff.teams.research.sources import index_folder, library
from signoff.teams.research.state import CellTask, Reading
from signoff.tools.concurrency import in_thread
from signoff.tools.documents.quotes import cite
from signoff.tools.retrieval.clauses import is_heading
from signoff.tools.retrieval.conflicts import agree, conflict
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.search import PLAUSIBLE, Matches, Passage, search

QUOTES, MOST_QUOTES = 3, 8
_PAGE_NUMBER = re.compile(r"(?<=[.。])\s*\n\d{1,3}\s*\Z")
"""After a full stop only, since a table may end in a number too."""
_PLAIN_HEADING = re.compile(r"[\d. ]*[A-Z][A-Z &/'-]{2,50}\n\n|第[^\s条章节]{1,6}[条章节][^\n，。；]{0,20}\n")
"""How a text file, which cannot mark its headings, sets them."""


class _Hit(NamedTuple):
    passage: Passage
    evidence: Evidence

    def said(self, question: str) -> str:
        """What it says to the question, as a sentence that can be compared with another source's."""
        statement = self.passage.statement
        return f"{question.rstrip('?？')}: {statement}" if self.passage.is_lookup else statement


def passages(job: Job, sources: Sequence[Source], query: str, subject: str, limit: int) -> list[Evidence]:
    """The best passages. Those that are not sure to answer are `weak`."""
    return [hit.evidence for hit in _search(job, sources, query, subject, limit)[1]]


def _search(job: Job, sources: Sequence[Source], query: str, subject: str, limit: int) -> tuple[Matches, list[_Hit]]:
    documents = {source.document: library(job).get(source.document) for source in sources if source.document}
    matches = search(list(documents.values()), query, cache=index_folder(job), subject=subject, limit=limit)
    hits = []
    for hit in matches.passages:
        source = next(source for source in sources if source.document == hit.document)
        document = documents[hit.document]
        page = document.pages[hit.page_index]
        start, end = _inside_margins(document, page, hit.start, hit.end) if page.number else (hit.start, hit.end)
        heading, start = _below_heading(page, start, end)
        found = cite(source, page, start, end)
        found.weak, found.heading = not hit.found, found.heading or heading
        hits.append(_Hit(hit, found))
    return matches, hits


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
    return await in_thread(read_cell, job, CellTask.model_validate(job.task.inputs))


def read_cell(job: Job, task: CellTask) -> Reading:
    own = [source for source in task.sources if source.location not in task.shared]
    shared = {source.location: source for source in task.sources if source.location in task.shared}
    limit = max(QUOTES, task.min_sources, min(len(task.sources), MOST_QUOTES))
    matches, hits = _search(job, own, task.question, task.subject, limit)
    hits, notes = [] if matches.status == "not_found" else hits, [matches.notice]
    is_silent = matches.status == "not_found"
    if shared:
        anyone, about_anyone = _search(
            job, [*shared.values()], f"{task.subject}: {task.question}", task.subject, MOST_QUOTES
        )
        about_it = [hit for hit in about_anyone if _names(task.subject, hit.evidence, shared[hit.evidence.source])]
        about_it = [hit for hit in about_it if hit.passage.confidence >= PLAUSIBLE / 3 and anyone.status != "not_found"]
        hits = sorted(hits + about_it[:limit], key=lambda hit: hit.evidence.weak)
        is_silent, notes = is_silent and not about_it, [*notes, anyone.notice]
    reading = _weigh(task, hits) if hits else Reading(status="not_found" if is_silent else "unsure")
    if reading.status != "found" and task.engine != "words":  # otherwise the whole report says so
        reading.notes += filter(None, notes)
    return reading


def _weigh(task: CellTask, hits: list[_Hit]) -> Reading:
    """A source counts if it gives the first one's answer and conflicts if it gives another. Else it is only shown."""
    first, evidence = hits[0], [hit.evidence for hit in hits]
    if first.evidence.weak:
        closest = clause(first.passage.statement)
        return Reading(
            status="unsure", answer=closest if closest and not is_heading(closest) else None, evidence=evidence
        )
    best = {hit.evidence.document: hit for hit in reversed(hits) if hit.passage.confidence >= PLAUSIBLE}
    voices = [hit for hit in hits if hit is best.get(hit.evidence.document)]
    sides, notes = dict[str, Evidence](), []
    for a, b in combinations(voices, 2):
        if not a.evidence.weak and (
            values := conflict(task.question, a.said(task.question), b.said(task.question), task.subject)
        ):
            if a.evidence.rivals(b.evidence):
                for value, hit in zip(values, (a, b), strict=True):
                    sides.setdefault(clause(hit.passage.statement if hit.passage.is_lookup else value), hit.evidence)
            else:
                notes.append(
                    f"Version {a.evidence.version} says {values[0]}, and version {b.evidence.version} says {values[1]}."
                )
    if sides:
        for side in sides.values():
            side.weak = False
        answer = " or ".join(f"{value} ({PurePath(side.source).name})" for value, side in sides.items())
        return Reading(
            status="conflict",
            answer=answer,
            evidence=sorted(
                (item for item in evidence if item in sides.values() or not is_heading(item.quote.split("\n")[-1])),
                key=lambda item: item not in sides.values(),
            ),
            notes=notes,
        )
    for hit in hits:
        if hit.evidence.document != first.evidence.document:
            said = first.said(task.question), hit.said(task.question)
            hit.evidence.weak = not (
                hit in voices and (said[0] == said[1] or agree(task.question, *said, task.subject))
            )
    shown = [
        hit.evidence
        for hit in hits
        if not hit.evidence.weak or hit.passage.confidence >= PLAUSIBLE / 3 or hit.evidence.page
    ]
    statement = first.passage.statement
    answer = line(statement) if first.passage.is_lookup else gist(Question(task.question, task.subject), statement)
    return Reading(status="found", answer=answer, evidence=shown, notes=notes)


def _names(subject: str, evidence: Evidence, source: Source) -> bool:
    """In a source on several subjects, a passage is about the one that it, its heading or the document names."""
    around = [evidence.quote, evidence.heading, source.title, PurePath(source.location).stem]
    name, text = line(subject), line(" ".join(filter(None, around)))
    before, after = (r"(?<![a-zA-Z])" * name[:1].isascii(), r"(?![a-z])" * name[-1:].isascii())  # not Box in Dropbox
    return re.search(f"{before}(?i:{re.escape(name)}){after}", text) is not None
