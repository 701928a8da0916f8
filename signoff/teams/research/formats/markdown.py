"""The report that is shown, approved and edited."""

import re
from collections.abc import Iterator

from signoff.state.documents import Evidence
from signoff.teams.research.formats.layout import STATUS, Layout, line, unwrap
from signoff.teams.research.state import Cell, Findings

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+=-]")
"""What Markdown would act on. An underscore within a word is harmless, and so is an `&` that starts no entity."""
BRIEF = 160
"""How much of an answer the grid shows."""


def to_markdown(findings: Findings) -> str:
    return "\n\n".join(filter(None, _blocks(findings, Layout(findings)))) + "\n"


def grid(layout: Layout) -> tuple[list[str], list[tuple[list[str], list[Cell | None]]]]:
    """The table's head, and each row's names and cells."""
    columns, rows = layout.table()
    if columns:
        return ["", *map(_text, columns)], [([_text(name, BRIEF)], cells) for name, cells in rows]
    head = ["Subject", "Question", "Finding"]
    return head, [([_text(cell.subject), _text(cell.question, BRIEF)], [cell]) for cell in layout.cells]


def quotation(evidence: Evidence) -> str:
    """The quote as it stands in the report."""
    return "\\\n> ".join(filter(None, map(_text, unwrap(evidence.quote).split("\n"))))


def _text(text: str | None, limit: int | None = None) -> str:
    """Text that stays text: no link, image, tag, list or table cell can come out of a document or a model."""
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line(text, limit)))


def _blocks(findings: Findings, layout: Layout) -> Iterator[str]:
    yield f"# {_text(findings.title)}"
    counts = ", ".join(f"{count} {STATUS[status].lower()}" for status, count in layout.counts().items())
    yield f"**{counts}.** {_text(findings.method)}"
    for statement in findings.summary:
        yield f"{_text(statement.text)} *({_text(layout.citations(statement.evidence))})*"
    yield "\n".join(f"- Convention: {_text(convention)}" for convention in findings.conventions)
    yield _table(layout)
    for question in layout.questions:
        yield f"## {_text(question)}"
        for cell in findings.cells:
            if cell.question == question:
                yield from _cell(cell, layout)
    if unused := [f"- {_text(layout.short(source.problem))}" for source in findings.sources if source.problem]:
        yield from ("## Sources not used", "\n".join(unused))


def _table(layout: Layout) -> str:
    head, rows = grid(layout)
    body = [[*names, *map(_brief, cells)] for names, cells in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def _brief(cell: Cell | None) -> str:
    if cell is None:
        return ""
    label = "" if cell.status == "found" else f"**{STATUS[cell.status]}** "
    return (label + _text(cell.answer, BRIEF)).strip()


def _cell(cell: Cell, layout: Layout) -> Iterator[str]:
    """The quotes, after whatever the grid and they leave unsaid."""
    subject, answer = _text(cell.subject), line(cell.answer)
    is_shown = len(answer) <= BRIEF or any(answer in line(evidence.quote) for evidence in cell.evidence)
    said = [*([] if is_shown else [answer]), *map(layout.short, cell.notes)]
    if said or cell.status != "found":
        status = "" if cell.status == "found" else f": {STATUS[cell.status].lower()}"
        yield " ".join([f"**{subject}{status}.**", *map(_text, said)])
    for evidence in cell.evidence:
        columns = f" (columns: {_text(evidence.columns)})" if evidence.columns else ""
        yield f"> **{subject}** “{quotation(evidence)}”{columns} — *{_text(layout.citation(evidence))}*"
