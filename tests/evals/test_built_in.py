"""The built-in teams against one agent, with a scripted model."""

import pytest

import signoff
from signoff.state.errors import BadInput
from tests.support.model_server import ModelServer, call
from tests.support.repos import commit, git, make_repo, write

CHECK = "sh test_limit.sh"


@pytest.fixture
def repo(tmp_path):
    """At `bug`, the test wants a limit above 9. The real fix, on main, also wants it to be 50."""
    repo = make_repo(tmp_path / "repo", {"limit": "5\n", "test_limit.sh": "test $(cat limit) -gt 9\n"})
    git(repo, "tag", "bug")
    commit(repo, {"limit": "50\n", "test_limit.sh": "test $(cat limit) -eq 50\n"})
    return repo


def evaluated(script, team, case):
    with ModelServer(script) as server:
        cases = {"team": team, "repeats": 1, "cases": {"one": case}}
        result = signoff.evaluate(cases, model=server.model, base_url=server.url)
    return {trial.arm: trial for trial in result.trials}


def coder(as_team, alone):
    def reply(request):
        if request.system.startswith("You review"):
            return {"objections": []}
        if request.system.startswith("You plan"):
            return {"tasks": [{"id": "raise", "goal": "Planned: raise it", "paths": ["limit"]}]}
        edit = as_team if "experiment" in request.tools or "Planned" in request.prompt else alone
        return {"summary": "Raise it."} if request.last.startswith("Wrote") else edit

    return reply


def test_both_sides_patches_are_judged_by_the_real_fixs_tests(repo):
    script = coder(*(call("write_file", path="limit", content=limit) for limit in ("50\n", "10\n")))
    case = {"inputs": {"repo": str(repo), "base": "bug", "test": CHECK, "step_back": 0}, "solution": "main"}
    trials = evaluated(script, "debug", case)
    assert trials["team"].success and trials["team"].interventions == 0 and trials["team"].calls == 5
    assert "tests fail with its patch" in trials["solo"].why and trials["solo"].calls == 2
    assert git(repo, "branch") == "* main"


def test_neither_side_can_find_the_solution_in_git(repo):
    git(repo, "tag", "-a", "-m", "One", "v1", "bug")
    fix, seen = git(repo, "rev-parse", "main"), []
    look = f"git describe; git log --all --format=%H; git cat-file -p {fix}; git -C {repo} show main; ls {repo}/.git/*"

    def reply(request):
        seen.extend(request.results[:1])
        return {"summary": "No idea.", "status": "failed"} if request.step else call("shell", command=look)

    inputs = {"repo": str(repo), "base": "bug", "test": CHECK, "step_back": 0, "rounds": 1}
    evaluated(reply, "debug", {"inputs": inputs, "solution": "main"})
    assert len(seen) >= 2 and all(each.startswith(f"v1\n{git(repo, 'rev-parse', 'bug')}\n") for each in seen)
    assert not any("Change" in each or fix[2:] in each.split() for each in seen)


def test_a_plan_is_let_through_and_a_patch_that_edits_the_test_does_not_succeed(repo):
    script = coder(
        call("write_file", path="limit", content="50\n"), call("write_file", path="test_limit.sh", content="")
    )
    case = {"inputs": {"repo": str(repo), "base": "bug", "goal": "Raise it"}, "test": CHECK, "solution": "bug"}
    trials = evaluated(script, "change", case)
    assert (trials["team"].success, trials["team"].interventions, trials["solo"].success) == (True, 1, False)


def test_research_is_judged_on_its_answers_and_one_agent_reads_the_same_text(tmp_path):
    write(tmp_path, {"acme.html": "<p>Either party may end this contract with 30 days' notice.</p>"})

    def reply(request):
        if not request.system.startswith("You answer questions from documents. Each"):
            return "No idea."
        cells = [{"subject": "Acme", "question": "Notice?", "answer": request.last}]
        return {"cells": cells} if request.step else call("search", pattern="notice")

    inputs = {"subject": {"Acme": str(tmp_path / "acme.html")}, "ask": "What is the notice period?"}
    trials = evaluated(reply, "research", {"inputs": inputs, "contains": "30 days"})
    assert trials["solo"].success and not trials["team"].success


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ({"inputs": {"test": CHECK}}, {}, "needs a model"),
        ({"inputs": {"goal": "It is low", "worker": "true"}}, {}, "give the case a `test`"),
        ({"inputs": {"test": CHECK, "worker": "true", "pr": True}}, {}, "Remove 'pr'"),
        ({"inputs": {"test": CHECK, "worker": "true"}, "solution": "v9"}, {}, "cases.one: .*not a commit"),
        ({"inputs": {"test": CHECK}}, {"solo": "a.yaml"}, "for team files"),
    ],
)
def test_bad_cases_are_refused_before_any_run(repo, monkeypatch, case, options, message):
    monkeypatch.chdir(repo)
    with pytest.raises(BadInput, match=message):
        signoff.evaluate({"team": "debug", "cases": {"one": case}, **options})
