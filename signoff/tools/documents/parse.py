"""Bytes to a `Document`, or the reason why not."""

import hashlib
import re
from collections.abc import Callable
from pathlib import PurePath

from signoff.state.documents import Document, Format
from signoff.state.errors import BadInput
from signoff.tools.documents import formats
from signoff.tools.documents.stated import stated_date, stated_version

TEXT_LIMIT = 20_000_000
_EDITION = 3
"""Part of every id. Raise it when a reader's output changes, so that files are parsed anew and old runs keep theirs."""

SUFFIXES: dict[str, Format] = {
    ".pdf": "pdf",
    ".docx": "docx",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"), "table"),
}
_READERS: dict[Format, Callable[[bytes, str], formats.Content]] = {
    "pdf": formats.read_pdf,
    "docx": formats.read_docx,
    "html": formats.read_html,
    "markdown": formats.read_markdown,
    "text": formats.read_plain,
    "table": formats.read_table,
}
_OTHER_DOCUMENTS = {
    *(".doc", ".rtf", ".odt", ".pages", ".wps", ".numbers", ".ppt", ".pptx", ".odp", ".epub"),
    *(".msg", ".eml", ".mht", ".mhtml", ".tif", ".tiff", ".zip"),
}


def is_document(name: str) -> bool:
    """Whether a file in a folder is meant as a source. Kinds that cannot be read count, so that they get named."""
    return PurePath(name).suffix.lower() in {*SUFFIXES, *_OTHER_DOCUMENTS}


def format_of(data: bytes, name: str, suffix: str | None = None) -> Format:
    """By the suffix, which is the name's unless it is given, or by the content where that is plain."""
    suffix = PurePath(name).suffix.lower() if suffix is None else suffix
    if data.startswith(b"%PDF-"):
        return "pdf"
    if suffix in _OTHER_DOCUMENTS:
        raise BadInput(f"{name} is a {suffix} file, which signoff does not read. Save it as PDF, DOCX or text.")
    if suffix not in SUFFIXES and data.startswith(b"PK\x03\x04"):
        return "table" if b"xl/workbook" in data else "docx"
    return SUFFIXES.get(suffix, "text")


def identify(data: bytes, format: Format) -> str:
    digest = hashlib.sha256(f"{_EDITION} {format} ".encode())
    digest.update(data)
    return digest.hexdigest()


def parse(data: bytes, name: str, format: Format | None = None) -> Document:
    """Parse in this process. `Library` does so in others, where a crash or a hang costs only the one file."""
    format = format or format_of(data, name)
    if not data:
        raise BadInput(f"{name} is empty. Check that it was saved or downloaded in full.")
    try:
        content = _READERS[format](data, name)
    except BadInput:
        raise
    except Exception as error:  # what a damaged file makes a parser raise has no end
        cause = str(error).rstrip(".")[:120] or type(error).__name__
        raise BadInput(f"{name} is corrupt, or not {format.upper()} ({cause}). Get or save a fresh copy.") from None
    if sum(len(page.text) for page in content.pages) > TEXT_LIMIT:
        raise BadInput(f"{name} is oversized: it holds more than {TEXT_LIMIT:,} characters. Split it.")
    top = next((page.text for page in content.pages if re.search(r"\w", page.text)), None)
    if top is None:
        raise BadInput(f"{name} holds no text. If it is scanned, run OCR on it; if scripts draw it, print it to PDF.")
    return Document(
        id=identify(data, format),
        format=format,
        pages=tuple(content.pages),
        title=" ".join((content.title or "").split())[:200] or None,
        date=stated_date(top) or content.date,
        version=stated_version(top),
        scanned=content.scanned,
    )
