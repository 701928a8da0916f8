"""Rows as an XLSX file."""

import datetime
import io
from collections.abc import Mapping, Sequence
from zipfile import ZipFile

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.writer.excel import ExcelWriter

from signoff.teams.research.formats.layout import HEAD_FILL, TONES
from signoff.teams.research.formats.package import timeless, xml_text

Rows = Sequence[Sequence[str | int]]
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_WIDTHS = {"subject": 22, "question": 44, "status": 11, "page": 7, "date": 12, "version": 9, "title": 14}


def write(sheets: Mapping[str, Rows], title: str) -> bytes:
    book = Workbook()
    book.remove(book.active)
    book.properties.title, book.properties.creator = xml_text(title), "signoff"
    for name, rows in sheets.items():
        _add(book, name, rows)
    book.properties.created = book.properties.modified = datetime.datetime(2000, 1, 1)
    ExcelWriter(book, ZipFile(file := io.BytesIO(), "w")).save()
    return timeless(file)


def _add(book: Workbook, name: str, rows: Rows) -> None:
    sheet = book.create_sheet(name)
    sheet.freeze_panes = "B2"
    for y, row in enumerate(rows, 1):
        for x, value in enumerate(row, 1):
            cell = sheet.cell(y, x, xml_text(value) if isinstance(value, str) else value)
            cell.alignment = _WRAPPED
            if isinstance(value, str):
                cell.data_type = "s"  # or "=1+1" would be a formula
                label = value.partition("\n")[0].partition(":")[0] if name == "Grid" else value.capitalize()
                if label in TONES and (name == "Grid" or rows[0][x - 1] == "status"):
                    cell.font, cell.fill = Font(color=TONES[label][0]), PatternFill("solid", TONES[label][1])
    for head in sheet[1]:
        head.font, head.fill = Font(bold=True), PatternFill("solid", HEAD_FILL)
        sheet.column_dimensions[head.column_letter].width = _WIDTHS.get(head.value, 50)
