"""CSV and XLSX, in which no text can become a formula."""

import csv
import io
from collections.abc import Sequence

from signoff.state.documents import Evidence
from signoff.teams.research.formats.layout import STATUS, Layout, line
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
    sheets = {"Cells": _cells(findings), "Evidence": _evidence(findings), "About": _about(findings, layout)}
    columns, rows = layout.table()
    grid: list[Row] = [["", *columns], *([name, *map(_brief, cells)] for name, cells in rows)]
    return write({"Grid": grid, **sheets} if columns else sheets, line(findings.title))


def _cells(findings: Findings) -> list[Row]:
    rows: list[Row] = [["subject", "question", "status", "answer", "quote", "source", "page", "more evidence", "notes"]]
    layout = Layout(findings)
    for cell in findings.cells:
        best = _quote(cell.evidence[0]) if cell.evidence else ["", "", ""]
        more = "\n".join(f"“{line(item.quote)}” — {layout.citation(item)}" for item in cell.evidence[1:])
        notes = line(" ".join([*cell.notes, "Edited by hand." if cell.edited else findings.method]))
        rows.append([line(cell.subject), line(cell.question), cell.status, line(cell.answer), *best, more, notes])
    return rows


def _evidence(findings: Findings) -> list[Row]:
    head: Row = ["subject", "question", "quote", "source", "page", "date", "version", "repeated in"]
    rows: list[Row] = [
        [cell.subject, cell.question, *_quote(item), str(item.date or ""), item.version or "", "\n".join(item.copies)]
        for cell in findings.cells
        for item in cell.evidence
    ]
    return [head, *rows]


def _about(findings: Findings, layout: Layout) -> list[Row]:
    rows: list[Row] = [["title", findings.title], ["method", findings.method]]
    rows += [["summary", f"{s.text} ({layout.citations(s.evidence)})"] for s in findings.summary]
    rows += [["convention", convention] for convention in findings.conventions]
    return rows + [["not used", source.problem] for source in findings.sources if source.problem]


def _quote(evidence: Evidence) -> Row:
    return [line(evidence.quote), line(evidence.source) + " (read by OCR)" * evidence.ocr, evidence.page or ""]


def _brief(cell: Cell | None) -> str:
    if cell is None:
        return ""
    text = ": ".join(filter(None, [STATUS[cell.status] if cell.status != "found" else "", line(cell.answer)]))
    return f"{text} (edited)" if cell.edited else text


def _inert(value: str | int) -> str | int:
    return f"'{value}" if str(value).startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) else value
