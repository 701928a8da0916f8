"""Starts in every Python process of a test run, and makes imports of the user's checkout load its copy instead.

Runs in the user's interpreter: standard library only, Python 3.8 or later.
"""

# pathlib is slow to import, and this runs at every start.
# ruff: noqa: PTH110, PTH112, PTH118, PTH119, PTH120, PTH123, PTH206
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False  # so is typing
if TYPE_CHECKING:
    from typing import Any

ORIGIN, COPY = os.environ.get("SIGNOFF_TEST_ORIGIN", ""), os.environ.get("SIGNOFF_TEST_COPY", "")
FOLDER, START = os.environ.get("SIGNOFF_TEST_FOLDER", ""), os.environ.get("SIGNOFF_TEST_START", COPY)
ROOTS = {os.path.join(top, *below, "") for top in (COPY, START) for below in ((), ("src",), ("lib",), ("python",))}


def inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def twin(path: str) -> str:
    """The same place in the copy. Installed packages stay where they are, even in an environment in the checkout."""
    real = os.path.realpath(path)
    if inside(real, COPY):  # in the sandbox, the checkout's path leads there through links
        return real if inside(path, ORIGIN) and not inside(path, COPY) else path
    if not inside(real, ORIGIN) or {"site-packages", "dist-packages"} & set(real.split(os.sep)):
        return path
    moved = COPY + real[len(ORIGIN) :]
    return moved if os.path.exists(moved if os.path.isdir(real) else os.path.dirname(moved)) else path


def note_if_stale(installed: str) -> None:
    """Record that a module was imported from a copy of the project that was installed without -e, if it differs."""
    name = installed.rpartition("-packages" + os.sep)[2]
    for root in ROOTS:
        if os.path.exists(own := root + name) and not os.path.exists(root + "__init__.py"):
            try:
                with open(own, "rb") as ours, open(installed, "rb") as theirs:
                    differs = ours.read() != theirs.read()
                if differs:
                    path = own[len(COPY) + 1 :].replace(os.sep, "/")
                    with open(os.path.join(FOLDER, "stale.jsonl"), "a") as journal:
                        journal.write(__import__("json").dumps({"file": path}) + "\n")
            except OSError:
                pass


class Redirect:
    """Corrects what the finder of an editable install answers."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        answers = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, answers), None)
        if spec is None:
            return None
        if spec.has_location and spec.origin and "-packages" + os.sep in spec.origin:
            note_if_stale(spec.origin)
        folders = list(spec.submodule_search_locations or ())
        moved = [twin(folder) for folder in folders]
        if spec.has_location and spec.origin and (file := twin(spec.origin)) != spec.origin:
            if not os.path.exists(file):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return spec_from_file_location(name, file)
        if moved != folders:
            spec.submodule_search_locations = moved
        return spec


def run_the_shadowed_sitecustomize() -> None:
    ours = {os.path.dirname(__file__), *os.environ.get("SIGNOFF_TEST_STUBS", "").split(os.pathsep)}
    others = [entry for entry in sys.path if not ours & {entry, os.path.realpath(entry)}]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if ORIGIN != COPY:
    sys.path[:] = [twin(entry) for entry in sys.path]
    sys.meta_path.insert(0, Redirect)
if plugins := os.environ.get("SIGNOFF_TEST_PLUGINS"):  # set here, so only a process that can import them asks for them
    files = plugins.split(os.pathsep)
    sys.path += [folder for folder in map(os.path.dirname, files) if folder not in sys.path]
    names = [os.environ.get("PYTEST_PLUGINS"), *(os.path.basename(file)[: -len(".py")] for file in files)]
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, names))
if plugins and os.environ.get("SIGNOFF_TEST_GO_ON"):
    __import__("signoff_go_on")
if (tracer := os.environ.get("SIGNOFF_COVERAGE")) and os.path.exists(f"{tracer}/signoff_lines.py"):
    sys.path.append(tracer)
    __import__("signoff_lines")
run_the_shadowed_sitecustomize()
