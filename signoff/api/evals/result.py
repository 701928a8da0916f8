"""What an eval returns, and how it is put together from the trials."""

import re
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from signoff.api.display.markup import templates
from signoff.api.evals import plot, stats, wording
from signoff.api.evals.design import Design
from signoff.state import live
from signoff.state.display import plain
from signoff.state.errors import BadInput, needs_extra
from signoff.state.evals import ARMS, Arm, Comparison, Failure, Trial
from signoff.state.runs import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame  # type: ignore[import-untyped, unused-ignore]

_SCRIPTED = re.compile("scripted|fake|mock|stub", re.IGNORECASE)


class Evaluation(Comparison):
    def plot(self) -> "Figure":
        return plot.draw(self)

    def to_frame(self) -> "DataFrame":
        """A row for each run."""
        with needs_extra("notebook"):
            from pandas import DataFrame
        return DataFrame([dict(trial) for trial in self.trials])

    def __repr__(self) -> str:
        return plain(" ".join([self.summary, *([wording.MECHANISM] if self.mechanism_only else [])]))

    __str__ = __repr__

    def _repr_html_(self) -> str:
        picture = ""
        with suppress(BadInput):  # without the extra, the tables say it all
            picture = b64encode(plot.image(self, "png")).decode()
        page = templates("signoff.api.display").get_template("eval.html")
        return page.render(result=self, wording=wording, picture=picture)


def conclude(design: Design, trials: list[Trial], options: Options, seed: int, folder: Path) -> Evaluation:
    main, serial = ([trial for trial in trials if trial.control == wanted] for wanted in (False, True))
    metrics, control = stats.compare(main, seed), stats.compare(serial, seed)
    cases, margin = len({trial.case for trial in main}), design.suite.margin
    limits: dict[str, Any] = dict(options.limits) | {"deadline": options.deadline}
    models = {model for trial in main for model in trial.models}
    scripted = all(map(_SCRIPTED.search, models)) if models else not any(trial.calls for trial in main)
    return Evaluation(
        name=design.team.name,
        verdict=wording.verdict(metrics["success"], margin),
        summary=wording.summary(metrics, margin, cases) + wording.crashes(main),
        notes=_notes(design, main, limited=any(value is not None for value in limits.values())),
        mechanism_only=scripted if design.suite.scripted is None else design.suite.scripted,
        cases=cases,
        repeats=max(trial.repeat for trial in trials),
        seed=seed,
        limits={name: value for name, value in limits.items() if value is not None},
        metrics=metrics,
        control=control,
        control_summary=wording.of_control(control, serial),
        failures={
            arm: {kind: sum((t.arm, t.failure) == (arm, kind) for t in main) for kind in get_args(Failure)}
            for arm in ARMS
        },
        trials=trials,
        folder=str(folder),
    )


def _notes(design: Design, trials: list[Trial], limited: bool) -> list[str]:
    """Whatever makes the comparison less than fair, or a figure less than whole."""
    models = {arm: sorted({model for t in trials if t.arm == arm for model in t.models}) for arm in ARMS}
    tools = {arm: _tools(design, arm) for arm in ARMS}
    resumed = sum(trial.seconds is None for trial in trials)
    thinks = any(trial.calls for trial in trials)
    used = "; ".join(f"{ARMS[arm]}: {', '.join(names) or 'none'}" for arm, names in models.items())
    scripts = any(agent.command or agent.function or agent.a2a for arm in ARMS for agent in design.agents(arm))
    notes = [
        thinks and not limited and "No budget was set, so each side spent what it liked. `limits` holds them equal.",
        models["solo"] != models["team"] and f"The sides used different models ({used}).",
        (odd := sorted(tools["solo"] ^ tools["team"])) and f"Only one side has these tools: {', '.join(odd)}.",
        scripts and "What commands, functions and remote agents spend on models of their own is not counted.",
        any(trial.cost is None for trial in trials) and "A price is unknown. Give it as in PROVIDER:NAME@0.5/1.5.",
        all(trial.evidence is None for trial in trials) and "No case lists `evidence`, so coverage was not measured.",
        resumed and f"Runs that were interrupted are left out of the latency: {resumed}.",
    ]
    return [note for note in notes if isinstance(note, str)]


def _tools(design: Design, arm: Arm) -> set[str]:
    named = {name for agent in design.agents(arm) for name in (*agent.tools, *agent.mcp, *agent.skills)} - {
        "ask_person"
    }
    objects = {name: live.find(name) for name in named}
    return {str(getattr(it, "name", None) or getattr(it, "__name__", name)) for name, it in objects.items()}
