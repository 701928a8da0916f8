"""The supervisor, with a router that follows a script."""

import json

import pytest

from signoff.nodes import route
from signoff.runtime.permissions import Permissions
from signoff.state.errors import BadInput
from tests.support import stages
from tests.support.repos import git


@pytest.fixture
def shop(tmp_path, monkeypatch):
    stages.install(monkeypatch.setitem)
    return stages.Shop(tmp_path)


def start(desk, *routes, **options):
    (script := desk.folder / "routes.json").write_text(json.dumps(routes))
    return desk.then(desk.client.create("do", {"script": str(script)}, options))


def shown(desk):
    """What the router saw, each time that it was asked."""
    return [json.loads(line) for line in (desk.folder / "routes.log").read_text().splitlines()]


def team_file(desk, tasks=None, **inputs):
    return {"to": "team", "fields": {"file": str(desk.write(tasks or {"note": {}})), "inputs": inputs}}


def standing(run):
    return [(stage.id, stage.status) for stage in run.stages]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_stages_build_on_each_other_and_end_in_one_sign_off(request, database, shop):
    if database == "postgres":
        request.getfixturevalue("postgres")
    desk = request.getfixturevalue("desk")
    question = {"to": "ask", "text": "Rename it too?", "choices": ["yes", "no"]}
    fix, rename = {"to": "debug", "fields": shop.fix()}, {"to": "change", "fields": shop.edit(branch="both")}
    run = start(desk, fix, question, rename)
    assert (standing(run), run.pending[0].summary) == ([("debug", "done")], "Rename it too?")

    run = desk.decide("answered", "yes")
    assert standing(run) == [("debug", "done"), ("change", "done")]
    assert "a + b" in shop.edits("calc")[1]
    assert run.stages[1].result["tested"]  # by the test that debug handed over
    assert [effect.target for effect in run.effects] == ["both"]
    assert "All done." in run.pending[0].content

    run = desk.decide("redo", "Once more.", stage="change")
    assert shop.edits() == ["fix", "rename", "rename"]
    assert desk.decide("approved").status == "done"
    assert git(shop.repo, "show", "both:calc.py") == "def add(a, b):\n    return a + b"
    assert shown(desk) == [[], ["done"], ["done", "yes"], ["done", "yes", "done"], ["done", "yes", "done"]]
    routed = [event.data["to"] for event in desk.client.trace("last").events if event.kind == "routed"]
    assert routed == ["debug", "ask", "change", "sign_off", "sign_off"]  # a closing note is written anew


def test_a_team_file_is_a_stage_that_sees_the_results_before_it(desk, shop):
    loop = {"each": {"for_each": ["x", "y"]}, "note": {"needs": ["each"], "approve": True}}
    run = start(desk, {"to": "debug", "fields": shop.fix()}, team_file(desk, loop))
    assert (standing(run), run.pending[0].task) == ([("debug", "done"), ("team", "waiting")], "team/note")
    run = desk.decide("approved")
    [needs] = [call["needs"] for call in desk.calls("note")]
    assert (needs["each"], needs["debug"]["tested"]) == (["each[x]", "each[y]"], True)
    assert run.stages[1].result["outputs"]["note"] == "note"


def test_a_stage_that_fails_is_a_gap_and_does_not_end_the_run(desk, shop):
    run = start(desk, {"to": "change", "fields": shop.edit(branch="main")}, team_file(desk))
    assert (run.status, standing(run)) == ("partial", [("change", "failed"), ("team", "done")])
    assert "'main' already exists" in run.gaps[0]


def test_a_run_whose_only_stage_failed_fails_and_can_be_resumed(desk, shop):
    git(shop.repo, "branch", "taken")
    run = start(desk, {"to": "change", "fields": shop.edit(branch="taken")})
    assert (run.status, "'taken' already exists" in run.error) == ("failed", True)
    git(shop.repo, "branch", "-D", "taken")

    async def retry():
        return desk.client.retry("last")

    assert standing(desk.then(retry())) == [("change", "done")]


def test_code_bounds_the_router(desk, shop, monkeypatch):
    monkeypatch.setattr(route, "MOST_STAGES", 2)
    first, second, third = (team_file(desk, {"note": {"inputs": {"say": ""}}}, say=word) for word in "abc")
    invalid = {"to": "debug", "fields": {"rounds": 0}}
    run = start(desk, {"to": "debgu"}, invalid, first, first, second, third, third, third, third)
    refusals = [each for each in shown(desk)[-1] if each != "done"]
    for words, refusal in zip(
        ["mean 'debug'", "rounds", "very input", "the limit", "the limit"], refusals, strict=True
    ):
        assert words in refusal
    assert (run.status, standing(run)) == ("partial", [("team", "done"), ("team#2", "done")])


def test_a_caller_who_may_only_research_never_reaches_change(desk, shop, tmp_path_factory):
    granted = Permissions(roots=(desk.folder,)).stored()
    outside = {"to": "research", "fields": {"question": "What?", "sources": [str(tmp_path_factory.mktemp("other"))]}}
    run = start(
        desk, {"to": "change", "fields": shop.edit()}, {"to": "debug", "fields": shop.fix()}, outside, granted=granted
    )
    assert (run.status, run.stages, shop.edits()) == ("failed", [], [])
    refused = [event.data.get("refused", "") for event in desk.client.trace("last").events if event.kind == "routed"]
    assert ["--allow execute" in each for each in refused[:2]] == [True, True]
    assert "outside the folders" in refused[2]


def test_a_stage_spends_no_more_than_its_share(desk, shop):
    spawning = team_file(desk, {"each": {"for_each": [1, 2, 3]}})
    run = start(desk, spawning | {"share": 0.25}, max_tasks=8)
    assert "The budget of stage 'team', 2 spawned tasks" in run.gaps[0]
    run = desk.then(desk.client.revise("last", {}, {"max_tasks": 12}))
    assert (run.status, len(desk.calls())) == ("done", 3)


def test_revise_fork_and_cancel_reach_one_stage(desk, shop):
    start(desk, {"to": "debug", "fields": shop.fix()}, {"to": "change", "fields": shop.edit()})
    with pytest.raises(BadInput, match="Did you mean 'change'"):
        desk.then(desk.client.revise("last", {}, stage="chnage"))
    run = desk.then(desk.client.revise("last", {"branch": "named"}, stage="change"))
    assert (run.pending[0].summary.split()[3], shop.edits()) == ("named", ["fix", "rename"])

    worker = shop.worker("other", "total", "plus").replace("editor.py", str(desk.folder / "editor.py"))
    fork = desk.then(desk.client.fork("last", {"worker": worker}, stage="change"))
    assert ("def plus" in fork.stages[1].result["diff"], shop.edits()) == (True, ["fix", "rename", "other"])

    async def cancel():
        return desk.client.cancel_stage(run.run, "change")

    assert standing(desk.then(cancel())) == [("debug", "done"), ("change", "cancelled")]
    run = desk.then(desk.client.decide(run.run, "approved"))
    [branch] = run.result["branches"]
    assert git(shop.repo, "show", f"{branch['branch']}:calc.py") == "def total(a, b):\n    return a + b"
    assert run.status == "partial"
