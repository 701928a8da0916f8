"""What a person's edit of the report means for its cells."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import TypeVar

from signoff.teams.research.formats.layout import Layout, line
from signoff.teams.research.formats.markdown import grid, to_markdown
from signoff.teams.research.state import Cell, Findings

_TABLE_CELL = re.compile(r"\|((?:\\.|[^\\|])*)(?=\|)")
_LABEL = re.compile(
    r"(?:\*\*|__)?(found|unsure|not found|missing|conflict)(?:[.:]?(?:\*\*|__)[.:]?|[.:]|$)\s*", re.IGNORECASE
)
"""A status that opens an entry: in bold, before a colon or a full stop, or alone."""
T = TypeVar("T")


@dataclass(frozen=True)
class Parts:
    """A report, taken apart at its grid."""

    above: str
    entries: list[str]
    """The grid's text for each of the findings' cells, in their order."""
    below: str


def take_apart(findings: Findings, report: str) -> Parts | None:
    """None if the report no longer has the findings' grid. The order of its rows may differ."""
    head, rows = grid(Layout(findings))
    lines = report.split("\n")
    table = [[line(entry) for entry in _TABLE_CELL.findall(each)] for each in lines]
    if head not in table:
        return None
    top = table.index(head)
    end = next((at for at in range(top, len(table)) if len(table[at]) != len(head)), len(table))
    named = len(rows[0][0])  # how many columns name a row
    written = _by_name([(row[:named], row[named:]) for row in table[top + 2 : end]])
    expected = _by_name(rows)
    if written.keys() != expected.keys():
        return None
    entries = {
        (cell.subject, cell.question): entry
        for key, cells in expected.items()
        for cell, entry in zip(cells, written[key], strict=True)
        if cell
    }
    in_order = [entries[cell.subject, cell.question] for cell in findings.cells]
    return Parts("\n".join(lines[:top]), in_order, "\n".join(lines[end:]))


def edited_cells(findings: Findings, text: str) -> list[Cell] | None:
    """The cells with what `text` changes in the report's grid, or None if it no longer has that grid."""
    before, after = take_apart(findings, to_markdown(findings)), take_apart(findings, text)
    if not (before and after):
        return None
    changes = zip(findings.cells, before.entries, after.entries, strict=True)
    return [cell if old == new else _rewritten(cell, new) for cell, old, new in changes]


def _by_name(rows: list[tuple[list[str], T]]) -> dict[tuple[str, int], T]:
    """Long names are cut short and may end up alike, so each is numbered."""
    seen, named = Counter[str](), {}
    for names, content in rows:
        name = " | ".join(names)
        seen[name] += 1
        named[name, seen[name]] = content
    return named


def _rewritten(cell: Cell, entry: str) -> Cell:
    status = "found" if entry else "not_found"
    if label := _LABEL.match(entry):
        status, entry = label[1].lower().replace(" ", "_"), entry[label.end() :]
    answer = re.sub(r"\\([^\w\s]|_)", r"\1", entry)  # without Markdown's escapes
    return cell.model_copy(update={"status": status, "answer": answer or None, "edited": True})
