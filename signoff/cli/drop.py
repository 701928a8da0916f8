"""`signoff drop`, for the result of `signoff change`."""

from typing import Annotated

import typer

from signoff.cli.flags import Json, Run


def drop(
    run: Run,
    tasks: Annotated[list[str], typer.Argument(metavar="TASK...", help="Their ids.")],
    stage: Annotated[str | None, typer.Option(metavar="ID", help="Their stage, if several made changes.")] = None,
    json: Json = False,
) -> None:
    """Leave tasks out of a change. The rest is tested again, and waits for approval."""
    from signoff.api.client import Client
    from signoff.cli.session import follow, wait_for

    client = Client()
    raise typer.Exit(follow(client, wait_for(client.drop(run, tasks, stage=stage)), json))
