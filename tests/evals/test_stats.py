import numpy as np
import pytest

from signoff.evals import stats
from signoff.evals.verdict import summary, verdict
from tests.support.evals import trial


def judged(solo, team, repeats=1):
    """The verdict and the summary, from each side's success on each case."""
    trials = [
        trial(case, arm, repeat, success=bool(won))
        for arm, wins in (("solo", solo), ("team", team))
        for case, won in enumerate(wins)
        for repeat in range(repeats)
    ]
    metrics = stats.compare(trials, 0)
    return verdict(metrics["success"], 0.1), summary(metrics, 0.1, len(solo))


@pytest.mark.parametrize(
    ("solo", "team", "expected", "words"),
    [
        ([0] * 12 + [1] * 8, [1] * 20, "helped", "The team helped"),
        ([1] * 20, [0] * 12 + [1] * 8, "hurt", "did not help, and did worse"),
        ([1, 0] * 20, [1, 0] * 20, "tie", "did not help: "),
        ([1] * 8, [1] * 8, "unclear", "did not help on these cases"),
        ([0, 0] + [1] * 8, [1] * 10, "unclear", "cannot tell"),
        ([0] * 5, [1] * 5, "unclear", "takes 6 cases"),
        ([0] * 40, [0] * 40, "unclear", "neither side ever succeeded"),
    ],
)
def test_the_verdict(solo, team, expected, words):
    found, said = judged(solo, team)
    assert found == expected
    assert words in said


def test_repeats_of_a_case_are_not_new_evidence():
    solo, team = [0, 0] + [1] * 6, [1] * 8
    assert judged(solo, team, repeats=8) == judged(solo, team)
    assert judged(solo * 8, team * 8)[0] == "helped"


def test_pairing_finds_a_small_difference_between_cases_of_all_sizes():
    sizes = [10**power for power in range(2, 10)]
    trials = [trial(n, arm, tokens=n + more) for n in sizes for arm, more in (("solo", 0), ("team", 5))]
    tokens = stats.compare(trials, 0)["tokens"]
    assert tokens.interval == pytest.approx((5, 5))
    assert tokens.better == "solo"


def test_a_faster_team_that_is_no_more_successful_is_told_so():
    trials = [trial(n, "solo", seconds=9 + n, tokens=50) for n in range(8)] + [trial(n, "team") for n in range(8)]
    metrics = stats.compare(trials, 0)
    assert (metrics["p50"].solo, metrics["p95"].solo) == pytest.approx((12.5, 15.65))
    said = summary(metrics, 0.1, 8)
    assert said.startswith("The team was no more successful")
    assert said.endswith("The team was faster, but used more tokens.")


def test_the_seed_fixes_the_interval():
    trials = [trial(n, arm, tokens=n**power) for n in range(12) for arm, power in (("solo", 2), ("team", 3))]
    first, again, other = (stats.compare(trials, seed)["tokens"].interval for seed in (1, 1, 2))
    assert first == again != other


def test_one_unpriced_run_makes_the_cost_unknown():
    trials = [trial(n, arm, cost=None if (n, arm) == (0, "team") else 1) for n in range(8) for arm in ("solo", "team")]
    cost = stats.compare(trials, 0)["cost"]
    assert (cost.solo, cost.team, cost.interval) == (1, None, None)


def test_equal_sides_are_seldom_told_apart():
    random, false = np.random.default_rng(0), 0
    for _ in range(100):
        solo, team = (random.random((2, 10, 3, 1)) < random.beta(1, 1, (2, 10, 1, 1))).astype(float)
        low, high = stats.of_rate(solo, team, 0)
        false += low > 0 or high < 0
    assert false <= 7
