"""A parsed document: the text that quotes are cut from and checked against."""

import datetime
from typing import Literal

from pydantic import BaseModel

Format = Literal["pdf", "docx", "html", "markdown", "text", "table"]


class Heading(BaseModel, frozen=True):
    text: str
    level: int
    """1 is the outermost."""
    start: int
    """Where its section starts in the page's text."""


class Page(BaseModel, frozen=True):
    """A PDF's page, a workbook's sheet, or the whole of any other document.

    Lines end in `\\n`. A table row is one line with ` | ` between its cells, except in a PDF, which has only lines.
    """

    number: int | None = None
    """1-based, and only in a PDF."""
    text: str
    headings: tuple[Heading, ...] = ()
    """Those that the format marks: styles, tags, `#` lines, bookmarks and sheet names."""


class Document(BaseModel, frozen=True):
    """What the bytes say. It has no path: two files with the same content are one document."""

    id: str
    """A SHA-256 of the bytes and of how they were read, in hex."""
    format: Format
    pages: tuple[Page, ...]
    title: str | None = None
    date: datetime.date | None = None
    version: str | None = None
    scanned: tuple[int, ...] = ()
    """Pages that are images with no text."""

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages)
