import pytest

from signoff.agents.context import Context
from signoff.state.errors import OverBudget
from tests.support.jobs import Desk
from tests.support.ledgers import new_run, race, statuses, task, winners


def test_racing_processes_spend_exactly_the_limit(connect, ledger):
    run = new_run(ledger, limits={"calls": 5})
    ledger.tasks.plan(run.id, [task("a")])
    results = race([connect() for _ in range(8)], lambda ledger: ledger.budget.reserve(run.id, "a", {"calls": 1}))
    assert len(winners(results)) == ledger.budget.used(run.id)["calls"] == 5


def test_children_share_their_parents_budget(ledger, run):
    ledger.tasks.plan(run.id, [task("parent", budget={"calls": 3})])
    ledger.tasks.plan(run.id, [task("a", budget={"calls": 100}), task("b")], "parent")
    ledger.budget.reserve(run.id, "a", {"calls": 2})
    assert ledger.budget.remaining(run.id, "b") == {"calls": 1}
    with pytest.raises(OverBudget, match="task 'parent'"):
        ledger.budget.reserve(run.id, "a", {"calls": 2})


def test_a_refusal_charges_nothing_and_settling_gives_back(ledger):
    run = new_run(ledger, limits={"cost": 0.3, "tokens": 5_000_000_000})
    ledger.tasks.plan(run.id, [task("a")])
    for _ in range(3):
        ledger.budget.reserve(run.id, "a", {"cost": 0.1, "tokens": 1_000_000_001})
    with pytest.raises(OverBudget, match="--max-cost"):
        ledger.budget.reserve(run.id, "a", {"tokens": 1, "cost": 0.01})
    ledger.budget.adjust(run.id, "a", {"cost": -0.25})
    assert ledger.budget.used(run.id) == {"cost": pytest.approx(0.05), "tokens": 3_000_000_003}


def test_the_reserve_is_for_the_final_task(ledger):
    run = new_run(ledger, limits={"calls": 10})
    ledger.tasks.plan(run.id, [task("a"), task("merge", final=True)])
    ledger.runs.change(run.id, keeps_reserve=1)
    ledger.budget.reserve(run.id, "a", {"calls": 9})
    assert [ledger.budget.remaining(run.id, id)["calls"] for id in ("a", "merge")] == [0, 1]


def test_too_many_children_are_refused_whole(ledger, home):
    run = new_run(ledger, limits={"tasks": 1})
    parent = Desk(Context(ledger, home, None, None, None), run).job("parent")
    with pytest.raises(OverBudget):
        parent.delegate([task("a"), task("b")])
    assert list(statuses(ledger, run)) == ["parent"]
