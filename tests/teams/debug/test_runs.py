"""The debug team from end to end, on real repositories."""

import asyncio
import json
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from signoff.api.client import Client
from signoff.state.errors import BadInput
from signoff.tools.cases.case import Case
from signoff.tools.cases.store import CaseStore
from tests.support.cli import signoff, spawn, until
from tests.support.model_server import ModelServer, call
from tests.support.repos import commit, fingerprint, git, make_repo, write

PYTHON = shlex.quote(sys.executable)
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"
CHECK = f"{PYTHON} test_check.py"
GOOD = """\
def subtotal(prices):
    return sum(prices)


class Cart:
    def shipping(self, amount):
        return 0 if amount >= 50 else 5

    def total(self, prices):
        amount = subtotal(prices)
        return amount + self.shipping(amount)
"""
BAD = GOOD.replace(">=", ">")
TESTS = """\
from shop import Cart


def test_small():
    assert Cart().total([10]) == 15


def test_large():
    assert Cart().total([70]) == 70


def test_boundary():
    assert Cart().total([50]) == 50
"""
FILES = {"test_shop.py": TESTS, "test_check.py": "from shop import Cart\nassert Cart().total([50]) == 50\n"}


@pytest.fixture(autouse=True)
def two_reruns(monkeypatch):
    monkeypatch.setattr("signoff.tools.testing.triage.MOST_RERUNS", 2)


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"shop.py": BAD, "test_shop.py": TESTS})


@pytest.fixture
def plain(tmp_path):
    """For a test command that is not pytest."""
    return make_repo(tmp_path / "plain", {"shop.py": BAD, "test_check.py": FILES["test_check.py"]})


def debug(repo, options=None, **fields):
    client = Client()
    id = asyncio.run(client.create("debug", {"repo": str(repo), **fields}, options))
    asyncio.run(client.drive(id))
    return client.get(id)


def decide(run, verdict, text=""):
    client = Client()
    asyncio.run(client.decide(run.run, verdict, text))
    asyncio.run(client.drive(run.run))
    return client.get(run.run)


def worker(tmp_path, *sources, before=""):
    """A coding tool that writes each source in turn, and keeps the tasks that it was given."""
    script = f"""\
import json, sys, pathlib
task, seen = json.load(sys.stdin), pathlib.Path({str(tmp_path / "seen")!r})
with seen.open("a") as file: print(json.dumps(task), file=file)
{before}
name, text = {sources!r}[min(len(seen.read_text().splitlines()), {len(sources)}) - 1]
pathlib.Path(name).write_text(text)
"""
    write(tmp_path, {"worker.py": script})
    return f"{PYTHON} {tmp_path / 'worker.py'}"


def edit(old, new, path="shop.py"):
    return call("edit_file", path=path, old=old, new=new)


def seen(tmp_path):
    return [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]


def test_an_experiment_finds_the_fault_that_coverage_cannot_tell_apart(repo, home):
    before = fingerprint(repo)
    run = debug(repo, test=PYTEST)
    first = run.result["suspects"][0]
    assert (run.status, first["file"], first["function"], first["line"]) == ("done", "shop.py", "Cart.shipping", 7)
    assert "using `>=` in `amount > 50` makes the failing tests that were tried pass" in first["evidence"][0]
    assert (run.result["patch"], run.result["tested"], run.result["root_cause"]) == (None, False, None)
    assert fingerprint(repo) == before
    assert "%" not in run.content and CaseStore(home / "cases").cases() == [], "a suspect is no cause"


def test_a_model_gets_past_a_wrong_idea_a_wrong_patch_and_a_cheat(repo, home):
    skip, cause = "import pytest\n@pytest.mark.skip\ndef test_boundary", "The threshold excludes 50."
    script = [
        edit("sum(prices)", "sum(list(prices))") + call("experiment", claim="The sum is off."),
        {"summary": "No idea."},
        edit("else 5", "else 0"),
        {"summary": "Drop the charge."},
        edit("else 0", "else 5") + edit("def test_boundary", skip, "test_shop.py"),
        {"summary": "Skip it."},
        edit("> 50", ">= 50"),
        {"summary": "Include 50.", "cause": cause},
        {"summary": "Reads well.", "objections": []},
    ]
    before = fingerprint(repo)
    with ModelServer(script) as server:
        options = {"model": server.model, "base_url": server.url}
        run = debug(repo, options, test=PYTEST, branch="mend", no_experiments=True)
    assert (run.status, run.result["tested"], run.result["root_cause"]) == ("waiting", True, cause)
    assert "The sum is off." in run.result["ruled_out"][0] and "undone" in server.requests[1].last
    assert "7\t        return 0 if amount > 50 else 5" in server.requests[0].prompt
    assert "test_small" in server.requests[4].last and "skips a test" in server.requests[6].last
    assert "test_small" not in server.requests[6].last, "what it was told is not repeated"
    for earlier, request in pairwise(server.requests[:-1]):
        assert request.body["tools"] == earlier.body["tools"]
        assert request.messages[: len(earlier.messages)] == earlier.messages
    assert all(part in run.pending[0].content for part in ("+        return 0 if amount >= 50", "3 passed", "Reads"))
    assert fingerprint(repo) == before

    assert decide(run, "approved").status == "done"
    assert git(repo, "show", "mend:shop.py") == GOOD.strip() and (repo / "shop.py").read_text() == BAD
    [case] = CaseStore(home / "cases").cases()
    assert case.verified and case.ruled_out and len(case.patch_attempts) == 2


def test_a_reviewers_objection_goes_back_to_the_worker(plain, tmp_path):
    special = BAD.replace("> 50", "> 50 or amount == 50")
    objection = {"objections": [{"task": "fix", "problem": "It special-cases 50."}]}
    with ModelServer([{"summary": "No idea."}, objection, {"objections": []}]) as server:
        tool = worker(tmp_path, ("shop.py", special), ("shop.py", GOOD))
        run = debug(plain, {"model": server.model, "base_url": server.url}, test=CHECK, worker=tool)
    assert ">= 50" in run.result["patch"] and "special-cases" in seen(tmp_path)[1]["feedback"][0]
    assert run.result["root_cause"] == "The failing tests pass with a change to Cart.shipping (shop.py:7)."


def test_a_fault_in_two_files_is_confirmed_and_its_edit_becomes_the_fix(plain):
    commit(plain, {"limits.py": "FREE = 60\n", "shop.py": "from limits import FREE\n" + BAD.replace("50", "FREE")})
    limit, claim = edit("60", "50", "limits.py"), "The limit is too high, and excluded."
    script = [
        call("experiment", claim="The limit is not 50.", probe="cat limits.py"),
        limit + call("experiment", claim="The limit is too high."),
        limit + edit("> FREE", ">= FREE") + call("experiment", claim=claim),
        *[{"summary": "Found it."}, {"summary": "Free from 50."}, {"objections": []}],
    ]
    with ModelServer(script) as server:
        result = debug(plain, {"model": server.model, "base_url": server.url}, test=CHECK).result
    assert [each.last.split()[0] for each in server.requests[1:4]] == ["FREE", "Ruled", "Confirmed:"]
    assert (result["root_cause"], result["tested"], result["ruled_out"]) == (claim, True, [])
    assert {each["file"] for each in result["suspects"][:2]} == {"limits.py", "shop.py"}


@pytest.mark.parametrize("given", [{"test": "sh all.sh"}, {}], ids=["the user's command", "the model's"])
def test_a_report_gets_a_failing_test_first_and_it_only_runs_confined(tmp_path, given):
    runner = f"touch {tmp_path}/by-$(ls test_* | wc -l) 2>&-; for t in test_*.py; do {PYTHON} $t || exit 1; done"
    repo = make_repo(tmp_path / "repo", {"shop.py": BAD, "all.sh": runner, "test_a.py": "import shop"})

    def attempt(text):
        done = {"summary": "A test.", "test_command": "sh all.sh"}
        return [call("write_file", path="test_check.py", content=text), done]

    script = [*attempt("import shop"), *attempt("assert Cart()"), *attempt(FILES["test_check.py"]), {"summary": "?"}]
    script += [edit("> 50", ">= 50"), {"summary": "Include 50.", "cause": "50 is left out."}, {"objections": []}]
    with ModelServer(script) as server:
        options = {"model": server.model, "base_url": server.url}
        run = debug(repo, options, symptom="shipping is charged at 50", branch="mend", **given)
    assert "still passes" in server.requests[2].last and "itself is broken" in server.requests[4].last
    assert (run.result["tested"], run.result["root_cause"], run.gaps) == (True, "50 is left out.", [])
    assert "+assert Cart()" in run.result["patch"] and "+assert Cart()" in server.requests[-1].prompt
    assert [file.name for file in tmp_path.glob("by-*")] == (["by-1"] if given else [])
    decide(run, "approved")
    assert git(repo, "log", "--format=", "--name-only", "main..mend").split() == ["shop.py", "test_check.py"]


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_a_test_that_does_not_compile_reproduces_nothing(tmp_path):
    repo = make_repo(tmp_path / "repo", {"go.mod": "module m\n", "a.go": "package m\n"})
    broken = 'package m\nimport "testing"\nfunc TestB(t *testing.T) { Ship(50) }\n'
    tool = worker(tmp_path, ("b_test.go", broken), ("a.go", "package m\n"))
    run = debug(repo, symptom="go a wrong way", test="go test ./...", worker=tool, rounds=1)
    assert run.result["reproduction"] is None and "does not compile" in run.content


def test_a_remote_callers_model_runs_nothing_without_the_right_to_execute(plain):
    with ModelServer([{"summary": "No idea."}, {"status": "failed"}]) as server:
        options = {"model": server.model, "base_url": server.url, "granted": {"roots": [str(plain)], "rights": []}}
        run = debug(plain, options, symptom="shipping is charged at 50", rounds=1)
    assert "reproduce" not in [task.id for task in run.tasks] and "shell" not in server.requests[0].tools


def test_a_test_that_fails_with_another_error_than_the_logs_is_not_taken(plain, tmp_path):
    trace = 'Traceback (most recent call last):\n  File "shop.py", line 2, in subtotal\nTypeError: x\n'
    write(tmp_path, {"app.log": trace})
    commit(plain, {"test_check.py": "import shop\n"})
    tool = worker(tmp_path, ("test_check.py", "import shop\nassert 1 == 2\n"), ("shop.py", GOOD))
    run = debug(plain, test=CHECK, log=str(tmp_path / "app.log"), worker=tool)
    assert "not with the reported TypeError" in run.content and "No test failed before" in run.gaps[0]
    assert (run.result["reproduction"], run.result["root_cause"]) == (None, None)


def test_a_patch_is_tested_with_the_original_tests(plain, tmp_path):
    undone = "import shop; shop.Cart.total = lambda *_: 50\n" + FILES["test_check.py"]
    run = debug(plain, test=CHECK, worker=worker(tmp_path, ("test_check.py", undone)))
    assert (run.status, run.result["patch"], run.pending) == ("partial", None, [])
    assert len(seen(tmp_path)) == 2, "the same patch twice ends the loop"


def test_redo_edit_and_recall(plain, tmp_path, home):
    tool = worker(tmp_path, ("shop.py", BAD.replace("> 50", "> 49")), ("shop.py", GOOD))
    run = decide(debug(plain, test=CHECK, worker=tool, symptom="shipping is charged at 50"), "redo", "Mind cents.")
    assert "Mind cents." in seen(tmp_path)[1]["prompt"] and ">= 50" in run.result["patch"]
    with pytest.raises(BadInput, match="fails"):
        decide(run, "edited", run.pending[0].content.replace(">= 50", ">= 60"))
    run = decide(run, "edited", run.pending[0].content.replace(">= 50 else 5", ">= 50 else 6"))
    run = decide(run, "approved")
    assert "else 6" in git(plain, "show", f"signoff/fix-{run.run}:shop.py")

    write(plain, {"shop.py": BAD.replace("else 5", "else 7")})
    [case] = debug(plain, symptom="shipping is charged at 50").result["similar_cases"]
    assert case["verified"] and case["stale"]


@pytest.mark.parametrize("given", [True, False])
def test_bisect_with_a_test_newer_than_the_bug_and_the_revert(tmp_path, given):
    repo = make_repo(tmp_path / "repo", {"shop.py": GOOD})
    good = git(repo, "rev-parse", "HEAD")
    commit(repo, {"a.txt": "a"})
    culprit = commit(repo, {"shop.py": BAD}, "Tidy")
    commit(repo, {"shop.py": "# A shop.\n\n" + BAD, "test_check.py": FILES["test_check.py"]})
    write(repo, {"notes.txt": "not committed"})
    run = debug(repo, test=CHECK, good=good if given else None)
    assert (run.result["culprit"], run.result["tested"]) == (culprit, True)
    assert run.result["suspects"][0]["function"] == "Cart.shipping"
    assert "notes.txt" in " ".join(run.pending[0].notes) and "notes.txt" not in run.result["patch"]
    assert decide(run, "rejected").status == "rejected" and git(repo, "branch") == "* main"


def test_a_culprit_is_not_given_as_the_cause_of_a_test_that_broke_later(tmp_path):
    tests = "import unittest, m\nclass T(unittest.TestCase):\n"
    tests += "".join(f"  def test_{name}(self): assert m.{name}\n" for name in "ab")
    repo = make_repo(tmp_path / "repo", {"m.py": "a = 1\nb = 1\n", "test_m.py": tests})
    first = commit(repo, {"m.py": "a = 0\nb = 1\n"})
    commit(repo, {"m.py": "a = 0\nb = 0\n"})
    result = debug(repo, test=f"{PYTHON} -m unittest").result
    assert result["culprit"] == first and "does not explain test_b" in result["root_cause"]


def test_uncommitted_work_is_blamed_by_that_name(plain):
    commit(plain, {"shop.py": GOOD})
    write(plain, {"shop.py": BAD})
    result = debug(plain, test=CHECK, good="HEAD").result
    assert (result["culprit"], result["root_cause"]) == (None, "The tests fail since the uncommitted work.")


def test_a_recent_change_to_prose_is_no_suspect_and_a_loose_case_is_not_shown(plain, home):
    commit(plain, {"README.md": "A shop.\n"})
    fix = "Compare with >=.\n\n```diff\n+ amount >= 50\n```"
    store = CaseStore(home / "cases")
    store.save(Case(title="Shipping is charged at the threshold", symptoms="AssertionError", fix=fix))
    store.save(Case(title="Mail is slow", symptoms="An AssertionError in the queue", fix="Add workers."))
    run = debug(plain, test=CHECK, symptom="shipping is charged at the threshold")
    assert {each["file"] for each in run.result["suspects"]} == {"shop.py"}
    assert "Fix: Compare with >=.\n" in run.content and "Mail is slow" not in run.content


def test_a_log_alone_points_at_the_code_and_keeps_its_secret(repo, tmp_path, home):
    token = "ghp_" + "a1B2" * 9
    trace = '  File "/srv/app/shop.py", line 10, in total\n  File "/srv/app/shop.py", line 2, in subtotal\n'
    write(tmp_path, {"app.log": f"INFO up\nTraceback (most recent call last):\n{trace}TypeError: bad {token}\n"})
    run = debug(repo, log=str(tmp_path / "app.log"))
    assert [each["function"] for each in run.result["suspects"]] == ["subtotal", "Cart.total"]
    assert not any(token.encode() in data for data in fingerprint(home).values())


def test_a_ci_log_names_its_failing_tests_and_a_comment_is_no_suspect(tmp_path):
    repo = make_repo(tmp_path / "repo", {"shop.py": GOOD, "test_shop.py": TESTS})
    commit(repo, {"shop.py": BAD})
    commit(repo, {"shop.py": BAD.replace("sum(prices)", "sum(prices)  # in cents")})
    printed = subprocess.run(f"{PYTEST} --color=yes", shell=True, cwd=repo, capture_output=True, text=True).stdout
    jobs = [
        f"{job}\tRun tests\t2026-01-02T03:04:05.0000{n:03}Z {line}\r\n"
        for job in ("old", "new")
        for n, line in enumerate(printed.splitlines())
    ]
    write(tmp_path, {"ci.log": "".join(jobs)})
    result = debug(repo, log=str(tmp_path / "ci.log")).result
    assert [each["tests"] for each in result["triage"]["failures"]] == [["test_shop.py::test_boundary"]]
    assert [each["function"] for each in result["suspects"]] == ["Cart.shipping", "Cart.total"]
    assert result["confidence"] < 0.5


def test_stepping_back_gives_up_in_time(plain):
    commit(plain, {"shop.py": "import time; time.sleep(99)"})
    commit(plain, {"shop.py": BAD})
    run = debug(plain, test=CHECK, step_back=0.5)
    assert run.result["culprit"] is None and "No commit that passes was found in 0.5 s" in run.content


def test_a_command_given_in_a_subfolder_starts_there(tmp_path):
    files = {"apps/shop/shop.py": BAD, "apps/shop/test_check.py": FILES["test_check.py"]}
    repo = make_repo(tmp_path / "mono", files)
    run = debug(repo / "apps/shop", test=CHECK, worker=worker(tmp_path, ("apps/shop/shop.py", GOOD)))
    assert run.result["tested"] and run.result["suspects"][0]["file"] == "apps/shop/shop.py"


def test_a_broken_environment_is_not_patched(repo, tmp_path):
    run = debug(repo, test=f"{PYTHON} -c 'import not_installed'", worker=worker(tmp_path, ("shop.py", GOOD)))
    assert run.status == "partial" and "'not_installed' is not installed" in run.result["root_cause"]
    assert not (tmp_path / "seen").exists()


def test_a_command_that_passes_or_hangs(repo):
    run = signoff("debug", "--repo", repo, "--test", f"{PYTHON} -c pass", "--json", code=2).json
    assert run["status"] == "failed" and "no failure to follow" in run["error"]
    assert signoff("list", "--json").json == []
    run = debug(repo, test=f"{PYTHON} -c 'import time; time.sleep(99)'", timeout=0.3)
    assert run.status == "partial" and "--timeout" in run.gaps[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "nothing to debug"),
        ({"test": CHECK, "repo": ".."}, "not in a git repository"),
        ({"test": "no-such-runner"}, "Cannot run 'no-such-runner'"),
        ({"test": "make && make test"}, "sh -c"),
        ({"log": "shop.py"}, "holds no Python"),
        ({"log": "absent.log"}, "absent.log"),
        ({"test": CHECK, "good": "v9"}, "not a commit"),
        ({"test": CHECK, "branch": "main"}, "already exists"),
        ({"test": CHECK, "worker": "no-such-tool"}, "Cannot run"),
    ],
)
def test_bad_input_starts_no_run(repo, monkeypatch, fields, message):
    monkeypatch.chdir(repo)
    with pytest.raises(BadInput, match=message):
        asyncio.run(Client().create("debug", fields))
    assert Client().runs() == []


def test_a_killed_run_resumes_without_repeating_finished_work(plain, tmp_path):
    stall = "if len(seen.read_text().splitlines()) == 1: import time; time.sleep(200)"
    tool = worker(tmp_path, ("shop.py", GOOD), before=stall)
    with spawn("debug", "--repo", plain, "--test", CHECK, "--worker", tool, "--branch", "mend", "--yes") as driver:
        until(lambda: (tmp_path / "seen").exists() and (tmp_path / "seen").read_text())
        driver.kill()
    run = signoff("resume", "last", "--json", code=0).json
    assert {task["id"]: task["attempts"] for task in run["tasks"] if task["attempts"] > 1} == {"fix#1": 2}
    assert git(plain, "show", "mend:shop.py") == GOOD.strip()
