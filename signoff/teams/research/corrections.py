"""A person's corrections to cells. They are data, and last until the cell's own sources change."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import methodcaller
from pathlib import PurePath

from pydantic import ValidationError

from signoff.state.contract import Contract, digest, map_text
from signoff.state.documents import QUOTE_LIMIT, Evidence, Source
from signoff.state.errors import BadInput, explain, nearest
from signoff.teams.research.formats.layout import backing, line
from signoff.teams.research.state import Cell, Correction, Review
from signoff.tools.documents import quotes
from signoff.tools.documents.library import Library

_AS_DATA = re.compile(r'\s*+(?:[^\n{]*\n){0,2}\s*+(\{(?=.*"corrections").*?)(?:```\s*)?\Z', re.DOTALL)
"""Also in a code fence or under a comment, since it would otherwise replace the report."""


class Settled(Contract):
    """A cell as a person left it, which the run keeps across revisions."""

    cell: Cell
    documents: dict[str, str]
    """What the cell's sources held at the time, and where each was."""

    def over(self, read: Cell, sources: Sequence[Source]) -> Cell:
        """The person's cell, or, if its sources have changed since, the new reading with the question put to them."""
        if (now := documents(sources)).keys() == self.documents.keys():  # a file that has only moved has not changed
            cell = self.cell.plain()
            for id in (id for id in now if now[id] != self.documents[id]):
                cell = map_text(cell, methodcaller("replace", self.documents[id], now[id]))
            return Cell.model_validate(cell)
        status = read.status if read.status in ("conflict", "missing") else "unsure"
        return read.model_copy(update={"status": status, "outdated_review": self.cell.review})


class _Corrections(Contract):
    corrections: list[Correction]


def key(cell: Cell) -> str:
    return digest([cell.subject, cell.question])


def documents(sources: Sequence[Source]) -> dict[str, str]:
    return {source.document: source.location for source in sources if source.document and not source.problem}


def parse(text: str) -> list[Correction] | None:
    """The corrections in `{"corrections": [...]}`. None for any other text."""
    if not (found := _AS_DATA.match(text)):
        return None
    try:
        corrections = _Corrections.model_validate_json(found[1]).corrections
    except ValidationError as error:
        raise BadInput(f"{explain(error)} Nothing changed.") from None
    if not corrections:
        raise BadInput("The list of corrections is empty, so nothing changed.")
    return corrections


def position(cells: Sequence[Cell], correction: Correction) -> int:
    """Of the one cell that the correction names."""
    subject = _one("subject", correction.subject, [cell.subject for cell in cells])
    question = _one("question", correction.question, [cell.question for cell in cells if cell.subject == subject])
    return next(at for at, cell in enumerate(cells) if (cell.subject, cell.question) == (subject, question))


def _one(kind: str, words: str, names: Sequence[str]) -> str:
    names, wanted = list(dict.fromkeys(names)), _folded(words)
    matching = (
        [name for name in names if name == words]
        or [name for name in names if _folded(name) == wanted]
        or [name for name in names if wanted in _folded(name)]
    )
    if not matching:
        raise BadInput(f"No cell has the {kind} '{line(words, 80)}'. {nearest(words, names)}")
    if len(matching) > 1:
        listed = "".join(f"\n  {line(name, 100)}" for name in matching[:10])
        raise BadInput(f"Say which {kind} you mean. {len(matching)} fit:{listed}")
    return matching[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", line(name)).casefold()


def corrected(cell: Cell, correction: Correction, sources: Sequence[Source], library: Library, by: str) -> Cell:
    """The cell as the person wants it. Quotes that their answer does not rest on stay, but count for nothing."""
    picked, typed, status = _picked(cell, correction, sources, library), line(correction.answer), correction.status
    if correction.keep:
        if not (earlier := cell.outdated_review):
            raise BadInput("This cell has no earlier correction to keep: its sources have not changed.")
        typed, status = earlier.answer or "", earlier.status
        picked = _find(earlier.quote, sources, library) if earlier.quote else None
    if correction.answer is not None and not (typed or status):
        raise BadInput("The answer is empty. If the sources do not say, set the cell to not found.")
    status = status or "found"
    is_own = picked and cell.status != "conflict" and (best := backing(cell)) and _is_same(picked, best)
    if status == "found" and not typed and (not picked or (is_own and cell.answer)):
        return _accepted(cell, by)
    if picked and status != "not_found":
        typed = typed or picked.claim or line(picked.quote)
    others = [_counting(item, False) for item in cell.evidence if not (picked and _is_same(item, picked))]
    changed = Cell(
        subject=cell.subject,
        question=cell.question,
        status=status,
        answer=typed or None,
        evidence=[_counting(picked, True), *others] if picked else others,
        independent_sources=int(bool(picked)),
        edited=True,
    )
    return _signed(changed, by, picked)


def _accepted(cell: Cell, by: str) -> Cell:
    """An unsure cell becomes found, on its first passage. With no answer to accept, it becomes not found."""
    if cell.status in ("conflict", "missing"):
        raise BadInput(f"A {cell.status} cell has no one answer to accept. Give the answer, or pick a passage.")
    if cell.review and cell.status != "unsure":
        return cell
    cell = cell.model_copy(update={"status": "found" if cell.answer else "not_found", "outdated_review": None})
    if best := backing(cell) if cell.answer else None:
        cell.evidence = [_counting(best, True), *cell.evidence[1:]]
        cell.independent_sources = max(cell.independent_sources, 1)
    return _signed(cell, by, best)


def _signed(cell: Cell, by: str, evidence: Evidence | None) -> Cell:
    cell.review = Review(
        action="corrected" if cell.edited else "accepted",
        by=by,
        at=datetime.now(UTC).replace(microsecond=0),
        status=cell.status,
        answer=cell.answer,
        quote=evidence.quote if evidence else None,
    )
    return cell


def _find(quote: str, sources: Sequence[Source], library: Library, page: int | None = None) -> Evidence | None:
    usable = ((source, library.get(source.document)) for source in sources if source.document)
    return next(filter(None, (quotes.find(quote, source, document, page) for source, document in usable)), None)


def _picked(cell: Cell, correction: Correction, sources: Sequence[Source], library: Library) -> Evidence | None:
    """A person's quote is held to the same rule as a model's: it must stand in a source."""
    if correction.passage:
        if correction.passage > len(cell.evidence):
            raise BadInput(f"The cell has {len(cell.evidence)} passage(s). Pick one of them, or give a quote.")
        return cell.evidence[correction.passage - 1]
    if correction.quote is None:
        return None
    if len(line(correction.quote)) > QUOTE_LIMIT:
        raise BadInput(f"A quote has at most {QUOTE_LIMIT} characters. Give the part that answers.")
    name = correction.source
    named = [s for s in sources if s.document and (not name or s.location == name or PurePath(s.location).match(name))]
    if not named:
        raise BadInput(f"The cell has no readable source{f' {line(name)}' if name else ''}. Give the answer alone.")
    if found := _find(correction.quote, named, library, correction.page):
        return found
    close = quotes.closest(correction.quote, [(source, library.get(source.document or "")) for source in named[:20]])
    hint = f" The nearest passage is: {line(close.quote)}" if close else ""
    raise BadInput(f"That quote is not in the cell's sources, so nothing changed.{hint}")


def _is_same(a: Evidence, b: Evidence) -> bool:
    return (a.source, a.page, a.quote) == (b.source, b.page, b.quote)


def _counting(item: Evidence, counts: bool) -> Evidence:
    return item.model_copy(update={"weak": not counts})
