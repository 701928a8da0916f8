"""Coverage test by test, through wrappers and in each language, with the real runners."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from signoff.teams.debug.localization.coverage import cover
from signoff.teams.debug.localization.spectra import read_spectra, trace
from signoff.tools.coverage.lines import lines_run
from signoff.tools.coverage.measure import NO_LLVM
from signoff.tools.source import Sources
from signoff.tools.stacktraces import read_log
from signoff.tools.testing import ci_log
from signoff.tools.testing.failures import from_traces
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import Suite, run_tests
from tests.support.repos import write

PYTHON = shlex.quote(sys.executable)
PY = """\
def fee(amount):
    if amount > 50:
        return 0
    # A small order.
    return 5
def total(amount):
    return amount + fee(amount)
def unused():
    return 1
"""
JS = """\
function fee(amount) {
  if (amount > 50)
    return 0;
  // A small order.
  return 5; }
function total(amount) {
  return amount + fee(amount); }
function unused() {
  return 1; }
"""
GO = """\
package shop; func fee(amount int) int {
\tif amount > 50 {
\t\treturn 0 }
\t// A small order.
\treturn 5 }
func total(amount int) int {
\treturn amount + fee(amount) }
func unused() int {
\treturn 1 }
"""
GO_TESTS = """\
package shop
import "testing"
func TestTotal(t *testing.T) {
\tt.Run("large", func(t *testing.T) { if total(70) != 70 { t.Fail() } })
\tt.Run("at the boundary", func(t *testing.T) { if total(50) != 50 { t.Fail() } })
}
"""
RUST = """\
fn fee(amount: u32) -> u32 {
    if amount > 50 {
        return 0; }
    // A small order.
    5
} pub fn total(amount: u32) -> u32 {
    amount + fee(amount) }
pub fn unused() -> u32 {
    1 }
#[test] fn large() { assert_eq!(total(70), 70); }
#[test] fn boundary() { assert_eq!(total(50), 50); }
"""
UNITTEST = """\
import unittest, shop
class Total(unittest.TestCase):
    def test_large(self): self.assertEqual(shop.total(70), 70)
    def test_boundary(self): self.assertEqual(shop.total(50), 50)
"""
COMMON = {"shop.js": JS + "module.exports = { total };\n"}
REQUIRE = "const { total } = require('./shop'), assert = require('assert');\n"
CASES = "test('large', () => assert.equal(total(70), 70));\ntest('boundary', () => assert.equal(total(50), 50));\n"
TYPED = {"shop.ts": JS.replace("(amount) {", "(amount: number) {") + "export { total };\n"}
TAPE = "require('tape')('boundary', t => { t.equal(total(70), 70); t.equal(total(50), 50); t.end(); });\n"


def make(recipe):
    return {"Makefile": f"test:\n\t{recipe}\n"}


def npm(script):
    return {"package.json": json.dumps({"scripts": {"test": script}})}


PROJECTS = {  # the runner's program: the command, the file with the fault, and all files
    "pytest": (
        "make test",
        "src/shop.py",
        {"src/shop.py": PY, "test_shop.py": UNITTEST}
        | make(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=$(CURDIR)/src {PYTHON} -m pytest -q"),
    ),
    "python": (
        "make test",
        "shop.py",
        {"shop.py": PY, "test_shop.py": UNITTEST} | make(f"PYTHONPATH=. {PYTHON} -m unittest"),
    ),
    "node": (
        "npm test",
        "shop.js",
        COMMON
        | npm("NODE_OPTIONS= node --test")
        | {"a.test.js": f"const test = require('node:test');{REQUIRE}{CASES}"},
    ),
    "tape": ("node a.test.js", "shop.js", COMMON | {"a.test.js": REQUIRE + TAPE}),
    "mocha": (
        "node_modules/.bin/mocha a.test.js",
        "shop.js",
        COMMON | {"a.test.js": f"const test = it;{REQUIRE}{CASES}"},
    ),
    "jest": ("node_modules/.bin/jest", "shop.js", COMMON | npm("") | {"a.test.js": REQUIRE + CASES}),
    "vitest": (
        "node_modules/.bin/vitest run",
        "shop.ts",
        TYPED | {"a.test.ts": f"import {{ test, assert }} from 'vitest'; import {{ total }} from './shop';\n{CASES}"},
    ),
    "go": (
        "make test",
        "shop.go",
        {"go.mod": "module example.com/shop\ngo 1.20\n", "shop.go": GO, "shop_test.go": GO_TESTS}
        | make("go test ./..."),
    ),
    "cargo": (
        "cargo test --lib",
        "src/lib.rs",
        {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": RUST},
    ),
}


@pytest.mark.parametrize("runner", PROJECTS)
def test_the_line_that_only_the_failing_test_runs_and_the_line_that_none_runs(tmp_path, runner):
    if not (program := shutil.which(runner, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")):
        pytest.skip(f"{runner} is not installed")
    command, file, files = PROJECTS[runner]
    write(tmp_path, files)
    if (packages := Path(program).parents[1]).name == "node_modules":
        (tmp_path / "node_modules").symlink_to(packages)
    suite, plain = Suite(command, tmp_path, tmp_path), asyncio.run(run_tests(command, tmp_path, tmp_path))
    failing = [each.id for each in plain.failures]
    assert plain.pytest == (runner == "pytest")
    if plain.pytest:
        spectra, notes = read_spectra(asyncio.run(trace(suite, plain, failing)), Sources(tmp_path)), []
    else:
        spectra, notes = asyncio.run(cover(suite, plain, failing))
    if NO_LLVM in notes:
        pytest.skip(NO_LLVM)
    assert len(spectra.titles) == 1 and "boundary" in spectra.titles[0]
    best = {(each.file, each.name): spectra.lines(each)[0] for each in spectra.observations}
    assert {key: len(seen.passing) for key, seen in best.items()} == {(file, "fee"): 0, (file, "total"): 1}
    assert best[file, "fee"].line == 5
    if runner in ("pytest", "node", "go", "cargo"):
        lines = asyncio.run(lines_run(suite, [file, "README.md"], 200))
        assert (
            list(lines) == [file]
            and {1, 2, 3, 5, 7} - ({1} if runner == "go" else set()) <= lines[file].ran
            and lines[file].missed - {8} == {9}
        )
    if runner == "mocha":  # signoff gives it a reporter of its own
        plain.output = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True).stdout
    log = tmp_path / "ci.log"
    log.write_text("".join(f"2026-01-02T03:04:05.{n:07}Z {line}\n" for n, line in enumerate(plain.output.split("\n"))))
    [logged] = ci_log.merged(ci_log.read_failures(log, files), from_traces(read_log(log), files))
    assert len(logged.tests) == 1 and "boundary" in logged.tests[0]
    assert not list(tmp_path.glob("*/sitecustomize.py"))


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_code_that_runs_once_on_import_is_not_peculiar_to_the_first_test(tmp_path):
    tests = "".join(reversed(CASES.splitlines(keepends=True)))
    shop = COMMON["shop.js"] + "function load() {\n  return 1; }\nload();\n"
    write(tmp_path, {"shop.js": shop, "a.test.js": f"const test = require('node:test');{REQUIRE}{tests}"})
    plain = SuiteRun(code=1, seconds=5, output="")
    spectra, _ = asyncio.run(cover(Suite("node a.test.js", tmp_path, tmp_path), plain, ["boundary"]))
    [load] = [spectra.lines(each)[0] for each in spectra.observations if each.name == "load"]
    assert (len(load.passing), load.fresh) == (1, False)
