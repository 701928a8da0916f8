"""`signoff settle` and `signoff export`, for the result of research."""

from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.cli.decide import Digest
from signoff.cli.flags import Json, Run, Stage
from signoff.state.errors import BadInput

Name = Annotated[str, typer.Argument(help="In full, or words that only this one has.", show_default=False)]


def settle(
    run: Run,
    subject: Name = "",
    question: Name = "",
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="The right answer.")] = None,
    passage: Annotated[int | None, typer.Option(metavar="N", help="Take the cell's Nth quote as its evidence.")] = None,
    quote: Annotated[str | None, typer.Option(metavar="TEXT", help="Take these words of a source instead.")] = None,
    not_found: Annotated[bool, typer.Option("--not-found", help="The sources do not say.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep a correction whose sources have changed.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Go back to what was read.")] = False,
    stage: Stage = None,
    digest: Digest = None,
    json: Json = False,
) -> None:
    """Accept a cell of a research, or correct it. With RUN alone, go through the cells that are in doubt.

    A settled cell outlasts `revise`, `fork` and `reject --redo`. When its own sources change, it shows the new reading
    as unsure beside your answer, and --yes waits for you. A typed answer reads "no quote" unless you give one. The
    summary's statements on that question are dropped until the next `revise`.
    """
    from signoff.api.client import Client
    from signoff.cli import doubts
    from signoff.cli.screen import is_interactive, out
    from signoff.cli.session import EXIT, follow, wait_for

    client = Client()
    given: dict[str, Any] = {"answer": answer, "passage": passage, "quote": quote, "keep": keep, "undo": undo}
    given = {name: value for name, value in given.items() if value is not None and value is not False}
    given |= {"status": "not_found"} if not_found else {}
    if subject or question or given:
        corrections = [{"subject": subject, "question": question, **given}]
    else:
        view, cells = client.get(run), wait_for(client.cells(run, stage))
        if not (is_interactive() and not json):
            raise BadInput(f"Name a cell: signoff settle {view.run} SUBJECT QUESTION{doubts.listed(cells)}")
        run, item = client.pending(view.run, "edited", None, digest)
        digest = item.digest
        if not (corrections := doubts.ask(cells)):
            out.print(f"Nothing changed. To correct any cell: signoff settle {run} SUBJECT QUESTION --answer TEXT")
            raise typer.Exit(EXIT["waiting"])
    raise typer.Exit(follow(client, wait_for(client.correct(run, corrections, digest=digest, stage=stage)), json))


def export(
    run: Run,
    file: Annotated[Path, typer.Argument(help="A new file: .md, .html, .docx, .csv, .xlsx or .json.")],
    stage: Stage = None,
) -> None:
    """Write a research's result as it stands to a file, in the format of its suffix."""
    from signoff.api.client import Client
    from signoff.cli.screen import err, plain

    data = Client().export(run, file.name, stage)
    try:
        with file.open("xb") as opened:
            opened.write(data)
    except FileExistsError:
        raise BadInput(f"{file} exists. Choose another name, or delete it first.") from None
    err.print(plain(f"Wrote {file}"), soft_wrap=True, markup=False)
