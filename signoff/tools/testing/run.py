"""Run the user's test command, in the user's environment, so that a copy of the repository is the code under test."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput
from signoff.tools import process
from signoff.tools.files import delete
from signoff.tools.git.command import UNSET
from signoff.tools.sandbox import Sandbox
from signoff.tools.testing import reporters, steps
from signoff.tools.testing.furnish import furnish
from signoff.tools.testing.outcomes import SuiteRun, gather, new_reports, read_journal, read_stack
from signoff.tools.testing.wrappers import HOOKS, past_wrappers

TIMEOUT = 600.0
OUTPUT_KEPT = 60_000
UNTESTABLE = 125
"""The exit code by which a command tells a bisect that it cannot judge a commit."""
_OUTCOMES = HOOKS / "signoff_outcomes.py"
_GO_ON = HOOKS / "signoff_go_on.py"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class Suite:
    """A test command, to be run in `copy`, a work tree made from the checkout `origin`."""

    command: str | Sequence[str]
    copy: Path
    origin: Path
    folder: str = ""
    """Where it starts, from the root."""
    env: Mapping[str, str] = field(default_factory=dict)
    sandbox: Sandbox | None = None
    """Needed whenever the copy holds code that an agent wrote or changed."""
    goes_on: bool = False
    """Have a wrapper run its later steps although a runner's tests failed."""


async def run_tests(
    command: str | Sequence[str],
    copy: Path,
    origin: Path,
    *,
    folder: str = "",
    env: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
    thorough: bool = False,
    timeout: float = TIMEOUT,
    sandbox: Sandbox | None = None,
) -> SuiteRun:
    """Under pytest, `only` selects tests by id, and `thorough` goes on past failures."""
    suite = Suite(command, copy, origin, folder, env or {}, sandbox)
    run, _ = await probe(suite, None, {"only": list(only), "thorough": thorough, "partial": bool(only)}, timeout)
    return run


async def probe(
    suite: Suite, plugin: Path | None, options: Mapping[str, Any], timeout: float
) -> tuple[SuiteRun, list[dict[str, Any]]]:
    """A test run with one more pytest plugin, which reads `options`; and the events that it recorded."""
    copy, origin = suite.copy.resolve(), suite.origin.resolve()
    start = copy / suite.folder
    if not start.is_dir():
        return SuiteRun(
            code=UNTESTABLE, seconds=0, output=f"There is no folder {suite.folder} to run the tests in."
        ), []
    assigned, words = _assignments([_moved(word, origin, copy) for word in parse(suite.command)])
    if not _is_bare(words[0]):
        words[0] = _program(words[0], start, origin / suite.folder)
    sandbox = suite.sandbox
    await furnish(copy, origin, sandbox.without_secrets if sandbox else None)
    with tempfile.TemporaryDirectory(
        prefix="signoff-tests-", dir=sandbox.worktree.tmp if sandbox else None, ignore_cleanup_errors=True
    ) as exchange:
        started = time.time()
        settings = {"only": [], "thorough": True, "partial": True, "ends": started + timeout, **options}
        Path(exchange, "options.json").write_text(json.dumps(settings), encoding="ascii")
        env = {**UNSET, **suite.env, **assigned, "PWD": str(start), "SIGNOFF_TEST_START": str(start)}
        codes = Path(exchange, "codes.txt")
        env[steps.GO_ON] = str(codes) if suite.goes_on else None
        plugins = [_OUTCOMES, *([plugin] if plugin else []), *([_GO_ON] if suite.goes_on else [])]
        env |= _hooked(env.get("PYTHONPATH", os.environ.get("PYTHONPATH")), plugins, copy, origin, exchange)
        env |= await reporters.variables(env, words, origin, Path(exchange, "bin"))
        since = Path(exchange, "options.json").stat().st_mtime  # by the file system's clock
        with past_wrappers(words, start, copy, env["PYTHONPATH"]) as passed:
            done = await (sandbox.run if sandbox else process.run)(words, cwd=start, env=env | passed, timeout=timeout)
        for entry in Path(exchange).glob("*.*"):
            if entry.is_symlink() or not entry.is_file():  # not what the plugins write, so not to be read
                delete(entry)
        events = read_journal(Path(exchange, "journal.jsonl"))
        from_node = read_journal(Path(exchange, "node.jsonl"))
        stale = [str(each.get("file")) for each in read_journal(Path(exchange, "stale.jsonl"))]
        stack = read_stack(Path(exchange, "stack.txt"), copy)
        withheld = steps.withheld_codes(codes)
    text = _COLOUR.sub("", done.tail(process.OUTPUT_LIMIT)).replace(f"{copy}{os.sep}", "").replace("\r\n", "\n")
    run = SuiteRun(code=done.code, seconds=done.seconds, output=text, pytest=bool(events), stale=sorted({*stale}))
    run = gather(run, [*events, *from_node], stack, new_reports(copy, since), len(withheld))
    if withheld:
        run.went_on, run.stopped_short = True, done.code != 0
        run.code = withheld[0] if done.code == 0 else done.code
    elif done.code and run.failures:
        run.stopped_short = steps.may_have_stopped(words, start, text)
    run.output, run.complete = text[-OUTPUT_KEPT:], run.complete and not done.overflowed
    return run, events


def _hooked(path: str | None, plugins: Sequence[Path], copy: Path, origin: Path, exchange: str) -> dict[str, str]:
    """The variables that make the user's Python load hooks/sitecustomize.py, and its pytest the plugins."""
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(HOOKS), path])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPYCACHEPREFIX": "",
        "SIGNOFF_TEST_ORIGIN": str(origin),
        "SIGNOFF_TEST_COPY": str(copy),
        "SIGNOFF_TEST_FOLDER": exchange,
        "SIGNOFF_TEST_PLUGINS": os.pathsep.join(map(str, plugins)),
    }


def parse(command: str | Sequence[str]) -> list[str]:
    """The words of a test command, refused if it needs a shell."""
    words = process.split(command)
    if operators := sorted({"&&", "||", "|", ";", ">", "2>&1"} & set(words)):
        raise BadInput(f"The test command uses '{operators[0]}', but no shell runs it. Wrap it: sh -c '...'")
    return words


def check_command(command: str, origin: Path, folder: str = "") -> None:
    """Refuse a test command that could not start."""
    assigned, (program, *_) = _assignments(parse(command))
    if _is_bare(program):
        found, where = shutil.which(program, path=assigned.get("PATH")), "on PATH"
    else:
        found, where = (
            shutil.which(origin / folder / program),
            f"named from {origin / folder}, where the command starts",
        )
    if not found:
        raise BadInput(f"Cannot run '{program}'. Check that it is installed, executable and {where}.")


def _assignments(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The leading NAME=VALUE words, with or without `env` before them, and the rest."""
    assigned = {}
    if words[0] == "env" and len(words) > 2 and not words[1].startswith("-"):
        words = words[1:]
    while len(words) > 1 and (match := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        assigned[match[1]] = match[2]
        words = words[1:]
    return assigned, words


def _moved(word: str, origin: Path, copy: Path) -> str:
    """The word with its paths into the checkout turned into paths into the copy, where those exist."""

    def move(match: re.Match[str]) -> str:
        twin = f"{copy}{match['rest'] or ''}"
        return twin if Path(twin).exists() and not match[0].startswith(str(copy)) else match[0]

    in_a_path = r"""[^\s:;'"]"""
    return re.sub(rf"{re.escape(str(origin))}(?P<rest>[/\\]{in_a_path}*)?(?!{in_a_path})", move, word)


def _is_bare(program: str) -> bool:
    return Path(program).name == program


def _program(path: str, start: Path, original_start: Path) -> str:
    """The copy's own script, else the checkout's, such as .venv/bin/pytest."""
    return str(start / path if (start / path).exists() else original_start / path)
