"""Markdown on a terminal."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

_TABLE = re.compile(r"(?:^\|.*\|\n){3,}", re.MULTILINE)
_TONES = {"Unsure": "italic magenta", "Conflict": "yellow", "Missing": "red"}
"""For a research grid's cells, by the bold label that opens them."""
_LABEL = re.compile(rf"(?:{'|'.join(_TONES)})\b")


class _WholeTable(TableElement):
    """Rich cuts off a word that is wider than its column, and a Chinese sentence is one word."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.box, table.show_lines, table.show_edge = box.HORIZONTALS, True, False
            for column in table.columns:
                column.overflow = "fold"
                for cell in column.cells:
                    if isinstance(cell, Text) and cell.spans and (label := _LABEL.match(cell.plain)):
                        cell.stylize(_TONES[label[0]], 0, None if label[0] == "Unsure" else label.end())
            yield table


class _Page(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {"table_open": _WholeTable}

    def __init__(self, text: str) -> None:
        """A person approves what is shown, so HTML and link definitions stay in sight, and lines stay apart."""
        super().__init__("", hyperlinks=False)
        self.markup, self.parsed = text, MarkdownIt("js-default").disable(["reference", "image"]).parse(text)
        for token in (child for block in self.parsed for child in block.children or () if child.type == "softbreak"):
            token.type = "hardbreak"


class Report(_Page):
    """A table that the details below it push off the screen is drawn again, where the reader is left."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not console.is_terminal:
            yield Text(self.markup)
            return
        yield from super().__rich_console__(console, options)
        if table := _TABLE.search(self.markup):
            below = self.markup[table.end() :].splitlines()
            if sum(1 + len(row) // options.max_width for row in below) > console.height / 2:
                yield from ("", Rule("The table again", style="dim"), _Page(table[0]))
