"""The example's whole job, as its README gives it: find a bug, fix it, rename on top of the fix, write a note."""

import re
import runpy
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import signoff
from signoff.api.client import Client
from tests.support.cli import until
from tests.support.forks import Fork
from tests.support.model_server import ModelServer, call, hang
from tests.support.repos import git

EXAMPLE = Path(__file__).parents[3] / "examples" / "fix-and-rename"
CALLERS = ["splitbill/__init__.py", "splitbill/group.py", "splitbill/money.py", "splitbill/receipt.py"]
CAUSE = "divvy skips the first of the cents that are left over."
ROUTES = [
    {"to": "debug", "why": "The tests fail.", "input": {"goal": "Tests fail", "no_experiments": True}},
    {"to": "change", "why": "The fix is tested.", "input": {"goal": "Rename divvy to allocate"}},
    {"to": "sign_off", "why": "Both are done.", "text": f"{CAUSE} It is fixed [debug], and now `allocate` [change]."},
]


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(runpy.run_path(str(EXAMPLE / "make_repo.py"))["make_repo"](tmp_path / "splitbill"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    return Path.cwd()


def from_the_readme(command):
    text = (EXAMPLE / "README.md").read_text().replace("\\\n", " ")
    return shlex.split(re.search(f"(?m)^signoff ({command} .*)", text)[1].replace("--model PROVIDER:NAME", ""))


def role(request):
    if "You are the supervisor" in request.system:
        return "route", request.prompt.count('"stage":')
    if "experiment" in request.tools:
        return "debug", request.step
    return request.system.split()[1], request.step  # "You plan", "You are" (a coder) or "You review"


def model(request):
    match role(request):
        case "route", stages:
            return ROUTES[stages]
        case "debug", 0:
            fix = call("edit_file", path="splitbill/money.py", old="[1 : cents", new="[: cents")
            return fix + call("experiment", claim=CAUSE)
        case "plan", _:
            return {"tasks": [{"id": "rename", "goal": "Rename it everywhere", "paths": ["splitbill/**", "tests/**"]}]}
        case "are", 0:
            paths = [*CALLERS, "tests/test_splitbill.py"]
            edits = [call("edit_file", path=path, old="divvy", new="allocate", everywhere=True) for path in paths]
            return sum(edits[1:], edits[0])
        case "review", _:
            return {"summary": "Sound.", "objections": []}
    return {"summary": "Done."}


def approve_and_check(repo, citations):
    """It has asked once, and until now has changed nothing."""
    run = signoff.get()
    assert [event.kind for event in Client().trace(run.id).events].count("asked") == 1, run.gaps
    assert git(repo, "branch") == "* main" and not git(repo, "status", "--porcelain")
    assert run.approve().status == "done", run.gaps
    assert all(f"[{stage}]" in (repo / "NOTE.md").read_text() for stage in citations)
    assert git(repo, "rev-list", "--count", "main..fix-and-rename") == "2"
    git(repo, "checkout", "-q", "fix-and-rename")
    assert not [name for name in CALLERS if "divvy" in (repo / name).read_text()]
    subprocess.run([sys.executable, "-m", "unittest", "discover", "-s", "tests"], check=True, capture_output=True)


def test_with_a_model_it_survives_a_kill_in_each_stage_and_asks_once(repo):
    kills, cut_off = [("debug", 1), ("route", 1), ("are", 1), ("route", 2)], []

    def script(request):
        if role(request) in kills and role(request) not in cut_off:
            cut_off.append(role(request))
            return hang()
        return model(request)

    with ModelServer(script) as server:
        process = Fork(*from_the_readme("do"), *server.flags, cwd=repo)
        for point in kills:
            until(lambda: point in cut_off or process.returncode is not None)  # noqa: B023
            process.kill()
            assert process.wait() == -9, process.communicate()
            process.communicate()
            assert signoff.get().status == "interrupted"
            process = Fork("resume", "last", cwd=repo)
        process.communicate()
        assert process.returncode == 3
    approve_and_check(repo, ["debug", "change"])
    asked = Counter(each for each in map(role, server.requests) if each[0] != "review")  # one in each stage
    assert asked == dict.fromkeys(asked, 1) | dict.fromkeys(kills, 2), "only what a kill cut off is asked again"
    assert signoff.get().stages[0].result["root_cause"] == CAUSE
    assert CAUSE in next(request.prompt for request in server.requests if role(request)[0] == "plan")


def test_the_same_job_runs_with_no_model_from_a_team_file(repo):
    assert signoff.run(from_the_readme("run")[1]).status == "waiting"
    approve_and_check(repo, ["fix", "rename"])
