"""PDF pages as a person sees them.

PDFium gives a page's characters in the order that they are stored. Asking it where each one stands would take several
times as long as that, so a few are probed, and the rest only where those show something to put right.
"""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from signoff.state.documents import Heading, Page
from signoff.state.errors import BadInput
from signoff.tools.documents import ocr
from signoff.tools.documents.content import Block, Content, comment, iso_date, line, raised
from signoff.tools.documents.printed import Piece, count_words, reading_order, with_tables
from signoff.tools.documents.symbols import PRIVATE, in_font

PAGE_LIMIT = 5000
_OBJECT_LIMIT = 1500
"""A page that is drawn in more pieces is not searched for lines that strike text out."""
_STAMP = 300
"""The most characters that a scanner or a signing service adds to the image of a page."""
_SPARSE, _PICTURE_SHARE = 1500, 0.15
"""A page with fewer characters is searched for a picture that covers this much of it and looks like print."""
_LINE = re.compile(r"[^\s\ufffe][^\r\n\ufffe]*\ufffe?")
_MAY_BE_RAISED = re.compile(r"\d(?:[a-z]\b|(?!\d|[,.]\d))|\([a-z](?=\))")
_MAY_OPEN_RAISED = re.compile(r"[-+−–]?\d|\(|[a-z]\b")
_SPACE = re.compile(r"(?<=\S) +(?=\S)")
_LONGEST_MARK = 12


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def height(self) -> float:
        return self.top - self.bottom


class Line(NamedTuple):
    start: int
    end: int
    x: float
    y: float
    """Of the baseline."""


def read_pdf(data: bytes, name: str) -> Content:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise BadInput(f"{name} is password-protected. Save a copy without the password.") from None
        raise
    with closing(pdf):
        if len(pdf) > PAGE_LIMIT:
            raise BadInput(f"{name} is oversized: it has more than {PAGE_LIMIT:,} pages. Split it.")
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise BadInput(f"{name} is an XFA form, which only Adobe Reader shows. Print it to PDF from there.")
        pdf.init_forms()
        texts, scans, recognised, illegible = [], dict[int, Box | None](), set(), []
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                layer = TextLayer(page)
                texts.append(layer.read())
                if len(texts[-1].strip()) < _STAMP and _is_scan(page, texts[-1]):
                    scans[index] = None
                elif layer.is_invisible():
                    recognised.add(index)
                elif len(texts[-1]) < _SPARSE and (area := _printed_picture(layer)):
                    scans[index] = area
        for done, (index, area) in enumerate(scans.items()):
            ocr.report(done, len(scans), name)
            with closing(pdf[index]) as page:
                text = ocr.recognise(_image(page, ocr.SIDE, area), is_aside=area is not None)
            if area:
                texts[index] += f"\n\n{text}" if text else ""
                recognised.update([index] if text else [])
            elif text is None:
                illegible.append(index + 1)
            elif len("".join(text.split())) > 1.1 * len("".join(texts[index].split())):
                texts[index] = text
                recognised.add(index)
        if scans:
            ocr.report(len(scans), len(scans), name)
        marks = _bookmarks(pdf)
        pages = [
            Page(number=index + 1, text=text, headings=_placed(marks.get(index, []), text), ocr=index in recognised)
            for index, text in enumerate(texts)
        ]
        created = iso_date(pdf.get_metadata_value("CreationDate").removeprefix("D:")[:8])
        return Content(with_tables(pages), pdf.get_metadata_value("Title"), created, tuple(illegible))


def _is_scan(page: Any, text: str) -> bool:
    """Whether a page with little text is mostly an image, or has its letters drawn as shapes."""
    area, paths = 0.0, 0
    for item in page.get_objects():
        paths += item.type == raw.FPDF_PAGEOBJ_PATH
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            while item.container:
                item = item.container
            left, bottom, right, top = item.get_bounds()
            area += (right - left) * (top - bottom)
    share = area / (page.get_width() * page.get_height())
    return bool(share > 0.6 or (len(text.strip()) < 40 and share > 0.05) or (paths > 20 and not text.strip()))


def _printed_picture(layer: "TextLayer") -> Box | None:
    """Where a scan or a screenshot was pasted among a page's text. A background has that text on top of it."""
    page, handle, edges = layer.page, layer.page.raw, [ctypes.c_float() for _ in range(4)]
    for index in range(0 if page.get_rotation() else min(raw.FPDFPage_CountObjects(handle), _OBJECT_LIMIT)):
        if raw.FPDFPageObj_GetType(item := raw.FPDFPage_GetObject(handle, index)) != raw.FPDF_PAGEOBJ_IMAGE:
            continue
        raw.FPDFPageObj_GetBounds(item, *edges)
        area = Box(*(edge.value for edge in edges))
        is_large = (area.right - area.left) * area.height > _PICTURE_SHARE * page.get_width() * page.get_height()
        is_bare = is_large and not any(_holds(area, layer.box(each.start)) for each in layer.lines)
        if is_bare and ocr.looks_printed(_image(page, 900, area)):
            return area
    return None


def _image(page: Any, side: int, area: Box | None) -> Any:
    """The page, or an area of it, at the scale that gives the page's longer side so many pixels."""
    scale, (left, _, _, top) = side / max(page.get_size()), page.get_bbox()
    image = page.render(scale=scale).to_pil()
    if area is None:
        return image
    edges = (area.left - left, top - area.top, area.right - left, top - area.bottom)
    return image.crop([min(max(edge * scale, 0), most) for edge, most in zip(edges, image.size * 2, strict=True)])


def _bookmarks(pdf: Any) -> dict[int, list[Block]]:
    by_page: dict[int, list[Block]] = {}
    for mark in pdf.get_toc():
        if (target := mark.get_dest()) and (title := mark.get_title().strip()):
            by_page.setdefault(target.get_index(), []).append((title, mark.level + 1))
    return by_page


def _placed(bookmarks: list[Block], text: str) -> tuple[Heading, ...]:
    """A bookmark's section starts where the page has its words, or else at the top."""
    headings = [Heading(text=title, level=level, start=max(text.find(title), 0)) for title, level in bookmarks]
    return tuple(sorted(headings, key=lambda heading: heading.start))


class TextLayer:
    """One page's characters. Corrections replace items of `shown`, so PDFium's indexes stay valid throughout."""

    def __init__(self, page: Any) -> None:
        self.page, self.textpage = page, page.get_textpage()
        self.handle, count = self.textpage.raw, self.textpage.count_chars()
        self.text: str = self.textpage.get_text_range()
        if len(self.text) != count:  # it leaves out control characters, and joins surrogate pairs
            codes = (raw.FPDFText_GetUnicode(self.handle, at) for at in range(count))
            self.text = "".join("\ufffe" if code == 2 else chr(min(code, 0x10FFFF)) for code in codes)
        self.shown = list(self.text)
        self._x, self._y, self._box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        self.lines = [Line(*found.span(), *self.origin(found.start())) for found in _LINE.finditer(self.text)]

    def read(self) -> str:
        self._show_symbols()
        self._raise_marks()
        self._drop_struck()
        comments = list(self._annotations()) if raw.FPDFPage_GetAnnotCount(self.page) else []
        self._place_late_values()
        text = "\n".join(reading_order(self._pieces())) if self._may_have_columns() else "".join(self.shown)
        text = re.sub(r"\r\n?", "\n", "\n".join([text, *filter(None, comments)]))
        text = re.sub("\ufffe\n?", "-", text)  # which PDFium writes for a hyphen at the end of a line
        return re.sub("[\0-\x08]", "", text).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")

    def origin(self, at: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self.handle, at, self._x, self._y)
        return self._x.value, self._y.value

    def box(self, at: int) -> Box:
        """As tall as the character's font, whatever its shape."""
        raw.FPDFText_GetLooseCharBox(self.handle, at, box := self._box)
        return Box(box.left, box.bottom, box.right, box.top)

    @cached_property
    def boxes(self) -> dict[int, Box]:
        return {at: self.box(at) for at, character in enumerate(self.text) if not character.isspace()}

    def is_invisible(self) -> bool:
        """Whether the text is the unseen layer that another program's OCR laid over a scan."""
        item = self.lines and raw.FPDFText_GetTextObject(self.handle, self.lines[len(self.lines) // 2].start)
        return bool(item) and raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE

    def _show_symbols(self) -> None:
        for found in PRIVATE.finditer(self.text):
            font = ctypes.create_string_buffer(128)
            raw.FPDFText_GetFontInfo(self.handle, found.start(), font, len(font), None)
            self.shown[found.start()] = in_font(found[0], font.value.decode("latin-1"))

    def _raise_marks(self) -> None:
        for start, end, _, y in self.lines:
            if _MAY_OPEN_RAISED.match(self.text, start) or end - start < 3:
                self._raise(start)
            for found in _MAY_BE_RAISED.finditer(self.text, start, end):
                if abs((baseline := self.origin(found.end() - 1)[1]) - y) > 1 and not self._raise(found.end() - 1):
                    y = baseline

    def _raise(self, at: int) -> bool:
        """Rewrite the run of characters around `at` if it is set smaller and higher than the text beside it."""
        text, box, y = self.text, self.box(at), self.origin(at)[1]
        beside = []
        for step in (-1, 1):
            places = range(at + step, min(max(at + step * _LONGEST_MARK, -1), len(text)), step)
            others = (each for each in places if not text[each].isspace() and abs(self.origin(each)[1] - y) > 0.5)
            beside.append(next(others, places.stop if places.stop in (-1, len(text)) else None))
        before, after = beside
        if before is None or after is None or not (mark := text[before + 1 : after].strip()):
            return False
        start = text.index(mark, before + 1)
        end = start + len(mark)

        def is_base(base: int, edge: int) -> bool:
            if not 0 <= base < len(text):
                return False
            theirs, ours = self.box(base), self.box(edge)
            gap = max(ours.left - theirs.right, theirs.left - ours.right)
            rise = y - self.origin(base)[1]
            return box.height < 1.02 * theirs.height and 0.12 < rise / theirs.height < 0.7 and gap < theirs.height / 2

        follows, leads = box.height > 0 and is_base(before, start), box.height > 0 and is_base(after, end - 1)
        if not (follows or leads):
            return False
        self.shown[start:end] = [raised(mark), *[""] * (len(mark) - 1)]
        on_the_line = after < len(text) and follows and abs(self.origin(after)[1] - self.origin(before)[1]) < 1
        for low, high, is_joined in ((before + 1, start, follows), (end, after, leads or on_the_line)):
            if is_joined and "\n" in text[low:high]:  # PDFium takes a change of baseline for a new line
                is_apart = " " in text[low:high] or self.box(high).left - self.box(low - 1).right > box.height / 4
                self.shown[low:high] = [" " * is_apart, *[""] * (high - low - 1)]
        return True

    def _drop_struck(self) -> None:
        count = raw.FPDFPage_CountObjects(page := self.page.raw)
        left, bottom, right, top = (ctypes.c_float() for _ in range(4))
        rules: list[Box] = []
        for index in range(count if count <= _OBJECT_LIMIT else 0):
            if raw.FPDFPageObj_GetType(item := raw.FPDFPage_GetObject(page, index)) == raw.FPDF_PAGEOBJ_PATH:
                raw.FPDFPageObj_GetBounds(item, left, bottom, right, top)
                if top.value - bottom.value < 3 < right.value - left.value:
                    rules.append(Box(left.value, bottom.value, right.value, top.value))
        for y, level in _by_height(rules).items():
            for start, end, _, baseline in self.lines:
                if 1 < y - baseline < 12 and 0.15 < (y - baseline) / (self.box(start).height or 1) < 0.45:
                    for rule in level:
                        self._strike(start, end, rule)

    def _strike(self, start: int, end: int, rule: Box) -> None:
        """A line strikes text out if it begins and ends with that text. A chart's gridline runs past it."""
        boxes = {at: self.box(at) for at in range(start, end) if not self.text[at].isspace()}
        under = [at for at, box in boxes.items() if rule.left < (box.left + box.right) / 2 < rule.right]
        if under:
            first, last = boxes[under[0]], boxes[under[-1]]
            if max(first.left - rule.left, rule.right - last.right) < first.height / 2:
                self._drop(under[0], under[-1] + 1)

    def _drop(self, start: int, end: int) -> None:
        end += self.text[end : end + 1] == " " and self.text[start - 1 : start] in ("", " ", "\n")
        self.shown[start:end] = [""] * (end - start)

    def _annotations(self) -> Iterator[str]:
        """Put what was filled in beside its label and drop what was struck out. Yields the comments."""
        values = []
        for index in range(raw.FPDFPage_GetAnnotCount(self.page)):
            note = raw.FPDFPage_GetAnnot(self.page, index)
            kind, rect = raw.FPDFAnnot_GetSubtype(note), raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(note, rect)
            box = Box(rect.left, min(rect.bottom, rect.top), rect.right, max(rect.bottom, rect.top))
            if raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
                pass
            elif kind == raw.FPDF_ANNOT_WIDGET:
                values.append((box, _field_value(self.page.formenv, note)))
            elif kind == raw.FPDF_ANNOT_FREETEXT:
                values.append((box, _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")))
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                for area in _marked_areas(note) or [box]:
                    for at, each in self.boxes.items():
                        if _holds(area, each):
                            self._drop(at, at + 1)
            elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
                yield comment(*(_string(raw.FPDFAnnot_GetStringValue, note, key) for key in (b"T", b"Contents")))
            raw.FPDFPage_CloseAnnot(note)
        for box, value in sorted(values, key=lambda pair: (-round(pair[0].top / 5), pair[0].left)):
            if value := line(value):
                self._place(box, value)

    def _place(self, field: Box, value: str) -> None:
        """A tick goes before the words to its right. A value follows the label to its left, or else the one above."""
        if not self.boxes:
            self.shown.append(f"{value}\n")
            return
        level = {at: box for at, box in self.boxes.items() if field.bottom < (box.bottom + box.top) / 2 < field.top}
        right = [at for at, box in level.items() if -2 < box.left - field.right < 20]
        left = [at for at, box in level.items() if box.left < field.left and self.text[at] != "_"]
        if value in "☒☐" and right:
            at = min(right, key=lambda at: level[at].left)
            self.shown[at] = f"{value} {self.shown[at]}"
            return

        def distance(at: int) -> float:
            box = self.boxes[at]
            below = field.bottom - box.top
            return abs(box.left - field.left) + 3 * (abs(box.bottom - field.top) if below < -2 else 8 + below)

        if left:
            at = max(left, key=lambda at: level[at].left)
        else:
            at = min(self.boxes, key=distance)
            end = next((each.end for each in self.lines if each.start <= at < each.end), at + 1)
            at = next(iter(self._gaps(at, end)), at + len(self.text[at:end].rstrip())) - 1
        self.shown[at] += f" {value}"

    def _place_late_values(self) -> None:
        """A flattened form stores all of its labels and then all of its values. Put each value after its label."""
        labels: dict[int, Line] = {}
        pairs = []
        for each in self.lines:
            if (text := self.text[each.start : each.end].rstrip()).endswith((":", "：", "__")) and len(text) < 80:
                labels[round(each.y)] = each
            elif label := next((labels[y] for y in range(round(each.y) - 4, round(each.y) + 5) if y in labels), None):
                pairs.append((label, each))
        if pairs and [value for _, value in pairs] == self.lines[-len(pairs) :]:
            for label, value in pairs:
                self.shown[label.end - 1] += " " + "".join(self.shown[value.start : value.end])
                self._drop(value.start, value.end)

    def _gaps(self, start: int, end: int) -> Iterator[int]:
        """Where a line has a space too wide to be one between words, or one where PDFium missed a line's end."""
        for space in _SPACE.finditer(self.text, start, end):
            before, (x, y) = self.box(space.start() - 1), self.origin(space.end())
            if x - before.right > 0.9 * before.height or (x < before.left - 100 and y < before.bottom):
                yield space.start()

    def _may_have_columns(self) -> bool:
        """Whether lines of prose have a gap in them, or keep jumping across the page. Every third one is probed."""
        long = [each for each in self.lines if each.end - each.start > 20]
        if sum(a.x - b.x > 120 and 0 <= a.y - b.y < 20 for a, b in pairwise(long)) > max(1, len(long) / 5):
            return True
        for start, end, _, _ in long[1::3] if len(long) > 12 else long:
            margin = (end - start) // 4
            for gap in self._gaps(start + margin, end - margin):
                if min(count_words(self.text[start:gap]), count_words(self.text[gap:end])) > 2:
                    return True
        return False

    def _pieces(self) -> list[list[Piece]]:
        lines: list[list[Piece]] = []
        previous = 0
        for start, end, _, _ in self.lines:
            if not lines or self.text[previous - 1] == "\ufffe" or "\n" in self.shown[previous:start]:
                lines.append([])
            for low, high in pairwise([start, *self._gaps(start, end), end]):
                words = self.text[low:high]
                first, last = high - len(words.lstrip()), low + len(words.rstrip()) - 1
                if text := "".join(self.shown[low:high]).strip():
                    piece = Piece(self.box(first).left, self.box(last).right, text)
                    if lines[-1] and piece.left < lines[-1][-1].right - 100:
                        lines.append([])
                    lines[-1].append(piece)
            previous = end
        return [pieces for pieces in lines if pieces]


def _by_height(rules: list[Box]) -> dict[float, list[Box]]:
    levels: dict[float, list[Box]] = {}
    for rule in rules:
        levels.setdefault(round((rule.bottom + rule.top) / 2, 1), []).append(rule)
    return levels


def _holds(area: Box, box: Box) -> bool:
    return area.left < (box.left + box.right) / 2 < area.right and area.bottom < (box.bottom + box.top) / 2 < area.top


def _marked_areas(note: Any) -> list[Box]:
    areas, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
        raw.FPDFAnnot_GetAttachmentPoints(note, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        areas.append(Box(min(xs), min(ys), max(xs), max(ys)))
    return areas


def _field_value(form: Any, note: Any) -> str:
    if not form:
        return _string(raw.FPDFAnnot_GetStringValue, note, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, note)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if raw.FPDFAnnot_IsChecked(form, note) else "☐"
    if raw.FPDFAnnot_GetFormFieldFlags(form, note) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, note))  # a list stores a code, and shows a label
    chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, note, at)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, note, at) for at in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, note)


def _string(getter: Any, *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "ignore")
