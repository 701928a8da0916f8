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
_PASSED = "PYTHONPATH,PYTEST_ADDOPTS,PYTHONDONTWRITEBYTECODE,SIGNOFF_*"
_STUB = """\
# Loads signoff's hooks although PYTHONPATH was replaced. Removed after the test run.
# flake8: noqa
# pylint: skip-file
# mypy: ignore-errors
import os
import sys

sys.path.insert(0, os.environ.get("SIGNOFF_TEST_HOOKS", ""))
if sys.path[0]:
    del sys.modules["sitecustomize"]
    __import__("sitecustomize")
else:
    del sys.path[0]
"""


@contextmanager
def past_wrappers(words: Sequence[str], start: Path, copy: Path) -> Iterator[dict[str, str]]:
    """Variables for a command that starts in `start`.

    tox is told to pass the hooks' variables on. Where a wrapper sets PYTHONPATH to folders of the copy, a
    sitecustomize.py in such a folder loads the hooks, for as long as the command runs.
    """
    with ExitStack() as planted:
        folders = []
        for folder in _import_roots(words, start, copy):
            with suppress(OSError), (folder / "sitecustomize.py").open("x") as stub:
                planted.callback((folder / "sitecustomize.py").unlink, missing_ok=True)
                stub.write(_STUB)
                folders.append(str(folder))
        passed = (f"{table}.pass_env+={_PASSED}" for table in ("testenv", "env_run_base", "tool.tox.env_run_base"))
        yield {
            "SIGNOFF_TEST_HOOKS": str(HOOKS),
            "SIGNOFF_TEST_STUBS": os.pathsep.join(folders),
            "TOX_OVERRIDE": ";".join(filter(None, [os.environ.get("TOX_OVERRIDE"), *passed])),
        }


def _import_roots(words: Sequence[str], start: Path, copy: Path) -> set[Path]:
    """For each assignment to PYTHONPATH, the first folder of the copy that it names, else `start`."""
    if any(re.fullmatch(r"py\.?test|unittest", Path(word).stem) for word in words[:3] if " " not in word):
        return set()
    files = [*(start / word for word in words if len(word) < 200), *(f for name in _WRAPPERS for f in start.glob(name))]
    small = (file for file in files if file.is_file() and file.stat().st_size < _LONGEST)
    found = set()
    for value in _ASSIGNED.findall("\n".join([*words, *(file.read_text("latin-1") for file in small)])):
        first = re.split(r"\s", re.sub(r"\$?[({][^)}]*[)}]+|\$+\w+|[\"']", "", value))[0]  # without its variables
        named = ((start / part.lstrip("/")).resolve() for part in first.split(":") if 0 < len(part) < 200)
        folder = next((each for each in named if each.is_dir() and each.is_relative_to(copy)), None)
        found |= {folder} if folder else {each for each in (start, start / "src") if each.resolve() == each}
    return found
