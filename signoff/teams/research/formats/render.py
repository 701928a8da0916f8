"""The format that a file's suffix asks for."""

from collections.abc import Callable
from pathlib import PurePath

from signoff.state.contract import map_text, pretty
from signoff.state.errors import BadInput
from signoff.teams.research.formats.layout import Layout
from signoff.teams.research.formats.page import to_html
from signoff.teams.research.formats.sheets import to_csv, to_xlsx
from signoff.teams.research.state import Findings


def _to_docx(findings: Findings) -> bytes:
    from signoff.teams.research.formats.word import write  # python-docx is slow to import

    return write(findings)


def _to_json(findings: Findings) -> bytes:
    return f"{pretty(map_text(findings.plain(), Layout(findings).portable))}\n".encode()


_FORMATS: dict[str, Callable[[Findings], bytes]] = {
    ".md": lambda findings: findings.report.encode(),
    ".html": to_html,
    ".htm": to_html,
    ".docx": _to_docx,
    ".csv": to_csv,
    ".xlsx": to_xlsx,
    ".json": _to_json,
}


def renderer(path: str) -> Callable[[Findings], bytes]:
    try:
        return _FORMATS[PurePath(path).suffix.lower()]
    except KeyError:
        endings = ".md, .html, .docx, .csv, .xlsx or .json"
        raise BadInput(f"Cannot tell a format from {path}. End it in {endings}.") from None
