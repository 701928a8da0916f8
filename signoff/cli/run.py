"""`signoff run`."""

from typing import Annotated, Any

import typer

from signoff.cli.flags import Json
from signoff.cli.start import starts


@starts("team")
def run(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the inputs and draw the plan.")] = False,
    json: Json = False,
    **fields: Any,
) -> dict[str, Any]:
    if dry_run:
        from signoff.cli import outline

        outline.show(fields["file"], fields["inputs"], json)
        raise typer.Exit
    return fields
