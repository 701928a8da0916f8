"""The flags by which `serve` and `mcp` say what other agents may do."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.state.errors import BadInput, nearest


def grant(name: str, metavar: str | None, help: str, **checks: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="What other agents may do", **checks)


Roots = Annotated[list[Path] | None, grant("--root", "DIR", "A folder whose paths they may name. Repeatable.")]
Teams = Annotated[list[Path] | None, grant("--team", "FILE", "A team file that they may start. Repeatable.")]
PublicUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where your tunnel or proxy offers this server.")]


def allowed(given: list[str] | None, rights: Collection[str]) -> set[str]:
    """The values of --allow, which may also be joined by commas."""
    names = {name.strip().lower() for listed in given or () for name in listed.split(",")}
    if unknown := sorted(names - set(rights)):
        raise BadInput(f"There is no right '{unknown[0]}' to allow. {nearest(unknown[0], rights)}")
    return names
