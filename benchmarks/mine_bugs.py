"""Find bugs that published packages shipped and fixed in their next patch release, for `locate_faults.py`.

    python benchmarks/mine_bugs.py WORK [PACKAGE...]

A bug is the old release with the new one's tests. Its faulty functions are those whose old text, put back into the
new release, fails those tests again. Writes WORK/bugs-RELEASE.json; where that is there already, only its
repository is built. The packages are downloaded, never stored here.
"""

import argparse
import ast
import json
import os
import pstats
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from packaging.version import Version
from plant_faults import functions

PACKAGES = {  # name: first and last release, tests. None of them was used to fit the weights
    "pathspec": ("0.10.0", "0.12.1", "tests"),
    "apispec": ("6.0.0", "6.8.4", "tests"),
    "wtforms": ("2.3", "3.2.1", "tests"),
    "markdown": ("3.3", "3.5.2", "tests"),
    "croniter": ("1.3.4", "1.3.15", "src/croniter/tests"),
    "icalendar": ("5.0.0", "5.0.7", "src/icalendar/tests"),
}
DEPENDENCIES = ["pytest==8.3.5", "markupsafe==2.1.5", "pyyaml", "babel", "email-validator", "python-dateutil", "pytz"]
DEPENDENCIES += ["tzlocal", "marshmallow==3.20.1", "packaging"]
DEPENDENCIES += ["setuptools<80", "wheel", "flit-core<4", "hatchling"]  # pip builds each one's metadata
PYTEST = ["-m", "pytest", "-q", "-o", "addopts=", "-o", "pythonpath=src"]
FLAGS = {"markdown": ["-o", "python_classes="]}  # its tests make an error of pytest's warning about TestSuite
MOST_CHANGED, MOST_FAULTY = 30, 3
NEEDS_A_NEW_NAME = re.compile(r"ImportError|ModuleNotFound|unexpected keyword|(module|type object) .* has no attribute")


def releases(name, python):
    """Pairs of a release and its next patch release."""
    listing = subprocess.run([python, "-m", "pip", "index", "versions", name], capture_output=True, text=True).stdout
    first, last = map(Version, PACKAGES[name][:2])
    listed = re.search(r"Available versions: (.*)", listing)[1].split(", ")
    found = sorted(Version(each) for each in listed if re.fullmatch(r"[\d.]+", each))
    pairs = pairwise(version for version in found if first <= version <= last)
    return [(old, new) for old, new in pairs if old.release[:2] == new.release[:2]]


def unpack(name, version, work, python):
    """A fresh copy of a source release. None if there is none that pip can fetch."""
    cache = work / "sdists" / f"{name}-{version}"
    if not cache.exists():
        flags = ["-q", "--no-deps", "--no-build-isolation", "--no-binary", name, "-d", cache]
        subprocess.run([python, "-m", "pip", "download", *flags, f"{name}=={version}"], capture_output=True)
    for archive in cache.glob("*.tar.gz"):
        shutil.rmtree(cache / "unpacked", ignore_errors=True)
        with tarfile.open(archive) as opened:
            opened.extractall(cache / "unpacked", filter="data")
        return next((cache / "unpacked").iterdir())
    return None


def failing(command, root):
    """Each failing test's id, or file that does not load, with its error."""
    flags = ["--tb=no", "-rfE", "--continue-on-collection-errors"]
    env = os.environ | {"COLUMNS": "2000"}
    done = subprocess.run([*command, *flags], cwd=root, env=env, capture_output=True, timeout=120)
    return dict(re.findall(r"(?m)^(?:FAILED|ERROR) ([^\s\[]+)(.*)", done.stdout.decode(errors="replace")))


def differs(file, other):
    return file.is_file() and (not other.exists() or file.read_bytes() != other.read_bytes())


def bodies(path):
    """Each function's lines, and what it does."""
    found = {}
    for name, node in functions(ast.parse(path.read_text())):
        start = min(each.lineno for each in [node, *node.decorator_list])
        code = node.body[1:] if ast.get_docstring(node) else node.body
        found[name] = slice(start - 1, node.end_lineno), [ast.dump(each) for each in [*code, *node.args.defaults]]
    return found


def changed(old, new, module, tests):
    """(file, function, the new file with the old function in it) for each function that the release changed."""
    folder = next(path for path in (new / "src" / module, new / module) if path.is_dir())
    for path in sorted(folder.rglob("*.py")):
        file = path.relative_to(new)
        if file.is_relative_to(tests) or not (old / file).exists() or not differs(path, old / file):
            continue
        before, after = bodies(old / file), bodies(path)
        for name in sorted(before.keys() & after.keys()):
            if before[name][1] != after[name][1]:
                lines = path.read_text().split("\n")
                lines[after[name][0]] = (old / file).read_text().split("\n")[before[name][0]]
                yield file.as_posix(), name, "\n".join(lines)


@contextmanager
def rewritten(path, text):
    original = path.read_text()
    replace(path, text)
    yield
    replace(path, original)


def replace(path, text):
    path.write_text(text)
    for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
        stale.unlink()


def causes(tests, new, changes, python):
    """For each of these tests that the new release passes, the changed functions that it needs."""
    profile = new / "profile"
    unmended = failing([python, "-m", "cProfile", "-o", profile, *PYTEST, *tests], new)
    ran = {name for file, _, name in pstats.Stats(str(profile)).stats if file.startswith(str(new))}
    needs = {test: () for test in tests if test not in unmended}
    for file, function, text in changes:
        if needs and function.rpartition(".")[2] in ran:
            with rewritten(new / file, text):
                for test in failing([python, *PYTEST, *needs], new).keys() & needs.keys():
                    needs[test] += ((file, function),)
    return needs


def bugs(name, old, new, python):
    """The test command and the faulty functions of each bug that lies between two releases."""
    tests = PACKAGES[name][2]
    changes = list(changed(old, new, name, tests))
    files = (path.relative_to(new) for path in (new / tests).rglob("*") if path.suffix != ".pyc")
    revised = [file for file in files if differs(new / file, old / file)]
    if not revised or not 0 < len(changes) <= MOST_CHANGED:
        return
    shutil.rmtree(old / tests, ignore_errors=True)
    shutil.copytree(new / tests, old / tests)
    whole = [str(python), *PYTEST, tests, "-o", "python_files=test*.py", *FLAGS.get(name, [])]
    modules = [file for file in revised if file.match("test*.py")]
    errors = failing([python, *PYTEST, *modules] if modules else whole, old)
    tried = [test for test, error in errors.items() if "::" in test and not NEEDS_A_NEW_NAME.search(error)]
    needs = causes(tried, new, changes, python) if tried else {}
    golds = sorted({gold for gold in needs.values() if 0 < len(gold) <= MOST_FAULTY})
    failed = failing(whole, old) if golds else {}
    for gold in golds:
        others = [test for test in failed if needs.get(test) != gold]
        left_out = [f"--deselect={test}" if "::" in test else f"--ignore={test}" for test in others]
        yield (
            ["{work}/venv/bin/python", *whole[1:], *left_out],
            [{"file": file, "function": function} for file, function in gold],
        )


def mine(name, before, after, work, python):
    old, new = (unpack(name, version, work, python) for version in (before, after))
    with suppress(subprocess.TimeoutExpired):
        for number, (test, gold) in enumerate(bugs(name, old, new, python) if old and new else [], 1):
            yield {"id": f"{name}-{before}-{number}", "repo": f"repos/{name}-{before}", "test": test, "gold": gold}


def build(name, before, after, work, python):
    """The old release with the new one's tests."""
    old, new = (unpack(name, version, work, python) for version in (before, after))
    shutil.rmtree(old / PACKAGES[name][2], ignore_errors=True)
    shutil.copytree(new / PACKAGES[name][2], old / PACKAGES[name][2])
    shutil.move(old, work / "repos" / f"{name}-{before}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("packages", nargs="*", default=list(PACKAGES))
    args = parser.parse_args()
    work = args.work.resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of runs: let them share bytecode
    (work / "repos").mkdir(parents=True, exist_ok=True)
    python = work / "venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "-q", "install", *DEPENDENCIES], check=True)
    for name in args.packages:
        for before, after in releases(name, python):
            manifest = work / f"bugs-{name}-{before}.json"
            if not manifest.exists():
                found = list(mine(name, before, after, work, python))
                manifest.write_text(json.dumps(found))
                print(name, before, len(found), file=sys.stderr)
            if json.loads(manifest.read_text()) and not (work / "repos" / f"{name}-{before}").exists():
                build(name, before, after, work, python)


if __name__ == "__main__":
    main()
