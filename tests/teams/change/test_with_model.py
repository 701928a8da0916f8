"""The payment example: with its own plan and codemod, and through the provider client with a scripted server."""

import json
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.changes import Project, conflicts, statuses
from tests.support.model_server import ModelServer, call, error
from tests.support.repos import git

EXAMPLE = Path(__file__).parents[3] / "examples/payment-refactor"
TASKS = YAML(typ="safe").load(EXAMPLE / "plan.yaml")["tasks"]
PLAN = [{"id": id, "goal": t["goal"], "paths": t["paths"], "needs": t.get("needs", [])} for id, t in TASKS.items()]


@pytest.fixture
def shop(tmp_path):
    paths = [path for path in EXAMPLE.rglob("*.*") if path.suffix in (".py", ".md")]
    project = Project(tmp_path, {str(path.relative_to(EXAMPLE)): path.read_bytes() for path in paths})
    test = f"{sys.executable} -m unittest discover -s tests"
    return project, {"goal": "Split the payment module", "repo": str(project.repo), "test": test, "branch": "work"}


def test_the_example_finds_its_planted_conflict_with_no_model(shop):
    project, fields = shop
    run = project.start(fields | {"plan": str(EXAMPLE / "plan.yaml")})
    assert conflicts(run) == [("semantic", ["hide-fee", "checkout"], False)]
    assert statuses(run) == dict.fromkeys(TASKS, "verified") | {"checkout": "failed"}
    assert run.result["tested"] and "charges.fee is public" in run.result["doubts"][0]


def role(request):
    return request.system.split()[1]  # "You plan", "You are" or "You review"


def coder(request):
    task = next(task for task in TASKS.values() if task["goal"] in request.prompt)["inputs"]
    if request.step:
        return {"summary": "Done", "assumptions": task.get("assumptions", [])}
    if "together with hide-fee" in request.prompt:
        edits = {"shop/checkout.py": {"charge, fee": "charge", "fee(paid.cents)": "paid.fee"}}
        task = {"replace": edits}
    if "The reviewer objects" in request.prompt:
        task = {"replace": {"docs/payments.md": {"# Payments": "# Payments, in cents"}}}
    calls = [call("delete_file", path=path) for path in task.get("delete", [])]
    calls += [call("write_file", path=path, content=text) for path, text in task.get("write", {}).items()]
    for path, edits in task.get("replace", {}).items():
        calls += [call("edit_file", path=path, old=old, new=new, everywhere=True) for old, new in edits.items()]
    return sum(calls[1:], calls[0])


def team(request):
    if role(request) == "plan":
        cyclic = [PLAN[0] | {"needs": ["docs"]}, *PLAN[1:]]
        return [call("search", pattern="shop.payment"), {"tasks": cyclic}, {"tasks": PLAN}][request.step]
    if role(request) == "review":
        objection = {"task": "docs", "problem": "Name the unit."}
        return {"summary": "Sound.", "objections": [] if "# Payments, in cents" in request.prompt else [objection]}
    return coder(request)


def test_a_model_plans_works_redoes_the_conflict_and_reviews(shop):
    project, fields = shop
    with ModelServer(team) as server:
        run = project.start(fields, model=server.model, base_url=server.url)
        assert json.loads(run.pending[0].content) == {"tasks": PLAN}
        assert {role(request) for request in server.requests} == {"plan"}, "no work before the plan is approved"
        assert "shop/checkout.py:1:" in server.requests[-1].results[0] and "cycle" in server.requests[-1].last
        run = project.decide("approved")
        assert conflicts(run) == [("semantic", ["hide-fee", "checkout"], True)]
        assert run.result["tested"] and run.result["review"] == {"summary": "Sound.", "objections": []}
        assert "charges.fee is public" in next(each.prompt for each in server.requests if role(each) == "review")
        assert "docs: Name the unit." in server.requests[-1].prompt, "the reviewer is reminded of its objection"
        assert any("holds your last accepted edits" in each.prompt for each in server.requests)
        spent = len(server.requests)
        project.decide("edited", "drop tests")
        assert [role(request) for request in server.requests[spent:]] == ["review"]
        assert project.decide("approved").status == "done"
    assert "{paid.fee}" in git(project.repo, "show", "work:shop/checkout.py")
    assert "in cents" in git(project.repo, "show", "work:docs/payments.md")
    assert git(project.repo, "rev-list", "--count", "main..work") == "5"


def test_a_plan_can_be_sent_back_edited_and_rejected(shop):
    project, fields = shop
    with ModelServer([{"tasks": PLAN}, {"tasks": PLAN[:1]}]) as server:
        project.start(fields, model=server.model, base_url=server.url)
        run = project.decide("redo", "Fewer tasks")
        assert all(text in server.requests[-1].prompt for text in ("Fewer tasks", '"id": "hide-fee"'))
        assert json.loads(run.pending[0].content)["tasks"] == PLAN[:1]
        project.decide("edited", json.dumps({"tasks": PLAN[1:2]}))
        assert "needs 'split'" in project.decide("approved").pending[0].notes[0]
        assert project.decide("rejected").status == "rejected"


@pytest.mark.parametrize(
    ("verdict", "gap"),
    [({"objections": [{"task": "a", "problem": "No."}]}, "still objects"), (error(400), "review did not finish")],
)
def test_an_unmet_objection_or_a_failed_review_is_a_gap(tmp_path, verdict, gap):
    project = Project(tmp_path)
    task = {"paths": ["a"], "do": "sys.exit(1) if task['feedback'] else put('a')"}
    with ModelServer(lambda request: verdict) as server:
        run = project.start(project.fields({"a": task}), model=server.model, base_url=server.url, yes=True)
    assert (run.status, project.files()) == ("partial", ["README", "a"]) and gap in run.gaps[0]
