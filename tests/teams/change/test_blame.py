"""Nothing that fails is offered as tested, and nobody is blamed for what is not their fault."""

import shlex
import sys

import pytest

from tests.support.changes import Project, conflicts, statuses
from tests.support.repos import git, write

UNITTEST = f"{shlex.quote(sys.executable)} -S -m unittest"


def notes(run):
    return "\n".join(run.pending[0].notes)


@pytest.mark.parametrize(("tasks", "failing_runs"), [("a", [2, 4]), ("ab", [2, 6])])
def test_flakes_blame_nobody_and_are_named(tmp_path, tasks, failing_runs):
    project = Project(tmp_path)
    check = f"log.close(); assert len((side / 'tested').read_text().splitlines()) not in {failing_runs}"
    run = project.start(project.fields({name: name for name in tasks}, check, retries=0))
    assert (set(statuses(run).values()), conflicts(run), run.result["tested"]) == ({"verified"}, [], True)
    assert "Flaky" in notes(run)


def test_a_flake_on_the_base_does_not_excuse_a_real_failure(tmp_path):
    project = Project(tmp_path)
    check = """log.close(); first = len((side / 'tested').read_text().splitlines()) == 1
print('1..3\\nok 1 - x\\nok 2 - y\\n' + 'not ' * (first or has('a')) + 'ok 3 - z'); sys.exit(first or has('a'))"""
    assert statuses(project.start(project.fields({"a": "a"}, check, retries=0))) == {"a": "failed"}


CHAIN = {
    "core.py": "def old(): return 1\n",
    "app.py": "import core\ndef run(): return core.old()\n",
    "test_app.py": "import unittest, app\nclass T(unittest.TestCase):\n  def test_run(self): assert app.run() == 1\n",
}


def says(path, first, redo):
    report = "print(json.dumps({'status': 'completed', 'summary': 'Sorry.' if task['feedback'] else 'Rename it.'}))"
    return {"paths": [path], "do": f"put({path!r}, {redo!r} if task['feedback'] else {first!r}); {report}"}


@pytest.mark.parametrize(
    ("guilty", "mended", "worked", "ends"),
    [
        ("callers", True, "core callers callers", ["verified", "verified"]),
        ("callers", False, "core callers callers", ["skipped", "failed"]),
        ("core", True, "core callers callers core callers", ["verified", "verified"]),
    ],
)
def test_the_first_half_of_a_refactor_is_not_blamed_for_failing_alone(tmp_path, guilty, mended, worked, ends):
    project = Project(tmp_path, CHAIN)
    core, app = "def new(): return 1\n", "import core\ndef run(): return core.new()\n"
    bad_core, bad_app = (core.replace("1", "2"), app) if guilty == "core" else (core, app.replace("new", "nwe"))
    callers = says("app.py", bad_app, app if mended else bad_app) | {"needs": ["core"]}
    run = project.start(project.fields({"core": says("core.py", bad_core, core), "callers": callers}, test=UNITTEST))
    assert (project.lines("worked"), list(statuses(run).values())) == (worked.split(), ends)
    assert [change["summary"] for change in run.result["changes"]] == ["Rename it."] * 2
    assert run.result["tested"] == mended


def test_a_sound_chain_is_not_blamed_for_a_task_in_its_midst(tmp_path):
    project = Project(tmp_path)
    tasks = {"core": "s", "docs": "bad", "callers": {"paths": ["c"], "needs": ["core"]}}
    run = project.start(project.fields(tasks, "assert has('s') == has('c') and not has('bad')", retries=0))
    assert statuses(run) == {"core": "verified", "docs": "failed", "callers": "verified"} and run.result["tested"]


def test_a_flake_does_not_turn_a_sound_chain_into_a_guilty_one(tmp_path):
    project = Project(tmp_path)
    check = "log.close(); assert has('s') == has('c') and len((side / 'tested').read_text().splitlines()) != 2"
    run = project.start(project.fields({"core": "s", "callers": {"paths": ["c"], "needs": ["core"]}}, check, retries=0))
    assert set(statuses(run).values()) == {"verified"} and run.result["tested"]


def test_an_installed_copy_of_the_project_does_not_vouch_for_a_change(tmp_path):
    project = Project(tmp_path, {"src/app.py": "ok = True"})
    write(tmp_path, {"site-packages/app.py": "ok = True"})
    test = f"PYTHONPATH={tmp_path}/site-packages {sys.executable} -c 'import app; assert app.ok'"
    run = project.start(project.fields({"a": {"paths": ["src"], "do": "put('src/app.py', 'ok = 0')"}}, test=test))
    assert not run.result["tested"] and "an installed copy of src/app.py" in run.gaps[0]


def test_the_approval_says_what_the_tests_and_the_hook_showed(tmp_path):
    project = Project(tmp_path, CHAIN | {"core.py": "def old(): return 2\n"})
    write(project.repo, {".git/hooks/pre-commit": "! git grep --cached TODO -- $(git diff --cached --name-only) x"})
    (project.repo / ".git/hooks/pre-commit").chmod(0o755)
    code = "def old(): return 1\ndef unused():\n    x = 1\n    return x\n"
    fields = project.fields({"fix": says("core.py", code + "# TODO\n", code)}, test=UNITTEST.replace(" -S", ""))
    run = project.start(fields | {"goal": "Return one. " + "And say so at length. " * 4})
    assert "-m unittest` gave 1 passed" in notes(run) and "From red to green (1): test_run" in notes(run)
    assert "no test ran: core.py:3-4." in notes(run) and "The pre-commit hook passes." in notes(run)
    project.decide("approved")
    subject, body = git(project.repo, "log", "-1", "--format=%s%x00%b", "work").split("\0")
    assert subject.startswith("Return one.") and len(subject) <= 72 and "Rename it." in body

    run = project.start(project.fields({"a": {"paths": ["a"], "do": "put('a', 'TODO')"}}, branch="other"))
    assert "hook refuses the change.\na:TODO" in run.gaps[0] and run.result["changes"][0]["same_as_before"]


@pytest.mark.parametrize(
    ("old", "command"), [(1, "{} && test ! -f bad"), (0, "{} 2>&1 | tail -1")], ids=["later step", "pipe"]
)
def test_a_wrapper_hides_no_new_failure(tmp_path, old, command):
    tests = f"import os, unittest\nclass T(unittest.TestCase):\n  def test_old(self): assert not {old}\n"
    tests += f"  def test_a(self): pass\n  def test_b(self): assert {old} or not os.path.exists('bad')\n"
    project = Project(tmp_path, {"test_a.py": tests})
    test = shlex.join(["sh", "-c", command.format(f"{shlex.quote(sys.executable)} -m unittest")])
    run = project.start(project.fields({"bad": {"paths": ["bad"], "retries": 0}, "ok": "ok"}, test=test))
    assert statuses(run) == {"bad": "failed", "ok": "verified"} and run.result["tested"]
