"""An eval's figures as people read them: in words, in tables and in a plot."""

import io
import textwrap
from collections import Counter
from typing import TYPE_CHECKING

from signoff.evals.state import ARMS, Comparison, Metric, Unit
from signoff.state.errors import needs_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MECHANISM = "A test of the mechanism: the ledger saw no real model, so these figures say nothing of how models do."
FORMATS = ("png", "svg", "pdf")
COLOURS = {"solo": "#c2700a", "team": "#2b6cb8", None: "#666666"}
ROW_INCHES = 0.52

Table = list[list[str]]
"""Its first row holds the headings."""


def number(value: float | None, unit: Unit) -> str:
    if value is None:
        return "n/a"
    return {
        "share": f"{value:.0%}",
        "count": f"{value:,.2f}".rstrip("0").rstrip("."),
        "tokens": f"{value:,.0f}",
        "dollars": f"${value:,.4f}" if value < 1 else f"${value:,.2f}",
        "seconds": f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s",
    }[unit]


def signed(difference: float, unit: Unit) -> str:
    sign = "+" if difference > 0 else "-" if difference < 0 else ""
    return sign + number(abs(difference), unit).replace("%", " pts")


def span(metric: Metric) -> str:
    if not metric.interval:
        return "too few cases"
    low, high = (signed(end, metric.unit) for end in metric.interval)
    unit = high.partition(" ")[2]
    return f"{low.removesuffix(f' {unit}')} to {high}"


def setting(result: Comparison) -> str:
    limits = ", ".join(f"{name} {value:.12g}" for name, value in result.limits.items()) or "none"
    return f"Cases: {result.cases} · repeats: {result.repeats} · limits for each run: {limits}"


def measures(result: Comparison) -> Table:
    table = [["Per run", "One agent", "Team", "Difference", "95% interval", "Better"]]
    for metric in result.metrics.values():
        sides = [number(metric.solo, metric.unit), number(metric.team, metric.unit)]
        difference = ["", ""]
        if metric.difference is not None and (metric.solo or metric.team):
            difference = [signed(metric.difference, metric.unit), span(metric)]
        table.append([metric.label, *sides, *difference, ARMS[metric.better] if metric.better else ""])
    return table


def failures(result: Comparison) -> Table:
    """A row for each class that occurred, with its counts and an example. Empty if nothing failed."""
    trials = [trial for trial in result.trials if not trial.control]
    rows = []
    for kind, _ in Counter(trial.failure for trial in trials if trial.failure).most_common():
        first = next(trial for trial in trials if trial.failure == kind)
        example = f"{first.case} ({ARMS[first.arm]}, run {first.run}): {' '.join(first.why.split())[:240]}"
        rows.append([kind, *(str(result.failures[arm][kind]) for arm in ARMS), example])
    return [["Failures", "One agent", "Team", "For example"], *rows] if rows else []


def plot(result: Comparison) -> "Figure":
    """For each measure: both sides, and their difference with its interval."""
    with needs_extra("eval"):
        from matplotlib import rc_context
        from matplotlib.figure import Figure

    shown = {metric.label: metric for name, metric in result.metrics.items() if is_worth_showing(name, metric)}
    shown |= {f"Control: {m.label.lower()}": m for name, m in result.control.items() if name in ("success", "p50")}
    footer = [setting(result), MECHANISM] if result.mechanism_only else [setting(result)]
    with rc_context({"text.parse_math": False, "font.size": 9.5}):
        figure = Figure(figsize=(10, 1.7 + ROW_INCHES * len(shown)), dpi=130, layout="constrained")
        grid = figure.subplots(len(shown), 2, squeeze=False)
        for (label, metric), (left, right) in zip(shown.items(), grid, strict=True):
            _draw_sides(left, label, metric)
            _draw_difference(right, metric)
        grid[0][0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0.2)
        grid[0][1].set_title("Team minus one agent, with its 95% interval", fontsize=9.5)
        figure.suptitle(textwrap.fill(result.summary, 105), x=0.01, ha="left", fontsize=11, fontweight="bold")
        figure.supxlabel("\n".join(footer), x=0.01, ha="left", fontsize=9, color=COLOURS[None])
    return figure


def image(result: Comparison, format: str) -> bytes:
    data = io.BytesIO()
    plot(result).savefig(data, format=format)
    return data.getvalue()


def is_worth_showing(name: str, metric: Metric) -> bool:
    return name == "success" or bool(metric.solo or metric.team)


def _draw_sides(axes: "Axes", label: str, metric: Metric) -> None:
    for place, name, arm, value in ((1, "One agent", "solo", metric.solo), (0, "Team", "team", metric.team)):
        bar = axes.barh(place, value or 0, height=0.85, color=COLOURS[arm], label=name)
        axes.bar_label(bar, [number(value, metric.unit)], padding=4)
    most = 1 if metric.unit == "share" else max(metric.solo or 0, metric.team or 0) or 1
    axes.set(xlim=(0, most * 1.22), ylim=(-0.6, 1.6), xticks=[], frame_on=False)
    axes.set_yticks([0.5], [label])
    axes.tick_params(length=0, pad=8)


def _draw_difference(axes: "Axes", metric: Metric) -> None:
    """Each row has its own scale, with zero in the middle."""
    axes.set_axis_off()
    if metric.difference is None:
        return
    ends, colour = metric.interval or (), COLOURS[metric.better]
    reach = 1 if metric.unit == "share" else max(*map(abs, (*ends, metric.difference)), metric.solo or 0) or 1
    axes.set(xlim=(-1.1 * reach, 1.1 * reach), ylim=(-1, 1.6))
    axes.axvline(0, ymax=0.5, color="#aaaaaa", linewidth=1)
    axes.plot(ends, [-0.35] * len(ends), color=colour, linewidth=2.5)
    axes.plot(metric.difference, -0.35, "o", color=colour)
    axes.text(0, 0.5, f"{signed(metric.difference, metric.unit)} ({span(metric)})", ha="center", color=colour)
