"""`signoff init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    example: Annotated[str | None, typer.Argument(metavar="EXAMPLE", help="Leave it out to see the choice.")] = None,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")] = Path(),
) -> None:
    """Write a working team file to start from."""
    from rich.prompt import Prompt

    from signoff.api import examples
    from signoff.cli.screen import is_interactive, out, plain

    choices = examples.descriptions()
    if example is None:
        for name, description in choices.items():
            out.print(f"{name:<14}{description}", soft_wrap=True)
        if not is_interactive():
            return out.print("\nWrite one with: signoff init pipeline")
        example = Prompt.ask("\nWhich", choices=list(choices), show_choices=False, default="pipeline", console=out)
    team, *others = examples.copy(example, folder.expanduser())
    model = " --model PROVIDER:NAME" if "--model" in choices[example] else ""
    out.print(plain(f"Wrote {team} and {len(others)} files that it uses."), soft_wrap=True)
    return out.print(plain(f"Run it: signoff run {shlex.quote(str(team))}{model}"), soft_wrap=True)
