"""Paired bootstrap intervals. Cases are resampled whole, because the repeats of one case are not independent."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from signoff.evals.state import ARMS, Arm, Metric, Trial, Unit

Array = NDArray[np.float64]
Statistic = Callable[[Array], Array]
"""Of values that are laid out as [..., case, repeat, field]."""
Interval = tuple[float, float]
DRAWS, BATCH = 4000, 100
FEWEST = 6
"""Cases. With five, even a clean sweep comes up by chance once in sixteen."""


def _mean(values: Array) -> Array:
    return np.asarray(np.nanmean(values[..., 0], axis=(-2, -1)))


def _ratio(values: Array) -> Array:
    return np.asarray(values[..., 0].sum(axis=(-2, -1)) / values[..., 1].sum(axis=(-2, -1)))


def _percentile(rank: int) -> Statistic:
    return lambda values: np.asarray(np.nanpercentile(values[..., 0], rank, axis=(-2, -1)))


@dataclass(frozen=True)
class Measure:
    label: str
    unit: Unit
    fields: tuple[str, ...]
    statistic: Statistic = _mean
    is_rate: bool = False
    """Each run scores from 0 to 1, and more is better. Of any other measure, less is."""


MEASURES = {
    "success": Measure("Success", "share", ("success",), is_rate=True),
    "evidence": Measure("Evidence coverage", "share", ("evidence",), is_rate=True),
    "calls": Measure("Model calls", "count", ("calls",)),
    "tokens": Measure("Tokens", "tokens", ("tokens",)),
    "cost": Measure("Cost", "dollars", ("cost",)),
    "p50": Measure("Latency p50", "seconds", ("seconds",), _percentile(50)),
    "p95": Measure("Latency p95", "seconds", ("seconds",), _percentile(95)),
    "coordination": Measure("Coordination share", "share", ("coordination", "tokens"), _ratio),
    "duplicates": Measure("Duplicated work", "count", ("duplicates",)),
    "interventions": Measure("Human interventions", "count", ("interventions",)),
}


def compare(trials: list[Trial], seed: int) -> dict[str, Metric]:
    """Every case has as many trials on each side."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # what was never measured is NaN, and is reported as such
        return {name: _metric(name, trials, seed) for name in MEASURES} if trials else {}


def _metric(name: str, trials: list[Trial], seed: int) -> Metric:
    measure = MEASURES[name]
    solo, team = (_values(trials, arm, measure.fields) for arm in ARMS)
    if name == "cost":  # the mean of the priced runs alone would be too low
        solo, team = (side * np.nan if np.isnan(side).any() else side for side in (solo, team))
    alone, together = _known(measure.statistic(solo)), _known(measure.statistic(team))
    difference = None if alone is None or together is None else together - alone
    interval = None if difference is None else _interval(measure, solo, team, seed)
    better: Arm | None = None
    if interval and (interval[0] > 0 or interval[1] < 0):
        better = "team" if (interval[0] > 0) == measure.is_rate else "solo"
    return Metric(
        label=measure.label,
        unit=measure.unit,
        solo=alone,
        team=together,
        difference=difference,
        interval=interval,
        better=better,
    )


def _interval(measure: Measure, solo: Array, team: Array, seed: int) -> Interval | None:
    """Over the cases that were measured on both sides."""
    paired = ~(np.isnan(solo).all(axis=(1, 2)) | np.isnan(team).all(axis=(1, 2)))
    solo, team = solo[paired], team[paired]
    if len(solo) < FEWEST:
        return None
    return of_rate(solo, team, seed) if measure.is_rate else of_measure(solo, team, measure.statistic, seed)


def _known(value: Array) -> float | None:
    return None if np.isnan(value) else float(value)


def _values(trials: list[Trial], arm: Arm, fields: tuple[str, ...]) -> Array:
    own = sorted((trial for trial in trials if trial.arm == arm), key=lambda trial: (trial.case, trial.repeat))
    values = np.array([[getattr(trial, field) for field in fields] for trial in own], dtype=float)
    return values.reshape(len({trial.case for trial in own}), -1, len(fields))


def of_rate(solo: Array, team: Array, seed: int) -> Interval | None:
    """One won and one lost case join the real ones. Else cases that all agree would claim a perfect certainty."""
    won, lost = np.ones_like(solo[:1]), np.zeros_like(solo[:1])
    return _resampled(np.concatenate([solo, won, lost]), np.concatenate([team, lost, won]), _mean, seed, 0.025)


def of_measure(solo: Array, team: Array, statistic: Statistic, seed: int) -> Interval | None:
    """Plain percentiles are too narrow for few cases, so the tails are widened to where Student's t has them."""
    z, freedom = NormalDist().inv_cdf(0.975), len(solo) - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)  # its series in z
    return _resampled(solo, team, statistic, seed, NormalDist().cdf(-t * sqrt(len(solo) / freedom)))


def _resampled(solo: Array, team: Array, statistic: Statistic, seed: int, tail: float) -> Interval | None:
    random = np.random.default_rng(seed)
    batches = (random.integers(len(solo), size=(BATCH, len(solo))) for _ in range(DRAWS // BATCH))
    differences = np.concatenate([statistic(team[picks]) - statistic(solo[picks]) for picks in batches])
    low, high = np.nanquantile(differences, [tail, 1 - tail]).round(12)
    return None if np.isnan(low) else (float(low), float(high))
