"""An edit of the findings: corrections given as data, or a changed report from which they are read."""

from signoff.runtime.context import TeamContext
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery
from signoff.teams.research import corrections
from signoff.teams.research.formats import edits
from signoff.teams.research.formats.layout import line
from signoff.teams.research.formats.markdown import to_markdown
from signoff.teams.research.progress import GridProgress
from signoff.teams.research.report import TEXT_EDITED, offer
from signoff.teams.research.sources import library
from signoff.teams.research.state import Cell, Correction, Findings, Statement


def edit(ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
    """The report is drawn again from the corrected cells. Whatever else the person changed in it is laid over that."""
    old, progress = Findings.model_validate(delivery.result), GridProgress(ctx)
    if given := corrections.parse(text):
        text = old.report
    else:
        text = text.replace("\r\n", "\n")
        given = edits.corrections_in(old, text)
    cells, lasting = _apply(progress, old, given)
    new = old.model_copy(update={"cells": cells, "summary": _still_true(old, cells)})
    new.report, unchecked = edits.merged(old, new, text, ctx.user)
    new.edited = new.report != to_markdown(new)
    if text != old.report and new.edited:
        _refuse_what_would_not_show(progress, new, bool(given))
    notes = [f"Not checked against a source: {line(row, 100)}" for row in unchecked[:10]]
    if new.edited:
        notes.insert(0, "The text was edited by hand. Spreadsheets, JSON and webhooks carry the cells, not that text.")
    if len(new.summary) < len(old.summary):
        notes.append(f"The summary no longer speaks of what you corrected. For a new one: signoff revise {ctx.run.id}")
    lasting[TEXT_EDITED] = ctx.run.revision if new.edited else None
    offered = offer(progress, new, notes, delivery.authors)
    return offered.model_copy(update={"lasting": lasting})


def _apply(progress: GridProgress, old: Findings, given: list[Correction]) -> tuple[list[Cell], dict[str, object]]:
    """The new cells, and what the run must keep of them. An undone correction is kept as None."""
    cells, lasting, sources = list(old.cells), dict[str, object](), progress.sources_by_cell()
    for correction in given:
        at = corrections.position(cells, correction)
        cell, key = cells[at], corrections.key(cells[at])
        if correction.undo:
            if not (cell.review or cell.outdated_review):
                raise BadInput("Nobody has accepted or corrected this cell, so there is nothing to undo.")
            cells[at] = next(each.cell for each in progress.readings() if corrections.key(each.cell) == key)
            lasting[key] = None
            continue
        own = sources.get((cell.subject, cell.question), [])
        fetched = [s for s in old.sources if s.location in {item.source for item in cell.evidence} and s not in own]
        cells[at] = corrections.corrected(cell, correction, own + fetched, library(progress.ctx), progress.ctx.user)
        lasting[key] = corrections.Settled(cell=cells[at], documents=corrections.documents(own)).plain()
    return cells, lasting


def _still_true(old: Findings, cells: list[Cell]) -> list[Statement]:
    """A statement may compare subjects, so it goes when any answer to a question that it cites has changed."""
    changed = {
        a.question for a, b in zip(old.cells, cells, strict=True) if (a.status, a.answer) != (b.status, b.answer)
    }
    cited = {(item.source, item.quote) for cell in old.cells if cell.question in changed for item in cell.evidence}
    return [
        statement
        for statement in old.summary
        if not (changed and statement.reviews) and cited.isdisjoint((e.source, e.quote) for e in statement.evidence)
    ]


def _refuse_what_would_not_show(progress: GridProgress, findings: Findings, changes_cells: bool) -> None:
    is_sheet = (progress.request.out or "").lower().endswith((".csv", ".xlsx"))
    if is_sheet and not (changes_cells and edits.take_apart(findings, findings.report)):
        run = progress.ctx.run.id
        raise BadInput(
            "A spreadsheet would not show this edit. Change the answers in the report's grid, and keep its rows and "
            f"columns. To publish other text, first: signoff revise {run} --out report.md"
        )
