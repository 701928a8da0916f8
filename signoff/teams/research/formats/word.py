"""The report as a Word document. It is drawn from the Markdown that was approved, so it holds a person's edits."""

import datetime
import io
from typing import Any

from docx import Document
from docx.enum.section import WD_ORIENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from signoff.teams.research.formats.layout import HEAD_FILL, TONES, line
from signoff.teams.research.formats.package import timeless, xml_text
from signoff.teams.research.state import Findings


def write(findings: Findings) -> bytes:
    document = Document()
    about = document.core_properties
    about.title, about.comments = xml_text(line(findings.title, 255)), ""
    about.author = about.last_modified_by = "signoff"
    about.created = about.modified = datetime.datetime(2000, 1, 1)
    page: Any = document.sections[0]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
    normal, quote = document.styles["Normal"], document.styles["Quote"]
    normal.font.name, normal.font.size, normal.paragraph_format.space_after = "Calibri", Pt(10.5), Pt(6)
    quote.font.italic, quote.font.size, quote.paragraph_format.left_indent = False, Pt(9.5), Cm(0.8)
    tree = SyntaxTreeNode(MarkdownIt("js-default").disable(["image", "link", "reference"]).parse(findings.report))
    if any(len(node.children) > 4 for node in tree.walk() if node.type == "tr"):
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, page.page_height, page.page_width
    for node in tree.children:
        _block(document, node, None)
    file = io.BytesIO()
    document.save(file)
    return timeless(file)


def _block(document: Any, node: SyntaxTreeNode, style: str | None) -> None:
    if node.type == "table":
        _table(document, [row for part in node.children for row in part.children])
    elif node.type == "heading":
        _runs(document.add_heading(level=int(node.tag[1]) - 1), node)
    elif node.type in ("paragraph", "fence", "code_block"):
        _runs(document.add_paragraph(style=style), node)
    else:
        inner = {"blockquote": "Quote", "bullet_list": "List Bullet", "ordered_list": "List Number"}
        for child in node.children:
            _block(document, child, inner.get(node.type, style))


def _table(document: Any, rows: list[SyntaxTreeNode]) -> None:
    table = document.add_table(0, len(rows[0].children), "Table Grid")
    for number, row in enumerate(rows):
        added = table.add_row()
        added._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit" if number else "w:tblHeader"))
        for cell, node in zip(added.cells, row.children, strict=True):
            _runs(paragraph := cell.paragraphs[0], node, bold=not number)
            label = next((run.text for run in paragraph.runs[:1] if run.bold), "")
            if fill := TONES[label][1] if number and label in TONES else None if number else HEAD_FILL:
                shading = OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): fill})
                cell._tc.get_or_add_tcPr().append(shading)


def _runs(paragraph: Any, node: SyntaxTreeNode, **font: bool) -> None:
    if node.children:
        own = {"strong": {"bold": True}, "em": {"italic": True}, "s": {"strike": True}}.get(node.type, {})
        for child in node.children:
            _runs(paragraph, child, **font | own)
    elif text := "\n" if node.type in ("softbreak", "hardbreak") else xml_text(node.content):
        run = paragraph.add_run(text)
        for name, value in font.items():
            setattr(run.font, name, value or None)
        if font.get("bold") and text in TONES:
            run.font.color.rgb = RGBColor.from_string(TONES[text][0])
