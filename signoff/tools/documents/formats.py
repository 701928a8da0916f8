"""One reader for each format. Each imports its library late, since a parsing process seldom needs them all."""

import datetime
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from bs4.dammit import EncodingDetector

from signoff.state.documents import Heading, Page
from signoff.state.errors import BadInput
from signoff.tools.documents.tables import check_package, read_sheets
from signoff.tools.text import decode

PAGE_LIMIT = 5000
_UNSEEN = """
    //head | //script | //style | //template | //svg | //nav | //select | //*[@role='navigation']
    | //*[@hidden] | //*[contains(translate(@style, ' ', ''), 'display:none')]
    | //noscript[contains(translate(., 'JS', 'js'), 'javascript')]
"""
_PUBLISHED = re.compile(r"publi(sh|cation)|pub_?date|issued|created|(^|[.:_-])date$", re.IGNORECASE)
_BLOCKS = re.compile(r"h[1-6]|p|div|li|d[dt]|tr|pre|blockquote|section|article|aside|header|footer|summary|\w*caption")

Block = tuple[str, int]
"""A paragraph or a table, and its level if it is a heading, or else 0."""


@dataclass(frozen=True)
class Content:
    pages: list[Page]
    title: str | None = None
    date: datetime.date | None = None
    """From the file's metadata."""
    scanned: tuple[int, ...] = ()


def read_pdf(data: bytes, name: str) -> Content:
    import pypdfium2 as pdfium

    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise BadInput(f"{name} is password-protected. Save a copy without the password.") from None
        raise
    with closing(pdf):
        if len(pdf) > PAGE_LIMIT:
            raise BadInput(f"{name} is oversized: it has more than {PAGE_LIMIT:,} pages. Split it.")
        bookmarks = _bookmarks(pdf)
        pages, scanned = [], []
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                text = re.sub(r"\r\n?", "\n", page.get_textpage().get_text_range())
                text = text.replace("\ufffe", "-")  # which PDFium writes for a hyphen at the end of a line
                if len(text.strip()) < 40 and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(index + 1)
            pages.append(Page(number=index + 1, text=text, headings=_placed(bookmarks.get(index, []), text)))
        if scanned and not any(page.text.strip() for page in pages if page.number not in scanned):
            raise BadInput(f"{name} is scanned: its pages are images with no text. Run OCR on it, as with ocrmypdf.")
        created = _iso_date(pdf.get_metadata_value("CreationDate").removeprefix("D:")[:8])
        return Content(pages, pdf.get_metadata_value("Title"), created, tuple(scanned))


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


def read_docx(data: bytes, name: str) -> Content:
    import docx

    check_package(data, name)
    document = docx.Document(io.BytesIO(data))
    levels = {
        style.style_id: int(found[1] or 1)
        for style in document.styles
        if (found := re.fullmatch(r"heading (\d)|title", style.name or "", re.IGNORECASE))
    }
    blocks = [
        *_word_parts(document, "/header"),
        *_word_blocks(document.element.body, levels),
        *_word_parts(document, "/footnotes", "/endnotes", "/footer"),
    ]
    saved = document.core_properties.modified
    return Content([_page(blocks)], document.core_properties.title, saved.date() if saved else None)


def _word_parts(document: Any, *kinds: str) -> list[Block]:
    """What stands outside the body, once: each section has its own header and footer, and they are mostly alike."""
    from docx.oxml import parse_xml

    parts = [link.target_part for link in document.part.rels.values() if link.reltype.endswith(kinds)]
    return list(dict.fromkeys(block for part in parts for block in _word_blocks(parse_xml(part.blob), {})))


def _word_blocks(parent: Any, levels: dict[str, int]) -> Iterator[Block]:
    """Walks the XML, since python-docx's paragraphs leave out tracked insertions and content controls."""
    for child in parent.iterchildren("{*}*"):
        if child.tag.endswith("}p"):
            style = child.find("{*}pPr/{*}pStyle")
            yield _word_text(child), 0 if style is None else levels.get(style.val, 0)
        elif child.tag.endswith("}tbl"):
            yield _table([_word_text(cell) for cell in row.iter("{*}tc")] for row in child.findall("{*}tr")), 0
        else:
            yield from _word_blocks(child, levels)


def _word_text(element: Any) -> str:
    """Without the old place of text that was moved, or the second copy that Word keeps of a text box."""
    signs = {"tab": " ", "br": "\n", "p": "\n", "noBreakHyphen": "-"}
    return "".join(
        signs.get(node.tag.rpartition("}")[2]) or node.text or ""
        for node in element.iter("{*}t", *(f"{{*}}{tag}" for tag in signs))
        if next(node.iterancestors("{*}moveFrom", "{*}Fallback"), None) is None
    )


def read_html(data: bytes, name: str) -> Content:
    """All that a reader sees but the menus. Keeping only the "main text" loses price cards and small print."""
    from lxml import html

    source = decode(data, name, EncodingDetector.find_declared_encoding(data, is_html=True)).strip() or "<p>"
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True)
    tree = html.document_fromstring(source.encode(), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):  # it has dropped the rest
        raise BadInput(f"{name} is oversized: it nests over 256 deep, or has a 10 MB element. Print it to PDF.")
    title, date = tree.findtext(".//title"), _html_date(tree)
    for element in tree.xpath(_UNSEEN):
        if element is not tree:
            element.drop_tree()
    return Content([_page(_html_blocks(tree))], title, date)


def _html_date(tree: Any) -> datetime.date | None:
    """When the page was published, by its meta tags, its JSON-LD or its first `<time>`."""
    tagged = [
        meta.get("content", "")
        for meta in tree.iter("meta")
        if _PUBLISHED.search(meta.get("property") or meta.get("name") or meta.get("itemprop") or "")
    ]
    linked = re.findall(r'"datePublished"\s*:\s*"([^"]+)', " ".join(tree.xpath("//script/text()")))
    dates = (_iso_date(text.replace("/", "-")[:10]) for text in [*tagged, *linked, *tree.xpath("//time/@datetime")])
    return next(filter(None, dates), None)


def _html_blocks(parent: Any) -> Iterator[Block]:
    """Inline text runs on until a table or another block begins. A table that holds tables is only layout."""
    level = int(parent.tag[1]) if re.fullmatch(r"h[1-6]", parent.tag) else 0
    run = parent.text or ""
    for child in parent.iterchildren("*"):
        if child.tag == "table" and child.find(".//table") is None:
            rows = ([_html_text(cell) for cell in row.iterchildren("td", "th")] for row in child.iter("tr"))
            caption = " ".join(map(_html_text, child.iter("caption")))
            yield from [(_line(run), level), (caption, 0), (_table(rows), 0)]
            run = ""
        elif any(_BLOCKS.fullmatch(inner.tag) for inner in child.iter("*")):
            yield _line(run), level
            yield from _html_blocks(child)
            run = ""
        else:
            run += _html_text(child)
        run += child.tail or ""
    yield _line(run), level


def _html_text(element: Any) -> str:
    inside = "".join(_html_text(child) + (child.tail or "") for child in element.iterchildren("*"))
    gap = " " if element.tag == "br" or _BLOCKS.fullmatch(element.tag) else ""
    return f"{gap}{element.text or ''}{inside}{gap}"


def read_markdown(data: bytes, name: str) -> Content:
    from markdown_it import MarkdownIt

    text = decode(data, name)
    starts = [0, *(end.end() for end in re.finditer("\n", text))]
    front_matter = re.match(r"---\n.*?\n---\n", text, re.DOTALL)
    top = front_matter.end() if front_matter else 0
    tokens = MarkdownIt().disable(["inline", "text_join"]).parse(text)
    headings = tuple(
        Heading(text=tokens[at + 1].content, level=int(token.tag[1]), start=starts[token.map[0]])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and starts[token.map[0]] >= top
    )
    return Content([Page(text=text, headings=headings)], headings[0].text if headings else None)


def read_plain(data: bytes, name: str) -> Content:
    return Content([Page(text=decode(data, name))])


def read_table(data: bytes, name: str) -> Content:
    pages = [
        Page(text=_table(rows), headings=(Heading(text=title, level=1, start=0),) if title else ())
        for title, rows in read_sheets(data, name).items()
    ]
    return Content(pages)


def _page(blocks: Iterable[Block]) -> Page:
    texts, headings, start = [], [], 0
    for text, level in blocks:
        if text := text.strip():
            if level:
                headings.append(Heading(text=text, level=level, start=start))
            texts.append(text)
            start += len(text) + 2
    return Page(text="\n\n".join(texts), headings=tuple(headings))


def _table(rows: Iterable[list[str]]) -> str:
    """A line for each row, without blank rows or blank columns on the left."""
    filled = [cells for row in rows if any(cells := [_line(cell) for cell in row])]
    margin = min((next(at for at, cell in enumerate(row) if cell) for row in filled), default=0)
    return "\n".join(" | ".join(row[margin:]).rstrip(" |") for row in filled)


def _line(text: str) -> str:
    return " ".join(text.split())


def _iso_date(text: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date.fromisoformat(text)
    return None
