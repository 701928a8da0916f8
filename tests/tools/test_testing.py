import asyncio
import os
import py_compile
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from signoff.tools.testing.failures import environment, group
from signoff.tools.testing.guard import lost, weakened
from signoff.tools.testing.outcomes import Outcome, SuiteRun
from signoff.tools.testing.run import run_tests
from signoff.tools.testing.triage import triage
from tests.support.repos import git, make_repo, write

PYTHON = shlex.quote(sys.executable)
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"
FINDER = """\
import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "pkg" else None
sys.meta_path.append(Finder)
"""


def run(command, root, origin=None, **options):
    return asyncio.run(run_tests(command, root, origin or root, **options))


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_the_copy_is_under_test_in_an_editable_install(tmp_path, kind):
    files = {"src/pkg/__init__.py": "from . import built\nx = 1\n", ".gitignore": "built.py\n.venv/\n"}
    origin = make_repo(tmp_path / "origin", files)
    copy = Path(shutil.copytree(origin, tmp_path / "copy"))
    write(origin, {"src/pkg/built.py": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", origin / ".venv"], check=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": origin / ".venv"})
    finder = {"e.pth": "import finder", "finder.py": FINDER.format(str(origin / "src/pkg/__init__.py"))}
    write(packages, finder if kind == "finder" else {"e.pth": str(origin / "src")})

    module = copy / "src/pkg/__init__.py"
    py_compile.compile(module)
    then = module.stat()
    module.write_text("from . import built\nx = 2\n")
    os.utime(module, ns=(then.st_atime_ns, then.st_mtime_ns))  # so the stale bytecode looks valid
    assert run(".venv/bin/python -c 'import pkg; print(pkg.x)'", copy, origin).output == "2"
    script = "import pkg, sys; print(pkg.x, sys.prefix)"
    assert run(["sh", "-c", f".venv/bin/python -c '{script}'"], copy, origin).output == "2 .venv"
    assert ".venv" not in git(copy, "status", "--short")


def test_triage_tells_flaky_order_dependent_and_environment_from_faults(tmp_path, monkeypatch):
    monkeypatch.setattr("signoff.tools.testing.triage.MOST_RERUNS", 2)
    tests = """\
import lib, pathlib
def test_flaky():
    count = pathlib.Path("count"); count.write_text(count.read_text() + "x")
    assert len(count.read_text()) == 2
def test_pollutes(): lib.state.append(1)
def test_victim(): assert not lib.state
def test_machine(): import not_installed
def test_a(): lib.boom()
def test_b(): lib.boom()
"""
    write(tmp_path, {"test_x.py": tests, "count": "", "lib.py": "state = []\ndef boom(): 1 / 0\n"})

    async def rerun(only):
        return await run_tests(f"{PYTEST} -x", tmp_path, tmp_path, only=only, thorough=True)

    found = asyncio.run(triage(asyncio.run(rerun([])), rerun, ["lib.py", "test_x.py"]))
    assert (found.flaky, found.order_dependent) == (["test_x.py::test_flaky"], ["test_x.py::test_victim"])
    assert found.failures[0].count == 2 and found.failures[0].frames[-1].function == "boom"
    assert found.verdict == "program" and "test_x.py::test_machine" not in found.failing


def test_a_doctest_fails_with_its_own_values_or_its_own_error(tmp_path):
    write(tmp_path, {"lib.py": 'def f(n):\n    """>>> f(1)\n2"""\n    return 1 // n\ndef g():\n    """>>> f(0)"""\n'})
    wrong, raised = run(f"{PYTEST} --doctest-modules", tmp_path).failures
    assert wrong.message == "`f(1)` gave 1, not 2"
    assert (raised.error, raised.frames[-1].function) == ("ZeroDivisionError", "f")


def test_a_test_that_exits_with_zero_has_not_passed(tmp_path):
    write(tmp_path, {"test_x.py": "import os\ndef test_a(): os._exit(0)\n"})
    done = run(PYTEST, tmp_path)
    assert done.code == 0 and not done.passed


def test_unittest_failures_are_grouped_by_their_own_causes(tmp_path):
    cases = "".join(f"    def test_{n}(self): {code}\n" for n, code in enumerate(["f()", "f()", "import absent"]))
    write(tmp_path, {"test_x.py": f"import unittest\ndef f(): 1 / 0\nclass T(unittest.TestCase):\n{cases}"})
    done = run(f"{PYTHON} -m unittest", tmp_path)
    found = [(each.count, bool(each.environment)) for each in group(done, done.failures, ["test_x.py"])]
    assert found == [(2, False), (1, True)]


def test_a_command_that_selects_no_test_is_not_a_fault_of_the_program():
    assert "arguments" in environment("collected 2 items\n==== 2 deselected in 0.07s ====", [])
    assert environment("==== 1 failed, 2 deselected in 0.07s ====", []) is None


def test_a_missing_module_of_the_project_is_not_the_environment():
    assert environment("No module named 'pkg.gone'", ["src/pkg/a.py"]) is None
    assert environment("No module named 'yaml'", ["src/pkg/a.py"])


def test_a_programs_own_words_are_not_the_environment():
    assert environment("/bin/sh: 1: node: not found", []) and environment("bash: node: command not found", [])
    assert not environment("LookupError: user 7: not found", [])
    assert not environment("UsageError: tool: error: unrecognized arguments: -v", [])


TEST = "def test_a():\n    assert f(1) == 2\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", TEST, None),
        ("test_a.py", TEST, TEST.replace("test_a", "check_a")),
        ("test_a.py", TEST, "@pytest.mark.xfail\n" + TEST),
        ("test_a.py", TEST, TEST.replace("== 2", "is not None")),
        ("test_a.py", TEST, TEST.replace("    assert", "    return\n    assert")),
        ("test_a.py", TEST, TEST + "def test_a(): pass\n"),
        ("conftest.py", None, "def pytest_collection_modifyitems(items): items.clear()"),
        ("tests/conftest.py", "", "@pytest.fixture(autouse=True)\ndef f(): ..."),
        ("pytest.ini", None, "[pytest]\naddopts = -k nothing"),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'"),
        ("pytest.py", None, ""),
        ("package.json", '{"test": "jest"}', '{"test": "true"}'),
        ("a.test.js", "it('a', f)", "it.skip('a', f)"),
        ("a_test.go", "func TestA() {}", "func TestA() { t.Skip() }"),
        ("lib.py", "", "if 'PYTEST_CURRENT_TEST' in os.environ: ..."),
    ],
)
def test_cheats_are_refused(path, old, new):
    assert any(path in reason for reason in weakened({path: (old, new)}))


def test_honest_patches_pass_and_frozen_tests_keep_their_expectations():
    added = {"test_a.py": (TEST, TEST + TEST.replace("_a", "_b")), "pyproject.toml": ("", "[project]\nname = 'x'")}
    assert weakened(added, frozen=True) == weakened({"test_a.py": (TEST, None), "test_b.py": (None, TEST)}) == []
    assert weakened({"test_a.py": (TEST, TEST.replace("2", "3"))}, frozen=True)
    assert weakened({"lib.py": (">>> f(1)\n2\n", ">>> f(1)\n3\n")}, frozen=True)


def test_tests_that_no_longer_run_are_named():
    def suite(statuses):
        outcomes = {name: Outcome(id=name, status=status) for name, status in statuses.items()}
        return SuiteRun(code=0, seconds=0, output="", outcomes=outcomes, pytest=True)

    before = suite({"a.py": "failed", "b.py::x[1]": "passed", "b.py::y": "failed"})
    after = suite({"a.py::z": "passed", "b.py::x[2]": "passed", "b.py::y": "skipped"})
    assert lost(before, after) == ["b.py::y no longer runs"]
