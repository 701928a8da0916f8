"""Rows as an XLSX file."""

import datetime
import io
import re
from collections.abc import Mapping, Sequence
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.writer.excel import ExcelWriter

Rows = Sequence[Sequence[str | int]]
_WRAPPED = Alignment(wrap_text=True, vertical="top")
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_WIDTHS = {"subject": 22, "question": 44, "status": 11, "page": 7, "date": 12, "version": 9, "title": 14}


def write(sheets: Mapping[str, Rows], title: str) -> bytes:
    book = Workbook()
    book.remove(book.active)
    book.properties.title, book.properties.creator = _NOT_XML.sub("", title), "signoff"
    for name, rows in sheets.items():
        _add(book, name, rows)
    return _timeless(book)


def _add(book: Workbook, name: str, rows: Rows) -> None:
    sheet = book.create_sheet(name)
    sheet.freeze_panes = "B2"
    for y, row in enumerate(rows, 1):
        for x, value in enumerate(row, 1):
            cell = sheet.cell(y, x, _NOT_XML.sub("", value) if isinstance(value, str) else value)
            cell.alignment = _WRAPPED
            if isinstance(value, str):
                cell.data_type = "s"  # or "=1+1" would be a formula
    for head in sheet[1]:
        head.font, head.fill = Font(bold=True), PatternFill("solid", "EEF1F5")
        sheet.column_dimensions[head.column_letter].width = _WIDTHS.get(head.value, 50)


def _timeless(book: Workbook) -> bytes:
    """The file without the time of writing, since an approval is bound to its bytes."""
    book.properties.created = book.properties.modified = datetime.datetime(2000, 1, 1)
    dated, undated = io.BytesIO(), io.BytesIO()
    ExcelWriter(book, ZipFile(dated, "w")).save()
    with ZipFile(dated) as old, ZipFile(undated, "w") as new:
        for name in old.namelist():
            new.writestr(ZipInfo(name), old.read(name), ZIP_DEFLATED)
    return undated.getvalue()
