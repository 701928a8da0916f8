"""From a reading to a cell: copies count once, and what was not read is never reported as not there."""

from collections.abc import Iterator, Sequence

from signoff.state.documents import Evidence, Source
from signoff.teams.research.formats.layout import line
from signoff.teams.research.state import Cell, CellTask, Reading
from signoff.tools.documents.library import Library
from signoff.tools.documents.quotes import origins

SCANNED_SHARE = 0.2
"""A picture or two is a cover. With more of its pages unread than this, a document's silence means nothing."""


def to_cell(task: CellTask, sources: Sequence[Source], reading: Reading, library: Library) -> Cell:
    """`sources` are all of the cell's, including those that could not be used."""
    origin = origins([item for item in reading.evidence if not item.weak], library.get)
    cell = Cell(
        subject=task.subject,
        question=task.question,
        status=reading.status,
        answer=reading.answer,
        evidence=_fold_copies(reading.evidence, origin, task.sources),
        independent_sources=len(set(origin.values())),
        notes=list(dict.fromkeys(reading.notes)),
        calculations=reading.calculations,
    )
    if cell.status == "found" and cell.independent_sources < task.min_sources:
        cell.status = "unsure"
        cell.notes.append(f"Only {cell.independent_sources} of the {task.min_sources} independent sources required.")
    unread = _unread(sources, reading.fetched)
    cell.notes += unread if len(unread) <= 3 else [*unread[:2], f"{len(unread) - 2} more sources could not be read."]
    cell.notes += [f"{copy} copies {first}, so they count as one." for copy, first in origin.items() if copy != first]
    if cell.status == "not_found":
        cell.notes += _extent_of_search(cell, sources, task.sources)
        if unread or any(len(source.scanned) > SCANNED_SHARE * source.pages for source in task.sources):
            cell.status = "missing"
    return cell


def _unread(sources: Sequence[Source], fetched: Sequence[Source]) -> list[str]:
    """Why sources, or parts of them, could not be read. Web pages that failed matter only if none could be had."""
    problems = [source.problem for source in sources if source.problem and not source.document]
    problems += (f"In {source.location}: {why}" for source in sources if not source.problem for why in source.unread)
    if not any(source.document for source in fetched):
        problems += dict.fromkeys(source.problem for source in fetched if source.problem)
    return problems


def _extent_of_search(cell: Cell, sources: Sequence[Source], searched: Sequence[Source]) -> Iterator[str]:
    """What a `not_found` covers, and what it does not: sources outside the date window, and scanned pages."""
    if searched and not cell.evidence:
        names = ", ".join(source.location for source in searched)
        yield f"Nothing on this was found in {names if len(searched) <= 3 else f'the {len(searched)} sources'}."
    yield from (source.problem for source in sources if source.problem and source.document)
    for source in searched:
        if source.scanned:
            yield f"{source.location} has {len(source.scanned)} scanned page(s) of {source.pages}, which were not read."


def _fold_copies(evidence: list[Evidence], origin: dict[str, str], sources: Sequence[Source]) -> list[Evidence]:
    """Words that a copy only repeats are quoted once, from their origin. Where a copy differs, it is quoted too."""

    def repeats(copy: Evidence, first: Evidence) -> bool:
        shorter, longer = sorted([line(copy.quote), line(first.quote)], key=len)
        return copy.source != first.source == origin.get(copy.source) and shorter in longer

    def with_copies(item: Evidence) -> Evidence:
        twins = [s.location for s in sources if s.document == item.document and s.location != item.source]
        copies = dict.fromkeys([*twins, *(other.source for other in evidence if repeats(other, item))])
        return item.model_copy(update={"copies": list(copies)})

    return [with_copies(item) for item in evidence if not any(repeats(item, other) for other in evidence)]
