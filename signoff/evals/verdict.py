"""From the trials to a verdict, in plain words, with whatever makes it less than sure."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from signoff.evals import control, stats
from signoff.evals.design import Design
from signoff.evals.figures import is_worth_showing, number, span
from signoff.evals.state import ARMS, Arm, Comparison, Failure, Metric, Trial, Verdict
from signoff.state import live
from signoff.state.runs import Options

GAINS = {"evidence": "covered more evidence", "tokens": "used fewer tokens", "cost": "cost less", "p50": "was faster"}
LOSSES = {"evidence": "covered less evidence", "tokens": "used more tokens", "cost": "cost more", "p50": "was slower"}
_SCRIPTED = re.compile("scripted|fake|mock|stub", re.IGNORECASE)


def conclude(design: Design, trials: list[Trial], options: Options, seed: int, folder: Path) -> Comparison:
    main = [trial for trial in trials if not trial.control]
    serial = [trial for trial in trials if trial.control]
    metrics, serial_metrics = stats.compare(main, seed), stats.compare(serial, seed)
    cases, margin = len({trial.case for trial in main}), design.suite.margin
    limits = options.limits.model_dump(exclude_none=True) | options.model_dump(include={"deadline"}, exclude_none=True)
    failed = Counter((trial.arm, trial.failure) for trial in main)
    return Comparison(
        name=design.name,
        verdict=verdict(metrics["success"], margin),
        summary=summary(metrics, margin, cases) + _crashes(main),
        notes=list(_notes(design, main, is_limited=bool(limits))),
        mechanism_only=_is_scripted(main) if design.suite.scripted is None else design.suite.scripted,
        cases=cases,
        repeats=max(trial.repeat for trial in trials),
        seed=seed,
        limits=limits,
        metrics=metrics,
        control=serial_metrics,
        control_summary=_of_control(serial_metrics, serial),
        failures={arm: {kind: failed[arm, kind] for kind in get_args(Failure)} for arm in ARMS},
        trials=trials,
        folder=str(folder),
    )


def verdict(success: Metric, margin: float) -> Verdict:
    if not (success.solo or success.team):
        return "unclear"
    if success.better:
        return "helped" if success.better == "team" else "hurt"
    return "tie" if success.interval and max(map(abs, success.interval)) <= margin else "unclear"


def summary(metrics: dict[str, Metric], margin: float, cases: int) -> str:
    success, unsure = metrics["success"], "The data cannot tell whether the team helped"
    rates = f"it succeeded in {success.team:.0%} of its runs, and one agent in {success.solo:.0%}"
    if not (success.solo or success.team):
        return f"{unsure}: neither side ever succeeded. Look at the failures first."
    if not success.interval:
        return f"{unsure}: {rates}, but a verdict takes {stats.FEWEST} cases, and this is {cases}."
    gains = [words for name, words in GAINS.items() if metrics[name].better == "team"]
    losses = [words for name, words in LOSSES.items() if metrics[name].better == "solo"]
    no_help = "The team was no more successful" if gains else "The team did not help"
    seen = unsure if _team_led(success) else f"{no_help} on these cases"
    opening = {
        "helped": f"The team helped: {rates}.",
        "hurt": f"The team did not help, and did worse: {rates}.",
        "tie": f"{no_help}: {rates}, and any real difference is within {margin * 100:g} points.",
        "unclear": f"{seen}: {rates}. With {cases} cases, the real difference could be anything from {span(success)}.",
    }[verdict(success, margin)]
    trade = ", but ".join(" and ".join(found) for found in (gains, losses) if found)
    return f"{opening} The team {trade}." if trade else opening


def _crashes(trials: list[Trial]) -> str:
    """A side that is merely broken would make the other look good."""
    counts = Counter(trial.arm for trial in trials if trial.failure == "other")
    sides = " and ".join(f"{count} as {'one agent' if arm == 'solo' else 'the team'}" for arm, count in counts.items())
    return f" But runs crashed ({sides}), so put that right before you rely on this." if counts else ""


def _of_control(metrics: dict[str, Metric], trials: list[Trial]) -> str:
    if not metrics:
        return "There was no serial control."
    shown = [metrics[name] for name in ("success", "tokens", "p50") if is_worth_showing(name, metrics[name])]
    pairs = [f"{m.label.lower()} {number(m.team, m.unit)} against {number(m.solo, m.unit)}" for m in shown]
    names = {trial.case for trial in trials}
    which = "a built-in chain of sums" if names == {control.NAME} else f"{len(names)} of your cases"
    lesson = "Sharing out serial work did not raise success."
    if _team_led(metrics["success"]):
        lesson = "The team led where nothing can run side by side, so a gain may come from further calls or prompts."
    return f"Serial control ({which}), team against one agent: {', '.join(pairs)}. {lesson}"


def _team_led(success: Metric) -> bool:
    return round(success.difference or 0, 9) > 0


def _is_scripted(trials: list[Trial]) -> bool:
    if models := {model for trial in trials for model in trial.models}:
        return all(_SCRIPTED.search(model) for model in models)
    return not any(trial.calls for trial in trials)


def _notes(design: Design, trials: list[Trial], is_limited: bool) -> Iterator[str]:
    """Whatever makes the comparison less than fair, or a figure less than whole."""
    if any(trial.calls for trial in trials) and not is_limited:
        yield "No budget was set, so each side spent what it liked. `limits` holds them equal."
    models = {arm: sorted({model for trial in trials if trial.arm == arm for model in trial.models}) for arm in ARMS}
    if models["solo"] != models["team"]:
        used = "; ".join(f"{ARMS[arm]}: {', '.join(names) or 'none'}" for arm, names in models.items())
        yield f"The sides used different models ({used})."
    if unshared := _tools(design, "solo") ^ _tools(design, "team"):
        yield f"Only one side has these tools: {', '.join(sorted(unshared))}."
    if any(agent.command or agent.function or agent.a2a for arm in ARMS for agent in design.agents(arm)) or any(
        case.alone.worker for case in design.prepared.values()
    ):
        yield "What commands, functions and remote agents spend on models of their own is not counted."
    if any(trial.cost is None for trial in trials):
        yield "A price is unknown. Give it as in PROVIDER:NAME@0.5/1.5."
    if design.sides and all(trial.evidence is None for trial in trials):
        yield "No case lists `evidence`, so coverage was not measured."
    if resumed := sum(trial.seconds is None for trial in trials):
        yield f"Runs that were interrupted are left out of the latency: {resumed}."


def _tools(design: Design, arm: Arm) -> set[str]:
    references = {name for agent in design.agents(arm) for name in (*agent.tools, *agent.mcp, *agent.skills)}
    return {_tool_name(reference) for reference in references} - {"ask_person"}


def _tool_name(reference: str) -> str:
    tool = live.find(reference)
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", reference))
