"""Rows of text from CSV, TSV and workbooks, and the size check for every zipped Office file."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from signoff.state.errors import BadInput
from signoff.tools.text import decode

UNPACKED_LIMIT = 200_000_000
CELL_LIMIT = 10_000_000
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]{0,200}?\br="([A-Z]{1,3})(\d{1,9})"[^<>]{0,200}(?<!/)>')
_QUOTED_IN_FORMAT = re.compile(r'"[^"]*"|\\.')
_CURRENCY_IN_FORMAT = re.compile(r"(?<!\[)[$€£¥￥₹₩]|(?<=\[\$)[^\]-]+")

Rows = list[list[str]]


def read_sheets(data: bytes, name: str) -> dict[str, Rows]:
    """Each sheet's rows, blank ones included, by its name. Delimited text is one sheet with no name."""
    if not data.startswith((_ZIP, _OLE)):
        return {"": _delimited(decode(data, name), name)}
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        check_package(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        loaded = {title: book.get_sheet_by_name(title) for title in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BadInput(f"{name} is corrupt, or not a workbook ({error}). Save it again as XLSX or CSV.") from None
    corners = [sheet.end for sheet in loaded.values() if sheet.end]
    _check_cells(sum((row + 1) * (column + 1) for row, column in corners), name)
    sheets = {title: _rows(sheet) for title, sheet in loaded.items()}
    if b"xl/styles.xml" in data:
        with suppress(Exception):  # openpyxl refuses many a sound workbook, whose values stand without their units
            _add_units(sheets, data)
    return sheets


def _rows(sheet: Any) -> Rows:
    """A cell that is merged downward holds for each of its rows."""
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _add_units(sheets: dict[str, Rows], data: bytes) -> None:
    """A workbook stores 99.5% as 0.995 and $12 as 12. The sign is in the cell's format, which calamine leaves out."""
    from openpyxl import load_workbook

    with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)) as book:
        for title, rows in sheets.items():
            for cells in book[title].iter_rows(max_row=len(rows), max_col=len(rows[0])) if rows else []:
                for cell in cells:
                    if type(cell.value) in (int, float):
                        rows[cell.row - 1][cell.column - 1] = _with_unit(cell.value, cell.number_format)


def _with_unit(value: float, format: str) -> str:
    if "%" in format:
        return _text(value * 100 if "%" in _QUOTED_IN_FORMAT.sub("", format) else value) + "%"
    if sign := _CURRENCY_IN_FORMAT.search(format):
        return sign[0] + (f"{value:.2f}" if value % 1 and round(value, 2) == round(value, 9) else _text(value))
    return _text(value)


def check_package(data: bytes, name: str) -> None:
    """Refuse an Office file that is locked, or that would grow past the limits when opened."""
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise BadInput(f"{name} is password-protected. Save a copy without the password.")
        return
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        if sum(member.file_size for member in package.infolist()) > UNPACKED_LIMIT:
            raise BadInput(f"{name} is oversized: it unpacks to more than {UNPACKED_LIMIT / 1e6:g} MB. Split it.")
        sheets = (package.read(member) for member in package.namelist() if "worksheets/" in member)
        _check_cells(sum(map(_area, sheets)), name)


def _check_cells(count: int, name: str) -> None:
    if count > CELL_LIMIT:
        raise BadInput(f"{name} is oversized: it spans more than {CELL_LIMIT:,} cells. Delete stray far-off cells.")


def _area(sheet: bytes) -> int:
    """Measured before loading, since two cells in opposite corners make a tiny file and a vast table."""
    from openpyxl.utils import column_index_from_string

    width = height = 0
    for cell in _FILLED_CELL.finditer(sheet):
        width = max(width, column_index_from_string(cell[1].decode()))
        height = max(height, int(cell[2]))
    return width * height


def _delimited(text: str, name: str) -> Rows:
    """The delimiter is the one that gives the most rows of one width. `csv.Sniffer` is misled by a title or prose."""
    text = re.sub(r"\Asep=.\n", "\n", text)  # a hint for Excel

    def regularity(delimiter: str) -> tuple[int, int]:
        rows = islice(csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True), 200)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    try:
        reader = csv.reader(io.StringIO(text), delimiter=max("\t;,|", key=regularity), skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise BadInput(f"{name} is not a readable table ({error}). Look for a quote that is never closed.") from None


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).strip()
