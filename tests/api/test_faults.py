"""Faults, with real processes that are killed for real."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from tests.support.cli import Receiver, signoff, spawn, until
from tests.support.teams import statuses

HANG = {"inputs": {"wait": "go"}}
CHILD = "Path('child').write_text(str(subprocess.Popen(['sleep', '600'], start_new_session=True).pid))"


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def child(desk):
    return until(lambda: (desk.folder / "child").exists() and (desk.folder / "child").read_text())


def test_after_kill_9_verified_work_stands_retries_are_kept_and_orphans_are_gone(desk):
    driver = spawn(
        "run", desk.write({"a": {}, "b": {"needs": "a", "retries": 0, "inputs": {"code": CHILD, "wait": "go"}}})
    )
    orphans = [child(desk), desk.calls("b")[0]["pid"]]
    driver.kill()
    driver.communicate()
    assert desk.client.get("last").status == "interrupted" and not any(map(gone, orphans))
    successor = spawn("resume", "last", "--json", cwd="/")
    until(lambda: len(desk.calls("b")) == 2)
    assert all(map(gone, orphans))
    (desk.folder / "go").touch()
    assert json.loads(successor.communicate()[0])["status"] == "done"
    assert desk.called() == ["a", "b", "b"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_cleanly_and_says_how_to_resume(desk, how):
    driver = spawn("run", desk.write({"a": HANG}))
    worker = until(desk.calls)[0]["pid"]
    driver.send_signal(how)
    said = driver.communicate()[1]
    run = desk.client.get("last")
    assert (driver.returncode, run.status) == (130, "interrupted")
    assert f"signoff resume {run.run}" in said and "Traceback" not in said and gone(worker)


def test_cancel_from_another_process_stops_workers_and_their_late_children(desk, tmp_path):
    driver = spawn(
        "run",
        desk.write({"a": {"inputs": {"code": CHILD, "wait": "go"}}, "b": {"needs": "a"}}, publish={"file": "out"}),
        "--yes",
    )
    pids = [child(desk), desk.calls()[0]["pid"]]
    run = signoff("cancel", "last", "--json", code=0).json
    (tmp_path / "go").touch()
    driver.communicate()
    assert run["status"] == desk.client.get("last").status == "cancelled"
    assert all(map(gone, pids)) and desk.called() == ["a"] and not (tmp_path / "out").exists()


def test_a_second_driver_leaves_the_run_to_the_first_which_acts_on_its_decision(desk):
    driver = spawn(
        "run", desk.write({"slow": HANG, "gated": {"approve": True, "inputs": {"code": "Path('go').touch()"}}})
    )
    until(lambda: desk.calls() and desk.client.get("last").pending)
    assert signoff("resume", "last", "--json", code=0).json["status"] == "running"
    signoff("approve", "last", code=0)
    driver.communicate()
    assert (driver.returncode, desk.called()) == (0, ["gated", "slow"])


def test_of_several_decisions_at_once_one_wins_and_the_effect_is_made_once(desk):
    with Receiver() as receiver:
        desk.run({"a": {}}, publish={"webhook": receiver.url})
        deciders = [spawn("approve", "last") for _ in range(4)]
        codes = sorted((decider.communicate(), decider.returncode)[1] for decider in deciders)
    assert (codes, len(receiver.received)) == ([0, 2, 2, 2], 1)


def test_a_result_for_an_old_revision_is_dropped(desk):
    driver = spawn("run", desk.write({"a": {"inputs": {"wait": "go", "say": "old"}}}), "--json")
    until(desk.calls)
    driver.send_signal(signal.SIGSTOP)
    (desk.folder / "go").touch()
    until(lambda: gone(desk.calls()[0]["pid"]))
    signoff("revise", "last", "--input", "say=new", code=0)
    driver.send_signal(signal.SIGCONT)
    run = json.loads(driver.communicate()[0])
    assert (run["revision"], run["result"]["outputs"]) == (2, {"a": "new"})
    assert [attempt.outcome for attempt in desk.client.trace("last").tasks[0].history] == ["superseded", "verified"]


def test_an_effect_that_succeeded_before_its_record_did_is_not_repeated(desk):
    killed = threading.Event()
    with Receiver(lambda: killed.wait(100) and None) as receiver:
        driver = spawn("run", desk.write({"a": {}}, publish={"webhook": receiver.url}), "--yes")
        until(lambda: receiver.received)
        driver.kill()
        driver.communicate()
        killed.set()
        assert signoff("resume", "last", "--json", code=3).json["pending"][0]["kind"] == "reconcile"
        signoff("answer", "last", "arrived", code=0)
    assert len(receiver.received) == 1


def test_a_hung_worker_is_killed_with_its_children_and_its_late_result_never_counts(desk):
    code = f"task['attempt'] > 1 or (exec({CHILD!r}), time.sleep(600)); inputs['say'] = task['attempt']"
    run = desk.run({"a": {"inputs": {"code": code}, "timeout": 2, "retries": 1}})
    assert run.result["outputs"] == {"a": 2} and gone(child(desk)) and gone(desk.calls()[0]["pid"])


def test_a_worker_that_floods_stdout_fails_alone(desk, home):
    run = desk.run({"flood": {"inputs": {"code": "while True: print('x' * 9999)"}}, "b": {}})
    assert statuses(run) == {"flood": "failed", "b": "verified"} and "more than 8 MB" in run.gaps[0]
    assert sum(path.stat().st_size for path in home.rglob("*.db*")) < 4_000_000


def test_a_full_disk_is_a_sentence_and_loses_nothing(desk):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    file = desk.write({"a": {}, "big": {"needs": "a", "inputs": {"code": "inputs['say'] = 'x' * 3_000_000"}}})
    assert "Free some space" in signoff("run", file, code=1, preexec_fn=small_disk).stderr
    assert signoff("resume", "last", "--json", code=0).json["status"] == "done"
    assert len(desk.calls("a")) == 1


@pytest.mark.timeout(600)
def test_a_crash_at_a_sample_of_commits_gives_the_same_result_and_each_effect_once():
    command = [sys.executable, "-m", "tests.api.crash_sweep", "--sample", "1"]
    sweep = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert sweep.returncode == 0, sweep.stdout + sweep.stderr
    assert sweep.stdout.count(" 0 differed") == 9


def test_a_duplicate_request_starts_one_run(desk):
    fields = {"file": str(desk.write({"a": {}}))}
    assert len({asyncio.run(desk.client.create("team", fields, key="message-1")) for _ in range(2)}) == 1
