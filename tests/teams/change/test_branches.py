"""Where the work starts, what happens when that moves, and the pull request."""

import json
import os
import shlex

import pytest

from signoff.api.display.markup import _content
from signoff.cli import draw
from signoff.state.errors import BadInput
from tests.support.changes import PYTHON, Project, statuses
from tests.support.repos import commit, git, write

GH = """import json, sys
from pathlib import Path
made, words = Path(__file__).with_name("made"), sys.argv[1:]
if words[1] == "list":
    sys.exit(print(json.dumps([{"url": "pull/7", "state": "OPEN"}] * made.exists())))
with made.open("a") as log:
    print(json.dumps(dict(zip(words[2::2], words[3::2]))), file=log)
sys.exit("The reply was lost.")
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def notes(run):
    return "\n".join(run.pending[0].notes)


def debug(project, **fields):
    fields = project.fields({}, "assert has('fix')") | {"worker": "touch fix", "step_back": 0, **fields}
    del fields["goal"], fields["plan"]
    return project.then(project.client.create("debug", fields, {"allow_write": [project.side / "tested"]}))


@pytest.mark.parametrize("team", ["change", "debug"])
def test_a_base_that_moved_is_told_before_approval_and_the_work_is_rebased_and_tested(project, team):
    debug(project) if team == "debug" else project.start(project.fields({"a": "fix"}))
    head = commit(project.repo, {"later": "1"})
    assert f"main is now at {head[:10]}" in notes(project.client.get("last"))
    run = project.decide("approved")
    assert run.status == "waiting" and "rebased onto it, and was tested again" in notes(run)
    assert notes(run).count("Tested together") == 1 and project.lines("tested")[-1] == "README fix later"
    assert git(project.repo, "branch", "--list", "work") == ""
    run = project.decide("approved")
    assert (run.status, git(project.repo, "rev-parse", "work~")) == ("done", head)
    assert [effect.state for effect in run.effects] == ["dropped", "confirmed"]


@pytest.mark.parametrize(("later", "why"), [("a", "The same lines changed in a"), ("b", "fails")])
def test_work_that_does_not_hold_on_the_moved_base_stays_where_it_was_tested(project, later, why):
    project.start(project.fields({"a": "a"}, "assert not has('a', 'b')"))
    old = git(project.repo, "rev-parse", "HEAD")
    commit(project.repo, {later: "theirs"})
    run = project.decide("approved")
    assert run.status == "waiting" and why in run.result["base_moved"] and run.result["base_moved"] in notes(run)
    assert project.decide("approved").status == "done" and git(project.repo, "rev-parse", "work~") == old


def test_work_starts_from_a_branch_a_waiting_run_or_uncommitted_work(project):
    git(project.repo, "checkout", "-b", "side")
    commit(project.repo, {"side": "1"})
    git(project.repo, "checkout", "main")
    write(project.repo, {"draft": "1"})
    first = debug(project, base="side", branch="first")
    project.start(project.fields({"b": "b"}, "assert has('side', 'fix')", base=first.run), yes=True)
    assert project.files() == ["README", "b", "fix", "side"]

    fields = project.fields({}, "assert has('draft')", plan=None, each="dr*", worker="chmod +x {path}", dirty=True)
    run = project.start(fields | {"branch": "other"})
    assert run.result["tested"] and "a commit with your uncommitted work: draft" in notes(run)
    git(project.repo, "checkout", "side")  # which moves no base
    assert project.decide("approved").status == "done" and project.files("other") == ["README", "draft"]
    for wrong, message in (({"base": "main"}, "Leave out --dirty"), ({"base": "nope"}, "not a commit")):
        with pytest.raises(BadInput, match=message):
            project.start(fields | {"branch": "third"} | wrong)


def test_a_pull_request_is_opened_once_although_its_reply_is_lost(project, tmp_path, monkeypatch):
    write(tmp_path, {"gh.py": GH, "bin/gh": f'#!/bin/sh\nexec {shlex.join([*PYTHON, str(tmp_path / "gh.py")])} "$@"'})
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    fields = project.fields({"a": "a", "b": "b"}, pr=True)
    with pytest.raises(BadInput, match="nowhere to push"):
        project.start(fields)
    git(tmp_path, "init", "--bare", remote := str(tmp_path / "remote.git"))
    git(project.repo, "remote", "add", "origin", remote)

    run = project.start(fields)
    assert f"push it to {remote} and open a pull request into main" in run.pending[0].summary
    assert "origin is not known to have: 1" in notes(run) and not git(tmp_path / "remote.git", "branch")
    run = project.decide("approved")
    [made], text = map(json.loads, project.lines("made")), run.result["pull_request"]
    assert made == {"--head": "work", "--base": "main", "--title": "Change it", "--body": text["body"]}
    assert "- Change it (b)" in text["body"] and "Tested together" in text["body"]
    assert (run.status, run.notes) == ("done", ["Pull request: pull/7"])
    assert git(tmp_path / "remote.git", "rev-parse", "work") == git(project.repo, "rev-parse", "work")

    write(project.repo, {"draft": "token = ghp_" + "a1B2c3D4e" * 4})
    with pytest.raises(BadInput, match="would push your uncommitted work"):
        debug(project, pr=True, branch="other")
    run = project.start(project.fields({"a": "a"}, pr=True, dirty=True, branch="other"), yes=True)
    assert run.status == "waiting" and "in your uncommitted work, which is pushed" in notes(run)


def test_a_comment_goes_to_the_task_that_wrote_the_line_and_a_task_can_be_dropped(project):
    append = "put('README', Path('README').read_text() + f\"{task['task_id']} {task['feedback'][:1]!r}\\n\")"
    tasks = {"a": {"paths": ["README"], "do": append}, "b": {"paths": ["README"], "do": append}, "c": "c"}
    project.start(project.fields(tasks))
    run = project.then(project.client.comment("last", [("README", 2, "b or c would say\nmore"), ("c", 1, "Louder")]))
    a, b = (line for line in run.result["diff"].splitlines() if line.startswith(("+a ", "+b ")))
    assert "README:2: b or c" in a and "That line is: a []" in a and "Louder" not in a and "which you build on" in b
    assert [change["same_as_before"] for change in run.result["changes"]] == [False, False, True]
    with pytest.raises(BadInput, match="No task changed"):
        project.then(project.client.comment("last", [("other", 1, "Why?")]))
    assert statuses(project.then(project.client.drop("last", ["c"])))["c"] == "cancelled"


def test_a_task_can_be_dropped_from_a_stage(project):
    inputs = {name: value for name, value in project.fields({"a": "a", "b": "b"}).items() if name != "test"}
    team = {"name": "t", "agents": {"e": {"team": "change"}}, "tasks": {"edit": {"agent": "e", "inputs": inputs}}}
    write(project.side, {"team.json": json.dumps(team)})
    project.then(project.client.create("team", {"file": str(project.side / "team.json")}))
    project.then(project.client.drop("last", ["a"]))
    assert project.decide("approved").status == "done" and project.files() == ["README", "b"]


def test_a_plan_is_shown_as_a_table():
    plan = json.dumps({"tasks": [{"id": "a", "goal": "Use <b> | [red]", "paths": ["x", "y"], "needs": []}]})
    assert "<td>Use &lt;b&gt; | [red]</td><td>x<br>y</td>" in _content(plan, "json")
    assert [str(cell) for column in draw.content(plan, "json").columns for cell in column.cells][1] == "Use <b> | [red]"
    assert "<pre>" in _content(json.dumps({"tasks": [{"id": {"hidden": "value"}}]}), "json")
