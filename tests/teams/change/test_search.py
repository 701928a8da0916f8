import asyncio
from itertools import combinations
from math import ceil, log2

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.teams.change.search import UNNAMED, Search


def sift(needs, failures):
    """The tasks kept, the guilty sets, and the test runs that it took."""
    seen, runs = {}, []

    async def trial(tasks, *, again=False):
        assert all(need in tasks for task in tasks for need in needs[task])
        if again or tasks not in seen:
            runs.append(tasks)
            seen[tasks] = frozenset(failures(set(tasks)))
        return seen[tasks]

    search = Search(needs, trial)
    kept = asyncio.run(search.sift())
    assert not kept or seen[kept] == frozenset(), "what is kept was itself tested"
    assert all(seen[guilt.together] for guilt in search.guilty), "what is blamed was seen to fail"
    return kept, [guilt.tasks for guilt in search.guilty], runs


def independent(count):
    return {f"t{n}": () for n in range(count)}


def test_work_that_fits_together_takes_one_run():
    kept, guilty, runs = sift(independent(32), lambda tasks: ())
    assert (len(kept), guilty, len(runs)) == (32, [], 1)


def test_any_pair_among_32_takes_at_most_13_runs_with_the_retest():
    needs = independent(32)
    for pair in combinations(needs, 2):
        kept, guilty, runs = sift(needs, lambda tasks, pair=pair: [UNNAMED] * (set(pair) <= tasks))
        assert guilty == [pair]
        assert set(needs) - set(kept) == {pair[1]}
        assert len(runs) <= 13


@st.composite
def queues(draw):
    names = list(independent(draw(st.integers(1, 24))))
    needs = {name: draw(st.sets(st.sampled_from(names[:n]), max_size=2)) if n else () for n, name in enumerate(names)}
    return needs, draw(st.lists(st.sets(st.sampled_from(names), min_size=1, max_size=3), max_size=4))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(queues(), st.booleans())
def test_guilty_sets_are_minimal_and_cost_logarithmic_runs(queue, named):
    needs, faults = queue

    def closed(tasks):
        return set(tasks).union(*(closed(needs[task]) for task in tasks))

    def failures(tasks):
        return [str(n) if named else UNNAMED for n, fault in enumerate(faults) if fault <= tasks]

    kept, guilty, runs = sift(needs, failures)
    for tasks in guilty:
        assert not any(failures(closed(set(tasks) - {spared})) for spared in tasks)
    put_out = {tasks[-1] for tasks in guilty}
    assert set(kept) == {task for task in needs if not closed([task]) & put_out}
    assert len(runs) <= 1 + sum((len(tasks) + 2) * (ceil(log2(len(needs) + 1)) + 2) for tasks in guilty)


def test_a_task_is_not_blamed_for_a_test_that_a_later_one_mends():
    def failures(tasks):
        return ["test_callers"] * ("split" in tasks and "callers" not in tasks) + ["test_docs"] * ("docs" in tasks)

    kept, guilty, _ = sift({"split": (), "docs": (), "callers": ["split"]}, failures)
    assert (kept, guilty) == (("split", "callers"), [("docs",)])


@pytest.mark.parametrize(("count", "named"), [(8, False), (32, True)])
def test_a_task_in_conflict_with_several_has_them_all_named(count, named):
    def failures(tasks):
        return [rival if named else UNNAMED for rival in ("t1", "t3", "t7") if {rival, "t5"} <= tasks]

    kept, guilty, _ = sift(independent(count), failures)
    assert (len(kept), guilty) == (count - 1, [("t1", "t5"), ("t3", "t5"), ("t7", "t5")])


def test_a_flaky_failure_blames_nobody():
    flukes = [["test_timing"]]
    kept, guilty, runs = sift(independent(32), lambda tasks: flukes.pop() if flukes else ())
    assert (len(kept), guilty) == (32, [])
    assert len(runs) <= 14


def test_when_every_task_fails_alone_each_takes_about_three_runs():
    kept, guilty, runs = sift(independent(32), lambda tasks: tasks)
    assert (kept, len(guilty)) == ((), 32)
    assert len(runs) <= 110
