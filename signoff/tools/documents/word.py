"""Word files as they show with all changes accepted.

This walks the XML, since python-docx's paragraphs leave out insertions, content controls, notes and list numbers.
"""

import io
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import docx
from docx.oxml import parse_xml

from signoff.tools.documents.content import (
    Block,
    Content,
    Look,
    Merge,
    Rows,
    check_cells,
    comment,
    join_runs,
    numeral,
    page_of,
    table_text,
)
from signoff.tools.documents.ocr import read_pictures
from signoff.tools.documents.sheets import check_package
from signoff.tools.documents.symbols import in_font

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_SIGNS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "rt"}
"""Deleted text, the old place of moved text, Word's second copy of a text box, settings and phonetic guides."""
_OFF = (None, "0", "false", "off")


def read_docx(data: bytes, name: str) -> Content:
    check_package(data, name)
    document = docx.Document(io.BytesIO(data))
    reader = WordReader(document, name)
    body = list(reader.blocks(document.element.body))
    shown = list(reader.pictures)
    pages = [page_of([*reader.margins("header"), *body, *reader.notes(), *reader.margins("footer")])]
    pictures = [document.part.related_parts.get(id) for id in dict.fromkeys(shown)]
    is_alone = sum(len(text) for text, _ in body) < 40
    pages += read_pictures([picture.blob for picture in pictures if picture], name, is_alone=is_alone)
    saved = document.core_properties.modified
    return Content(pages, document.core_properties.title, saved.date() if saved else None)


def _related(document: Any, kind: str) -> list[Any]:
    links = document.part.rels.values()
    return [link.target_part for link in links if link.reltype.endswith(f"/{kind}") and not link.is_external]


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: Any, path: str) -> str | None:
    """A setting's value. One that is present without a value is on."""
    found = None if element is None else element.find(_W + path.replace("/", f"/{_W}"))
    return None if found is None else str(found.get(f"{_W}val", "1"))


class WordReader:
    def __init__(self, document: Any, name: str) -> None:
        self.document, self.name = document, name
        self.styles = self._by_id("styles", "style", "styleId")
        self.lists = self._by_id("numbering", "num", "numId")
        self.definitions = self._by_id("numbering", "abstractNum", "abstractNumId")
        self.comments = self._by_id("comments", "comment", "id")
        self.counters: dict[str | None, dict[int, int]] = {}
        self.started: set[tuple[str | None, int]] = set()
        self.marks: dict[str, dict[str, str]] = {"footnote": {}, "endnote": {}}
        self.asides: list[Block] = []
        """Comments and text boxes, which follow the paragraph or table that holds them."""
        self.pictures: list[str] = []
        self.styled = cache(self._styled)

    def _by_id(self, part: str, tag: str, id: str) -> dict[str | None, Any]:
        roots = (parse_xml(each.blob) for each in _related(self.document, part))
        return {item.get(_W + id): item for root in roots for item in root.iterchildren(_W + tag)}

    def _styled(self, style: str | None, path: str) -> str | None:
        """A setting of a style, or of the nearest style that it is based on."""
        for _ in range(20):
            if style not in self.styles or (value := _value(self.styles[style], path)) is not None:
                return value if style in self.styles else None
            style = _value(self.styles[style], "basedOn")
        return None

    def margins(self, kind: str) -> list[Block]:
        """Headers or footers, once: each section has its own, and they are mostly alike."""
        parts = _related(self.document, kind)
        return list(dict.fromkeys((text, 0) for part in parts for text, _ in self.blocks(parse_xml(part.blob))))

    def notes(self) -> Iterator[Block]:
        """The notes that the text still refers to, each after its mark."""
        for kind, marks in self.marks.items():
            notes = self._by_id(f"{kind}s", kind, "id")
            for id, mark in list(marks.items()):
                if id in notes:
                    yield f"{join_runs([(mark, 'raised')])} {self._text(notes[id])}", 0

    def blocks(self, parent: Any, *, with_asides: bool = True) -> Iterator[Block]:
        for child in parent.iterchildren("{*}*"):
            if (tag := _tag(child)) == "p":
                yield self._paragraph(child)
            elif tag == "tbl":
                yield self._table(child), 0
            elif tag not in _SKIPPED:
                yield from self.blocks(child, with_asides=with_asides)
            while with_asides and self.asides:
                yield self.asides.pop(0)

    def _text(self, parent: Any) -> str:
        return " ".join(text for text, _ in self.blocks(parent, with_asides=False)).strip()

    def _paragraph(self, paragraph: Any) -> Block:
        style = _value(paragraph, "pPr/pStyle")
        text = join_runs(self._runs(paragraph, style, "plain")).strip()
        is_gone = any(_value(paragraph, f"pPr/rPr/{tag}") not in _OFF for tag in ("del", "moveFrom", "vanish"))
        number = "" if is_gone and not text else self._number(paragraph, style)
        named = re.fullmatch(r"heading (\d)|title", self.styled(style, "name") or "", re.IGNORECASE)
        return text and f"{number} {text}".strip(), int(named[1] or 1) if named else 0

    def _runs(self, parent: Any, style: str | None, look: Look) -> Iterator[tuple[str, Look]]:
        for node in parent.iterchildren("{*}*"):
            tag, id = _tag(node), node.get(f"{_W}id")
            if tag == "t" or tag in _SIGNS:
                fonts = parent.find(f"{_W}rPr/{_W}rFonts")
                font = "" if fonts is None else fonts.get(f"{_W}ascii", "")
                yield _SIGNS.get(tag) or in_font(node.text or "", font), look
            elif tag == "sym":
                yield in_font(chr(0xF000 | int(node.get(f"{_W}char", "20")[-2:], 16)), node.get(f"{_W}font", "")), look
            elif tag in ("blip", "imagedata") and look != "unseen":
                self.pictures.append(node.get(f"{_R}embed") or node.get(f"{_R}id"))
            elif tag in ("footnoteReference", "endnoteReference") and look != "unseen":
                marks = self.marks[kind := tag.removesuffix("Reference")]
                mark = numeral(len(marks) + 1, "decimal" if kind == "footnote" else "lowerRoman")
                yield marks.setdefault(id, mark), "raised"
            elif tag == "commentReference" and (note := self.comments.pop(id, None)) is not None:
                self.asides.append((comment(note.get(f"{_W}author"), self._text(note)), 0))
            elif tag == "checkBox":
                yield "☐" if (_value(node, "checked") or _value(node, "default")) in _OFF else "☒", look
            elif tag == "txbxContent":
                self.asides += list(self.blocks(node, with_asides=False))
            elif tag not in _SKIPPED:
                inner = self._look(node, style) if node.tag == f"{_W}r" else "raised" if tag == "sup" else look
                yield from [("/", look)] if tag == "den" else []  # an equation's denominator
                yield from self._runs(node, style, inner)

    def _look(self, run: Any, style: str | None) -> Look:
        settings = run.find(f"{_W}rPr")
        own = _value(settings, "rStyle")

        def setting(name: str) -> str | None:
            return _value(settings, name) or self.styled(own, f"rPr/{name}") or self.styled(style, f"rPr/{name}")

        if any(setting(name) not in _OFF for name in ("strike", "dstrike", "vanish")):
            return "unseen"
        lifted = setting("position") or ""  # in half points
        return "raised" if setting("vertAlign") == "superscript" or (lifted.isdigit() and int(lifted) > 4) else "plain"

    def _number(self, paragraph: Any, style: str | None) -> str:
        """Count a paragraph in its list, and give the label that Word draws before it."""
        id = _value(paragraph, "pPr/numPr/numId") or self.styled(style, "pPr/numPr/numId")
        definition = _value(self.lists.get(id), "abstractNumId")
        if linked := _value(self.definitions.get(definition), "numStyleLink"):
            definition = _value(self.lists.get(self.styled(linked, "pPr/numPr/numId")), "abstractNumId")
        if definition not in self.definitions:
            return ""
        found = [*self.definitions[definition].iter(f"{_W}lvl"), *self.lists[id].iter(f"{_W}lvl")]
        levels = {int(level.get(f"{_W}ilvl", 0)): level for level in found}
        by_style = next((at for at, level in levels.items() if style and _value(level, "pStyle") == style), 0)
        depth = int(_value(paragraph, "pPr/numPr/ilvl") or self.styled(style, "pPr/numPr/ilvl") or by_style)
        if _value(level := levels.get(depth), "numFmt") == "bullet":
            return "•"
        counts = self.counters.setdefault(definition, {})
        for at in range(min(depth, 8) + 1):
            restart = _value(self.lists[id].find(f"{_W}lvlOverride[@{_W}ilvl='{at}']"), "startOverride")
            if at not in counts or (restart and (id, at) not in self.started):
                counts[at] = int(restart or _value(levels.get(at), "start") or 0)
            elif at == depth:
                counts[at] += 1
            self.started.add((id, at))
        for at in [at for at in counts if at > depth and _value(levels.get(at), "lvlRestart") != "0"]:
            del counts[at]

        def part(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            format = _value(levels.get(at), "numFmt") if _value(level, "isLgl") in _OFF else None
            return numeral(counts.get(at, 1), format or "decimal")

        return re.sub(r"%(\d)", part, _value(level, "lvlText") or "")

    def _table(self, table: Any) -> str:
        rows: Rows = []
        merges: dict[tuple[int, int], Merge] = {}
        tops: dict[int, int] = {}
        head_rows = 0
        for row in table.iter(f"{_W}tr"):
            if next(row.iterancestors(f"{_W}tbl")) is not table or _value(row, "trPr/del"):
                continue
            y, cells = len(rows), [""] * min(int(_value(row, "trPr/gridBefore") or 0), 64)
            head_rows += head_rows == y and _value(row, "trPr/tblHeader") not in _OFF
            for cell in row.iter(f"{_W}tc"):
                if next(cell.iterancestors(f"{_W}tr")) is row:
                    x, span = len(cells), min(int(_value(cell, "tcPr/gridSpan") or 1), 64)
                    tops[x] = y if _value(cell, "tcPr/vMerge") in (None, "restart") else tops.get(x, y)
                    merges[tops[x], x] = Merge(tops[x], x, y, x + span - 1)
                    cells += [self._text(cell), *[""] * (span - 1)]
            rows.append(cells)
        check_cells(len(rows) * max(map(len, rows), default=0), self.name)
        return table_text(rows, list(merges.values()), head_rows)
