"""The format that a file's suffix asks for."""

from collections.abc import Callable
from pathlib import PurePath

from signoff.state.errors import BadInput
from signoff.teams.research.formats.page import to_html
from signoff.teams.research.formats.sheets import to_csv, to_xlsx
from signoff.teams.research.state import Findings

_FORMATS: dict[str, Callable[[Findings], bytes]] = {
    ".md": lambda findings: findings.report.encode(),
    ".html": to_html,
    ".htm": to_html,
    ".csv": to_csv,
    ".xlsx": to_xlsx,
    ".json": lambda findings: f"{findings.model_dump_json(indent=2)}\n".encode(),
}


def renderer(path: str) -> Callable[[Findings], bytes]:
    try:
        return _FORMATS[PurePath(path).suffix.lower()]
    except KeyError:
        raise BadInput(f"Cannot tell a format from {path}. End it in .md, .html, .csv, .xlsx or .json.") from None
