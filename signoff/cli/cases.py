"""`signoff cases`: the memory of past bugs."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli.screen import err, out, plain, print_json
from signoff.state.display import clipped
from signoff.state.errors import BadInput

if TYPE_CHECKING:
    from signoff.tools.cases.case import Case
    from signoff.tools.cases.store import CaseStore, Transfer

app = typer.Typer(help="Search and curate the memory of past bugs.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID", help="A case's id, as `list` and `search` show it.")]
Folder = Annotated[
    Path | None, typer.Option("--cases", metavar="DIR", help="The folder of cases. Default: in the data folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Notes = Annotated[str, typer.Option(metavar="TEXT", help="How you know.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite cases that have the same id and differ.")]
Repo = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="The repository whose code the cases cite."),
]


@app.command("list")
def list_cases(
    everything: Annotated[bool, typer.Option("--all", help="Include wrong and merged cases.")] = False,
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """List cases, newest first."""
    store = _open(cases)
    found = store.cases(everything)
    _warn(store.problems)
    text = "\n".join(map(_line, found)) or f"There are no cases in {store.folder}."
    _print([case.model_dump() for case in found] if as_json else text)


@app.command()
def search(
    text: Annotated[str, typer.Argument(help="A symptom or an error, in English or Chinese.")],
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most cases to show.")] = 5,
    repo: Repo = None,
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Find the cases most like a symptom. With --repo, mark those whose code has changed since.

    Half of the score is BM25, and half is similarity of meaning. An unverified or stale case loses 10%. A score under
    about 0.45 is a loose resemblance.
    """
    store = _open(cases)
    hits = store.search(text, limit, repo)
    _warn(store.problems + (_encoder_notice() if hits else []))
    entries = []
    for hit in hits:
        entries.append(f"{hit.score:.2f}  {_line(hit.case)}")
        entries += [f"      stale: {change}" for change in hit.stale]
        entries += [f"      cause: {clipped(hit.case.root_cause, 200)}"] if hit.case.root_cause else []
    _print([hit.summary() for hit in hits] if as_json else "\n".join(entries) or "No case is like that.")


@app.command()
def show(case_id: Id, cases: Folder = None, as_json: AsJson = False) -> None:
    """Print a case."""
    store = _open(cases)
    case = store.get(case_id)
    _warn(["This case was marked wrong."] if case.wrong else [])
    _print(case.model_dump() if as_json else store.text(case_id).rstrip())


@app.command()
def verify(case_id: Id, notes: Notes = "", repo: Repo = None, cases: Folder = None, as_json: AsJson = False) -> None:
    """Confirm a case's cause and fix. With --repo, confirm them for the code as it is now."""
    _changed(_open(cases).verify(case_id, True, notes, repo), as_json)


@app.command()
def wrong(case_id: Id, notes: Notes = "", cases: Folder = None, as_json: AsJson = False) -> None:
    """Mark a case wrong, so that it is never recalled. `verify` undoes this."""
    _changed(_open(cases).verify(case_id, False, notes), as_json)


@app.command()
def link(
    case_id: Id,
    other: Annotated[str, typer.Argument(help="The id of the case to link to.")],
    relation: Annotated[str, typer.Option(help="related, variant, caused_by or fixed_by.")] = "related",
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Link a case to another."""
    _changed(_open(cases).link(case_id, other, relation), as_json)


@app.command()
def duplicates(cases: Folder = None, as_json: AsJson = False) -> None:
    """List pairs of cases that share half of their words, for `merge`."""
    store = _open(cases)
    pairs = store.duplicates()
    _warn(store.problems)
    text = "\n".join(f"{share:.0%}  {first.id}  {second.id}  {first.title}" for first, second, share in pairs)
    document = [{"ids": [first.id, second.id], "similarity": round(share, 3)} for first, second, share in pairs]
    _print(document if as_json else text or "No two cases read alike.")


@app.command()
def merge(
    case_id: Id,
    duplicate: Annotated[str, typer.Argument(help="The id of the case to merge into it.")],
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Add a duplicate's findings to a case, and stop listing the duplicate.

    Its cause, fix and verdict are not added.
    """
    _changed(_open(cases).merge(case_id, duplicate), as_json)


@app.command()
def delete(case_id: Id, cases: Folder = None, as_json: AsJson = False) -> None:
    """Delete a case's file, and the links to it."""
    _open(cases).delete(case_id)
    _print({"deleted": case_id} if as_json else f"Deleted {case_id}.")


@app.command("import")
def import_cases(
    source: Annotated[Path, typer.Argument(help="A Markdown case, a folder of them, or a JSON export.")],
    replace: Replace = False,
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Copy cases in, DebugMind's included. Secrets are redacted, and nothing else is changed.

    The JSON is what `list --all --json` prints. A file that is no case, or is too large, is named and skipped, and the
    exit code is then 4. An imported case keeps its own verdict.
    """
    _transferred("Imported", _open(cases, must_exist=False).import_from(source, replace), as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="Where to write the Markdown files.")],
    replace: Replace = False,
    cases: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Copy every case to another folder."""
    _transferred("Exported", _open(cases).export_to(folder, replace), as_json)


@app.command()
def reindex(cases: Folder = None, as_json: AsJson = False) -> None:
    """Rebuild the search index from the files. Worth doing after importing more than 100 cases."""
    store = _open(cases)
    count = store.reindex()
    _warn(store.problems + _encoder_notice())
    _print({"indexed": count} if as_json else f"Indexed {count} cases.")


def _open(folder: Path | None, must_exist: bool = True) -> "CaseStore":
    from signoff.ledger.home import home, make_private
    from signoff.tools.cases.store import CaseStore

    if folder and must_exist and not folder.exists():
        raise BadInput(f"There is no folder {folder}. Check the path given to --cases.")
    with suppress(OSError):  # the store names what it cannot write
        make_private(home())
    return CaseStore(folder or home() / "cases", home() / "cache")


def _encoder_notice() -> list[str]:
    from signoff.tools.retrieval.encoder import load_encoder

    return [notice] if (notice := load_encoder()[1]) else []


def _line(case: "Case") -> str:
    state = "wrong" if case.wrong else "merged" if case.superseded_by else "verified" if case.verified else "unverified"
    return f"{case.id}  ({state})  {case.title}"


def _changed(case: "Case", as_json: bool) -> None:
    links = [f"  {link.relation}: {link.case_id}" for link in case.links]
    _print(case.model_dump() if as_json else "\n".join([_line(case), *links]))


def _transferred(verb: str, transfer: "Transfer", as_json: bool) -> None:
    if transfer.problems and not transfer.written and not transfer.unchanged:
        raise BadInput("\n".join(transfer.problems))
    _warn(transfer.problems)
    counts = {verb: transfer.written, "Already there": transfer.unchanged, "Left out": transfer.problems}
    text = " ".join(f"{name}: {len(items)}." for name, items in counts.items())
    _print(asdict(transfer) if as_json else text)
    if transfer.problems:
        raise typer.Exit(4)


def _print(output: object) -> None:
    if isinstance(output, str):
        out.print(plain(output), soft_wrap=True)
    else:
        print_json(output)


def _warn(problems: list[str]) -> None:
    for problem in problems:
        err.print(plain(problem), soft_wrap=True)
