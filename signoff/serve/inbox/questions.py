"""Lists of questions: read from what a spreadsheet puts on the clipboard, and kept by name to use again."""

import csv
import io
import json
from itertools import zip_longest
from pathlib import Path

from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.tools.files import write_whole

_HEADINGS = ("question", "questions")


def read_questions(text: str) -> list[str]:
    """Of a table: the column headed `question`, or else the one with the most text. Of a single row: every cell."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), csv.excel_tab, strict=True))
    except csv.Error:  # a typed line that only begins with a quotation mark
        rows = [line.split("\t") for line in text.splitlines()]
    rows = [[" ".join(cell.split()) for cell in row] for row in rows if "".join(row).strip()]
    if len(rows) > 1 and all(len(row) > 1 for row in rows):
        columns = zip_longest(*rows, fillvalue="")
        cells = [*max(columns, key=lambda column: (column[0].casefold() in _HEADINGS, len("".join(column))))]
    else:
        cells = [cell for row in rows for cell in row]
    return [*dict.fromkeys(cell for cell in cells if any(map(str.isalpha, cell)) and cell.casefold() not in _HEADINGS)]


class QuestionSets:
    def __init__(self, home: Path) -> None:
        self.folder = home / "questions"

    def all(self) -> dict[str, list[str]]:
        stored = (json.loads(file.read_bytes()) for file in self.folder.glob("*.json"))
        return dict(sorted((each["name"], each["questions"]) for each in stored))

    def add(self, name: str, questions: list[str]) -> None:
        if not (name and questions):
            raise BadInput("A set needs a name and at least one question.")
        if self._file(name).exists():
            raise BadInput(f"There is a set named '{name}' already. Choose another name, or delete that one.")
        write_whole(self._file(name), json.dumps({"name": name, "questions": questions}).encode())

    def delete(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        return self.folder / f"{digest(name.casefold())[:32]}.json"
