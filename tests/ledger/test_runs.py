import secrets
import threading
import time

import pytest

from signoff.ledger import runs
from signoff.state.errors import BadInput, Fenced
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Write
from tests.support.ledgers import Request, action, approval, new_run, race, start, statuses, task, verify


def test_a_run_is_found_by_id_prefix_or_last(ledger, monkeypatch):
    with pytest.raises(BadInput, match="no runs yet"):
        ledger.runs.find("last")
    ids = iter(["abc222", "abc222", "abd333"])
    monkeypatch.setattr(runs, "new_id", lambda: next(ids))
    first, second = new_run(ledger), new_run(ledger)
    assert [ledger.runs.find(name) for name in ("abc222", "ABC", "last")] == [first, first, second]
    assert ledger.runs.all() == [second, first]
    with pytest.raises(BadInput, match="Type more"):
        ledger.runs.find("ab")
    for name in ("", "%", "a_c", "abc2222"):
        with pytest.raises(BadInput, match="no run"):
            ledger.runs.find(name)


@pytest.mark.parametrize("size", [4, 4000])
def test_one_key_makes_one_run(connect, size):
    key = secrets.token_hex(size)
    assert len({run.id for run in race([connect() for _ in range(4)], lambda ledger: new_run(ledger, key))}) == 1


def test_a_running_run_that_nobody_holds_is_interrupted(connect, ledger, run):
    assert ledger.runs.status(run) == "running", "its driver is about to claim it"
    release, claimed = connect().db.lock(run.id, 0), ledger.runs.claim(run.id)
    assert ledger.runs.status(claimed) == "running"
    release()
    assert ledger.runs.status(claimed) == "interrupted"


def test_a_run_is_not_parked_past_a_signal(ledger, run):
    ledger.runs.claim(run.id)
    ledger.runs.signal(run.id)
    ledger.runs.park(run.id)
    assert ledger.runs.get(run.id).status == "running"
    ledger.runs.claim(run.id)
    ledger.runs.park(run.id)
    assert ledger.runs.get(run.id).status == "waiting"


def test_a_stopped_run_wants_no_driver_until_someone_acts_on_it(ledger, run):
    for act in (ledger.runs.signal, ledger.runs.claim):
        ledger.runs.change(run.id, stopped=1)
        assert not ledger.runs.wanting_a_driver()
        act(run.id)
        assert list(ledger.runs.wanting_a_driver()) == [run.id]


def test_the_deadline_counts_only_the_time_driven(ledger):
    run = new_run(ledger, deadline=100)
    ledger.runs.count_time(run.id, 60.5)
    claimed = ledger.runs.claim(run.id)
    assert claimed.expires - claimed.updated == pytest.approx(39.5, abs=5)


def test_ending_a_run_closes_all_that_was_open(ledger, run):
    ledger.tasks.plan(run.id, [task("a"), task("b")])
    lease = start(ledger, run, "a")
    ledger.pauses.ask(run, approval())
    ledger.effects.intend(run, None, "result", action())
    ledger.runs.end(run.id, "cancelled")
    view = ledger.views.run(ledger.runs.get(run.id))
    assert ([t.status for t in view.tasks], [e.state for e in view.effects]) == (["cancelled"] * 2, ["dropped"])
    assert not ledger.pauses.open(run.id)
    with pytest.raises(Fenced):
        verify(ledger, lease)


def test_retry_reopens_failed_tasks_and_keeps_verified_ones(ledger, run):
    ledger.tasks.plan(run.id, [task("good"), task("bad"), task("after", "bad")])
    verify(ledger, start(ledger, run, "good"))
    ledger.attempts.finish(start(ledger, run, "bad"), "failed", "failed")
    ledger.tasks.close(run.id, ["after"], "skipped", "It needs bad.")
    ledger.runs.end(run.id, "failed", "It broke.")
    ledger.runs.retry(run.id)
    assert statuses(ledger, run) == {"good": "verified", "bad": "pending", "after": "pending"}
    assert ledger.runs.get(run.id).thread != run.thread


def test_revise_voids_decisions_and_keeps_reports_for_reuse(ledger, run):
    ledger.tasks.plan(run.id, [task("a")])
    verify(ledger, start(ledger, run, "a"), "kept")
    ledger.runs.deliver(run.id, Delivery(result={}, content="old"))
    ledger.pauses.ask(run, approval())
    ledger.runs.revise(run.id, "New", Request(text="new"), Options())
    revised = ledger.runs.get(run.id)
    assert (revised.revision, revised.delivery, ledger.pauses.open(run.id), statuses(ledger, run)) == (2, None, [], {})
    ledger.tasks.plan(run.id, [task("a")])
    ledger.tasks.reuse(run.id, "a")
    assert ledger.tasks.report(ledger.tasks.get(run.id, "a")).output == "kept"


def test_revise_is_refused_while_an_effect_is_in_doubt(ledger, run):
    ledger.pauses.ask(run, approval(kind="reconcile"))
    with pytest.raises(BadInput, match="in doubt"):
        ledger.runs.revise(run.id, "New", Request(), Options())


def test_a_fork_has_the_verified_work_and_none_of_the_rest(ledger, run):
    ledger.tasks.plan(run.id, [task("a"), task("b")])
    verify(ledger, start(ledger, run, "a"), "kept")
    ledger.memory.write(run.id, "a", "agent", Write(key="key", value=1))
    ledger.budget.reserve(run.id, "a", {"calls": 1})
    ledger.pauses.ask(run, approval())
    ledger.effects.intend(run, None, "result", action())
    fork = ledger.runs.fork(run, "Fork", Request(), Options())
    ledger.runs.delete(run.id)
    ledger.artifacts.sweep()
    ledger.tasks.plan(fork.id, [task("a"), task("b")])
    assert [record.basis for record in ledger.tasks.all(fork.id)] == ["basis", None]
    ledger.tasks.reuse(fork.id, "a")
    assert ledger.tasks.report(ledger.tasks.get(fork.id, "a")).output == "kept"
    assert ledger.memory.read(fork.id, "agent")["workspace"] == {"key": {"value": 1, "version": 1}}
    assert not (ledger.budget.used(fork.id) or ledger.pauses.all(fork.id) or ledger.effects.all(fork.id))


def test_the_trace_shows_each_attempt_and_the_critical_path(ledger, run):
    ledger.tasks.plan(run.id, [task("a"), task("aside"), task("b", "a")])
    start(ledger, run, "a")
    for id in ("aside", "a", "b"):
        verify(ledger, start(ledger, run, id))
    ledger.events.add(run.id, "model", "a", text="said")
    trace = ledger.views.trace(run.id)
    assert [attempt.outcome for attempt in trace.tasks[0].history] == ["interrupted", "verified"]
    assert trace.critical_path == ["a", "b"]
    assert "model" not in [event.kind for event in trace.events]
    assert ledger.views.trace(run.id, "a").events[-1].data == {"text": "said"}


def test_a_slow_reader_does_not_pass_for_a_driver(connect, ledger, run, monkeypatch):
    reader, looking = connect(), threading.Event()
    claimed, get = ledger.runs.claim(run.id), reader.runs.get
    monkeypatch.setattr(reader.runs, "get", lambda id: (looking.set(), time.sleep(0.5), get(id))[-1])
    look = threading.Thread(target=reader.runs.status, args=[claimed])
    look.start()
    looking.wait()
    assert ledger.runs.lock(run.id)
    look.join()


def test_a_run_that_ends_while_it_is_read_shows_its_ending_whole(ledger, run):
    stale = ledger.runs.claim(run.id)
    ledger.runs.end(run.id, "failed", "Out of paint.")
    view = ledger.views.run(stale)
    assert (view.status, view.error) == ("failed", "Out of paint.")
