"""Which machines may drive a run whose ledger they share."""

import socket
from pathlib import Path

from signoff.ledger.store import Ledger
from signoff.state.errors import Elsewhere
from signoff.state.runs import RunRecord


def team_folder(ledger: Ledger, run: RunRecord) -> str | None:
    """A team file's run can be driven wherever this folder is. Any other, or one with stages, stays where it began."""
    request = ledger.artifacts.json(run.request)
    return (
        request["team"]["folder"] if run.kind == "team" and request["file"] and not ledger.stages.all(run.id) else None
    )


def began_here(run: RunRecord, home: Path) -> bool:
    return (run.host, run.home) == (socket.gethostname(), str(home))


def settle_here(ledger: Ledger, run: RunRecord, home: Path) -> None:
    """Raise Elsewhere unless this machine has what the run reads and writes."""
    if not run.host:
        ledger.runs.change(run.id, host=socket.gethostname(), home=str(home))
    elif lacking := _lacking(ledger, run, home):
        raise Elsewhere(
            f"Run {run.id} needs {lacking}. Any decision is recorded, and a worker there goes on with it. "
            f"With no worker, run there: signoff resume {run.id}"
        )


def _lacking(ledger: Ledger, run: RunRecord, home: Path) -> str | None:
    if folder := team_folder(ledger, run):
        return None if began_here(run, home) or Path(folder).is_dir() else f"a machine that has {folder}"
    if (home / "work" / run.id).exists():
        return None
    if run.host != socket.gethostname():
        return f"the files of {run.host}"
    return f"the data folder {run.home}" if Path(run.home, "work", run.id).exists() else None
