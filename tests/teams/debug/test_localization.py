"""Spectra, experiments and ranking, on real pytest runs."""

import asyncio
import shlex
import shutil
import sys

from signoff.teams.debug.localization.experiments import experiment
from signoff.teams.debug.localization.ranking import contenders, rank
from signoff.teams.debug.localization.signals import from_spectra
from signoff.teams.debug.localization.spectra import read_spectra, trace
from signoff.teams.debug.state import Suspect
from signoff.tools.source import Sources
from signoff.tools.testing.run import Suite, run_tests
from tests.support.repos import write

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"


def watch(root, command=PYTEST):
    """A plain run, and the spectra of its failures, traced in another copy."""
    plain = asyncio.run(run_tests(command, root, root))
    copy = shutil.copytree(root, root.with_name("other"))
    suite = Suite(command, copy, copy)
    events = asyncio.run(trace(suite, plain, [each.id for each in plain.failures]))
    return suite, plain, read_spectra(events, Sources(copy))


AWKWARD = """\
import functools, threading
table = None

def load():
    global table
    table = {"a": 1}

@functools.lru_cache
def lookup(key):
    if table is None:
        load()
    return table[key]

class Box:
    @property
    def size(self):
        def halves():
            yield lookup("a") / 2
        return sum(halves())

def in_a_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(Box().size))
    thread.start(), thread.join()
    return found
"""
AWKWARD_TESTS = """\
import time, pytest
from lib.test import in_a_thread, lookup

@pytest.mark.parametrize("stamp", [time.time_ns()])
def test_clock(stamp): assert in_a_thread() == [1]
@pytest.mark.parametrize("file", [__file__])
def test_path(file): assert in_a_thread() == [1]
def test_one(): assert lookup("a")
def test_two(): assert lookup("a")
"""


def test_spectra_of_a_suite_with_changing_ids_caches_threads_xdist_and_a_library_module_called_test(tmp_path):
    settings = "[pytest]\npythonpath = src\nfilterwarnings = error\naddopts = -p xdist.plugin -n 1\n"
    write(tmp_path / "root", {"src/lib/test.py": AWKWARD, "tests/test_x.py": AWKWARD_TESTS, "pytest.ini": settings})
    _, plain, spectra = watch(tmp_path / "root")
    assert [each.frames[0].function for each in plain.failures] == ["test_clock", "test_path"]
    assert "tests/test_x.py::test_path[tests/test_x.py]" in spectra.failing and len(spectra.failing) == 2
    passing = {function.name: len(spectra.lines(function)[0].passing) for function in spectra.observations}
    assert passing == {"in_a_thread": 0, "Box.size": 0, "lookup": 2}


def test_mutated_code_cannot_delete_outside_the_copy(tmp_path):
    write(tmp_path, {"precious": "data"})
    lib = "import os\ndef tidy(path, really):\n    if really:\n        os.remove(path)\n    return 1\n"
    test = f"import lib\ndef test_a(): assert lib.tidy({str(tmp_path / 'precious')!r}, False) == 2\n"
    write(tmp_path / "root", {"lib.py": lib, "test_x.py": test})
    suite, plain, spectra = watch(tmp_path / "root")
    done = asyncio.run(experiment(suite, plain, spectra, rank(list(from_spectra(spectra)))))
    assert {each.change: each.effects for each in done}["using 2 for `1`"] == ["passes"]
    assert (tmp_path / "precious").exists() and "taking `really` as true" not in [each.change for each in done]


def test_experiments_go_only_to_suspects_that_they_could_put_first():
    def count(*shares):
        return len(contenders([Suspect(file="a", function="f", line=1, evidence=[], share=s) for s in shares]))

    assert (count(0.9, 0.04, 0.03, 0.02), count(0.3, 0.3, 0.2, 0.1, 0.001)) == (3, 4)
