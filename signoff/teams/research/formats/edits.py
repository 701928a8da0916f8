"""A report that a person changed as text: the corrections in its grid, and how the rest is kept and marked."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from signoff.teams.research.formats.layout import Layout, line, stamp
from signoff.teams.research.formats.markdown import entry, escape, grid, heading, opening, section, to_markdown
from signoff.teams.research.state import Cell, Correction, Findings

_TABLE_CELL = re.compile(r"\|((?:\\.|[^\\|])*)(?=\|)")
_LABEL = re.compile(
    r"(?:\*\*|__)?(found|unsure|not found|missing|conflict)(?:[.:]?(?:\*\*|__)[.:]?|[.:]|$)\s*", re.IGNORECASE
)
"""A status that opens an entry: in bold, before a colon or a full stop, or alone."""
_MARK = re.compile(r" ?\*\((?:accepted by|corrected by|edited by|sources changed) (?:\\.|[^\\*])*\)\*", re.IGNORECASE)
_UNDER_QUOTE = re.compile(r"^>.* — \*.*\*\n(?=[^>\n])", re.MULTILINE)
"""A quote that has other text right below it, with no blank line between."""
_LOOKS_SOURCED = re.compile(r"\s*(>|\*\*|Calculated:)|.*(\)\*|— \*.*\*)\s*$")
"""A quote, a cell's paragraph or formula, or a statement with its citation."""


@dataclass(frozen=True)
class Parts:
    """A report's text above and below its grid."""

    above: str
    below: str


@dataclass(frozen=True)
class _Place:
    cell: Cell
    row: int
    column: int
    text: str


def take_apart(findings: Findings, report: str) -> Parts | None:
    """None if the report no longer has exactly the findings' grid. The order of its rows may differ."""
    places, lines = list(_places(findings, report)), report.split("\n")
    rows = {place.row for place in places}
    if len(places) != len(findings.cells) or not rows:
        return None
    top, end = min(rows) - 2, max(rows) + 1
    is_whole = end - top - 2 == len(rows) and not _entries("".join(lines[end : end + 1]))
    is_whole = is_whole and _entries(lines[top]) == grid(Layout(findings))[0]
    return Parts("\n".join(lines[:top]), "\n".join(lines[end:])) if is_whole else None


def corrections_in(findings: Findings, text: str) -> list[Correction]:
    """One for each entry of the grid that differs from the report's."""
    before = {id(place.cell): place.text for place in _places(findings, findings.report)}
    changed = [p for p in _places(findings, text) if p.text != before.get(id(p.cell), entry(p.cell))]
    return [_correction(place.cell, place.text) for place in changed]


def merged(old: Findings, new: Findings, text: str, by: str) -> tuple[str, list[str]]:
    """The new findings' report with the person's other changes, and those of them that look sourced but are not.

    Each of those is marked in the report.
    """
    drawn = to_markdown(new)
    base, theirs = _with_grid(new, to_markdown(old) if old.edited else old.report), _with_grid(new, text)
    if _squeezed(theirs) == _squeezed(base):
        return drawn, []
    lines = theirs
    if old.cells != new.cells:
        blocks = _UNDER_QUOTE.sub("\\g<0>\n", "\n".join(theirs)).split("\n\n")
        lines = "\n\n".join(_updated(old, new, blocks)).split("\n")
    known = [*drawn.split("\n"), *old.report.split("\n")]
    rows, entries_known = set(_squeezed(known)), {each for row in known for each in _entries(row)}
    mark, unchecked = f" *(edited by {escape(stamp(by, datetime.now(UTC)))}; not checked)*", []
    for at, row in enumerate(lines):
        if not any(map(str.isalnum, row)) or _squeezed([row])[0] in rows:
            continue
        if entries := _entries(row):
            novel = [each for each in entries if each not in entries_known] or entries[-1:]
            lines[at] = _row([_MARK.sub("", each) + mark if each in novel else each for each in entries])
        elif _LOOKS_SOURCED.match(row):
            bare = _MARK.sub("", row).rstrip()
            lines[at] = bare.removesuffix("\\") + mark + "\\" * bare.endswith("\\")
        else:
            continue
        unchecked.append(row)
    return "\n".join(lines), unchecked


def _with_grid(findings: Findings, report: str) -> list[str]:
    """The report's lines, with these findings' cells in its grid."""
    lines = report.split("\n")
    for place in _places(findings, report):
        entries = _entries(lines[place.row])
        entries[place.column] = entry(place.cell)
        lines[place.row] = _row(entries)
    return lines


def _updated(old: Findings, new: Findings, blocks: list[str]) -> list[str]:
    """The person's paragraphs, with those that they left alone brought up to date. What they took out stays out."""
    before, after = Layout(old), Layout(new)
    (stale, *statements), (counts, *kept) = opening(old, before), opening(new, after)
    blocks = [counts if block == stale else block for block in blocks if block in kept or block not in statements]
    for was, now in zip(old.cells, new.cells, strict=True):
        if was == now or heading(was.question) not in blocks:
            continue
        top = blocks.index(heading(was.question)) + 1
        end = next((at for at in range(top, len(blocks)) if blocks[at].startswith("## ")), len(blocks))
        shown = section(was, before)
        places = [at for at in range(top, end) if blocks[at].strip() in shown.values()]
        left = {blocks[at].strip() for at in places}
        fresh = [text for part, text in section(now, after).items() if part not in shown or shown[part] in left]
        for at in reversed(places):
            blocks[at : at + 1] = fresh if at == places[0] else []
    return blocks


def _places(findings: Findings, report: str) -> Iterator[_Place]:
    """Where the cells stand in the report's grid. One whose row or column was renamed or removed has no place."""
    head, rows = grid(Layout(findings))
    table = [_entries(row) for row in report.split("\n")]
    if not rows or head not in table:
        return
    named, seen = len(rows[0][0]), Counter[tuple[str, ...]]()
    alike: dict[tuple[str, ...], list[list[Cell | None]]] = {}  # long names are cut short, and may end up the same
    for names, cells in rows:
        alike.setdefault(tuple(names), []).append(cells)
    for at in range(table.index(head) + 2, len(table)):
        if len(table[at]) != len(head):
            break
        name = tuple(table[at][:named])
        seen[name] += 1
        for cells in alike.get(name, [])[seen[name] - 1 : seen[name]]:
            yield from (_Place(cell, at, column, table[at][column]) for column, cell in enumerate(cells, named) if cell)


def _entries(row: str) -> list[str]:
    return [line(each) for each in _TABLE_CELL.findall(row)] if row.lstrip().startswith("|") else []


def _row(entries: list[str]) -> str:
    return f"| {' | '.join(entries)} |"


def _squeezed(lines: list[str]) -> list[str]:
    """Without what an editor changes by itself: blank lines, spaces, and the width of a table's rule."""
    return [re.sub(r"-{3,}", "---", "".join(row.split())) for row in lines if row.strip()]


def _correction(cell: Cell, text: str) -> Correction:
    text = _MARK.sub("", text).strip()
    status = "found" if text else "not_found"
    if label := _LABEL.match(text):
        status, text = label[1].lower().replace(" ", "_"), text[label.end() :]
    answer = re.sub(r"\\([^\w\s]|_)", r"\1", text)  # without Markdown's escapes
    names = {"subject": cell.subject, "question": cell.question}
    if status == "found" and cell.status in ("found", "unsure") and answer == line(cell.answer):
        return Correction(**names)
    return Correction.model_validate(names | {"status": status, "answer": answer or None})
