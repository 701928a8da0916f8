"""Runs that a release left paused go on to their effects, though the data folder and the host's name have changed."""

import json

import pytest

import signoff
from signoff.tools.cases.store import CaseStore
from tests.released.place import HERE, PROJECT, model_server, unpacked
from tests.support.chats import pipe
from tests.support.repos import git

ARCHIVES = sorted({HERE / "1.0.0.tar.xz", *HERE.glob("*[0-9].tar.xz")})


@pytest.fixture(autouse=True, params=ARCHIVES, ids=lambda path: path.name)
def release(request, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with unpacked(request.param, home):
        yield


def paused(team):
    """The oldest, since a chat has started a later one."""
    return [run for run in signoff.runs("waiting") if run.team == team][-1]


def approve(run):
    assert run.approve().status == "done", run
    assert {effect.state for effect in run.effects} - {"dropped"} == {"confirmed"}


def test_research_writes_its_report():
    approve(paused("research"))
    assert "30 days" in (report := (PROJECT / "terms.md").read_text()) and "60 days" in report


def test_a_cell_that_the_release_read_can_be_corrected():
    run = paused("research")
    first = run.result["cells"][0]
    run.settle(first["subject"], first["question"], answer="A week")
    assert not run.result["edited"] and "A week *(corrected by" in run.content
    again = run.revise().result["cells"][0]  # if its files now read otherwise, the person is asked
    assert again.get("outdated_review", again)["answer"] == "A week"


def test_a_file_that_appeared_since_the_release_asked_is_not_replaced_unasked():
    (PROJECT / "terms.md").write_text("mine")
    run = paused("research").approve()
    assert not any("quoted" in note for note in run.pending[0].notes)
    assert (run.status, (PROJECT / "terms.md").read_text()) == ("waiting", "mine")
    approve(run)


def test_debug_makes_its_branch():
    approve(paused("debug"))
    assert git(PROJECT, "show", "fix:limit.txt") == "50"


def test_change_makes_its_branch():
    approve(paused("change"))
    assert [git(PROJECT, "show", f"stamps:notes/{name}.md") for name in "ab"] == ["a\nchecked", "b\nchecked"]


@pytest.mark.parametrize("team", ["research", "debug", "change"])
def test_a_revised_run_still_has_the_fields_of_its_result(team):
    run = paused(team)
    before = fields(run.result)
    assert run.revise(max_tasks=99).status == "waiting", run
    assert before <= fields(run.result)
    approve(run)


def fields(value, path=""):
    if isinstance(value, dict):
        return {field for key, inner in value.items() for field in fields(inner, f"{path}.{key}")} | {path}
    return {path}.union(*(fields(inner, path) for inner in value)) if isinstance(value, list) else {path}


def test_a_model_agent_goes_on_with_its_conversation():
    with model_server(["Ann was told."]) as server:
        run = paused("mail").approve()
    [request] = server.requests
    assert request.step == len(request.results) == 1 and "Order 7 is late" in request.prompt
    assert json.loads((PROJECT / "sent").read_text()) == {"to": "ann"}
    approve(run)
    assert "Ann was told." in (PROJECT / "mailed.md").read_text()


def test_a_chat_approves_the_run_that_it_started():
    assert pipe("/approve", thread="reading").code == 0
    assert "30 days" in (PROJECT / "chat.md").read_text()


def test_a_chat_starts_the_command_that_it_asked_about():
    before = len(signoff.runs())
    said = pipe("yes", thread="confirming")
    assert len(signoff.runs()) == before + 1, said
    assert (signoff.get().team, signoff.get().result["triage"]["verdict"]) == ("debug", "program")


def test_a_case_is_found(home):
    [hit] = CaseStore(home / "cases").search("customer mailed twice")
    assert hit.case.root_cause == "A retry has no key"
