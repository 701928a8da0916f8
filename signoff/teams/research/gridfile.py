"""Grid files: a table with the columns subject, question and source."""

import re
from collections.abc import Iterator
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.teams.research.state import Query
from signoff.tools.documents.content import Rows
from signoff.tools.documents.sheets import read_sheets
from signoff.tools.text import read_bytes
from signoff.tools.urls import is_url

SIZE_LIMIT = 10_000_000
COLUMNS = ("subject", "question", "source")


def read_grid(path: Path) -> list[Query]:
    """One `Query` for each subject and question. Rows that repeat both add their sources to it."""
    cells: dict[tuple[str, str], Query] = {}
    for rows in read_sheets(read_bytes(path, SIZE_LIMIT), str(path)).values():
        for subject, question, source in _entries(rows, path):
            cell = cells.setdefault((subject, question), Query(subject=subject, question=question, sources=[]))
            if source and (location := locate(source.replace("\\", "/"), path.parent)) not in cell.sources:
                cell.sources.append(location)
    if not cells:
        raise BadInput(
            f"{path} has no cells. It needs a header row with {', '.join(COLUMNS)}, and a row for each cell."
        )
    return list(cells.values())


def locate(source: str, folder: Path) -> str:
    """A URL as it is, or a path that holds from any folder."""
    if is_url(source):
        if re.match(r"\w+://[^/?#]*:[^/?#]*@", source):
            raise BadInput(
                "A source's URL holds a password, which the report would cite. Download it and pass the file."
            )
        return source
    try:
        return str((folder / Path(source).expanduser()).resolve())
    except (OSError, RuntimeError, ValueError) as error:
        raise BadInput(f"{source!r} is not a usable path ({error}). Check its spelling.") from None


def _entries(rows: Rows, path: Path) -> Iterator[tuple[str, str, str]]:
    """The rows below the header. Titles above it, blank rows, repeated headers and one-cell notes are passed over."""
    header: list[str] = []
    for number, row in enumerate(rows, 1):
        names = [cell.casefold().strip(" :*").removesuffix("s") for cell in row]
        if {"subject", "question"} <= set(names):
            header = names
            continue
        if not header:
            continue
        subject, question, source = (_under(name, header, row) for name in COLUMNS)
        if any(row[len(header) :]):
            raise BadInput(f"{path}, row {number} has more cells than the header. Quote text that holds a comma.")
        if subject and question:
            yield subject, question, source
        elif question or source:
            raise BadInput(
                f"{path}, row {number} has no {'question' if subject else 'subject'}. Fill it in or delete the row."
            )


def _under(name: str, header: list[str], row: list[str]) -> str:
    cell = next((cell for column, cell in zip(header, row, strict=False) if column == name), "")
    return cell.replace("\xa0", " ").strip("\0")
