"""`signoff do` with no model."""

import asyncio
import json
import shlex
import sys

import pytest

import signoff
from signoff.api.client import Client
from signoff.cli import session
from signoff.graphs import registry
from signoff.runtime.permissions import Permissions
from signoff.state.runs import Options
from signoff.teams.do import resolve, rules
from signoff.teams.do.project import Project
from tests.support.chats import NOTICE, make_project, pipe, runs
from tests.support.repos import commit, git, make_repo, write
from tests.support.stages import TEST, Shop

ECHO = [sys.executable, "-S", "-c", "import json, sys; t = json.load(sys.stdin); print(t['goal'], *t['needs'])"]
NOTES = {"name": "release-notes", "inputs": {"to": {}}, "agents": {"a": {"command": ECHO}}}
NOTES["tasks"] = {"write": {"agent": "a", "goal": "For {{ inputs.to }}"}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = make_project(tmp_path / "project", monkeypatch)
    write(folder, {"notes.json": json.dumps(NOTES), "app.log": "", "../private.md": "text"})
    return folder


def planned(goal, granted=None, **flags):
    options = Options(granted=granted)
    request = resolve.resolve(registry.request("do")(goal=goal, **flags), options)
    return rules.plan(request, Project.of(request.folder, options))


@pytest.mark.parametrize(
    ("goal", "flags", "teams"),
    [
        ("find out why this fails, fix every caller, and write the release note", {}, "debug change"),
        ("find out why this fails, fix it, and write the release note", {"teams": ["notes.json"]}, "debug team"),
        ("The tests fail. Make them pass", {}, "debug"),
        ("rename a to b and update the docs", {}, "change"),
        ("Rename a to b; then fix the failing tests", {}, "change debug"),
        ("replace `x, then debug it` with y", {}, "change"),
        ("compare vendors/acme.md and vendors/bolt.md, then update the price in shop.py", {}, "research change"),
        ("Read vendors/acme.md, and find out: what if a payment fails?", {}, "research"),
        ("What happens if a payment fails?", {"sources": ["vendors"]}, "research"),
        ("Why is the total wrong?", {"test": "pytest"}, "debug"),
        ("Use new syntax", {"each": "*.py", "worker": "pyupgrade {path}", "good": "v1"}, "debug change"),
        ("Use new syntax", {"worker": "pyupgrade"}, "change"),
        ("run release-notes, then rename a to b", {"teams": ["notes.json"]}, "team change"),
        ("Tell the customers", {"teams": ["notes.json"]}, "team"),
        ("see app.log", {"then": ["rename a to b"]}, "debug change"),
        ("The tests are red. Get them green and then modernise the syntax", {}, "debug change"),
        ("Upgrade the syntax, then check why the tests fail", {}, "change debug"),
        ("Fix the bug & tidy the imports", {}, "debug change"),
        ("Fix the bug, then alphabetise the imports", {}, "debug change"),
        ("Fix the bug, then tell me what it was", {}, "debug"),
        ("Fix the crash when I log in and then click save", {}, "debug"),
        ("The export crashes. Steps:\n1. log in\n2. click save", {}, "debug"),
        ("update fails with a KeyError", {}, "debug"),
        ("Make the tests pass, then convert to pathlib", {}, "debug change"),
        ("First rename a to b. Second, debug the failures", {}, "change debug"),
        ("Rename a to b after fixing the failing test", {}, "debug change"),
        ("Before you rename a to b, fix the bug", {}, "debug change"),
        ("Rename a to b, but first find the bug", {}, "debug change"),
        ("测试失败了，然后把fetch重命名为load", {}, "debug change"),
    ],
)
def test_the_goal_and_the_flags_pick_the_stages(goal, flags, teams):
    assert [draft.kind for draft in planned(goal, **flags)] == teams.split()


@pytest.mark.parametrize("goal", ["1. {}\n2. {}\n3. write it up", "- {}\n- {}", "{}, and afterwards {}"])
def test_a_list_is_cut_between_its_items(goal):
    debug, change = planned(goal.format("Find the bug, fix it", "carry the rename through"))
    assert (debug.fields["symptom"], change.fields["goal"]) == ("Find the bug, fix it", "carry the rename through")


def test_with_ask_the_goal_is_the_title():
    [draft] = planned("Which is best?", sources=["vendors"], asks=[NOTICE])
    assert (draft.fields["question"], draft.fields["asks"]) == ("Which is best?", [NOTICE])


@pytest.mark.parametrize(("goal", "subjects"), [("Compare these. ", ["acme", "bolt"]), ("", [])])
def test_sources_that_are_to_be_compared_are_subjects(goal, subjects):
    [draft] = planned(goal + NOTICE, sources=["vendors/acme.md", "vendors/bolt.md"])
    assert (list(draft.fields.get("subjects", {})), "sources" in draft.fields) == (subjects, not subjects)


def test_an_answer_that_names_a_command_which_is_not_allowed_is_asked_for_again(project):
    make_repo(project, {"a.py": ""})
    granted, client = Permissions((project,), commands=("make test",)).stored(), Client()
    id = asyncio.run(client.create("do", {"goal": "Find why the tests fail"}, {"granted": granted}))
    run = signoff.get(id).resume().answer("make tset")
    assert run.status == "waiting" and "allowed here: make test. Which command" in run.pending[0].summary


def test_each_stage_gets_its_own_words_and_the_flags_that_its_team_takes():
    debug, change = planned(
        "Fix the bug in `make test`, then rename a to b", each="*.py", worker="sed {path}", good="v1"
    )
    assert debug.fields == {"symptom": "Fix the bug in `make test`", "test": "make test", "good": "v1"}
    assert change.fields == {"goal": "rename a to b", "test": "make test", "each": "*.py", "worker": "sed {path}"}


@pytest.mark.parametrize(
    ("goal", "flags", "message"),
    [
        (" ", {}, "Say what should be done"),
        ("good morning", {}, "--model"),
        ("What is the price in vendors/nope.md?", {}, "no file 'vendors/nope.md'"),
        (NOTICE, {"sources": "vendor"}, "Did you mean vendors"),
        ("the tests fail", {"test": "true"}, "git"),
        ("the tests fail", {"tset": "true"}, "Did you mean 'test'"),
        ("run it", {"teams": "notes.json", "inputs": {"too": "x"}}, "Did you mean 'to'"),
        ("run it", {"teams": "nope.yaml"}, "nope.yaml"),
        ("What is the fee? Post it to the webhook https://hooks.invalid/x", {}, "give it as --webhook"),
        ("rename a " * 3000, {}, "20,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_job_is_refused_before_a_run_exists(goal, flags, message):
    with pytest.raises(signoff.BadInput, match=message):
        signoff.do(goal, **flags)
    assert signoff.runs() == []


def test_to_a_remote_caller_a_path_outside_the_roots_is_like_one_that_does_not_exist(project):
    granted = Permissions(roots=(project,)).stored()
    for name in ("private.md", "absent.md"):
        with pytest.raises(signoff.BadInput, match=f"There is no file '../{name}'"):
            planned(f"What is in ../{name} today?", granted)
    assert planned("What is in ../* today?", granted)[0].fields["sources"] == [str(project)]


def test_a_caller_who_may_run_no_command_is_not_asked_for_one(project):
    make_repo(project, {"a.py": ""})
    run = signoff.run("do", {"goal": "The export fails"}, granted=Permissions(roots=(project,)).stored())
    assert ([stage.team for stage in run.stages], run.pending) == (["debug"], [])


def test_without_the_fix_below_it_a_change_is_judged_against_its_new_base(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    monkeypatch.chdir(shop.repo)
    test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_a(self): assert shop.PRICE == 5\n"
    commit(shop.repo, {"test_shop.py": f"{test}    def test_b(self): pass\n"})
    script = "if grep -q 'root cause'; then sed -i 's/a - b/a + b/' calc.py; else echo '# ours' >> shop.py; fi"
    flags = {"test": f"{sys.executable} -S -m unittest", "worker": shlex.join(["sh", "-c", script])}
    run = signoff.do("Fix the failing test, then add a comment", **flags)
    assert "- Fix total so that" in run.result["pull_request"]["body"]
    change = run.cancel(stage="debug").resume().stages[1].result
    assert ([each["status"] for each in change["changes"]], len(change["failed_before"])) == (["verified"], 1)


def test_what_a_stage_lacks_is_asked_for(project):
    run = signoff.do(f"{NOTICE} Then run release-notes", teams="notes.json")
    assert "Where should I look?" in run.pending[0].summary
    assert "names no file" in run.answer("nowhere").pending[0].summary
    assert "`to`" in run.answer("vendors/acme.md").pending[0].summary
    research, notes = run.answer("Ada").stages
    assert "30 days" in research.result["cells"][0]["answer"]
    assert (notes.id, notes.result["outputs"]) == ("release-notes", {"write": "For Ada research"})
    assert run.result["answer"] is None and list(run.to_frame()["question"]) == [NOTICE]


def test_a_chat_puts_a_second_change_on_top_of_a_fix(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    monkeypatch.chdir(shop.repo)
    (tmp_path / "agent.py").write_text(
        "import sys, pathlib\n"
        "old, new = sys.argv[1].split()[1::2] if sys.argv[1].startswith('rename') else ('a - b', 'a + b')\n"
        "for file in map(pathlib.Path, ('calc.py', 'shop.py')): file.write_text(file.read_text().replace(old, new))\n"
    )
    flags = f'--test "{TEST}" --worker "{sys.executable} -S {tmp_path}/agent.py {{goal}}" --branch all --out note.md'
    assert "Proposed: /do" in pipe("find the bug, then rename total to add", "n").text
    said = pipe(f"/do find the bug {flags}", "rename total to add", "y", "/approve")
    [run] = runs()
    assert (run.status, [stage.id for stage in run.stages]) == ("done", ["debug", "change"]), said.text
    assert {task.attempts for task in run.tasks} == {1}
    assert git(shop.repo, "show", "all:calc.py") == "def add(a, b):\n    return a + b"
    assert "[debug] find the bug" in (note := (shop.repo / "note.md").read_text()) and "[change]" in note


def test_a_stages_unsure_cell_is_settled_at_the_prompt(monkeypatch):
    run = signoff.do(f"{NOTICE} vendors/acme.md", min_sources=2)
    keys = iter(["u", "a"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(keys))
    monkeypatch.setattr("signoff.cli.prompts.forget_typing", lambda: None)
    assert session.ask(Client(), Client().get(run.id))
    assert run.resume().stages[0].result["cells"][0]["review"]["action"] == "accepted"
