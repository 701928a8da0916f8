"""`evaluate`: an eval from start to end, and what it returns."""

import shutil
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langsmith import tracing_context

from signoff.api.client import options_from
from signoff.api.display.markup import templates
from signoff.api.python.blocking import Verb
from signoff.evals import experiment, figures, ledgers
from signoff.evals.design import Design
from signoff.evals.runner import Runner, warm_up
from signoff.evals.state import MOST_REPEATS, Comparison, Trial
from signoff.evals.verdict import conclude
from signoff.runtime import notify
from signoff.state.display import plain
from signoff.state.errors import BadInput, needs_extra
from signoff.state.runs import Options
from signoff.tools.concurrency import in_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame  # type: ignore[import-untyped, unused-ignore]


class Evaluation(Comparison):
    def plot(self) -> "Figure":
        return figures.plot(self)

    def to_frame(self) -> "DataFrame":
        """A row for each run."""
        with needs_extra("notebook"):
            from pandas import DataFrame
        return DataFrame([dict(trial) for trial in self.trials])

    def __repr__(self) -> str:
        return plain(f"{self.summary} {figures.MECHANISM}" if self.mechanism_only else self.summary)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        picture = ""
        with suppress(BadInput):  # without the extra, the tables say it all
            picture = b64encode(figures.image(self, "png")).decode()
        page = templates("signoff.api.display").get_template("eval.html")
        return page.render(result=self, figures=figures, picture=picture)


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
    flags = design.flags(options)
    settings = options_from(Options(), flags)
    await design.check(settings)
    remote = experiment.connect() if langsmith else None
    slots = design.slots(repeats or design.suite.repeats, seed)
    folder = ledgers.folder_of(str(source) if isinstance(source, Path) else design.name)
    warm_up(design, settings)
    with ledgers.locked(folder), notify.muted(), tracing_context(enabled=False):
        if fresh and folder.exists():
            shutil.rmtree(folder)
        with ledgers.opened(folder) as client:
            runner = Runner(design, client, flags)
            trials = await runner.trials(slots, progress)
    result = Evaluation(**dict(conclude(design, trials, settings, seed, folder)))
    if runner.reused:
        result.notes.append(f"{runner.reused} of the {len(slots)} runs were made earlier. `--fresh` makes all anew.")
    if remote:
        result.experiments = await in_thread(experiment.send, remote, result, {slot.name: slot.case for slot in slots})
    return result
