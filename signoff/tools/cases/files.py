"""Case files on disk. `ID.md` is a case, and `ID.md.rejected` one that was marked wrong."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from signoff.state.errors import BadInput
from signoff.tools.cases import markdown
from signoff.tools.cases.case import Case
from signoff.tools.files import write_whole
from signoff.tools.logs.lines import without_colour
from signoff.tools.secrets import HIDDEN, redact
from signoff.tools.text import read_text

MAX_CASE = 1_000_000
MAX_EXPORT = 100_000_000
_SUFFIX = re.compile(r"\.md(\.rejected)?$", re.IGNORECASE)
_RESERVED = re.compile(r"readme|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
"""A README is not listed, and Windows takes the others for devices, also in a folder that git shares with it."""


class CaseFile(NamedTuple):
    case: Case
    text: str
    path: Path

    def redacted(self) -> "CaseFile":
        text = redact(self.text)
        return self if text == self.text else _parsed(text, self.path, self.case.id, self.case.wrong)


def path_for(folder: Path, case_id: str, wrong: bool) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", case_id) or len(case_id.encode()) > 200:
        raise BadInput(f"{case_id[:80]!r} is not a case id. Use at most 200 letters, digits, dots and dashes.")
    if _RESERVED.fullmatch(case_id):
        raise BadInput(f"{case_id!r} is not a case id, since that file name is reserved. Choose another.")
    return folder / f"{case_id}.md{'.rejected' if wrong else ''}"


def listing(folder: Path, pattern: str = "*") -> list[Path]:
    """The case files of a folder, leaving out hidden files and a README."""
    paths = (path for path in folder.glob(pattern) if _SUFFIX.search(path.name) and path.name.lower() != "readme.md")
    return sorted(path for path in paths if not any(part[0] == "." for part in path.relative_to(folder).parts))


def read(path: Path) -> CaseFile:
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file. Move it away.")
    stem = re.sub(r"[^\w.-]+", "-", _SUFFIX.sub("", path.name)).strip(".-")
    return _parsed(read_text(path, MAX_CASE), path, stem, path.suffix.lower() == ".rejected")


def _read_export(path: Path) -> Iterator[tuple[str, object]]:
    """The records of a JSON export, each with a name for errors."""
    try:
        data = from_json(read_text(path, MAX_EXPORT))  # unlike json.loads, it limits nesting
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON ({error}). Export it again.") from None
    records = data.get("cases", [data]) if isinstance(data, dict) else data
    if not isinstance(records, list):
        raise BadInput(f"{path} holds no list of cases. Name a JSON export or a folder of Markdown cases.")
    return ((f"{path}, case {number}", record) for number, record in enumerate(records, 1))


def _from_record(record: object, name: str) -> CaseFile:
    """A record of a JSON export as a file. Fields that are not known go into its footer."""
    fields = {key: value for key, value in record.items() if value is not None} if isinstance(record, dict) else {}
    case = markdown.validate(_clean(fields), name)
    known = {*Case.model_fields, "fix_suggestion", "created_at", "updated_at", "similar_case_ids"}
    for key in [key for key in fields if key not in known]:
        case.other_fields[key] = fields[key] if isinstance(fields[key], str) else json.dumps(fields[key])
    case.id = case.id or case.derived_id()
    return _parsed(markdown.render(case), Path(name), case.id, case.wrong)


def as_stored(case: Case) -> Case:
    """The case as it will read back from its file, with secrets redacted."""
    return _from_record(case.model_dump(), "The case").redacted().case


def _clean(value: Any, key: str = "") -> Any:
    """Strings without secrets or stray line ends. A value is judged beside its key: `password: ...`."""
    if isinstance(value, dict):
        return {name: _clean(inner, "" if key == "cites" else name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_clean(inner) for inner in value]
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r\n?", "\n", without_colour(value).replace("\0", "")).encode(errors="replace").decode()
    return HIDDEN if key and redact(f'{key}="{text}"') == f'{key}="{HIDDEN}"' else redact(text)


def _parsed(text: str, path: Path, fallback_id: str, wrong: bool) -> CaseFile:
    case = markdown.parse(text, str(path), fallback_id)
    try:
        path_for(path.parent, case.id, wrong)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    case.wrong, case.verified = wrong, case.verified and not wrong
    return CaseFile(case, text, path)


def _write(path: Path, text: str) -> None:
    data = text.encode(errors="replace")
    if len(data) > MAX_CASE:
        raise BadInput(f"The case is larger than the limit of {MAX_CASE / 1e6:g} MB. Shorten its log.")
    write_whole(path, data, private=False)


def replace(old: CaseFile | None, path: Path, text: str) -> None:
    """Write, then rename: a crash between the two leaves one file for the case, never two or none."""
    _write(old.path if old else path, text)
    if old and old.path != path:
        old.path.replace(path)


def read_all(paths: list[Path], problems: list[str]) -> Iterator[CaseFile]:
    """The cases in Markdown files and JSON exports. Each that cannot be read adds a sentence to `problems`."""
    for path in paths:
        with noting(problems):
            if path.suffix.lower() != ".json":
                yield read(path)
                continue
            for name, record in _read_export(path):
                with noting(problems):
                    yield _from_record(record, name)


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        problems.append(str(error))
