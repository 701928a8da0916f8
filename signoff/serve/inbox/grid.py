"""A research result's cells as a table: filtered, and a page at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Cell = dict[str, Any]

PAGE_CELLS = 200
MOST_COLUMNS = 50
FILTERS: dict[str, tuple[str, Callable[[Cell], bool]]] = {
    "": ("All", lambda cell: True),
    "doubtful": ("Unsure or conflict", lambda cell: standing(cell) in ("unsure", "conflict")),
    "unsure": ("Unsure", lambda cell: standing(cell) == "unsure"),
    "conflict": ("Conflict", lambda cell: standing(cell) == "conflict"),
    "not_found": ("Not found", lambda cell: standing(cell) == "not_found"),
    "missing": ("Missing", lambda cell: standing(cell) == "missing"),
    "reviewed": ("Reviewed", lambda cell: bool(cell.get("review"))),
}


@dataclass
class Grid:
    cells: Sequence[Cell]
    matching: list[int]
    """Places in `cells`, in the order in which the table shows them."""
    columns: list[str]
    rows: dict[tuple[str, str], dict[str, int]]
    """This page's rows by their heading and subheading, each with its cells' places by column."""
    page: int
    pages: int
    corner: str

    @property
    def counts(self) -> dict[str, int]:
        kinds = Counter((standing(cell), bool(cell.get("review"))) for cell in self.cells)
        like = {kind: {"status": kind[0], "review": kind[1]} for kind in kinds}
        return {name: sum(kinds[k] for k in kinds if passes(like[k])) for name, (_, passes) in FILTERS.items()}

    @property
    def unread(self) -> int:
        return sum(bool(cell.get("pending")) for cell in self.cells)

    def beside(self, place: int, step: int) -> int | None:
        """The matching cell before or after this one, which need not match itself."""
        if place in self.matching:
            at = self.matching.index(place) + step
            return self.matching[at] if 0 <= at < len(self.matching) else None
        return next((other for other in self.matching[::step] if (other - place) * step > 0), None)


def standing(cell: Cell) -> str:
    return "pending" if cell.get("pending") else str(cell["status"])


def lay_out(cells: Sequence[Cell], show: str, search: str, page: int, opened: int | None) -> Grid:
    """The longer of subjects and questions runs down the page. Cells that would leave a table half empty are a list."""
    subjects, questions = ({*(cell[axis] for cell in cells)} for axis in ("subject", "question"))
    down, across = ("subject", "question") if len(subjects) >= len(questions) else ("question", "subject")
    is_list = len(cells) * 2 < len(subjects) * len(questions) or min(len(subjects), len(questions)) > MOST_COLUMNS
    passes, words = FILTERS.get(show, FILTERS[""])[1], search.casefold().split()
    rows: dict[tuple[str, str], dict[str, int]] = {}
    for place, cell in enumerate(cells):
        if passes(cell) and (not words or _has(cell, words)):
            row, column = (
                ((cell["subject"], cell["question"]), "Answer") if is_list else ((cell[down], ""), cell[across])
            )
            rows.setdefault(row, {})[column] = place
    order = ["Answer"] if is_list else [*dict.fromkeys(cell[across] for cell in cells)]
    size, headings = max(10, PAGE_CELLS // max(len(order), 1)), list(rows)
    pages = max(1, -(-len(rows) // size))
    page = next((at // size + 1 for at, row in enumerate(rows.values()) if opened in row.values()), page)
    page = min(max(page, 1), pages)
    shown = {heading: rows[heading] for heading in headings[(page - 1) * size : page * size]}
    columns = [column for column in order if any(column in row for row in shown.values())]
    matching = [row[column] for row in rows.values() for column in order if column in row]
    return Grid(cells, matching, columns, shown, page, pages, "Subject" if is_list else down.capitalize())


def _has(cell: Cell, words: list[str]) -> bool:
    text = f"{cell['subject']} {cell['question']} {cell.get('answer') or ''}".casefold()
    return all(word in text for word in words)
