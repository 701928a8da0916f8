"""The cells that a person sees in CSV, TSV and workbooks, and the size check for every zipped Office file.

Calamine reads the values of XLSX and XLS. It leaves out formats, hidden rows and fonts, which are laid over them here.
"""

import csv
import datetime
import io
import posixpath
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice, pairwise
from typing import Any

from lxml import etree

from signoff.state.documents import Heading, Page
from signoff.state.errors import BadInput
from signoff.tools.documents.content import (
    Content,
    Look,
    Merge,
    Rows,
    check_cells,
    comment,
    is_figure,
    join_runs,
    table_text,
)
from signoff.tools.documents.number_formats import format_number, format_time
from signoff.tools.text import decode

UNPACKED_LIMIT = 200_000_000
ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]{0,200}?\br="([A-Z]{1,3})(\d{1,9})"[^<>]{0,200}(?<!/)>')
_ACCOUNTING = '"$"#,##0.00;"$"(#,##0.00);"$"-'
_ON = ("1", "true")


@dataclass
class Sheet:
    rows: list[list[Any]]
    merges: list[Merge] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    comments: list[tuple[int, int, str | None, str]] = field(default_factory=list)
    """The row, column, author and text of each."""
    uncalculated: int = 0
    """Formulas that were saved with no result, as programs other than spreadsheets save them."""

    def show(self, y: int, x: int, format: str, runs: list[tuple[str, Look]] | None, look: Look) -> None:
        """Replace a cell's value by what its number format and its fonts make of it."""
        if y < len(self.rows) and x < len(row := self.rows[y]):
            if runs or look == "unseen":
                row[x] = join_runs(runs or [])
            elif type(row[x]) in (int, float) and format != "General":
                row[x] = format_number(row[x], format)
            elif isinstance(row[x], datetime.date | datetime.timedelta):
                row[x] = format_time(row[x], format) or row[x]

    def visible(self) -> tuple[Rows, list[Merge]]:
        ys = [y for y in range(len(self.rows)) if y not in self.hidden_rows]
        xs = [x for x in range(max(map(len, self.rows), default=0)) if x not in self.hidden_columns]
        rows = [[_text(self.rows[y][x]) for x in xs if x < len(self.rows[y])] for y in ys]
        merges = []
        for top, left, bottom, right in self.merges:
            y, x = bisect_left(ys, top), bisect_left(xs, left)
            merge = Merge(y, x, bisect_right(ys, bottom) - 1, bisect_right(xs, right) - 1)
            if y <= merge.bottom and x <= merge.right and x < len(rows[y]):
                rows[y][x] = _text(self.rows[top][left])  # its own first row or column may be hidden
                merges.append(merge)
        return rows, merges


def read_table(data: bytes, name: str) -> Content:
    pages, sheets = [], _load(data, name)
    for title, sheet in sheets.items():
        rows, merges = sheet.visible()
        blocks = []
        for low, high in pairwise([0, *_table_starts(rows), len(rows)]):
            inside = [Merge(m.top - low, m.left, m.bottom - low, m.right) for m in merges if low <= m.top < high]
            blocks.append(table_text(rows[low:high], inside))
        for y, x, author, text in sheet.comments:
            if y not in sheet.hidden_rows and x not in sheet.hidden_columns:
                cells = [_text(row[at]) for row in sheet.rows[y : y + 1] for at in sorted({0, x}) if at < len(row)]
                blocks.append(comment(author, text, " ".join(cells)))
        headings = (Heading(text=title, level=1, start=0),) if title else ()
        pages.append(Page(text="\n\n".join(filter(None, blocks)), headings=headings))
    if count := sum(sheet.uncalculated for sheet in sheets.values()):
        why = f"{name} has no result for {count} of its formulas. Open it in a spreadsheet and save it again."
        return Content(pages, unread=(why,))
    return Content(pages)


def _table_starts(rows: Rows) -> Iterator[int]:
    """A sheet's next table starts where a blank row parts rows of figures from a head with figures under it."""
    figures = [any(map(is_figure, row)) for row in rows]
    filled = [y for y, row in enumerate(rows) if any(row)]
    for at, (above, y) in enumerate(pairwise(filled), 1):
        if y > above + 1 and figures[above] and not figures[y]:
            head = next((each for each in filled[at : at + 3] if sum(map(bool, rows[each])) > 1), None)
            if head is not None and not figures[head] and any(figures[head + 1 : head + 2]):
                yield y


def read_sheets(data: bytes, name: str) -> dict[str, Rows]:
    """Each sheet's rows, blank ones included, by its name. A cell that is merged downward holds for each row."""
    sheets = {}
    for title, sheet in _load(data, name).items():
        sheets[title], merges = sheet.visible()
        for top, left, bottom, _ in merges:
            for row in sheets[title][top + 1 : bottom + 1]:
                row[left : left + 1] = sheets[title][top][left : left + 1]
    return sheets


def _load(data: bytes, name: str) -> dict[str, Sheet]:
    """The sheets that are not hidden. Delimited text is one sheet with no name."""
    if not data.startswith((ZIP, OLE)):
        return {"": Sheet(_delimited(decode(data, name), name))}
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    from xlrd import XLRDError

    try:
        check_package(data, name)
        package = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP) else None
        if package and "content.xml" in package.namelist():
            return dict(_OpenSheets(package, name).sheets())
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        loaded = {title: book.get_sheet_by_name(title, load_merged_cells=True) for title in titles}
        check_cells(sum((each.end[0] + 1) * (each.end[1] + 1) for each in loaded.values() if each.end), name)
        sheets = {
            title: Sheet(
                each.to_python(skip_empty_area=False), [Merge(*a, *b) for a, b in each.merged_cell_ranges or []]
            )
            for title, each in loaded.items()
        }
        _style_xlsx(sheets, package) if package else _style_xls(sheets, data)
    except (CalamineError, XLRDError, zipfile.BadZipFile, etree.XMLSyntaxError, LookupError, ValueError) as error:
        raise BadInput(f"{name} is corrupt, or not a workbook ({error}). Save it again as XLSX or CSV.") from None
    return sheets


def _xml(package: zipfile.ZipFile, path: str) -> Any:
    """A part of the package, or an empty element if it has no such part."""
    with suppress(KeyError):
        return etree.fromstring(package.read(path), etree.XMLParser(resolve_entities=False, remove_comments=True))
    return etree.Element("absent")


def _links(package: zipfile.ZipFile, path: str) -> dict[str, str]:
    """The parts that a part links to, by the link's id and by its kind."""
    folder, file = posixpath.split(path)
    return {
        key: posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in _xml(package, f"{folder}/_rels/{file}.rels")
        for key in (link.get("Id"), link.get("Type").rpartition("/")[2])
    }


def _attribute(element: Any, name: str, default: str = "") -> str:
    """An attribute in any namespace."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), default)


def _column(reference: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, filter(str.isalpha, reference), 0) - 1


def _style_xlsx(sheets: dict[str, Sheet], package: zipfile.ZipFile) -> None:
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    def look_of(font: Any) -> Look:
        if any(strike.get("val", "1") in _ON for strike in font.iterchildren("{*}strike")):
            return "unseen"
        return "plain" if font.find("{*}vertAlign[@val='superscript']") is None else "raised"

    def runs_of(text: Any, look: Look) -> list[tuple[str, Look]]:
        runs = text.iterchildren("{*}r")
        return [(run.findtext("{*}t") or "", next(map(look_of, run.iterchildren("{*}rPr")), look)) for run in runs]

    links = _links(package, "xl/workbook.xml")
    styles, strings = (_xml(package, links.get(kind, "")) for kind in ("styles", "sharedStrings"))
    codes = BUILTIN_FORMATS | {44: _ACCOUNTING}  # which openpyxl lists without its semicolons
    codes |= {int(f.get("numFmtId")): f.get("formatCode") for f in styles.iterfind("{*}numFmts/*")}
    fonts = dict(enumerate(map(look_of, styles.iterfind("{*}fonts/*"))))
    looks: dict[str, tuple[str, Look]] = {
        str(at): (codes.get(int(each.get("numFmtId", 0)), "General"), fonts.get(int(each.get("fontId", 0)), "plain"))
        for at, each in enumerate(styles.iterfind("{*}cellXfs/*"))
    }
    rich = {str(at): text for at, text in enumerate(strings) if text.find("{*}r") is not None}
    for entry in _xml(package, "xl/workbook.xml").iter("{*}sheet"):
        if (sheet := sheets.get(entry.get("name"))) is None:
            continue
        path, y = links[_attribute(entry, "id")], -1
        for _, item in etree.iterparse(package.open(path), tag=("{*}col", "{*}row"), resolve_entities=False):
            is_hidden = item.get("hidden") in _ON
            if item.tag.endswith("col"):
                columns = range(int(item.get("min")) - 1, min(int(item.get("max")), 16384))
                sheet.hidden_columns.update(columns if is_hidden else ())
                continue
            y, x = int(item.get("r", y + 2)) - 1, -1
            sheet.hidden_rows.update([y] * is_hidden)
            for cell in item.iterchildren("{*}c"):
                x = _column(cell.get("r")) if cell.get("r") else x + 1
                format, look = looks.get(cell.get("s", "0"), ("General", "plain"))
                text = rich.get(cell.findtext("{*}v")) if cell.get("t") == "s" else cell.find("{*}is")
                if cell.find("{*}f") is not None and cell.get("t") != "str" and not cell.findtext("{*}v"):
                    sheet.uncalculated += not is_hidden
                sheet.show(y, x, format, None if text is None else runs_of(text, look), look)
            item.clear()
        for note in _xml(package, _links(package, path).get("comments", "")).iter("{*}comment"):
            row, words = int(re.sub(r"\D", "", note.get("ref"))) - 1, "".join(note.itertext("{*}t"))
            sheet.comments.append((row, _column(note.get("ref")), None, words))


def _style_xls(sheets: dict[str, Sheet], data: bytes) -> None:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=data, formatting_info=True, logfile=io.StringIO(), ignore_workbook_corruption=True
    )
    fonts: list[Look] = [
        "unseen" if f.struck_out else "raised" if f.escapement == 1 else "plain" for f in book.font_list
    ]
    for source in book.sheets():
        if (sheet := sheets.get(source.name)) is None:
            continue
        sheet.hidden_rows = {y for y, row in source.rowinfo_map.items() if row.hidden}
        sheet.hidden_columns = {x for x, column in source.colinfo_map.items() if column.hidden}
        sheet.comments = [(y, x, None, note.text) for (y, x), note in source.cell_note_map.items()]
        for y in range(source.nrows):
            for x, cell in enumerate(source.row(y)):
                style, runs = book.xf_list[cell.xf_index], None
                if changes := source.rich_text_runlist_map.get((y, x)):
                    cuts = pairwise([(0, style.font_index), *changes, (None, 0)])
                    runs = [(cell.value[start:end], fonts[font]) for (start, font), (end, _) in cuts]
                format = getattr(book.format_map.get(style.format_key), "format_str", None) or "General"
                sheet.show(y, x, format, runs, fonts[style.font_index])


class _OpenSheets:
    """An ODS file, which stores each cell's text as it is shown."""

    def __init__(self, package: zipfile.ZipFile, name: str) -> None:
        self.root, self.name, self.cells = _xml(package, "content.xml"), name, 0
        self.looks: dict[str, Look] = {}
        for style in [*_xml(package, "styles.xml").iter("{*}style"), *self.root.iter("{*}style")]:
            look = self.looks.get(_attribute(style, "parent-style-name"), "plain")
            for each in style:
                if (
                    _attribute(each, "display") == "false"
                    or _attribute(each, "text-line-through-style", "none") != "none"
                ):
                    look = "unseen"
                elif re.match("super|[1-9]", _attribute(each, "text-position")):
                    look = "raised"
            self.looks[_attribute(style, "name")] = look

    def sheets(self) -> Iterator[tuple[str, Sheet]]:
        for table in self.root.iter("{*}table"):
            if self._look(table, "plain") != "unseen":
                yield _attribute(table, "name"), self._sheet(table)

    def _look(self, element: Any, default: Look) -> Look:
        return self.looks.get(_attribute(element, "style-name"), default)

    def _sheet(self, table: Any) -> Sheet:
        sheet, width = Sheet([]), 0
        for x, count, column in _repeated(table.iter("{*}table-column"), "columns"):
            if _attribute(column, "visibility", "visible") != "visible":
                sheet.hidden_columns.update(range(x, min(x + count, 16384)))
        for y, height, row in _repeated(table.iter("{*}table-row"), "rows"):
            cells: list[str] = []
            for x, count, cell in _repeated(row, "columns"):
                look = self._look(cell, "plain")
                texts = [join_runs(self._runs(each, look)) for each in cell.iterchildren("{*}p")]
                if text := " ".join(texts) if texts else _attribute(cell, "value") or _attribute(cell, "date-value"):
                    width = max(width, x + count)
                    check_cells(self.cells + (y + height) * width, self.name)
                    cells += [""] * (x - len(cells)) + [text] * count
                    down, across = (int(_attribute(cell, f"number-{way}-spanned", "1")) for way in ("rows", "columns"))
                    sheet.merges += [Merge(y, x, y + down - 1, x + across - 1)] * (down + across > 2)
                for note in cell.iterchildren("{*}annotation"):
                    words = " ".join("".join(each.itertext()) for each in note.iter("{*}p"))
                    sheet.comments.append((y, x, note.findtext("{*}creator"), words))
            if cells:
                sheet.rows += [[]] * (y - len(sheet.rows)) + [cells] * height
                if _attribute(row, "visibility", "visible") != "visible":
                    sheet.hidden_rows.update(range(y, y + height))
        self.cells += len(sheet.rows) * width
        sheet.rows = [row + [""] * (width - len(row)) for row in sheet.rows]
        return sheet

    def _runs(self, element: Any, look: Look) -> Iterator[tuple[str, Look]]:
        yield element.text or " " * element.tag.endswith(("}s", "}tab", "}line-break")), look
        for child in element.iterchildren("{*}*"):
            yield from self._runs(child, self._look(child, look))
            yield child.tail or "", look


def _repeated(elements: Any, way: str) -> Iterator[tuple[int, int, Any]]:
    """Each of an ODS file's rows, columns or cells, after its position and how often it is repeated."""
    position = 0
    for element in elements:
        yield position, (count := int(_attribute(element, f"number-{way}-repeated", "1"))), element
        position += count


def check_package(data: bytes, name: str) -> None:
    """Refuse an Office file that is locked, or that would grow past the limits when opened."""
    if data.startswith(OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise BadInput(f"{name} is password-protected. Save a copy without the password.")
        return
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        if sum(member.file_size for member in package.infolist()) > UNPACKED_LIMIT:
            raise BadInput(f"{name} is oversized: it unpacks to more than {UNPACKED_LIMIT / 1e6:g} MB. Split it.")
        sheets = (package.read(member) for member in package.namelist() if "worksheets/" in member)
        check_cells(sum(map(_area, sheets)), name)


def _area(sheet: bytes) -> int:
    """Measured before loading, since two cells in opposite corners make a tiny file and a vast table."""
    width = height = 0
    for cell in _FILLED_CELL.finditer(sheet):
        width = max(width, _column(cell[1].decode()) + 1)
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
