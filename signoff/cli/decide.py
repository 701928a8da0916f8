"""Commands that settle what is pending."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from signoff.cli.flags import Json, Run, Stage
from signoff.state.errors import BadInput

if TYPE_CHECKING:
    from signoff.state.runs import Verdict

Id = Annotated[str | None, typer.Option("--id", help="Which item, or which task's item, when several are pending.")]
Digest = Annotated[str | None, typer.Option("--digest", help="Refuse unless the content is still the one you saw.")]


def approve(
    run: Run,
    why: Annotated[str, typer.Option(metavar="TEXT", help="A note, kept with the decision.")] = "",
    id: Id = None,
    digest: Digest = None,
    json: Json = False,
) -> None:
    """Approve what is pending, and go on. On a terminal, without --digest, it first shows the item and asks."""
    from signoff.api.client import Client
    from signoff.cli import draw, session
    from signoff.cli.screen import is_interactive, out

    if digest is not None or json or not is_interactive():
        _decide(run, "approved", why, id, digest, json)
    client = Client()
    run, item = client.pending(run, "approved", id, None)
    view = client.get(run)
    view.pending = [each for each in view.pending if each.id == item.id]
    out.print(draw.headline(view), draw.line(view.title, 200), sep="\n")
    if not session.ask(client, view, why):
        out.print("Nothing was decided.")
        raise typer.Exit(session.EXIT["waiting"])
    raise typer.Exit(session.follow(client, run, json, seen=not item.task))


def reject(
    run: Run,
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason.")] = "",
    redo: Annotated[bool, typer.Option("--redo", help="Send the work back to its author with the reason.")] = False,
    stage: Stage = None,
    id: Id = None,
    digest: Digest = None,
    json: Json = False,
) -> None:
    """Turn down what is pending. That ends the run, or only the gated task."""
    _decide(run, "redo" if redo else "rejected", why, id, digest, json, stage)


def edit(
    run: Run,
    file: Annotated[Path | None, typer.Option(help="The new content. Default: open $EDITOR.")] = None,
    id: Id = None,
    digest: Digest = None,
    json: Json = False,
) -> None:
    """Change what is pending. The new content then waits for approval.

    In a research report, an answer that you change in the grid settles that cell. Begin it with `Not found:`,
    `Unsure:`, `Missing:` or `Conflict:` to set the status. Other changes reach .md, .html, .docx and the JSON's
    `report`, and last until the result is made anew. A changed quote, citation or row is marked as not checked. Cells
    in JSON, webhooks and spreadsheets keep every quote. A spreadsheet refuses an edit that it could not show.
    """
    from signoff.api.client import Client
    from signoff.cli import prompts
    from signoff.cli.screen import is_interactive
    from signoff.tools.text import read_text

    if file:
        _decide(run, "edited", read_text(file, prompts.EDIT_LIMIT), id, digest, json)
    run, item = Client().pending(run, "edited", id, digest)
    if not (is_interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise BadInput(f"There is no terminal for an editor. Give the new content: signoff edit {run} --file FILE")
    _decide(run, "edited", prompts.edited(item), item.id, item.digest, json)


def answer(
    run: Run,
    text: Annotated[
        str, typer.Argument(help="Your answer, after `--` if it begins with a dash. Or: arrived, resend, drop.")
    ],
    id: Id = None,
    digest: Digest = None,
    json: Json = False,
) -> None:
    """Answer a question, and go on."""
    _decide(run, "answered", text, id, digest, json)


def _decide(
    run: str, verdict: "Verdict", text: str, id: str | None, digest: str | None, json: bool, stage: str | None = None
) -> NoReturn:
    from signoff.api.client import Client
    from signoff.cli.session import INTERRUPTED, follow, wait_for

    client = Client()
    seen = bool(client.get(run).content)
    code = follow(
        client, wait_for(client.decide(run, verdict, text, id=id, digest=digest, stage=stage)), json, seen=seen
    )
    raise typer.Exit(0 if verdict == "rejected" and code != INTERRUPTED else code)
