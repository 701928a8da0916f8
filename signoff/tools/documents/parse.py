"""Bytes to a `Document`, or the reason why not."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath

from signoff.state.documents import Document, Format, Heading, Page
from signoff.state.errors import BadInput
from signoff.tools.documents.content import Content, raised
from signoff.tools.documents.ocr import SMALLEST_PHOTO, read_image
from signoff.tools.documents.stated import stated_date, stated_version
from signoff.tools.text import decode

TEXT_LIMIT = 20_000_000
_EDITION = 4
"""Part of every id. Raise it when a reader's output changes, so that files are parsed anew and old runs keep theirs."""

SUFFIXES: dict[str, Format] = {
    ".pdf": "pdf",
    ".docx": "docx",
    ".pptx": "pptx",
    **dict.fromkeys((".eml", ".msg"), "email"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".gif"), "image"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"), "table"),
}
_OTHER_DOCUMENTS = {
    *(".doc", ".rtf", ".odt", ".pages", ".wps", ".numbers", ".ppt", ".odp", ".epub", ".xlsb"),
    *(".mht", ".mhtml", ".heic", ".heif", ".zip"),
}
_PACKAGES: dict[str, Format] = {"xl/workbook.xml": "table", "content.xml": "table", "ppt/presentation.xml": "pptx"}
_MAIL_DEPTH = 8
_IF_BLANK = {
    "html": "If scripts draw it, print it to PDF",
    **dict.fromkeys(("pdf", "image"), "If it is a scan, get a sharper one"),
}
_MARKDOWN_STYLES = re.compile(
    r"(^```(?s:.*?)^```|`[^`\n]+`)|~~(?=[^\s~])[^~\n]+~~ ?|<(del|s|strike)>[^<]*</\2> ?|<sup>([^<]*)</sup>",
    re.MULTILINE,
)
"""Code, which stays as it is; struck-out text; and raised text."""


def is_document(name: str) -> bool:
    """Whether a file in a folder is meant as a source. Kinds that cannot be read count, so that they get named."""
    return PurePath(name).suffix.lower() in {*SUFFIXES, *_OTHER_DOCUMENTS}


def is_logo(image: str | io.BytesIO) -> bool:
    """Whether an image is too small to be a scan or a photo of a page."""
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(image) as opened:
        return max(opened.size) < SMALLEST_PHOTO
    return False


def format_of(data: bytes, name: str, suffix: str | None = None) -> Format:
    """By the suffix, which is the name's unless it is given, or by the content where that is plain."""
    suffix = PurePath(name).suffix.lower() if suffix is None else suffix
    if data.startswith(b"%PDF-"):
        return "pdf"
    if suffix in _OTHER_DOCUMENTS:
        raise BadInput(f"{name} is a {suffix} file, which signoff does not read. Save it as PDF, DOCX or text.")
    if suffix not in SUFFIXES and data.startswith(b"PK\x03\x04"):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as package:
            return next((_PACKAGES[part] for part in package.namelist() if part in _PACKAGES), "docx")
    if data.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return "image"
    if SUFFIXES.get(suffix, "table") == "table" and re.match(rb"(?i)\W{0,20}<(?:!doctype html|html|table)\b", data):
        return "html"  # which many a web application exports under the name .xls
    return SUFFIXES.get(suffix, "text")


def identify(data: bytes, format: Format, edition: int = _EDITION) -> str:
    digest = hashlib.sha256(f"{edition} {format} ".encode())
    digest.update(data)
    return digest.hexdigest()


def is_read_from(document: str, data: bytes, name: str) -> bool:
    """Whether the document with this id was made from these bytes, by this release or an earlier one."""
    format = format_of(data, name)
    return any(identify(data, format, edition) == document for edition in range(_EDITION, 0, -1))


def parse(data: bytes, name: str, format: Format | None = None) -> Document:
    """Parse in this process. `Library` does so in others, where a crash or a hang costs only the one file."""
    format = format or format_of(data, name)
    content = _read(data, name, format)
    if sum(len(page.text) for page in content.pages) > TEXT_LIMIT:
        raise BadInput(f"{name} is oversized: it holds more than {TEXT_LIMIT:,} characters. Split it.")
    top = next((page.text for page in content.pages if re.search(r"\w", page.text)), None)
    if top is None:
        advice = _IF_BLANK.get(format, "Check that its content is not all hidden")
        raise BadInput(f"{name} holds no text that can be read. {advice}.")
    return Document(
        id=identify(data, format),
        format=format,
        pages=tuple(content.pages),
        title=" ".join((content.title or "").split())[:200] or None,
        date=(format != "email" and stated_date(top)) or content.date,
        version=stated_version(top),
        scanned=content.scanned,
        unread=content.unread,
    )


def _read(data: bytes, name: str, format: Format, depth: int = 0) -> Content:
    if not data:
        raise BadInput(f"{name} is empty. Check that it was saved or downloaded in full.")
    reader = _reader(format, depth)
    try:
        return reader(data, name)
    except BadInput:
        raise
    except Exception as error:  # what a damaged file makes a parser raise has no end
        cause = str(error).rstrip(".")[:120] or type(error).__name__
        raise BadInput(f"{name} is corrupt, or not {format.upper()} ({cause}). Get or save a fresh copy.") from None


def _reader(format: Format, depth: int) -> Callable[[bytes, str], Content]:
    """Each is imported late, since a parsing process seldom needs them all."""
    match format:
        case "pdf":
            from signoff.tools.documents.pdf import read_pdf

            return read_pdf
        case "docx":
            from signoff.tools.documents.word import read_docx

            return read_docx
        case "pptx":
            from signoff.tools.documents.slides import read_pptx

            return read_pptx
        case "html":
            from signoff.tools.documents.webpage import read_html

            return read_html
        case "table":
            from signoff.tools.documents.sheets import read_table

            return read_table
        case "image":
            return read_image
        case "email":
            from signoff.tools.documents.mail import read_mail

            return lambda data, name: read_mail(data, name, lambda *file: _read_attachment(*file, depth=depth + 1))
    return _read_markdown if format == "markdown" else _read_plain


def _read_attachment(data: bytes, name: str, *, depth: int) -> Content | None:
    if depth > _MAIL_DEPTH or not data:
        raise BadInput(f"{name} could not be taken out of the message. Save it, and pass it as a source.")
    format = format_of(data, name)
    return None if format == "image" and is_logo(io.BytesIO(data)) else _read(data, name, format, depth)


def _read_plain(data: bytes, name: str) -> Content:
    return Content([Page(text=decode(data, name))])


def _read_markdown(data: bytes, name: str) -> Content:
    from markdown_it import MarkdownIt

    text = _MARKDOWN_STYLES.sub(lambda found: found[1] or raised(found[3] or ""), decode(data, name))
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
