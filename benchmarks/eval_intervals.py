"""How often `signoff eval` calls a difference in success, on simulated cases where the truth is known.

Each case has a chance of success for each side, drawn evenly from a range and apart from the other side's.
"""

import numpy as np

from signoff.evals.stats import of_rate

EVALS, REPEATS = 400, 3
CHANCES = {"equal sides": ((0, 1), (0, 1)), "a gain of 30 points": ((0, 0.7), (0.3, 1))}


def called(cases: int, solo: tuple[float, float], team: tuple[float, float]) -> float:
    random, count = np.random.default_rng(0), 0
    for _ in range(EVALS):
        wins = (random.random((cases, REPEATS, 1)) < random.uniform(*side, (cases, 1, 1)) for side in (solo, team))
        low, high = of_rate(*(side.astype(float) for side in wins), 0)
        count += low > 0 or high < 0
    return count / EVALS


if __name__ == "__main__":
    for cases in (6, 12, 30):
        shares = ", ".join(f"{name} {called(cases, *sides):.1%}" for name, sides in CHANCES.items())
        print(f"{cases} cases: {shares}", flush=True)
