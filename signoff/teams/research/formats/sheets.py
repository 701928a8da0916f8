"""CSV and XLSX, in which no text can become a formula."""

import csv
import io
from collections.abc import Sequence

from signoff.state.documents import Evidence
from signoff.teams.research.formats.layout import STATUS, Layout, backing, excerpt, line, mark
from signoff.teams.research.state import Cell, Findings

Row = Sequence[str | int]


def to_csv(findings: Findings) -> bytes:
    """One row a cell, with its best quote. The BOM is what makes Excel read UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in _cells(findings))
    return text.getvalue().encode("utf-8-sig")


def to_xlsx(findings: Findings) -> bytes:
    from signoff.teams.research.formats.workbook import write  # openpyxl is slow to import

    layout = Layout(findings)
    sheets = {"Cells": _cells(findings), "Evidence": _evidence(findings, layout), "About": _about(findings, layout)}
    columns, rows = layout.table()
    grid: list[Row] = [["", *columns], *([name, *map(_entry, cells)] for name, cells in rows)]
    return write({"Grid": grid, **sheets} if columns else sheets, line(findings.title))


def _cells(findings: Findings) -> list[Row]:
    rows: list[Row] = [["subject", "question", "status", "answer", "quote", "source", "page", "more evidence", "notes"]]
    layout = Layout(findings)
    for cell in findings.cells:
        best = backing(cell)
        others = (item for item in cell.evidence if item is not best)
        more = "\n".join(f"“{line(item.quote)}” — {layout.citation(item, cell)}" for item in others)
        by_hand = f"{text[0].upper()}{text[1:]}." if (text := mark(cell)) and not cell.outdated_review else ""
        notes = line(" ".join([*layout.remarks(cell), by_hand or findings.method]))
        quote = _quote(best, layout) if best else ["", "", ""]
        rows.append([line(cell.subject), line(cell.question), cell.status, line(cell.answer), *quote, more, notes])
    return rows


def _evidence(findings: Findings, layout: Layout) -> list[Row]:
    rows: list[Row] = [["subject", "question", "quote", "source", "page", "date", "version", "repeated in"]]
    for cell in findings.cells:
        for item in cell.evidence:
            edition, copies = [str(item.date or ""), item.version or ""], "\n".join(map(layout.name, item.copies))
            rows.append([cell.subject, cell.question, *_quote(item, layout), *edition, copies])
    return rows


def _about(findings: Findings, layout: Layout) -> list[Row]:
    rows: list[Row] = [["title", findings.title], ["method", findings.method]]
    rows += [["summary", f"{s.text} ({layout.basis(s)})"] for s in findings.summary]
    rows += [["convention", convention] for convention in findings.conventions]
    return rows + [["not used", layout.short(source.problem)] for source in findings.sources if source.problem]


def _quote(evidence: Evidence, layout: Layout) -> Row:
    return [line(evidence.quote), layout.name(evidence.source) + " (read by OCR)" * evidence.ocr, evidence.page or ""]


def _entry(cell: Cell | None) -> str:
    if cell is None:
        return ""
    text = ": ".join(filter(None, [STATUS[cell.status] if cell.status != "found" else "", line(cell.answer)]))
    below = [mark(cell) and f"({mark(cell)})", excerpt(cell) and f"“{excerpt(cell)}”"]
    return "\n".join([text, *filter(None, below)])


def _inert(value: str | int) -> str | int:
    return f"'{value}" if str(value).startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else value
