"""`signoff eval`."""

import inspect
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff.cli.flags import run_flags
from signoff.state.errors import BadInput, needs_extra

if TYPE_CHECKING:
    from signoff.evals.state import Comparison, Trial


def eval_(
    cases: Annotated[str, typer.Argument(metavar="CASES.yaml", help="The team, its cases and how they are judged.")],
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Runs of each case on each side. Default: 3.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the order of the runs, and the intervals.")] = 0,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result, as .png, .svg or .pdf.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the runs that this eval made before.")] = False,
    langsmith: Annotated[bool, typer.Option("--langsmith", help="Also send it to LangSmith.")] = False,
    **options: Any,
) -> None:
    """Run your cases as one agent and as a team, and see whether the team helped."""
    from signoff.cli.screen import aside, err, print_json
    from signoff.cli.session import INTERRUPTED, wait_for
    from signoff.evals.entry import evaluate
    from signoff.evals.figures import image
    from signoff.tools import publish

    json = options.pop("json")
    target = _picture(plot) if plot else None
    options |= {"repeats": repeats, "seed": seed, "fresh": fresh, "langsmith": langsmith, "progress": _progress}
    try:
        with aside():
            result = wait_for(evaluate.aio(cases, **options))
    except KeyboardInterrupt:
        again = "the same command without --fresh" if fresh else "the same command"
        err.print(f"\nStopped, and finished runs are kept. To go on, run {again}.", soft_wrap=True)
        raise typer.Exit(INTERRUPTED) from None
    if json:
        print_json(result.plain())
    else:
        _show(result)
    if target:
        wait_for(publish.write_file(target, image(result, target.suffix[1:].lower())))


# Typer reads the signature, in which `**options` stands for the flags that every run takes.
_own = [p for p in inspect.signature(eval_).parameters.values() if p.name != "options"]
_shared = [p for p in inspect.signature(run_flags).parameters.values() if p.name not in ("ctx", "yes")]
eval_.__dict__["__signature__"] = inspect.Signature([*_own, *_shared])
eval_.__annotations__ = {p.name: p.annotation for p in (*_own, *_shared)}


def _picture(path: Path) -> Path:
    """Refused now, rather than after the runs."""
    from signoff.evals.figures import FORMATS
    from signoff.tools import publish

    if path.suffix[1:].lower() not in FORMATS:
        raise BadInput(f"Cannot draw '{path.name}'. End its name in one of: .{', .'.join(FORMATS)}.")
    with needs_extra("eval"):
        import matplotlib  # noqa: F401
    return publish.check_file(path.expanduser().absolute())


def _progress(trial: "Trial", done: int, total: int) -> None:
    from signoff.cli.screen import err, plain
    from signoff.evals.state import ARMS

    outcome = f"failed ({trial.failure})" if trial.failure else "ok"
    err.print(plain(f"{done}/{total} {trial.case}, {ARMS[trial.arm]}: {outcome}"), style="dim", soft_wrap=True)


def _show(result: "Comparison") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from signoff.cli.screen import out, plain
    from signoff.evals import figures

    def table(rows: figures.Table) -> Table:
        drawn = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in rows[1:]:
            drawn.add_row(*(Text(plain(cell)) for cell in row))
        return drawn

    out.print(result.summary, style="bold")
    if result.mechanism_only:
        out.print(figures.MECHANISM, style="yellow")
    out.print(figures.setting(result), style="dim")
    out.print(table(figures.measures(result)))
    out.print(result.control_summary)
    if failures := figures.failures(result):
        out.print(table(failures))
    for note in [*result.notes, *(f"In LangSmith: {name}" for name in result.experiments)]:
        out.print(plain(note), style="dim")
    out.print(plain(f"To look at a run: {_trace_command(result.folder)}"), style="dim", soft_wrap=True)


def _trace_command(folder: str) -> str:
    settings = {"SIGNOFF_HOME": folder} | ({"SIGNOFF_DB": ""} if os.environ.get("SIGNOFF_DB") else {})
    form = "$env:{}={};" if os.name == "nt" else "{}={}"  # PowerShell quotes as sh does
    return " ".join([*(form.format(name, shlex.quote(value)) for name, value in settings.items()), "signoff trace RUN"])
