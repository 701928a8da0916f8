"""The real test runners, each behind a wrapper. One that is not installed is skipped.

For Jest, Vitest, Mocha and tape: TEST_NODE_MODULES names their folder, as `scripts/test` sets it.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from signoff.tools.testing.compare import UNNAMED, Comparison
from signoff.tools.testing.failures import group
from signoff.tools.testing.guard import lost
from signoff.tools.testing.outcomes import from_output
from signoff.tools.testing.run import Suite, probe
from tests.support.repos import make_repo, write

MODULES = os.environ.get("TEST_NODE_MODULES", "")
PYTHON = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable}"


def javascript(head, equal, argument=""):
    """Two tests share a name. The first has always failed, and the second fails once N is not 1."""
    cases = [("same", "2, 3"), ("same", "N, 1"), ("a", "1, 1"), ("b", "1, 1")]
    body = "".join(f"test('{name}', ({argument}) => {{ {equal.format(*v.split(', '))} }});\n" for name, v in cases)
    return {"a.test.js": f"{head}\n{body}"}


NODE_TEST = javascript("const {test} = require('node:test'), {equal} = require('node:assert');", "equal({}, {})")
UNITTEST = {
    "test_a.py": "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\n  def test_b(self): pass\n"
    "  def test_same(self):\n    for n in (2, N):\n      with self.subTest(n): self.assertEqual(n, 1)\n"
}
PYTEST = {
    "test_a.py": "def test_old(): assert 0\ndef test_new(): assert N == 1\ndef test_a(): pass\ndef test_b(): pass"
}
GO = {
    "go.mod": "module m\n",
    "a/a_test.go": 'package a\nimport "testing"\nfunc TestX(t *testing.T) { t.Error("got 2, want 3") }\n'
    'func TestA(t *testing.T) { print("no line end") }\nfunc TestB(t *testing.T) {}\n',
    "b/b_test.go": 'package b\nimport "testing"\nvar _ [1]int = [N]int{}\nfunc TestX(t *testing.T) {}\n',
}
CARGO = {
    "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "/// ```\n/// assert_eq!(N, 1);\n/// ```\npub fn f() {}\n#[test] fn old() { assert_eq!(2, 3); }\n"
    "#[test] fn a() {}\n#[test] #[should_panic] fn panics() { assert!(N != 1); }\n",
}
JUNIT = {
    "t.sh": """bad=$([ N = 1 ] || echo '<failure message="no"/>')
echo "<testsuites><testcase name='old'><error/></testcase><testcase name='same'>$bad</testcase>
<testsuite><testcase name='same'/></testsuite></testsuites>" > report.xml; exit 1"""
}
RUNNERS = {
    # The program that it needs, its command, its files, what newly fails, and whether it gives the compared values.
    "pytest": ("sh", f"{PYTHON} -m pytest -x", PYTEST, {"test_a.py::test_new"}, False),
    "pytest, no plugin": ("sh", f"{PYTHON} -I -B -m pytest", PYTEST, {"test_a.py::test_new"}, False),
    "unittest": ("sh", f"{PYTHON} -m unittest -f", UNITTEST, {"test_same (test_a.T.test_same)"}, False),
    "node:test": ("node", "node --test", NODE_TEST, {"a.test.js::same #2"}, True),
    "node:test as TAP": ("node", "node --test --test-reporter=tap", NODE_TEST, {"same #2"}, True),
    "node:test as JUnit": (
        "node",
        "node --test --test-reporter=junit --test-reporter-destination=out.xml",
        NODE_TEST,
        {"test.same #2"},
        False,
    ),
    "jest": ("jest", "jest", javascript("", "expect({}).toBe({})"), {"a.test.js::same #2"}, True),
    "vitest": ("vitest", "vitest run --globals", javascript("", "expect({}).toBe({})"), {"a.test.js::same #2"}, True),
    "mocha": (
        "mocha",
        "mocha -R dot a.test.js",
        javascript("const test = it, {equal} = require('assert');", "equal({}, {})"),
        {"a.test.js::same #2"},
        True,
    ),
    "tape": (
        "tape",
        "tape a.test.js",
        javascript("const test = require('tape');", "t.deepEqual({}, {}); t.end()", "t"),
        {"same #2"},
        True,
    ),
    "go": ("go", "go test -failfast ./...", GO, {"m/b"}, False),
    "go -json": ("go", "go test -json ./...", GO, {"m/b"}, False),
    "cargo": ("cargo", "cargo -q test -q", CARGO, {"m::panics", "src/lib.rs - f"}, True),
    "JUnit XML": ("sh", "sh t.sh", JUNIT, {"same"}, False),
}


def run(root, command, files, n=1, goes_on=False):
    write(root, {name: text.replace("N", str(n)) for name, text in files.items()})
    env = {"PATH": f"{MODULES}/.bin:{os.environ['PATH']}", "NODE_PATH": MODULES}
    suite = Suite(["sh", "-c", command], root, root, env=env, goes_on=goes_on)
    return asyncio.run(probe(suite, None, {"partial": False}, 600))[0]


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_old_failure_is_excused_and_never_hides_a_new_one(tmp_path, runner):
    program, command, files, new, gives_values = RUNNERS[runner]
    if not (shutil.which(program) or Path(MODULES, ".bin", program).exists()):
        pytest.skip(f"{program} is not installed")
    root = make_repo(tmp_path / "a repo", {**files, "package.json": "{}"})
    goes_on = runner not in ("pytest, no plugin", "JUnit XML")  # no hook reaches these
    command += " && echo A later step" * goes_on
    before, after = (run(root, command, files, n, goes_on) for n in (1, 5))
    assert not before.passed and ("A later step" in before.output) == goes_on
    assert len(before.failures) == 1 and Comparison(before, before).doubt is None, before.output
    assert Comparison(before, after).broken == new, after.output
    assert Comparison(after, before).broken == set()
    if gives_values:
        assert (before.failures[0].actual, before.failures[0].expected) == ("2", "3")
        [failure] = group(before, before.failures, files)
        assert failure.frames and "2" in failure.error and "3" in failure.error


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_file_that_dies_after_its_old_failure_is_not_excused(tmp_path):
    source = NODE_TEST["a.test.js"] + "test('wait', () => new Promise((go) => setTimeout(go, 50)));\n"
    files = {"a.test.js": source + "test('dies', () => { if (N > 1) process.exit(1) });\ntest('last', () => {});"}
    root = make_repo(tmp_path / "repo", files)
    assert Comparison(run(root, "node --test", files), run(root, "node --test", files, n=5)).doubt


def test_a_second_session_does_not_overwrite_a_failure_and_a_pipe_does_not_hide_one(tmp_path):
    files = {"test_a.py": "import os\ndef test_a(): assert os.environ['OK']"}
    done = run(tmp_path, f"OK= {PYTHON} -m pytest | cat; OK=1 {PYTHON} -m pytest", files)
    assert done.code == 0 and not done.passed and done.summary().startswith("1 failed, 1 passed")


def test_a_runner_that_stops_at_an_old_failure_shows_nothing(tmp_path):
    report = "TAP version 13\nok 1 - a\nok 2 - b\nnot ok 3 - c\n"
    whole, cut = (run(tmp_path, f"printf '{report}{end}'; exit 1", {}) for end in ("1..3", "1..9"))
    assert Comparison(whole, whole).doubt is None and Comparison(cut, cut).doubt and not Comparison(cut, cut).broken
    assert Comparison(whole, cut).broken == {UNNAMED}


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_a_step_that_newly_fails_beside_an_old_failure_is_not_excused(tmp_path):
    files = {"Makefile": "test:\n\t@printf '1..2\\nok 1\\nnot ok 2\\n'; false\nlint:\n\ttest N = 1\n"}
    before, after = (run(tmp_path, "make -k test lint", files, n) for n in (1, 5))
    assert (Comparison(before, before).doubt, Comparison(before, after).broken) == (None, {UNNAMED})


def test_a_log_names_its_failing_tests_with_what_they_said():
    go = "--- FAIL: TestA (0s)\n    --- FAIL: TestA/b (0s)\n        a_test.go:5: want 1\nFAIL\nFAIL\tm/a\t0.1s\n"
    assert {id: each.detail for id, each in from_output(go).items()} == {"m/a::TestA/b": "a_test.go:5: want 1"}
    assert [each.status for each in from_output("  ✓ f (2 ms)\n  ✕ g").values()] == ["passed", "failed"]


def test_a_later_step_is_judged_although_an_old_failure_comes_first(tmp_path):
    files = {"test_a.py": UNITTEST["test_a.py"].replace("N", "1"), "lint.sh": "test N = 1"}
    before, after = (run(tmp_path, f"{PYTHON} -m unittest && sh lint.sh", files, n, goes_on=True) for n in (1, 5))
    assert (Comparison(before, before).doubt, Comparison(before, after).broken) == (None, {UNNAMED})
    assert Comparison(after, after).doubt and not Comparison(after, after).broken


@pytest.mark.parametrize(
    ("command", "stops"),
    [
        ("cd . && sh tap.sh", False),
        ("sh tap.sh; echo next; exit 1", False),
        ("sh tap.sh && echo next", True),
        ("sh strict.sh", True),
        ("make one", False),
        ("make two", True),
        ("make one two", True),
        ("make all", True),
        ("npm test", False),
        ("npm run more", True),
    ],
)
def test_a_wrapper_of_a_runner_with_no_hook_is_read_for_later_steps(tmp_path, command, stops):
    if command.startswith(("make", "npm")) and not shutil.which(command.split()[0]):
        pytest.skip("It is not installed")
    files = {
        "tap.sh": "printf '1..2\\nok 1\\nnot ok 2\\n'; exit 1",
        "strict.sh": "set -eu\nsh tap.sh\necho next",
        "Makefile": "one:\n\t@sh tap.sh\ntwo:\n\tsh tap.sh\n\techo next\nall: one\n\techo next\n",
        "package.json": '{"scripts": {"test": "sh tap.sh", "more": "sh tap.sh", "postmore": "echo next"}}',
    }
    done = run(tmp_path, command, files, goes_on=True)
    assert done.complete and bool(Comparison(done, done).doubt) == stops


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_an_old_failure_that_now_fails_in_another_way_is_not_excused(tmp_path, runner):
    def tried(first, top=""):
        passing = "  def test_a(self): pass\n  def test_b(self): pass\n"
        old = f"  def test_old(self):\n    assert {first}\n    assert 2 == 3\n"
        source = f"{top}import unittest\nclass T(unittest.TestCase):\n{passing}{old}"
        return run(tmp_path, f"{PYTHON} -m {runner}", {"test_a.py": source})

    before = tried("1")
    assert "not in the same way" in Comparison(before, tried("0")).doubt
    assert Comparison(before, tried("1", top="# moved\n")).doubt is None
    (tmp_path / "test_a.py").rename(tmp_path / "test_b.py")
    moved = Comparison(before, run(tmp_path, f"{PYTHON} -m {runner}", {}))
    assert (moved.broken, moved.doubt, moved.fixed) == (set(), None, [])


def test_a_skipped_test_is_told_where_the_runner_only_counts(tmp_path):
    files = {
        "test_a.py": "import unittest as u\nclass T(u.TestCase):\n  @u.skipIf(N > 1, '')\n  def test_a(self): pass"
    }
    before, after = (run(tmp_path, f"{PYTHON} -m unittest", files, n) for n in (1, 5))
    assert (lost(before, before), lost(before, after)) == ([], ["One test no longer runs"])


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_code_that_exits_with_0_before_its_tests_is_not_tested(tmp_path):
    files = {"a.test.js": "if (N > 1) process.exit(0);\nrequire('node:test')('a', () => {});"}
    root = make_repo(tmp_path / "repo", files)
    before, after = (run(root, "node --test", files, n) for n in (1, 5))
    assert not Comparison(before, before).doubt and "exits with 0" in Comparison(before, after).doubt
