"""A parsed document: the text that quotes are cut from and checked against."""

import datetime
import operator
from typing import Literal

from pydantic import BaseModel, Field

from signoff.state.contract import Contract

Format = Literal["pdf", "docx", "html", "markdown", "text", "table", "pptx", "email", "image"]

QUOTE_LIMIT = 600


class Heading(BaseModel, frozen=True):
    text: str
    level: int
    """1 is the outermost."""
    start: int
    """Where its section starts in the page's text."""


class Table(BaseModel, frozen=True):
    """The rows of a printed table on one page, as a range of that page's text."""

    start: int
    end: int
    head: str
    """The lines that give its title, units and columns. They may be printed on an earlier page."""


class Page(BaseModel, frozen=True):
    """A PDF's page, a slide, a sheet, a message or one of its attachments, or the whole of any other document.

    Lines end in `\\n`. A table row is one line with ` | ` between its cells, except in a PDF, which has only lines.
    Raised text is in Unicode superscripts, or else written `^(so)`.
    """

    number: int | None = None
    """1-based, for a printed page or a slide."""
    text: str
    headings: tuple[Heading, ...] = ()
    """Those that the format marks: styles, tags, `#` lines, bookmarks and sheet names."""
    tables: tuple[Table, ...] = ()
    """The tables of figures that have no ` | ` between their cells."""
    ocr: bool = False
    """The text was recognised in an image, so it may hold misread characters."""

    def head_at(self, offset: int) -> str | None:
        """The head of the table that has a row at this offset. Rows above it that are narrower are titles."""
        row = self.text.rfind("\n", 0, offset) + 1
        if bars := self.text[row : row + QUOTE_LIMIT].partition("\n")[0].count(" | "):
            top = self.text.rfind("\n\n", 0, row) + 1
            above = self.text[top : min(row, top + 100 * QUOTE_LIMIT)].splitlines()
            return next((line[:QUOTE_LIMIT] for line in above if line.count(" | ") >= bars), None)
        return next((table.head for table in self.tables if table.start <= offset < table.end), None)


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
    """Pages that are images whose text could not be recognised."""
    unread: tuple[str, ...] = ()
    """Why attachments could not be read."""

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages)


class Source(Contract):
    """A file or URL as it was read: `document` names its stored text, or `problem` says why it has none."""

    location: str
    document: str | None = None
    problem: str | None = None
    """With a `document`, it was read but falls outside the date window."""
    title: str | None = None
    date: datetime.date | None = None
    version: str | None = None
    pages: int = 0
    scanned: tuple[int, ...] = ()
    unread: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)

    def within(self, since: datetime.date | None, until: datetime.date | None) -> "Source":
        """This source, with a `problem` unless it is known to be inside the window."""
        if self.problem or not (since or until):
            return self
        if self.date and (since or self.date) <= self.date <= (until or self.date):
            return self
        why = f"is dated {self.date}, outside" if self.date else "has no date, so it may be outside"
        return self.model_copy(update={"problem": f"{self.location} {why} the date window."})


class Evidence(Contract):
    source: str
    page: int | None
    quote: str
    document: str
    date: datetime.date | None = None
    version: str | None = None
    heading: str | None = None
    columns: str | None = None
    """For a quote that starts below the head of a table: that head."""
    ocr: bool = Field(default=False, exclude_if=operator.not_)
    """The quote was read from an image. It is stored only when true, so that stored evidence keeps its digest."""
    before: str = ""
    after: str = ""
    """The text around the quote."""
    claim: str | None = None
    """What a model says that the quote shows."""
    weak: bool = False
    """A runner-up among matching passages. It is shown, but counts for nothing."""
    copies: list[str] = []
    """Other sources that repeat this one, and so do not count."""

    def rivals(self, other: "Evidence") -> bool:
        """Whether the two could conflict: what is said of one version does not contradict another."""
        return not (self.version and other.version and self.version != other.version)
