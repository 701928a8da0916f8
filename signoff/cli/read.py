"""Commands that only read."""

from typing import Annotated

import typer

from signoff.cli.flags import Json, Run


def list_(
    waiting: Annotated[bool, typer.Option("--waiting", help="Only runs that need you.")] = False, json: Json = False
) -> None:
    """List runs, newest first."""
    from signoff.api.client import Client
    from signoff.cli import draw, screen

    client = Client()
    runs = [run for run in (client.runs() if json else client.summaries()) if run.needs_person or not waiting]
    if json:
        screen.print_json([run.model_dump(mode="json", exclude={"result", "gaps"}) for run in runs])
    else:
        screen.out.print(draw.listing(runs) if runs else "No runs. `signoff demo` starts one.")


def show(run: Run, json: Json = False) -> None:
    """Show a run: its tasks, its result, and what waits for you."""
    from signoff.api.client import Client
    from signoff.cli.session import report

    report(Client().get(run), json, most=200)


def trace(
    run: Run,
    task: Annotated[str | None, typer.Option(help="What this task's agent saw, called and was told.")] = None,
    json: Json = False,
) -> None:
    """Show a run's timeline, spending, decisions and critical path."""
    from signoff.api.client import Client
    from signoff.cli import screen, timeline

    client = Client()
    found = client.trace(run, task)
    if json:
        screen.print_json(found.plain())
    else:
        found = timeline.to_date(found, is_running=client.get(found.run).status == "running")
        screen.out.print(timeline.of_task(found) if task else timeline.of_run(found))
