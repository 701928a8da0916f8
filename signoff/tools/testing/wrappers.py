"""Getting the Python hooks past a wrapper, such as make, tox or a script, that resets the runner's environment."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

HOOKS = Path(__file__).with_name("hooks")
_WRAPPERS = (
    *("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "tox.*", "noxfile.py"),
    *("package.json", "pyproject.toml", "setup.cfg", "*.sh", "script*/*", "bin/*", "ci/*"),
)
_LONGEST = 200_000
_ASSIGNED = re.compile(r"""\bPYTHONPATH["']?\]?[ \t]*(?::?=|:)[ \t]*(.*)""")
_DEFAULT = re.compile(r"\bPYTHONPATH[ \t]*(?:\?=|:-)[ \t]*(.*)")
_PASSED = "PYTHONPATH,PYTEST_ADDOPTS,PYTHONDONTWRITEBYTECODE,SIGNOFF_*"
_STUB = """\
# Loads signoff's hooks although PYTHONPATH was replaced. Removed after the test run.
# flake8: noqa
# pylint: skip-file
# mypy: ignore-errors
import os
import sys

if "SIGNOFF_TEST_HOOKS" in os.environ:
    if vars(sys.modules["sitecustomize"]) is globals():
        sys.path.insert(0, os.environ["SIGNOFF_TEST_HOOKS"])
        del sys.modules["sitecustomize"]
        __import__("sitecustomize")
"""


@contextmanager
def past_wrappers(words: Sequence[str], start: Path, copy: Path, path: str | None) -> Iterator[dict[str, str]]:
    """Variables for a command that starts in `start`, with `path` as its PYTHONPATH.

    tox is told to pass the hooks' variables on. Where a wrapper sets PYTHONPATH to folders of the copy, a
    sitecustomize.py in such a folder loads the hooks, for as long as the command runs.
    """
    with ExitStack() as planted:
        folders, text = [], _wrapper_text(words, start)
        roots = (_named(value, start, copy)[:1] or [start, start / "src"] for value in _ASSIGNED.findall(text))
        for folder in {each for named in roots for each in named if each.resolve() == each}:
            with suppress(OSError), (folder / "sitecustomize.py").open("x") as stub:
                planted.callback((folder / "sitecustomize.py").unlink, missing_ok=True)
                stub.write(_STUB)
                folders.append(str(folder))
        passed = (f"{table}.pass_env+={_PASSED}" for table in ("testenv", "env_run_base", "tool.tox.env_run_base"))
        # A wrapper that only gives PYTHONPATH a default would take the hooks for the user's own choice.
        defaults = [
            each for value in _DEFAULT.findall(text) for each in _named(value, start, copy) if path == str(HOOKS)
        ]
        yield {
            "PYTHONPATH": os.pathsep.join([path or "", *map(str, defaults)]),
            "SIGNOFF_TEST_HOOKS": str(HOOKS),
            "SIGNOFF_TEST_STUBS": os.pathsep.join(folders),
            "TOX_OVERRIDE": ";".join(filter(None, [os.environ.get("TOX_OVERRIDE"), *passed])),
        }


def _wrapper_text(words: Sequence[str], start: Path) -> str:
    """The command, and the files that it may run. Empty if it is the runner itself."""
    if Path(words[0]).name in ("pytest", "py.test") or list(words[1:3]) in (["-m", "pytest"], ["-m", "unittest"]):
        return ""
    files = [*(start / word for word in words if len(word) < 200), *(f for name in _WRAPPERS for f in start.glob(name))]
    small = (file for file in files if file.is_file() and file.stat().st_size < _LONGEST)
    return "\n".join([*words, *(file.read_text("latin-1") for file in small)])


def _named(value: str, start: Path, copy: Path) -> list[Path]:
    """The folders of the copy in a value for PYTHONPATH. A variable in it is taken for the folder `start`."""
    plain = re.split(r"[\s}]", re.sub(r"\$?[({][^)}]*[)}]+|\$+\w+|[\"']", "", value))[0]
    named = ((start / part.lstrip("/")).resolve() for part in plain.split(":") if 0 < len(part) < 200)
    return [each for each in named if each.is_dir() and each.is_relative_to(copy)]
