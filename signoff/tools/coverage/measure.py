"""One run of a test command under each language's own coverage, switched on by variables that wrappers pass along.

Python is traced, Node reports V8's block coverage, Go builds with `-cover` and Rust with `-Cinstrument-coverage`.
Each process writes lines of JSON to a file of its own:

- `points`: places in the code, as [file, line, column], under a `key`;
- `ran`: a test's `id` and `status` and, for each key, a hexadecimal number with a bit for each point that it ran;
- `started`: the project's files with these `suffixes` are seen to load, so one with no points never did;
- `interrupted`: another tool took Python's tracing over.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from signoff.tools import process
from signoff.tools.concurrency import in_thread
from signoff.tools.testing.run import Suite, probe

PROBES = Path(__file__).with_name("probes")
NO_LLVM = "Rust's coverage needs the LLVM tools of your compiler: rustup component add llvm-tools"

Point = tuple[str, int, int | None]
"""A file, a line and, where the language's tool gives one, a column."""


class Record(BaseModel):
    event: Literal["points", "ran", "started", "interrupted"]
    key: str = ""
    points: list[Point] = []
    suffixes: list[str] = []
    id: str = ""
    status: Literal["passed", "failed", "outside"] = "outside"
    """`outside` is what ran between tests, such as imports and shared set-up."""
    ran: dict[str, Annotated[int, BeforeValidator(lambda digits: int(str(digits), 16))]] = {}
    process: str = ""
    assertion: bool = False
    """It covers a part of the test: from one assertion to the next."""
    whole: bool = False
    """It covers a process whose runner named no tests."""


@dataclass
class Coverage:
    points: dict[str, list[Point]] = field(default_factory=dict)
    steps: list[Record] = field(default_factory=list)
    """Those of one process are in order."""
    watched: set[str] = field(default_factory=set)
    interrupted: bool = False
    finished: bool = False
    """The command ended in time."""
    notes: list[str] = field(default_factory=list)

    def points_of(self, key: str, bits: int) -> Iterator[Point]:
        return (point for point, bit in zip(self.points.get(key, ()), f"{bits:b}"[::-1], strict=False) if bit == "1")


async def measure(
    suite: Suite, timeout: float, *, files: Collection[str] = (), failing: Sequence[str] | None = None
) -> Coverage:
    """What runs of these `files` or, given the tests that are `failing`, what each test runs.

    Go and Rust need a process for each test. Those start with the failing tests, and stop at half the time.
    """
    root, sandbox, each_test = suite.copy.resolve(), suite.sandbox, failing is not None
    with tempfile.TemporaryDirectory(
        prefix="signoff-coverage-", dir=sandbox.worktree.tmp if sandbox else None, ignore_cleanup_errors=True
    ) as name:
        folder, coverage = Path(name), Coverage()
        shutil.copytree(PROBES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        if not each_test and not any(file.endswith(".py") for file in files):
            (folder / "signoff_lines.py").unlink()
        manifests = await in_thread(_manifests, root)
        modules = _go_modules(root, manifests)
        env = {"SIGNOFF_COVERAGE": name} | await _node(suite, folder, manifests)
        env |= _go(suite, folder, modules) if modules else {}
        llvm: list[str] = []
        if any(each.name == "Cargo.toml" for each in manifests) and os.name == "posix":
            target, llvm = await _rust_tools(suite.origin)
            env |= _rust(folder, target) if llvm else {}
            coverage.notes += [NO_LLVM] if target and not llvm else []
        options: dict[str, Any] = {"root": str(root), "files": list(files), "each_test": each_test, "llvm": llvm}
        options |= {"failing": failing or [], "deadline": time.time() + timeout / 2, "go_modules": modules}
        (folder / "options.json").write_text(dumps(options))
        run, _ = await probe(replace(suite, env={**suite.env, **env}), None, {}, timeout)
        coverage.finished = run.code is not None
        await in_thread(_read, folder, coverage)
    return coverage


def _added(suite: Suite, name: str, value: str) -> dict[str, str]:
    return {name: f"{suite.env.get(name) or os.environ.get(name, '')} {value}".strip()}


def _manifests(root: Path) -> list[Path]:
    found = []
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in ("node_modules", "vendor", "target") and name[0] != "."]
        found += [Path(folder, name) for name in files if name in ("go.mod", "Cargo.toml", "package.json")]
    return found


def _go_modules(root: Path, manifests: list[Path]) -> dict[str, str]:
    """Each module's folder, as the start of a path from the root."""
    found = {}
    for file in (each for each in manifests if each.name == "go.mod" and each.is_file()):
        if module := re.search(r'(?m)^module\s+"?([^\s"]+)', file.read_text("utf-8-sig", "replace")):
            found[module[1]] = file.relative_to(root).as_posix().removesuffix("go.mod")
    return found


def _runner(folder: Path, language: str) -> list[str]:
    return [os.path.realpath(sys.executable), "-IS", str(folder / "signoff_binaries.py"), language]


async def _node(suite: Suite, folder: Path, manifests: list[Path]) -> dict[str, str]:
    """A package's script may replace NODE_OPTIONS, so a `node` first on PATH puts the probe back."""
    option = f'--require "{(folder / "signoff_coverage.cjs").as_posix()}"'
    env, path = _added(suite, "NODE_OPTIONS", option), suite.env.get("PATH") or os.environ.get("PATH", "")
    if os.name != "posix" or not shutil.which("node") or not any(each.name == "package.json" for each in manifests):
        return env
    program = (await process.run(["node", "-p", "process.execPath"], cwd=suite.origin, timeout=60)).stdout
    add = f'export NODE_OPTIONS="$NODE_OPTIONS "{shlex.quote(option)}'
    restore = f'case "$NODE_OPTIONS" in *signoff_coverage*) ;; *) {add} ;; esac'
    _script(folder / "bin" / "node", f'{restore}\nexec {shlex.quote(os.fsdecode(program.strip()))} "$@"')
    return env | {"PATH": f"{folder / 'bin'}{os.pathsep}{path}"}


def _script(path: Path, text: str) -> str:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def _go(suite: Suite, folder: Path, modules: dict[str, str]) -> dict[str, str]:
    runner = " ".join(f'"{word}"' for word in _runner(folder, "go"))
    packages = ",".join(f"{module}/..." for module in modules)
    return _added(suite, "GOFLAGS", f"-count=1 -cover -coverpkg={packages} '-exec={runner}'")


def _rust(folder: Path, target: str) -> dict[str, str]:
    """Only the workspace's own crates are instrumented, and the user's RUSTFLAGS stand."""
    variable = f"CARGO_TARGET_{re.sub('[-.]', '_', target).upper()}_RUNNER"
    return {
        "RUSTC_WORKSPACE_WRAPPER": _script(folder / "rustc", 'exec "$@" -Cinstrument-coverage'),
        variable: _script(folder / "run", f'exec {shlex.join(_runner(folder, "rust"))} "$@"'),
        "LLVM_PROFILE_FILE": str(folder / "build.profraw"),  # build scripts would leave theirs in the copy
    }


async def _rust_tools(checkout: Path) -> tuple[str, list[str]]:
    """The compiler's target, and llvm-profdata and llvm-cov of its own version of LLVM. Empty where there are none."""

    async def ask(*words: str) -> str:
        return (await process.run(words, cwd=checkout, timeout=60)).stdout.decode(errors="replace").strip()

    about = await ask("rustc", "-vV") if shutil.which("rustc") else ""
    if not (found := re.search(r"(?s)host: (\S+).*LLVM version: (\d+)", about)):
        return "", []
    target, version = found.groups()
    bundled = Path(await ask("rustc", "--print=target-libdir")).parent / "bin"
    for path, suffix in ((bundled, ""), (None, f"-{version}"), (None, "")):
        tools = [tool for name in ("llvm-profdata", "llvm-cov") if (tool := shutil.which(name + suffix, path=path))]
        if len(tools) == 2 and f"version {version}." in await ask(tools[1], "--version"):
            return target, tools
    return target, []


def _read(folder: Path, coverage: Coverage) -> None:
    for record in _records(folder):
        if record.event == "points" and not any(_leaves_the_root(file) for file in {each[0] for each in record.points}):
            coverage.points[record.key] = record.points
        elif record.event == "ran":
            coverage.steps.append(record)
        coverage.watched |= set(record.suffixes)
        coverage.interrupted |= record.event == "interrupted"


def _leaves_the_root(file: str) -> bool:
    return Path(file).is_absolute() or ".." in Path(file).parts


def _records(folder: Path) -> Iterator[Record]:
    """The tests could write here, and a kill may have cut a line short."""
    for journal in sorted(folder.glob("*.jsonl")):
        if journal.is_file() and not journal.is_symlink():
            with journal.open("rb") as lines:
                for line in lines:
                    with suppress(ValidationError):
                        yield Record.model_validate_json(line)
