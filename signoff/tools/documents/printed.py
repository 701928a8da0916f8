"""What a printed page shows only by its layout: the order of its columns, and the heads of its tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import mode
from typing import NamedTuple

from signoff.state.documents import Page, Table

_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_]{2,}")
_RUNS_ON = re.compile(r"[^.!?。！？:：]\n[a-zà-ÿа-я]|[\u3040-\u9fff，、]\n[\u3040-\u9fff]")
_FIGURE = re.compile(r"[-−]?[$€£¥]?(?:\([$€£¥]?\d[\d,.]*%?\)?|\d[\d,.]*)%?[⁰¹²³⁴-⁾]*|[—–-]+%?|[Nn]/?[AaMm]")
_SIGNS = frozenset(["$", "€", "£", "¥", "%", ")", ")%"])
_YEAR = re.compile(r"(?<![\d,.$])(?:19|20)\d\d(?![\d%]|[,.]\d)")
_YEARS = re.compile(r"\s*(?:(?:19|20)\d\d\s+){2}")
_DAY_OR_YEAR = re.compile(r"(?:19|20)\d\d[,.]?[⁰¹²³⁴-⁾]*|\d\d?,")
_UNIT = re.compile(r"\bin (?:thousands|millions|billions)|\b(?:thousands|millions|billions) of|单位|單位|000s", re.I)
_HEAD_LINES, _HEAD_LENGTH = 10, 400
_LABEL_LINES = 3
"""The most lines without figures that may stand between two rows of one table."""
_MARGIN_LINES = 4
"""The most lines that a page's header or footer has."""


class Piece(NamedTuple):
    """Words on one line with no wide gap between them."""

    left: float
    right: float
    text: str


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def reading_order(lines: Sequence[Sequence[Piece]]) -> list[str]:
    """The lines, with columns of prose one after the other. A table's rows stay whole."""
    starts = Counter(round(piece.left / 8) * 8 for line in lines for piece in line if count_words(piece.text) > 2)
    for gutter in sorted(start - 6 for start, count in starts.most_common(6) if count > 1):
        ordered, changed = [], False
        for is_split, group in groupby(lines, lambda line: not any(p.left < gutter < p.right for p in line)):  # noqa: B023
            block = list(group)
            left = [part for line in block if (part := [piece for piece in line if piece.left < gutter])]
            right = [part for line in block if (part := [piece for piece in line if piece.left >= gutter])]
            if is_split and _is_prose(left) and _is_prose(right):
                ordered.append(left + right)
                changed = changed or left + right != block
            else:
                ordered.append([list(line) for line in block])
        if changed:
            lines = [line for block in ordered for line in block]
    return [" ".join(piece.text for piece in line) for line in lines]


def _is_prose(lines: list[list[Piece]]) -> bool:
    """Whether sentences run on from line to line, as they do not in the column of a table."""
    text = "\n".join(" ".join(piece.text for piece in line) for line in lines)
    is_wordy = count_words(text) >= 3 * len(lines) and sum(map(str.isdigit, text)) < 0.15 * len(text)
    full = sum(len(line[0].text) > 11 for line in lines) > 0.6 * len(lines)
    return is_wordy and full and len(_RUNS_ON.findall(text)) >= max(1, len(lines) / 4)


def with_tables(pages: Sequence[Page]) -> list[Page]:
    """The pages, with their tables of figures marked. One that runs on from the page before keeps that head."""
    tops = [[_pattern(line) for line in page.text.split("\n", _MARGIN_LINES)[:_MARGIN_LINES]] for page in pages]
    marked, carried = [], ("", 0)
    for index, page in enumerate(pages):
        lines = page.text.split("\n")
        offsets = [0, *(found.end() for found in re.finditer("\n", page.text)), len(page.text) + 1]
        widths = [_count_figures(line) for line in lines]
        tables: list[Table] = []
        floor, (head, width) = 0, carried
        for first, last in _row_runs(lines, widths):
            above = lines[floor:first]
            if not tables and head and first <= _MARGIN_LINES + _LABEL_LINES:
                above = [line for line in above if _pattern(line) not in tops[index - 1]]
            runs_on = head and width in widths[first : last + 1] and all(map(_is_label, above))
            if not (runs_on and len(above) <= _LABEL_LINES):
                head = _head(above)
            width = mode(filter(None, widths[first : last + 1]))  # a label, too, may end in a figure
            if head:
                tables.append(Table(start=offsets[first], end=offsets[last + 1] - 1, head=head))
            floor = last + 1
        carried = (head, width) if tables and len(lines) - floor <= _MARGIN_LINES else ("", 0)
        marked.append(page.model_copy(update={"tables": tuple(tables)}))
    return marked


def _pattern(line: str) -> str:
    """A line without its page number, so that a running header is alike on every page."""
    return re.sub(r"\b\d{1,3}\b", "", line).strip()


def _count_figures(line: str) -> int:
    """How many figures the line ends in. Dates alone count for none: they head columns."""
    figures = []
    for token in reversed(line.rsplit(None, 40)):
        if _FIGURE.fullmatch(token):
            figures.append(token)
        elif token not in _SIGNS:
            break
    is_text = line.rstrip().endswith((".", ",")) or _YEARS.match(line) or line.strip().isdigit()
    return 0 if is_text or all(map(_DAY_OR_YEAR.fullmatch, figures)) else len(figures)


def _row_runs(lines: list[str], widths: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last line of each run of rows. A lone line that ends in one figure is only a line of prose."""
    rows = [at for at, width in enumerate(widths) if width]
    first = 0
    for at, (row, following) in enumerate(pairwise([*rows, len(lines) + _LABEL_LINES + 1])):
        between = lines[row + 1 : following]
        ends = following - row > _LABEL_LINES + 1 or not all(map(_is_label, between))
        if between and not ends:  # a wider table may follow, under a word for each column
            ends = count_words(between[-1]) >= widths[following] > max(1, *widths[rows[first] : row + 1])
            ends = ends and between[-1].istitle()
        if ends:
            if at > first + 1 or max(widths[rows[first] : row + 1]) > 1:
                yield rows[first], row
            first = at + 1


def _is_label(line: str) -> bool:
    """Whether a line without figures may be part of a table's body, rather than prose or a new head."""
    is_head = _UNIT.search(line) or len(_YEAR.findall(line)) > (
        count_words(line) > 2 and not line.rstrip()[-1:].isdigit()
    )
    return not (is_head or line.rstrip().endswith((".", "。")) or len(line) > 110)


def _head(above: list[str]) -> str:
    """The lines above a table back to the last full sentence, without the label of its first group of rows."""
    head: list[str] = []
    for line in reversed(above[-_HEAD_LINES:]):
        if line.rstrip().endswith((".", "。")) and count_words(line) > 6 and not _UNIT.search(line):
            break
        head.insert(0, line.strip())
    last = max((at for at, line in enumerate(head) if _YEAR.search(line) or _UNIT.search(line)), default=len(head))
    while len(head) > last + 1 and (head[-1].endswith(":") or count_words(head[-1]) < 3):
        head.pop()
    while len(head) > 1 and sum(map(len, head)) > _HEAD_LENGTH:
        head.pop(0)
    return " ".join(" ".join(head).split())[-_HEAD_LENGTH:]
