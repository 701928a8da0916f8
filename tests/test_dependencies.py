"""The source imports what pyproject.toml declares, no more and no less."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
OF_THE_USER = {"pytest", "signoff_outcomes", "signoff_mutants", "signoff_paths", "signoff_project"}
"""Imported by the plugins that run inside the user's own tests."""
PINNED_BY_ITS_PARENT = {"pydantic-core"}


def canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    return set(map(canonical, project["dependencies"] + extras)) - {"signoff"}


def imported():
    names = set()
    for path in (ROOT / "signoff").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - OF_THE_USER - {"signoff"}


def test_each_import_is_declared_and_each_dependency_is_imported():
    providers, wanted = packages_distributions(), declared()
    used = {name: set(map(canonical, providers[name])) for name in imported()}
    assert [name for name, found in used.items() if not found & (wanted | PINNED_BY_ITS_PARENT)] == []
    assert wanted.difference(*used.values()) == set()
