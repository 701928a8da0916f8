"""Experiments: change a suspect a little, and see what that does to the failing tests and to passing ones like them."""

import os
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from signoff.teams.debug.localization.ranking import contenders
from signoff.teams.debug.localization.spectra import PROBES, SLOW, Spectra, spread
from signoff.teams.debug.state import Suspect
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import Suite, probe

SUSPECTS, FAILING, WITNESSES = 10, 3, 6
SECONDS = 7


class Experiment(BaseModel):
    file: str
    line: int
    change: str
    effects: list[Literal["passes", "further", "altered", "other", "same"]]
    """Each failing test passes, or fails at a later line, with other values, in another way, or as before."""
    witnesses: int
    """Passing tests of this line that were rerun."""
    broken: int


async def experiment(suite: Suite, plain: SuiteRun, spectra: Spectra, suspects: Sequence[Suspect]) -> list[Experiment]:
    """As many experiments on the first suspects as fit in the time. None where processes cannot fork."""
    known = {(function.file, function.name): function for function in spectra.observations}
    ran = [known[s.file, s.function] for s in contenders([s for s in suspects if (s.file, s.function) in known])]
    if not ran or not hasattr(os, "fork"):
        return []
    seconds = SECONDS + plain.seconds / 2
    quick = {name for name, outcome in plain.outcomes.items() if outcome.seconds < SLOW}
    plans, witnesses = [], {}
    for function in ran[:SUSPECTS]:
        lines = spectra.lines(function)
        plans.append({"file": function.file, "lines": [seen.line for seen in lines]})
        for seen in lines:
            alike = sorted((name for name in seen.passing if name in quick), key=lambda name: -spectra.likeness[name])
            witnesses[f"{function.file}:{seen.line}"] = spread(alike, WITNESSES)
    failing = spread(spectra.failing, FAILING)
    options = {
        "only": [*failing, *{name for names in witnesses.values() for name in names}],
        "failing": failing,
        "suspects": plans,
        "witnesses": witnesses,
        "seconds": seconds,
    }
    plugin = PROBES / "signoff_experiments.py"
    _, events = await probe(suite, plugin, options, seconds + plain.seconds + 2)
    return [Experiment.model_validate(event) for event in events if event["event"] == "experiment"]
