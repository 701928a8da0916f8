"""What `go test -exec` and Cargo's `runner` call in place of a test binary. It runs each test alone, with coverage.

    signoff_binaries.py go|rust BINARY ARGUMENT...

`measure.py` describes the records. Standard library only.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ["SIGNOFF_COVERAGE"])
OPTIONS = json.loads((FOLDER / "options.json").read_bytes())
ROOT = Path(OPTIONS["root"])
SUBTESTS = 60

Points = dict[tuple[str, int, int], bool]
"""Whether each point ran."""

_described: set[str] = set()


def record(**fields: Any) -> None:
    with (FOLDER / f"{os.getpid()}.jsonl").open("a") as journal:
        print(json.dumps(fields), file=journal)


def report(name: str, passed: bool, points: Points, **fields: Any) -> None:
    listed = sorted(points)
    key = hashlib.sha256(repr(listed).encode()).hexdigest()[:16]
    if key not in _described:
        _described.add(key)
        record(event="points", key=key, points=listed)
    bits = int("0" + "".join("01"[points[each]] for each in reversed(listed)), 2)
    record(event="ran", id=name, status="passed" if passed else "failed", ran={key: f"{bits:x}"}, **fields)


def output(*words: str | Path, env: dict[str, str] | None = None) -> tuple[bool, str]:
    done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    return not done.returncode, done.stdout.decode(errors="replace")


def in_time(names: list[str]) -> Iterator[str]:
    """Those known to fail, then the others until the time is up."""
    known = {word for name in OPTIONS["failing"] for word in [name, *re.findall(r"(?=\b(\w[\w:]*))", name)]}
    yield from (name for name in names if name in known)
    yield from (name for name in names if name not in known and time.time() < OPTIONS["deadline"])


@cache
def lines_of(file: str) -> list[bytes]:
    return (ROOT / file).read_bytes().split(b"\n") if (ROOT / file).is_file() else []


def go_points(profile: Path) -> Points:
    """A point for each line of each block. A test that panics leaves no profile."""
    points: Points = {}
    modules = sorted(OPTIONS["go_modules"].items(), reverse=True)
    text = profile.read_text() if profile.exists() else ""
    profile.unlink(missing_ok=True)
    for name, *numbers in re.findall(r"(?m)^(.+):(\d+)\.(\d+),(\d+)\.(\d+) (\d+) (\d+)$", text):
        first, start, last, end, statements, count = map(int, numbers)
        file = next((folder + name[len(each) + 1 :] for each, folder in modules if name.startswith(f"{each}/")), "")
        if not statements and first <= len(lines_of(file)):  # an empty body, whose point is its opening brace
            above = b"\n".join([*lines_of(file)[: first - 1], lines_of(file)[first - 1][:start]]).rpartition(b"{")[0]
            brace = (file, above.count(b"\n") + 1, len(above.rpartition(b"\n")[2]))
            points[brace] = count > 0 or points.get(brace, False)
        for line, code in enumerate(lines_of(file)[first - 1 : last], first):
            span = (start - 1 if line == first else 0, end - 1 if line == last else len(code))
            if word := re.compile(rb"[^\s{}]").search(code, *span):
                points[file, line, word.start()] = count > 0 or points.get((file, line, word.start()), False)
    return points


def go(binary: str, arguments: list[str], scratch: Path) -> int:
    profile = scratch / "profile"
    if not OPTIONS["each_test"]:
        code = subprocess.call([binary, *arguments, f"-test.coverprofile={profile}"])
        report(Path(binary).name, not code, go_points(profile), whole=True)
        return code
    wanted = next((each.partition("=")[2] for each in arguments if each.startswith("-test.run=")), "").split("/")
    kept = [each for each in arguments if not re.match(r"-test\.(run|v|gocoverdir|failfast)\b", each)]

    def alone(name: str) -> tuple[bool, str, Points]:
        parts = [f"^{re.escape(part)}$" for part in name.split("/")]
        pattern = "/".join([*parts, *wanted[len(parts) :]])
        passed, text = output(binary, *kept, "-test.v", f"-test.run={pattern}", f"-test.coverprofile={profile}")
        return passed, text, go_points(profile)

    listing = output(binary, f"-test.list={wanted[0] or '.'}")[1]
    for name in in_time(re.findall(r"(?m)^(?:Test|Example|Fuzz)\w*$", listing)):
        passed, text, points = alone(name)
        ended = sorted(re.findall(r"(?m)^\s+--- (FAIL|PASS): (\S+/\S+)", text))
        leaves = [each for _, each in ended if not any(other.startswith(f"{each}/") for _, other in ended)]
        if not passed and ended and ended[0][0] == "FAIL":
            for leaf in leaves[:SUBTESTS]:
                leaf_passed, _, leaf_points = alone(leaf)
                report(leaf, leaf_passed, leaf_points)
        else:
            report(name, passed, points)
    return 0


def rust_points(binary: str, scratch: Path) -> Points:
    """A point for each region. A test's child processes add to its profile."""
    profdata, cov = OPTIONS["llvm"]
    raw, merged = list(scratch.glob("*.profraw")), scratch / "merged"
    made = bool(raw) and output(profdata, "merge", "-sparse", "-j", "1", *raw, "-o", merged)[0]
    for each in raw:
        each.unlink()
    flags = ["-skip-functions", "-skip-expansions", "-num-threads=1", f"-instr-profile={merged}"]
    programs = [each for each in Path(binary).parent.parent.glob("*") if each.is_file() and not each.suffix]
    objects = [f"-object={each}" for each in programs] if len(raw) > 1 else []
    read, text = output(cov, "export", *flags, binary, *objects) if made else (False, "")
    return {
        (Path(file["filename"]).relative_to(ROOT).as_posix(), line, column - 1): count > 0
        for file in (json.loads(text)["data"][0]["files"] if read else [])
        if Path(file["filename"]).is_relative_to(ROOT)
        for line, column, count, counted, begins, *_ in file["segments"]
        if counted and begins
    }


def rust(binary: str, arguments: list[str], scratch: Path) -> int:
    env = os.environ | {"LLVM_PROFILE_FILE": str(scratch / "%p.profraw")}
    listable = OPTIONS["each_test"] and Path(binary).parent.name == "deps"  # a doctest is a program of its own
    names = re.findall(r"(?m)^(.+): test$", output(binary, *arguments, "--list")[1]) if listable else []
    if not names:
        code = subprocess.call([binary, *arguments], env=env)
        report(f"{Path(binary).name} {os.getpid()}", not code, rust_points(binary, scratch), whole=True)
        return code
    kept = [each for each in arguments if each in ("--ignored", "--include-ignored")]
    for name in in_time(names):
        passed, _ = output(binary, *kept, "--exact", name, env=env)
        report(name, passed, rust_points(binary, scratch))
    return 0  # so that Cargo goes on to the other binaries


def main(language: str, binary: str, *arguments: str) -> int:
    if language == "go" and not binary.endswith((".test", ".test.exe")):  # `go run`
        return subprocess.call([binary, *arguments])
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        return (go if language == "go" else rust)(binary, list(arguments), Path(scratch))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
