"""The findings as a delivery: what the person reads, and what approving it will do."""

import shlex
from collections.abc import Iterator

from signoff.nodes import publishing
from signoff.runtime.context import TeamContext
from signoff.state.runs import Action, Delivery
from signoff.teams.research.corrections import Settled, key
from signoff.teams.research.formats.layout import STATUS, Layout, line, mark, outdated
from signoff.teams.research.formats.markdown import to_markdown
from signoff.teams.research.formats.render import renderer
from signoff.teams.research.progress import GridProgress
from signoff.teams.research.request import Request
from signoff.teams.research.sources import share
from signoff.teams.research.state import Cell, Findings, Summary

MATCHED = (
    "No language model was used: these are matching passages, not reasoned answers. “Unsure” shows the closest "
    "passages, which may not answer. “Not found” means that nothing came close, and “conflict” that sources disagree."
)
REASONED = (
    "Read by {model}. An answer counts only if its quote is in its source and a separate checker upheld it. "
    "“Unsure” shows quotes that do not settle the question."
)
TEXT_EDITED = "text edited"
"""Among what lasts: the revision in which a person changed the report outside its cells."""
TEXT_LOST = (
    "This was made anew. Corrected cells are kept, but not your edit of the text around them. "
    "`signoff trace {run} --json` has that text."
)


def compose(progress: GridProgress) -> Delivery:
    ctx, standings = progress.ctx, progress.standings()
    cells = [standing.cell for standing in standings]
    written = progress.output("write") if any(cell.is_answered for cell in cells) else {}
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
    authors = [standing.author for standing in standings if standing.author] or ["sources"]
    lost = ctx.lasting().get(TEXT_EDITED) in (ctx.run.revision, ctx.run.revision - 1)
    return offer(progress, findings, [TEXT_LOST.format(run=ctx.run.id)] * lost + _without_a_cell(ctx, cells), authors)


def _without_a_cell(ctx: TeamContext, cells: list[Cell]) -> list[str]:
    """Corrections of cells that the grid no longer has, as when a planner has reworded a question."""
    present = {TEXT_EDITED, *map(key, cells)}
    gone = [Settled.model_validate(kept).cell for name, kept in ctx.lasting().items() if kept and name not in present]
    return [
        f"The grid no longer has “{line(cell.subject)}: {line(cell.question, 100)}”, which was {mark(cell)}: "
        f"{line(cell.answer, 200) or STATUS[cell.status].lower()}"
        for cell in gone
    ]


def offer(progress: GridProgress, findings: Findings, notes: list[str], authors: list[str]) -> Delivery:
    ctx = progress.ctx
    share(ctx, (evidence.document for cell in findings.cells for evidence in cell.evidence))
    return Delivery(
        result=findings.plain(),
        content=findings.report,
        notes=[*notes, *_to_settle(ctx, findings.cells), *_notes(progress)],
        gaps=_gaps(findings),
        actions=_actions(ctx, findings),
        approve=True,
        flagged=any(cell.outdated_review for cell in findings.cells),
        authors=authors,
    )


def _to_settle(ctx: TeamContext, cells: list[Cell]) -> Iterator[str]:
    if count := sum(cell.status == "unsure" for cell in cells):
        verb = "is" if count == 1 else "are"
        yield (
            f"{count} of {len(cells)} cells {verb} unsure, and will be published as such. "
            f"To accept or correct each: signoff settle {ctx.run.id}"
        )
    for cell in cells:
        if cell.outdated_review:
            names = shlex.join([line(cell.subject), line(cell.question)])
            yield f"{outdated(cell)} Does it still hold? If so: signoff settle {ctx.run.id} {names} --keep"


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
    if any(pause.state == "redo" for pause in progress.ctx.sent_back) and not progress.ctx.options.model:
        notes.append(
            "With no model, a reason cannot change what matches. Use `settle`, or `revise` with --ask or --model."
        )
    return notes


def _actions(ctx: TeamContext, findings: Findings) -> list[Action]:
    request, actions = ctx.request(Request), []
    if request.out:
        actions.append(publishing.file(ctx, request.out, renderer(request.out)(findings)))
    if request.webhook:
        actions.append(publishing.webhook(ctx, request.webhook, findings.plain()))
    return actions
