"""The report that is shown, approved and edited."""

import re
from collections.abc import Iterator

from signoff.state.documents import Evidence
from signoff.teams.research.formats.layout import STATUS, Layout, backing, excerpt, line, mark, unwrap
from signoff.teams.research.state import Cell, Findings

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+=-]")
"""What Markdown would act on. An underscore within a word is harmless, and so is an `&` that starts no entity."""
BRIEF = 160
"""How much of a row's name the grid shows."""


def to_markdown(findings: Findings) -> str:
    return "\n\n".join(filter(None, _blocks(findings, Layout(findings)))) + "\n"


def grid(layout: Layout) -> tuple[list[str], list[tuple[list[str], list[Cell | None]]]]:
    """The table's head, and each row's names and cells."""
    columns, rows = layout.table()
    if columns:
        return ["", *map(escape, columns)], [([escape(name, BRIEF)], cells) for name, cells in rows]
    head = ["Subject", "Question", "Finding"]
    return head, [([escape(cell.subject), escape(cell.question, BRIEF)], [cell]) for cell in layout.cells]


def quotation(evidence: Evidence) -> str:
    """The quote as it stands in the report."""
    return "\\\n> ".join(filter(None, map(escape, unwrap(evidence.quote).split("\n"))))


def escape(text: str | None, limit: int | None = None) -> str:
    """Text that stays text: no link, image, tag, list or table cell can come out of a document or a model."""
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line(text, limit)))


def opening(findings: Findings, layout: Layout) -> list[str]:
    """The counts and the method, and then the summary's statements."""
    counts = ", ".join(f"{count} {STATUS[status].lower()}" for status, count in layout.counts().items())
    summary = (f"{escape(each.text)} *({escape(layout.basis(each))})*" for each in findings.summary)
    return [" ".join(filter(None, [f"**{counts}.**", layout.tally(), escape(findings.method)])), *summary]


def heading(question: str) -> str:
    return f"## {escape(question)}"


def _blocks(findings: Findings, layout: Layout) -> Iterator[str]:
    yield f"# {escape(findings.title)}"
    yield from opening(findings, layout)
    yield "\n".join(f"- Convention: {escape(convention)}" for convention in findings.conventions)
    yield _table(layout)
    for question in layout.questions:
        yield heading(question)
        for cell in findings.cells:
            if cell.question == question:
                yield from section(cell, layout).values()
    if unused := [f"- {escape(layout.short(source.problem))}" for source in findings.sources if source.problem]:
        yield from ("## Sources not used", "\n".join(unused))


def _table(layout: Layout) -> str:
    head, rows = grid(layout)
    body = [[*names, *map(entry, cells)] for names, cells in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def entry(cell: Cell | None) -> str:
    """The cell in the grid. Its answer is whole, since the point of a clause may come last."""
    if cell is None:
        return ""
    label = "" if cell.status == "found" else f"**{STATUS[cell.status]}**"
    return " ".join(filter(None, [label, escape(cell.answer), _mark(cell)]))


def _mark(cell: Cell) -> str:
    return f"*({escape(text)})*" if (text := mark(cell)) else ""


def section(cell: Cell, layout: Layout) -> dict[object, str]:
    """A cell's paragraphs, by what each is of: its short answer, unless that only repeats a quote, then its quotes."""
    subject, answer = escape(cell.subject), line(cell.answer)
    repeats = backing(cell) and cell.status != "conflict" and not excerpt(cell)
    said = [escape(answer), _mark(cell)][bool(repeats) :]
    status = "" if cell.status == "found" else f": {STATUS[cell.status].lower()}"
    parts: dict[object, str] = {}
    if any(said) or status or layout.remarks(cell):
        head = " ".join(filter(None, [f"**{subject}{status}.**", *said]))
        parts["answer"] = "\\\n".join([head, *map(escape, layout.remarks(cell))])
    for evidence in cell.evidence:
        columns = f" (columns: {escape(evidence.columns)})" if evidence.columns else ""
        quote = f"> **{subject}** “{quotation(evidence)}”{columns} — *{escape(layout.citation(evidence, cell))}*"
        parts[evidence.source, evidence.page, evidence.quote] = quote
    return parts
