"""What `serve` and `mcp` share, such as the flags that say what other agents may do."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff.state.errors import BadInput, nearest

if TYPE_CHECKING:
    from signoff.serve.grants import Grants

RUN_OPTIONS = ("model", "base_url", "max_calls", "max_tokens", "max_cost", "deadline", "approver", "other_approver")


def grant(name: str, metavar: str | None, help: str, **checks: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="What remote callers may do", **checks)


Roots = Annotated[list[Path] | None, grant("--root", "DIR", "A folder whose paths they may name. Repeatable.")]
Teams = Annotated[list[Path] | None, grant("--team", "FILE", "A team file that they may start. Repeatable.")]
PublicUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where your tunnel or proxy offers this server.")]


def allowed(given: list[str] | None, rights: Collection[str]) -> set[str]:
    """The values of --allow, which may also be joined by commas."""
    names = {name.strip().lower() for listed in given or () for name in listed.split(",")}
    if unknown := sorted(names - set(rights)):
        raise BadInput(f"There is no right '{unknown[0]}' to allow. {nearest(unknown[0], rights)}")
    return names


def granted(ctx: typer.Context, rights: Collection[str]) -> "Grants":
    """From the command's --root, --team, model and limits."""
    from signoff.api.client import options_from
    from signoff.serve.grants import Grants
    from signoff.state.runs import Options
    from signoff.state.sandbox import SandboxOptions

    if missing := [root for root in ctx.params["root"] or () if not Path(root).expanduser().is_dir()]:
        raise BadInput(f"--root {missing[0]} is not a folder. Check the path.")
    options = {name: ctx.params[name] for name in RUN_OPTIONS if ctx.params.get(name) not in (None, ())}
    options |= {name: ctx.params[name] for name in SandboxOptions.model_fields if ctx.params[name]}
    options_from(Options(), options)  # refuses a bad one now, and not at a caller's first run
    return Grants(roots=_real(ctx.params["root"]), teams=_real(ctx.params["team"]), rights=rights, options=options)


def say(text: str) -> None:
    from signoff.cli.screen import out, plain

    out.print(plain(text), soft_wrap=True)


def _real(paths: Sequence[str] | None) -> tuple[Path, ...]:
    return tuple(Path(os.path.realpath(Path(path).expanduser())) for path in paths or ())
