"""The findings as a delivery: what the person reads, and what approving it will do."""

from signoff.nodes import publishing
from signoff.runtime.context import TeamContext
from signoff.state.errors import BadInput
from signoff.state.runs import Action, Delivery
from signoff.teams.research.formats.edits import edited_cells
from signoff.teams.research.formats.layout import Layout, line
from signoff.teams.research.formats.markdown import to_markdown
from signoff.teams.research.formats.render import renderer
from signoff.teams.research.progress import GridProgress
from signoff.teams.research.request import Request
from signoff.teams.research.sources import share
from signoff.teams.research.state import Findings, Summary

MATCHED = (
    "No language model was used: these are matching passages, not reasoned answers. “Unsure” shows the closest "
    "passages, which may not answer. “Not found” means that nothing came close, and “conflict” that sources disagree."
)
REASONED = "Read by {model}. An answer counts only if its quote is in its source and a separate checker upheld it."


def compose(progress: GridProgress) -> Delivery:
    ctx, standings = progress.ctx, progress.standings()
    cells = [standing.cell for standing in standings]
    written = progress.output("write") if any(cell.answer for cell in cells) else {}
    findings = Findings(
        title=ctx.stage.title,
        model=ctx.options.model,
        method=_method(progress),
        conventions=progress.outline.conventions,
        summary=Summary.model_validate(written).statements,
        cells=cells,
        sources=[*{source.location: source for standing in standings for source in standing.sources}.values()],
    )
    findings.report = to_markdown(findings)
    share(ctx, (evidence.document for cell in cells for evidence in cell.evidence))
    return Delivery(
        result=findings.plain(),
        content=findings.report,
        notes=_unsure(findings) + _notes(progress),
        gaps=_gaps(findings),
        actions=_actions(ctx, findings),
        approve=True,
        authors=[standing.author for standing in standings if standing.author] or ["sources"],
    )


def edit(ctx: TeamContext, delivery: Delivery, text: str) -> Delivery:
    """The text becomes the report, and what it changes in the grid reaches the cells, and so every format."""
    old = Findings.model_validate(delivery.result)
    cells = edited_cells(old, text)
    is_sheet = (ctx.request(Request).out or "").lower().endswith((".csv", ".xlsx"))
    if is_sheet and cells in (None, old.cells):
        raise BadInput(
            "A spreadsheet would not show this edit. Change the answers in the report's grid, and keep its rows and "
            f"columns. To publish other text, first: signoff revise {ctx.run.id} --out report.md"
        )
    findings = old.model_copy(update={"cells": cells or old.cells, "report": text, "edited": True})
    count = sum(cell.edited for cell in findings.cells) or "none"
    notes = [f"Edited by hand. Spreadsheets, JSON and webhooks carry the cells, of which you changed {count}."]
    if not cells:
        notes.append("The grid's rows or columns have changed, so its answers cannot be matched to cells.")
    notes += _unsure(findings)
    checked = set(to_markdown(findings).splitlines())
    unchecked = [row for row in text.splitlines() if row.lstrip().startswith(">") and row.strip() not in checked]
    notes += [f"Not checked against a source: {line(row, 100)}" for row in unchecked[:10]]
    update = {"result": findings.plain(), "content": text, "notes": notes, "gaps": _gaps(findings)}
    return delivery.model_copy(update=update | {"actions": _actions(ctx, findings)})


def _unsure(findings: Findings) -> list[str]:
    count = sum(cell.status == "unsure" for cell in findings.cells)
    verb = "is" if count == 1 else "are"
    note = f"{count} of {len(findings.cells)} cells {verb} unsure: read the quotes before you rely on them."
    return [note] if count else []


def _gaps(findings: Findings) -> list[str]:
    """A subject's cells that are missing for the same reason are one gap."""
    layout = Layout(findings)
    questions: dict[tuple[str, str], list[str]] = {}
    for cell in findings.cells:
        if cell.status == "missing":
            questions.setdefault((cell.subject, " ".join(cell.notes)), []).append(line(cell.question, 80))
    gaps = []
    for (subject, why), asked in questions.items():
        which = asked[0] if len(asked) == 1 else f"{len(asked)} questions."
        gaps.append(f"{line(subject)}: {which} {layout.short(why)}")
    return gaps


def _method(progress: GridProgress) -> str:
    request, model = progress.request, progress.ctx.options.model
    sentences = [REASONED.format(model=model) if model else MATCHED]
    if progress.shelf.notice and not model:
        sentences.append("Passages were ranked by their words alone, without the local model.")
    if request.since or request.until:
        sentences.append(f"Only sources dated {request.since or 'any time'} to {request.until or 'now'} count.")
    if request.min_sources > 1:
        sentences.append(f"An answer needs {request.min_sources} independent sources.")
    return " ".join(sentences)


def _notes(progress: GridProgress) -> list[str]:
    without = {"outline": "The question was asked as it stands, with no plan.", "write": "There is no summary."}
    failed = [
        progress.records[id] for id in without if id in progress.records and progress.records[id].status != "verified"
    ]
    notes = [f"{without[record.task.id]} {record.error}" for record in failed]
    if progress.ctx.sent_back and not progress.ctx.options.model:
        notes.append(
            "With no model, a reason cannot change what matches. Use `edit`, or `revise` with --ask or --model."
        )
    return notes


def _actions(ctx: TeamContext, findings: Findings) -> list[Action]:
    request, actions = ctx.request(Request), []
    if request.out:
        actions.append(publishing.file(ctx, request.out, renderer(request.out)(findings)))
    if request.webhook:
        actions.append(publishing.webhook(ctx, request.webhook, findings.plain()))
    return actions
