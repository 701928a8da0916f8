"""The Python hooks get past a wrapper that has its own idea of PYTHONPATH."""

import asyncio
import shlex
import sys

import pytest

from signoff.tools.testing.run import run_tests
from tests.support.repos import fingerprint, write

CHECK = f"{shlex.quote(sys.executable)} -c 'import shop, sitecustomize; sitecustomize.Redirect'"


@pytest.mark.parametrize(
    "makefile",
    [
        f"pytest:\n\tPYTHONPATH=src:. {CHECK}",
        f"pytest:\n\tPYTHONPATH=$$PWD/src:$$PYTHONPATH {CHECK}",
        f"pytest:\n\tPYTHONPATH=$${{PYTHONPATH:-src}} {CHECK}",
        f"PYTHONPATH := $(CURDIR)/src\npytest:\n\t{CHECK}",
        f"export PYTHONPATH ?= src\npytest:\n\t{CHECK}",
        f"CODE = src\npytest:\n\tPYTHONPATH=$(CODE) {CHECK}",
    ],
)
def test_the_hooks_load_and_leave_no_file_behind(tmp_path, makefile, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    write(tmp_path / "root", {"src/shop.py": "", "Makefile": makefile})
    before = fingerprint(tmp_path / "root")
    run = asyncio.run(run_tests("make pytest", tmp_path / "root", tmp_path / "root"))
    assert run.code == 0, run.output
    assert fingerprint(tmp_path / "root") == before
