"""Commands that steer a run."""

from typing import Annotated, Literal

import typer

from signoff.cli import main
from signoff.cli.flags import Json, Run, Stage
from signoff.graphs import registry
from signoff.state.errors import BadInput

HELP = ("-h", "--help")


def resume(run: Run, json: Json = False) -> None:
    """Go on with a run after a crash, Ctrl-C or a failure. A finished one is printed."""
    from signoff.api.client import Client
    from signoff.cli.session import follow

    client = Client()
    raise typer.Exit(follow(client, client.retry(run), json))


def revise(ctx: typer.Context, run: Run, stage: Stage = None) -> None:
    """Change a run's input or limits, with its team's own flags. Only the affected tasks run again.

    It rereads the files, voids open approvals, retries what failed, and reuses each task whose input is the same.

    `signoff revise RUN --help` lists the flags.
    """
    _with_team_flags(ctx, "revise", run, stage)


def fork(ctx: typer.Context, run: Run, stage: Stage = None) -> None:
    """Branch a run, with its team's own flags. Its verified work is reused, and its approvals never are.

    Nor does the new run inherit answers, spending or --yes.

    `signoff fork RUN --help` lists the flags.
    """
    _with_team_flags(ctx, "fork", run, stage)


def _with_team_flags(ctx: typer.Context, verb: Literal["revise", "fork"], run: str, stage: str | None) -> None:
    from signoff.api.client import Client

    if run in HELP:
        typer.echo(ctx.get_help())
        return
    if run.startswith("-"):
        raise BadInput(f"Name the run before any flag: signoff {verb} RUN {run}")
    client = Client()
    id, team = client.ledger.runs.find(run).id, client.kind(run, stage)
    name = next(name for name, kind in registry.COMMANDS.items() if kind == team)
    command = typer.main.get_group(main.build([name])).commands[name]
    with command.make_context(f"{verb} {run}", ctx.args, parent=ctx.find_root(), obj=(verb, id, stage)) as inner:
        command.invoke(inner)


def cancel(run: Run, stage: Stage = None, json: Json = False) -> None:
    """Stop a run and its workers, whichever process drives it. With --stage, the rest of the run goes on.

    It cannot kill a Python function on a thread, and drops its result. A child outside the sandbox escapes by clearing
    its environment and leaving its process group. On Windows, clearing it is enough.
    """
    from signoff.api.client import Client
    from signoff.cli.session import INTERRUPTED, follow, report, wait_for

    client = Client()
    if stage:
        code = follow(client, client.cancel_stage(run, stage), json)
        raise typer.Exit(code if code == INTERRUPTED else 0)
    report(client.get(wait_for(client.cancel(run))), json, seen=True)


def prune(
    older_than: Annotated[float, typer.Option(metavar="DAYS", min=0, help="Since the run ended.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    json: Json = False,
) -> None:
    """Delete old runs that have ended. One that waits, was interrupted or could not publish is kept.

    It also deletes evals' runs, old chats that have no run left, and the stored text of documents that no remaining run
    read. Search indexes go with that text, and are rebuilt as needed. Text and indexes are left alone while a research
    run is at work.
    """
    from signoff.api.client import Client
    from signoff.cli import screen
    from signoff.cli.session import wait_for
    from signoff.evals import ledgers

    ids = wait_for(Client().prune(older_than, dry_run=dry_run))
    ids += wait_for(ledgers.prune(older_than, dry_run=dry_run))
    if json:
        screen.print_json({"pruned": ids, "dry_run": dry_run})
    elif ids:
        screen.out.print(f"{'Would delete' if dry_run else 'Deleted'}: {' '.join(ids)}")
    else:
        screen.out.print(f"No run ended more than {older_than:g} days ago. --older-than changes the age.")
