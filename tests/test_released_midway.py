"""Runs that a release left in the middle of their work go on from there, and repeat nothing that was done."""

import json

import pytest

import signoff
from tests.released.midway import researchers
from tests.released.place import HERE, PROJECT, model_server, unpacked
from tests.support.chats import pipe
from tests.support.repos import git

ARCHIVES = sorted({HERE / "1.0.0-midway.tar.xz", *HERE.glob("*-midway.tar.xz")})


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.name)
def release(request, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with unpacked(request.param, home):
        yield


@pytest.fixture
def model(release):
    with model_server() as server:
        yield server


def stored(team, status="waiting", title=""):
    [run] = [run for run in signoff.runs(status) if run.team == team and title in run.to_dict()["title"]]
    return run


def attempts(run):
    return {task.id: task.attempts for task in run.tasks if task.status == "verified"}


def resumed(team):
    run = stored(team, "interrupted")
    finished = attempts(run)
    assert run.resume().status == "waiting", run
    assert finished and finished.items() <= attempts(run).items()
    assert run.approve().status == "done", run


def test_research_reads_only_the_cell_that_was_cut_off(model):
    model.script = researchers
    resumed("research")
    assert "30 days" in (report := (PROJECT / "terms.md").read_text()) and "60 days" in report
    assert not any("Subject: Acme" in each.text for each in model.requests if each.system.startswith("You answer"))


def test_debug_goes_on_from_its_fix():
    resumed("debug")
    assert git(PROJECT, "show", "fix:limit.txt") == "50"


def test_change_goes_on_with_its_unfinished_task():
    resumed("change")
    assert [git(PROJECT, "show", f"stamps:notes/{name}.md") for name in "ab"] == ["a\nchecked", "b\nchecked"]


def test_a_gate_in_a_change_opens():
    assert stored("change", title="gate").approve().approve().status == "done"
    assert git(PROJECT, "show", "gated:notes/a.md") == "a\ngated"


def test_a_plan_is_approved_and_not_made_again(model):
    model.script = [{"summary": "Sound.", "objections": []}]
    run = stored("change", title="by plan")
    assert run.approve().approve().status == "done", run
    assert git(PROJECT, "show", "planned:notes/b.md") == "b\nplanned"


def test_a_users_graph_gets_its_answer():
    assert stored("pay").answer("Ann").approve().status == "done"
    assert "500 to Ann" in (PROJECT / "paid.md").read_text()
    assert (PROJECT / "pay.py.log").read_text() == "priced\n"


def test_a_gated_task_runs_once():
    assert stored("gate").approve().status == "done"
    assert (PROJECT / "shipped").read_text() == "shipped\n"


def test_a_gate_whose_script_changed_is_asked_again():
    (PROJECT / "ship.sh").write_text("echo other >> shipped\n")
    run = stored("gate").approve()
    assert run.status == "waiting" and not (PROJECT / "shipped").exists()
    assert run.approve().status == "done"


def test_a_subagent_makes_its_call_and_its_lead_goes_on(model):
    model.script = ["Ann was told.", "All done."]
    run = stored("lead").approve()
    assert (run.status, run.result["outputs"]["news"]) == ("done", "All done.")
    assert json.loads((PROJECT / "sent").read_text()) == {"to": "ann"}


def test_an_effect_in_doubt_is_settled_under_its_key():
    run = stored("hook")
    [item], [effect] = run.pending, run.effects
    assert item.kind == "reconcile" and run.answer("arrived").status == "done"
    assert [(each.key, each.state) for each in run.effects] == [(effect.key, "confirmed")]


def test_a_chat_answers_its_runs_question():
    assert pipe("/answer green", "/approve", thread="answering").code == 0
    assert "green" in (PROJECT / "colour.md").read_text()


def test_a_chat_finishes_the_request_that_it_was_drafting():
    assert pipe("acme.md", thread="drafting").code == 3
    assert "30 days" in signoff.get().result["cells"][0]["answer"]
