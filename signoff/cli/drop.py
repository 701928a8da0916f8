"""`signoff drop`, for the result of `signoff change`."""

from typing import Annotated

import typer

from signoff.cli.flags import Json, Run


def drop(
    run: Run, tasks: Annotated[list[str], typer.Argument(metavar="TASK...", help="Their ids.")], json: Json = False
) -> None:
    """Leave tasks out of a change. The rest is tested again, and waits for approval."""
    from signoff.api.client import Client
    from signoff.cli.session import follow, wait_for
    from signoff.state.errors import BadInput

    client = Client()
    view = client.get(run)
    if view.team != "change" or "changes" not in (view.result or {}):
        raise BadInput(f"Run {view.run} offers no changes to drop. `signoff show {view.run}` shows what it waits for.")
    edit = "".join(f"drop {task}\n" for task in tasks)
    raise typer.Exit(follow(client, wait_for(client.decide(view.run, "edited", edit)), json))
