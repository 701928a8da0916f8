"""`signoff check`."""

from typing import Annotated

import typer

from signoff.cli.flags import Json


def check(
    file: Annotated[str | None, typer.Argument(metavar="TEAM.yaml", help="A team file.")] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of team files, for editors.")] = False,
    json: Json = False,
) -> None:
    """Validate a team file and draw its plan, without running it."""
    from signoff.api import teams
    from signoff.cli import outline, screen

    if schema:
        screen.print_json(teams.json_schema())
    else:
        outline.show(file, None, json)
