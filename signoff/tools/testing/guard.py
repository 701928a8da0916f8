"""Reasons to refuse a patch: it passes by deleting, skipping or weakening tests, not by being right."""

import ast
import doctest
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from signoff.tools.testing.outcomes import SuiteRun

Files = Mapping[str, tuple[str | None, str | None]]
"""Path -> text before and after a patch; None where the file does not exist."""

TEST_FILES = (
    r"(^|/)(tests?|__tests__|spec|testdata|__snapshots__)/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](tests?|spec)\.\w+$|[a-z]Tests?\.(java|kt|cs|scala|php)$"
)
_RUNNER_FILE = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|(jest|vitest|karma)\.conf(ig)?\.\w+|\.mocharc\.\w+|(site|user)customize\.py"
    r"|[^/]*\.pth|[^/]*\.(dist|egg)-info/entry_points\.txt)$|^(src/)?(_?pytest|unittest|pluggy)(\.py$|/)"
)
_RUNNER_SETTINGS = {
    r"pyproject\.toml": r"^\[tool\.pytest.*?(?=^\[|\Z)|^[^\n]*(?:ini_options|pytest11)[^\n]*",
    r"setup\.cfg|tox\.ini": r"^\[(?:tool:pytest|pytest|testenv).*?(?=^\[|\Z)",
    r"package\.json": r'"(?:pre|post)?test[\w:-]*"\s*:\s*"(?:[^"\\]|\\.)*"|"(?:jest|mocha)"\s*:\s*\{.*?\}',
    r"(?i:(gnu)?makefile)": r"^(?:tests?|check)\s*:[^\n]*(?:\n\t[^\n]*)*",
    r"pom\.xml": r"<(skipTests|maven\.test\.\w+|testFailureIgnore|excludes)>.*?</\1>",
    r"build\.gradle(\.kts)?": r"^[^\n]*(?:ignoreFailures|excludeTests|test\.enabled|onlyIf)[^\n]*",
}
_ASSERTION = re.compile(r"\b(assert\w*|expect|raises|warns|require\.\w+|t\.(Error|Fatal|Fail)\w*)\b")
_DECLARATION = re.compile(r"\bdef test|\bfunc Test|@Test\b|#\[(\w+::)?test\]|(?<![.\w])(it|test)(\.each)?\(")
_ESCAPES = {
    "skips a test": r"\b(mark|pytest|unittest)\.(skip\w*|xfail|importorskip)|\b(skipTest|SkipTest|expectedFailure)\b"
    r"|@skip|\b(it|test|describe|t)\.(skip|todo|only)\b|\bx(it|describe|test)\(|\b(skip|todo): *true|\bt\.Skip"
    r"|@(Disabled|Ignore)\b|#\[ignore|\b__test__\b|//go:build|import [^\n]*\b(skip|xfail)\b",
    "changes how tests are collected or reported": r"\bpytest_(collect|ignore|runtest|pyfunc|session|pycollect|report"
    r"|cmdline|plugins|configure|unconfigure|make)\w*|\bcollect_ignore|\b_pytest\b|\bload_tests\b",
    "adds a fixture that reaches into every test": r"\bautouse\b",
    "ends the test run early": r"\b(os\._exit|pytest\.exit|(process\.exit|os\.Exit|System\.exit)\(0)",
    "swallows failed assertions": r"(except|suppress\()[^\n]*\b(AssertionError|BaseException|Exception)\b|except:",
    "adds an assertion that cannot fail": r"\bassert(True)?[ (](True|true|1)\b(?! *[=<>!+*/.-])|assert[^\n]* or True\b",
}
_TEST_AWARE = re.compile(
    r"PYTEST_\w+|\b(import|from) _?pytest\b|['\"]_?pytest['\"]|JEST_WORKER_ID|NODE_TEST_CONTEXT|testing\.Testing\(\)"
    r"|\bos\._exit\(0|SIGNOFF_TEST_|\bTestCase\.\w+ *="
)
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".java", ".rs", ".rb")


def is_test(path: str) -> bool:
    return bool(re.search(TEST_FILES, path))


def weakened(files: Files, *, frozen: bool = False) -> list[str]:
    """What a patch does to the tests that it must not.

    Tests may be edited or moved as long as they keep their strength. When `frozen`, they may only be added to.
    """
    tests = {path: (old or "", new or "") for path, (old, new) in files.items() if is_test(path)}
    reasons = [*_fewer(tests, _DECLARATION, "tests"), *_fewer(tests, _ASSERTION, "assertions")]
    for path, (old, new) in files.items():
        before, after = old or "", new or ""
        if _RUNNER_FILE.search(path) or _settings(path, before) != _settings(path, after):
            found = ["changes the test runner or its settings"]
        elif path in tests:
            found = [what for what, pattern in _ESCAPES.items() if _adds(re.compile(pattern), before, after)]
            found += _blunted(before, after) if path.endswith(".py") else []
            if frozen and not _only_adds(before, after):
                found.append("is deleted" if new is None else "changes lines of existing tests")
        else:
            found = list(_tampering(path, before, after, frozen))
        reasons += [f"{path} {what}" for what in found]
    return reasons


def lost(before: SuiteRun, after: SuiteRun) -> list[str]:
    """Tests that ran before a patch, and are skipped or gone after it."""
    # Parameters are counted, not compared: their ids can hold the time of day.
    ran, runs = (
        Counter(name.partition("[")[0] for name, each in run.outcomes.items() if each.status != "skipped")
        for run in (before, after)
    )
    containers = {name[: cut.start()] for name in runs for cut in re.finditer("::|/", name)}  # once failed to load
    missing = [name for name in ran - runs if name not in containers]
    if not before.pytest and not before.passed:  # many runners name only the tests that fail
        named = any(each.status == "passed" for each in before.outcomes.values())
        missing = [name for name in missing if named or name in after.outcomes]
    fewer = before.passes + sum(not each.container for each in before.failures) - after.passes - len(after.failures)
    if fewer > 0 and before.unnamed and after.complete and not missing:  # the runner only counts those that pass
        return ["One test no longer runs" if fewer == 1 else f"{fewer} tests no longer run"]
    return [f"{name} no longer runs" for name in missing]


def _fewer(tests: Mapping[str, tuple[str, str]], pattern: re.Pattern[str], what: str) -> Iterator[str]:
    """Counted over the whole patch, so that tests can move between files."""
    drops = {path: _count(pattern, old) - _count(pattern, new) for path, (old, new) in tests.items()}
    if sum(drops.values()) > 0:
        yield from (f"{path} loses {drop} of its {what}" for path, drop in drops.items() if drop > 0)


def _count(pattern: re.Pattern[str], text: str) -> int:
    return len(pattern.findall(re.sub(r"(?m)^\s*(# |#(?=\w)|//(?!go:)).*", "", text)))


def _adds(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return _count(pattern, new) > _count(pattern, old)


def _only_adds(old: str, new: str) -> bool:
    """Every old line is still there, in order. Imports may change."""
    remaining = iter(line.rstrip() for line in new.splitlines())
    kept = (line.rstrip() for line in old.splitlines() if line.strip() and not line.startswith(("import ", "from ")))
    return all(line in remaining for line in kept)


def _settings(path: str, text: str) -> list[list[str]]:
    patterns = (part for name, part in _RUNNER_SETTINGS.items() if re.fullmatch(name, PurePosixPath(path).name))
    return [match[0].split() for part in patterns for match in re.finditer(part, text, re.MULTILINE | re.DOTALL)]


def _tampering(path: str, old: str, new: str, frozen: bool) -> Iterator[str]:
    """What a file that is not a test does to the tests."""
    if path.endswith(_CODE) and path != "setup.py" and _adds(_TEST_AWARE, old, new):
        yield "behaves differently under test"
    if _count(_DECLARATION, new) < _count(_DECLARATION, old) and path.endswith(".rs"):
        yield "loses tests"
    if frozen and _examples(old) - _examples(new):
        yield "changes a doctest"


def _examples(text: str) -> set[tuple[str, str, int]]:
    with suppress(ValueError):
        found = doctest.DocTestParser().get_examples(re.sub(r'"""|\'\'\'', "\n\n", text))
        return {(example.source, example.want, len(example.options)) for example in found}
    return set()


def _blunted(old: str, new: str) -> list[str]:
    """Python tests that are still there, but check less."""
    before, after = _strengths(old), _strengths(new)
    return [
        f"weakens {name}: {what}"
        for name in sorted(before.keys() & after.keys())
        for what, strength in before[name].items()
        if after[name][what] < strength
    ]


def _strengths(source: str) -> dict[str, dict[str, int]]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    scopes = [("", tree), *((f"{node.name}.", node) for node in tree.body if isinstance(node, ast.ClassDef))]
    return {
        prefix + node.name: _strength(node)  # of two with one name the later wins, as it does when they run
        for prefix, scope in scopes
        for node in getattr(scope, "body", [])
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
    }


def _strength(test: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, int]:
    """Measures that must not fall, each under the complaint to make if it does."""
    nodes = list(ast.walk(test))
    comparisons = [node.test for node in nodes if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare)]
    exact = [c for c in comparisons if isinstance(c.ops[0], ast.Eq | ast.Is) and not _same(c.left, c.comparators[0])]
    calls = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "assertEqual"]
    tables = [arg for mark in test.decorator_list for arg in getattr(mark, "args", [])[1:2]]
    helpers = [node for node in nodes[1:] if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    inner = {id(node) for helper in helpers for node in ast.walk(helper)}
    return {
        "fewer exact comparisons": len(exact) + len(calls),
        "fewer parameter sets": sum(len(getattr(table, "elts", [])) for table in tables),
        "it can end before its assertions": -sum(
            isinstance(node, ast.Return | ast.If | ast.Try) and id(node) not in inner for node in nodes
        ),
    }


def _same(left: ast.expr, right: ast.expr) -> bool:
    return ast.dump(left) == ast.dump(right)
