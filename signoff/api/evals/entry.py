"""Running an eval from start to end."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langsmith import tracing_context

from signoff.api import notify
from signoff.api.blocking import Verb
from signoff.api.client import Client, options_from
from signoff.api.evals import experiment
from signoff.api.evals.design import Design
from signoff.api.evals.result import Evaluation, conclude
from signoff.api.evals.runner import Runner, warm_up
from signoff.ledger.database import StorageError
from signoff.ledger.home import home
from signoff.ledger.sqlite import SQLite
from signoff.ledger.store import Ledger
from signoff.nodes.team.resolve import check_models, check_servers
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.evals import Trial
from signoff.state.runs import Options
from signoff.tools.process import in_thread

MOST_REPEATS = 50


@Verb
async def evaluate(
    cases: str | PathLike[str] | Mapping[str, Any],
    *,
    repeats: int | None = None,
    seed: int = 0,
    fresh: bool = False,
    langsmith: bool = False,
    progress: Callable[[Trial, int, int], object] | None = None,
    **options: Any,
) -> Evaluation:
    """Run the cases as one agent and as a team, and say whether the team helped.

    `cases` is a cases file, or a mapping with its keys, in which `team` and `solo` may be `Team`s. `options` are the
    model and the limits, as for a run. `progress` gets each trial, how many are done, and how many there are.
    """
    if options.pop("yes", None):
        raise BadInput("An eval approves no effect, so it does not take `yes`.")
    if seed < 0 or not (repeats is None or 1 <= repeats <= MOST_REPEATS):
        raise BadInput(f"Give from 1 to {MOST_REPEATS} repeats, and a seed of 0 or more.")
    source = cases if isinstance(cases, Mapping) else Path(cases).expanduser().resolve()
    design = Design(source)
    flags = design.limits | {"model": os.environ.get("SIGNOFF_MODEL") or None}
    flags |= {name: value for name, value in options.items() if value is not None}
    settings = options_from(Options(), flags)
    for side in design.sides.values():
        check_models(side.team, settings)
        check_servers(side.team, settings)
    remote = experiment.connect() if langsmith else None
    slots = design.slots(repeats or design.suite.repeats, seed)
    folder = home() / "evals" / digest(str(source if isinstance(source, Path) else design.team.name))[:12]
    warm_up(design, settings.model)
    trials: list[Trial] = []
    with _apart(folder, fresh) as client:
        runner = Runner(design, client, flags)
        for slot in slots:
            trials.append(await runner.trial(slot))
            if progress:
                progress(trials[-1], len(trials), len(slots))
    result = conclude(design, trials, settings, seed, folder)
    if runner.reused:
        result.notes.append(f"{runner.reused} of the {len(slots)} runs were made earlier. `--fresh` makes all anew.")
    if remote:
        result.experiments = await in_thread(experiment.send, remote, result, {slot.name: slot.case for slot in slots})
    return result


@contextmanager
def _apart(folder: Path, fresh: bool) -> Iterator[Client]:
    """A ledger that no inbox lists and no worker serves, whose runs notify nobody and are not traced."""
    try:
        held = FileLock(folder.with_suffix(".lock"), thread_local=False).acquire(timeout=0)
    except Timeout:
        raise BadInput("This eval is already running. Wait for it, or stop it and run it again.") from None
    except OSError as error:
        raise StorageError(f"Cannot use {folder}: {error}. SIGNOFF_HOME sets the data folder.") from None
    with held, notify.muted(), tracing_context(enabled=False):
        if fresh and folder.exists():
            shutil.rmtree(folder)
        with closing(Client(folder, Ledger(SQLite(folder)))) as client:
            yield client
