"""What every reader returns, and the one way that they all write raised text, tables and headings."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from signoff.state.documents import Heading, Page
from signoff.state.errors import BadInput

CELL_LIMIT = 10_000_000
_SUPERSCRIPTS = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_HARMLESS = re.compile(r"st|nd|rd|th|er|re|ème|\[.*\]|[\W_]*|.{25,}", re.IGNORECASE | re.DOTALL)
"""Raised text that cannot be taken for a part of the word or figure before it."""
_FIGURE = re.compile(r"(?!(?:19|20)\d\d$)[-+(−$€£¥ ]*\d[\d,. ]*[%)]*[⁰¹²³⁴-⁾]*")
_MOST_HEAD_ROWS = 4
_ROMAN = dict(m=1000, cm=900, d=500, cd=400, c=100, xc=90, l=50, xl=40, x=10, ix=9, v=5, iv=4, i=1)  # noqa: C408

Block = tuple[str, int]
"""A paragraph or a table, and its level if it is a heading, or else 0."""
Look = Literal["plain", "raised", "unseen"]
"""How a run of text is set. Text that is struck out counts as unseen."""
Rows = list[list[str]]


@dataclass(frozen=True)
class Content:
    pages: list[Page]
    title: str | None = None
    date: datetime.date | None = None
    """From the file's metadata."""
    scanned: tuple[int, ...] = ()
    unread: tuple[str, ...] = ()


class Merge(NamedTuple):
    """A cell that spans several rows or columns. Both ends are included."""

    top: int
    left: int
    bottom: int
    right: int


def raised(text: str) -> str:
    """A footnote mark or an exponent, written so that it cannot fuse with the figure before it."""
    mark = text.strip()
    if _HARMLESS.fullmatch(mark):
        return text
    is_numeric = re.fullmatch(r"[\d+\-−–(), *†‡]+", mark)
    return text.replace(mark, mark.translate(_SUPERSCRIPTS) if is_numeric else f"^({mark.strip('()')})")


def join_runs(runs: Iterable[tuple[str, Look]]) -> str:
    seen = groupby((run for run in runs if run[0] and run[1] != "unseen"), key=lambda run: run[1])
    texts = ((look, "".join(text for text, _ in group)) for look, group in seen)
    return re.sub(" {2,}", " ", "".join(raised(text) if look == "raised" else text for look, text in texts))


def numeral(number: int, format: str) -> str:
    """A number in one of Word's numbering formats."""
    if format.endswith("Letter") and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format.endswith("Roman") and number < 4000:
        text = ""
        for sign, value in _ROMAN.items():
            count, number = divmod(number, value)
            text += sign * count
    elif format.startswith(("chinese", "japanese", "taiwanese", "ideographDigital")) and 0 < number < 1000:
        text = "".join(
            "零一二三四五六七八九"[int(digit)] + unit
            for digit, unit in zip(f"{number:03}", ["百", "十", ""], strict=True)
        )
        text = re.sub("^一十", "十", text.replace("零百", "").replace("零十", "零").strip("零"))
    elif format.startswith("decimalEnclosedCircle") and 0 < number <= 20:
        text = chr(ord("①") + number - 1)
    else:
        text = "" if format == "none" else f"{number:02}" if format == "decimalZero" else str(number)
    return text.upper() if format.startswith("upper") else text


def page_of(blocks: Iterable[Block], number: int | None = None) -> Page:
    texts, headings, start = [], [], 0
    for text, level in blocks:
        if text := text.rstrip() if text.startswith(" | ") else text.strip():  # a table's corner may be blank
            if level:
                headings.append(Heading(text=text, level=level, start=start))
            texts.append(text)
            start += len(text) + 2
    return Page(number=number, text="\n\n".join(texts), headings=tuple(headings))


def table_text(rows: Rows, merges: Sequence[Merge] = (), head_rows: int = 0) -> str:
    """A line for each row, under one line that holds the whole head. Titles stand above it, after a blank line.

    A merged cell is repeated wherever it applies. `head_rows` is how many rows the format marks as the head.
    """
    width = max(map(len, rows), default=0)
    grid = [[line(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    margin = next((x for x in range(width) if any(row[x] for row in grid)), 0)
    titles = {y for y, row in enumerate(grid) if width > margin + 1 and row[margin] and not any(row[margin + 1 :])}
    groups: set[int] = set()
    joined: set[int] = set()
    for top, left, bottom, right in merges:
        if top < len(grid) and left < width and (text := grid[top][left]):
            right = left if top in titles and left == margin else min(right, width - 1)
            for y in range(top, min(bottom + 1, len(grid))):
                grid[y][left : right + 1] = [text] * (right + 1 - left)
            if right > left:
                groups.add(top)
                joined.update(range(left + 1, right + 1))
    _join_split_columns(grid, joined)
    filled = [x for x in range(width) if any(row[x] for row in grid)]
    kept = [(y, [row[x] for x in filled]) for y, row in enumerate(grid) if any(row)]
    first = next((at for at, (y, _) in enumerate(kept) if y not in titles), 0)
    last = first
    while last + 2 < len(kept) and last - first < _MOST_HEAD_ROWS - 1:
        (y, upper), (below, lower) = kept[last : last + 2]
        shares_corner = len({upper[0], lower[0]} - {""}) < 2 or len(set(upper)) <= len(upper) / 2
        is_over_figures = all(lower) and any(map(is_figure, kept[last + 2][1])) and not re.search(r"\d", "".join(lower))
        is_under_group = y in groups and (shares_corner or is_over_figures) and not any(map(is_figure, lower))
        if below in titles or not (below < head_rows or is_under_group):
            break
        last += 1
    columns = zip(*(row for _, row in kept[first : last + 1]), strict=True)
    head = [line(" ".join(dict.fromkeys(column))) for column in columns]
    body = "\n".join(" | ".join(row).rstrip(" |") for row in [head, *(row for _, row in kept[last + 1 :])])
    return "\n\n".join([*(row[0] for _, row in kept[:first]), body])


def _join_split_columns(grid: Rows, joined: set[int]) -> None:
    """Financial tables give `$`, the amount and `)` a column each, under one heading. Make them one column."""
    for x in sorted(joined, reverse=True):
        pairs = [(row[x - 1], row[x]) for row in grid]
        signs = [a in ("$", "€", "£", "¥") or b in (")", "%", ")%") for a, b in pairs]
        if all(sign or a == b or not (a and b) for sign, (a, b) in zip(signs, pairs, strict=True)):
            for row, (a, b) in zip(grid, pairs, strict=True):
                row[x - 1 : x + 1] = [a if a == b else a + b, ""]


def is_figure(cell: str) -> bool:
    """Whether a cell holds an amount. A year is none, since it may head a column."""
    return bool(_FIGURE.fullmatch(cell))


def check_cells(count: int, name: str) -> None:
    if count > CELL_LIMIT:
        raise BadInput(f"{name} is oversized: it spans more than {CELL_LIMIT:,} cells. Delete stray far-off cells.")


def comment(author: str | None, text: str, about: str = "") -> str:
    """A reviewer's comment, labelled so that it is not taken for the document's own words."""
    by, on = f" by {author}" if author else "", f" on “{line(about)[:80]}”" if about.strip() else ""
    return f"[Comment{by}{on}: {line(text)}]" if text.strip() else ""


def line(text: str) -> str:
    return " ".join(text.split())


def iso_date(text: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date.fromisoformat(text)
    return None
