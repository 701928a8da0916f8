"""Which files are the project's own. Runs in the user's interpreter: standard library only, Python 3.8 or later."""

# Tests may fake pathlib.
# ruff: noqa: PTH109, PTH113, PTH117
from __future__ import annotations

import os
from functools import lru_cache

ROOT = os.environ["SIGNOFF_TEST_COPY"] + os.sep
_INSTALLED = f"{os.sep}site-packages{os.sep}"
_start = os.getcwd() + os.sep
_open = open


@lru_cache(maxsize=None)  # noqa: UP033
def relative(file: str) -> str | None:
    """The path of one of the project's own files, else None. A copy that tox or pip installed counts as the file."""
    path = os.path.normpath(file if os.path.isabs(file) else _start + file)
    if _INSTALLED in path:
        inner = path.rpartition(_INSTALLED)[2]
        twins = (folder + layout + inner for folder in (_start, ROOT) for layout in ("", f"src{os.sep}"))
        path = next((twin for twin in twins if os.path.isfile(twin) and _content(twin) == _content(path)), "")
    if file.startswith("<") or not path.startswith(ROOT):
        return None
    return path[len(ROOT) :].replace(os.sep, "/")


def _content(path: str) -> bytes | None:
    try:
        with _open(path, "rb") as file:
            return file.read()
    except OSError:
        return None
