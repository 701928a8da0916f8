"""PowerPoint files: a page for each slide that is shown, with its tables, its charts' data and its notes."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pptx
from lxml import etree

from signoff.tools.documents.content import Block, Content, Look, Merge, join_runs, line, numeral, page_of, table_text
from signoff.tools.documents.number_formats import format_number
from signoff.tools.documents.ocr import read_pictures
from signoff.tools.documents.sheets import check_package

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_ON = ("1", "true")
_LEVEL = 100_000
"""Shapes whose tops are within this many EMU, about 3 mm, stand in one row."""
_OPENS_FIGURE = "0123456789$€£¥+-−~<>"
_NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}


def read_pptx(data: bytes, name: str) -> Content:
    check_package(data, name)
    deck = pptx.Presentation(io.BytesIO(data))
    pages = []
    for number, slide in enumerate(deck.slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        blocks = list(_shapes(slide.shapes, slide.shapes.title))
        has_body = any(text.strip() for text, level in blocks if not level)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
            blocks += [(f"Speaker notes: {text}", 0) for text in _paragraphs(notes.element)]
        pages.append(page_of(blocks, number))
        pictures = []
        for shape in slide.shapes:
            with suppress(AttributeError, ValueError, TypeError):  # no picture, or a linked one
                if shape.width > (deck.slide_width or 0) / 3 and not _is_hidden(shape):
                    pictures.append(shape.image.blob)
        scans = read_pictures(pictures, name, is_alone=not has_body)
        pages += [scan.model_copy(update={"number": number}) for scan in scans]
    saved = deck.core_properties.modified
    return Content(pages, deck.core_properties.title, saved.date() if saved else None)


def _shapes(shapes: Any, title: Any = None) -> Iterator[Block]:
    """The title, then the rest from the top. Shapes are stored in the order that they were drawn."""
    shown = [shape for shape in shapes if not _is_hidden(shape) and (not shape.has_text_frame or _words(shape))]
    if title in shown:
        shown.remove(title)
        yield _words(title), 1
    for shape, *below in _stacks(shown):
        if below and all(len(each.text_frame.paragraphs) == 1 for each in (shape, *below)):
            yield ": ".join(sorted(map(_words, (shape, *below)), key=lambda text: text[0] in _OPENS_FIGURE)), 0
        elif below:
            yield "\n".join(text for each in (shape, *below) for text in _paragraphs(each.element)), 0
        elif hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield _table(shape.element), 0
        elif getattr(shape, "has_chart", False):
            yield from _chart(etree.fromstring(shape.chart.part.blob, etree.XMLParser(resolve_entities=False)))
        else:
            yield from ((text, 0) for text in _paragraphs(shape.element))
            for id in shape.element.xpath(".//@r:dm"):  # SmartArt keeps its text in a part of its own
                diagram = etree.fromstring(shape.part.related_part(id).blob, etree.XMLParser(resolve_entities=False))
                yield from ((text, 0) for text in _paragraphs(diagram))


def _is_hidden(shape: Any) -> bool:
    return bool(shape.element.xpath("./*/p:cNvPr[@hidden='1' or @hidden='true']"))


def _words(shape: Any) -> str:
    return line(" ".join(_paragraphs(shape.element)))


def _stacks(shapes: list[Any]) -> Iterator[tuple[Any, ...]]:
    """The shapes row by row. Two rows that line up, such as figures over their captions, go column by column."""
    rows: list[list[Any]] = []
    for shape in sorted(shapes, key=lambda shape: shape.top or 0):
        if not rows or (shape.top or 0) - (rows[-1][0].top or 0) > _LEVEL:
            rows.append([])
        rows[-1].append(shape)
    rows = [sorted(row, key=lambda shape: shape.left or 0) for row in rows]
    while rows:
        row = rows.pop(0)
        yield from zip(row, rows.pop(0), strict=True) if rows and _are_columns(row, rows[0]) else zip(row)


def _are_columns(upper: list[Any], lower: list[Any]) -> bool:
    """One row names what the other holds. If both hold figures, or neither does, each may be a row of a table."""
    if not 1 < len(upper) == len(lower) or not all(shape.has_text_frame and shape.width for shape in upper + lower):
        return False
    if not all(a.left < b.left + b.width / 2 < a.left + a.width for a, b in zip(upper, lower, strict=True)):
        return False
    figures = [{_words(shape)[0] in _OPENS_FIGURE for shape in row} for row in (upper, lower)]
    lines = [max(len(shape.text_frame.paragraphs) for shape in row) for row in (upper, lower)]
    return figures in ([{True}, {False}], [{False}, {True}]) or lines[0] == 1 < lines[1]


def _paragraphs(element: Any) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for paragraph in element.iter(f"{_A}p"):
        runs = paragraph.iterchildren(f"{_A}r", f"{_A}fld", f"{_A}br")
        text = join_runs((" " if run.tag == f"{_A}br" else run.findtext(f"{_A}t") or "", _look(run)) for run in runs)
        if text.strip() and (listed := paragraph.find(f"{_A}pPr/{_A}buAutoNum")) is not None:
            depth, kind = listed.getparent().get("lvl", "0"), listed.get("type", "")
            counts = Counter({at: count for at, count in counts.items() if at <= depth}) + Counter([depth])
            label = numeral(int(listed.get("startAt", 1)) + counts[depth] - 1, _NUMERALS.get(kind[:7], "decimal"))
            text = f"{'(' * ('ParenBoth' in kind)}{label}{')' if 'Paren' in kind else '.'} {text}"
        if text.strip():
            yield text


def _look(run: Any) -> Look:
    settings = next((dict(each.attrib) for each in run.iterchildren(f"{_A}rPr")), {})
    if settings.get("strike", "noStrike") != "noStrike":
        return "unseen"
    return "raised" if float(settings.get("baseline", "0").rstrip("%")) > 0 else "plain"


def _table(frame: Any) -> str:
    cells = [row.findall(f"{_A}tc") for row in frame.iter(f"{_A}tr")]
    merges = [
        Merge(y, x, y + int(cell.get("rowSpan", 1)) - 1, x + int(cell.get("gridSpan", 1)) - 1)
        for y, row in enumerate(cells)
        for x, cell in enumerate(row)
        if cell.get("hMerge") not in _ON and cell.get("vMerge") not in _ON
    ]
    return table_text([[" ".join(_paragraphs(cell)) for cell in row] for row in cells], merges)


def _chart(chart: Any) -> Iterator[Block]:
    """Its titles, then its data as a table: a row for each category, and a column for each series."""
    yield from ((text, 0) for text in _paragraphs(chart))
    head, rows = [""], dict[str, list[str]]()
    for series in chart.iter("{*}ser"):
        points = (point for tag in ("cat", "xVal") for point in series.iterfind(f"{{*}}{tag}//{{*}}pt"))
        names = {point.get("idx"): point.findtext("{*}v") for point in reversed(list(points))}
        format = series.findtext("{*}val//{*}formatCode") or "General"
        for point in [*series.iterfind("{*}val//{*}pt"), *series.iterfind("{*}yVal//{*}pt")]:
            row = rows.setdefault(point.get("idx"), [names.get(point.get("idx")) or ""])
            with suppress(ValueError):  # such as #N/A
                row += [*[""] * (len(head) - len(row)), format_number(float(point.findtext("{*}v")), format)]
        head.append(series.findtext("{*}tx//{*}v") or "")
    yield table_text([head, *rows.values()]), 0
