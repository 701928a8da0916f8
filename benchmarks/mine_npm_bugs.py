"""Find bugs that npm packages shipped and fixed in their next patch release, for `locate_faults.py`.

    python benchmarks/mine_npm_bugs.py WORK [PACKAGE...]

As `mine_bugs.py`: a bug is the old release with the new one's tests, and its faulty functions are those whose old text,
put back into the new release, fails a test again. Tests of other bugs in the same release are skipped. Writes
WORK/bugs-RELEASE.json; where that is there already, only its repository is built.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from signoff.tools.source import Sources

PACKAGES = {  # name: the ranges of releases. All ship their tests, which use tape
    "minimist": [("0.0.5", "0.0.10"), ("1.1.0", "1.2.6")],
    "shell-quote": [("1.4.0", "1.8.3")],
    "object-inspect": [("1.10.0", "1.13.4")],
    "fast-uri": [("3.0.0", "3.0.6")],
    "qs": [("6.5.0", "6.5.2"), ("6.9.0", "6.9.6"), ("6.10.0", "6.10.4"), ("6.11.0", "6.11.2"), ("6.12.0", "6.12.3")],
}
DEPENDENCIES = ["tape@5", "side-channel", "iconv-lite@0.5", "safer-buffer", "for-each", "has-symbols", "has-bigints"]
DEPENDENCIES += [
    "ajv",
    "uri-js",
    "mock-property",
    "es-value-fixtures",
    "has-override-mistake",
    "has-property-descriptors",
    "has-proto",
]
DEPENDENCIES += ["has-tostringtag", "make-arrow-function", "error-cause", "globalthis", "string.prototype.repeat"]
MOST_FAULTY = 3
RUNNER = """\
const tape = require('tape'), fs = require('fs');
const skipped = new Set(process.argv.slice(2).map(each => decodeURIComponent(each))), run = tape.Test.prototype.run;
tape.Test.prototype.run = function () { this._skip ||= skipped.has(this.name); return run.call(this); };
const files = fs.readdirSync('test').filter(name => name.endsWith('.js') && name !== 'all.js' && name !== 'index.js');
files.forEach(name => require('./' + name));
"""


def npm(*words, cwd):
    return subprocess.run(["npm", *words], cwd=cwd, capture_output=True, text=True, check=True).stdout


def releases(name, work):
    """Pairs of a release and its next patch release."""
    found = sorted(Version(each) for each in json.loads(npm("view", name, "versions", "--json", cwd=work)))
    for first, last in PACKAGES[name]:
        pairs = pairwise(each for each in found if Version(first) <= each <= Version(last))
        yield from ((old, new) for old, new in pairs if old.release[:2] == new.release[:2])


def unpack(name, version, work):
    """A fresh copy of a release, below the folder that holds the tests' dependencies."""
    archive, folder = work / "packs" / f"{name}-{version}.tgz", work / "packs" / f"{name}-{version}"
    if not archive.exists():
        npm("pack", f"{name}@{version}", cwd=archive.parent)
    shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / "package"


def pair(name, before, after, work):
    """Both releases, with the new one's tests."""
    old, new = (unpack(name, version, work) for version in (before, after))
    (new / "test").mkdir(exist_ok=True)
    (new / "test/all.js").write_text(RUNNER)
    shutil.rmtree(old / "test", ignore_errors=True)
    shutil.copytree(new / "test", old / "test")
    return old, new


def failing(root):
    """The names of the failing tests. One that throws ends the run, so the run is repeated without it."""
    found = set()
    for _ in range(8):
        done = subprocess.run(command(found), cwd=root, capture_output=True, timeout=120)
        name, before = None, len(found)
        for line in done.stdout.decode(errors="replace").splitlines():
            name = line[2:] if line.startswith("# ") else name
            found |= {name} if line.startswith("not ok") and not re.search("# TODO", line) else set()
        if re.search(rb"(?m)^# tests \d+", done.stdout):
            return found
        found |= {name} - {None}
        if len(found) == before:
            break
    return None


def command(skipped):
    return ["node", "test/all.js", *(name.replace("%", "%25") for name in sorted(skipped))]


def changed(old, new):
    """(file, function, the new file with the old function in it) for each function that the release changed."""
    before, after = Sources(old), Sources(new)
    for path in sorted([*new.glob("*.js"), *new.glob("lib/*.js")]):
        file = path.relative_to(new).as_posix()
        earlier = {function.name: function for function in before.functions(file)}
        for function in after.functions(file):
            if (twin := earlier.get(function.name)) and before.text(twin) != after.text(function):
                lines = list(after.lines(file))
                lines[function.first - 1 : function.last] = before.text(twin).split("\n")
                yield file, function, "\n".join(lines)


def mine(name, before, after, work):
    old, new = pair(name, before, after, work)
    changes = list(changed(old, new))
    failed = failing(old) if changes else None
    if not failed or (unmended := failing(new)) is None:
        return
    needs = dict.fromkeys(failed - unmended, ())
    for file, function, text in changes if needs else []:
        original = (new / file).read_text()
        (new / file).write_text(text)
        broken = failing(new)
        if broken is not None and broken - unmended <= failed:  # else the old function does not fit the new code
            for test in broken & needs.keys():
                needs[test] += (function,)
        (new / file).write_text(original)
    golds = sorted({innermost(gold) for gold in needs.values() if 0 < len(innermost(gold)) <= MOST_FAULTY}, key=str)
    for number, gold in enumerate(golds, 1):
        yield {
            "id": f"{name}-{before}-{number}",
            "repo": f"repos/{name}-{before}",
            "test": command(test for test in failed if innermost(needs.get(test, ())) != gold),
            "gold": [{"file": each.file, "function": each.name} for each in gold],
        }


def innermost(gold):
    """A function's text holds those nested in it, so it seems needed whenever one of them is."""
    return tuple(a for a in gold if not any(a != b and a.file == b.file and a.holds(b.first) for b in gold))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("packages", nargs="*", default=list(PACKAGES))
    args = parser.parse_args()
    work = args.work.resolve()
    for folder in ("packs", "repos"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    if not (work / "node_modules").exists():
        npm("install", "--prefix", ".", "--ignore-scripts", *DEPENDENCIES, cwd=work)
    for name in args.packages:
        for before, after in releases(name, work):
            manifest, repo = work / f"bugs-{name}-{before}.json", work / "repos" / f"{name}-{before}"
            if not manifest.exists():
                found = list(mine(name, before, after, work))
                manifest.write_text(json.dumps(found))
                print(name, before, len(found), file=sys.stderr)
            if json.loads(manifest.read_text()) and not repo.exists():
                shutil.move(pair(name, before, after, work)[0], repo)


if __name__ == "__main__":
    main()
