"""Running git so that hooks, prompts and a surrounding git command have no say in the result."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from signoff.state.errors import BadInput, SignoffError
from signoff.tools import process

OLDEST = (2, 34)
"""GIT_CONFIG_GLOBAL and `apply --cached --3way` came with 2.32, but at first that refused binary files."""
OUTPUT_LIMIT = 1_000_000_000
NOWHERE = "/dev/null"
"""Git knows this name on Windows too."""

_SETTINGS = (
    f"core.hooksPath={NOWHERE}",
    "core.fsmonitor=",  # before 2.36, `false` was taken for a program to run
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "gc.auto=0",
)

UNSET: dict[str, str | None] = dict.fromkeys(
    [
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    ]
)
"""Inside a git hook these variables point at the user's repository, whatever the current folder."""

_PREDICTABLE: dict[str, str | None] = {
    "GIT_CONFIG": None,
    "GIT_GLOB_PATHSPECS": None,
    "GIT_ICASE_PATHSPECS": None,
    "GIT_LITERAL_PATHSPECS": None,
    "GIT_NOGLOB_PATHSPECS": None,
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}

UNCONFIGURED: dict[str, str | None] = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": None,
    "GIT_CONFIG_GLOBAL": NOWHERE,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": None,
    "GIT_ATTR_SOURCE": None,
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_DIFF_OPTS": None,
    "GIT_LITERAL_PATHSPECS": "1",
}
"""For the scratch repository, where none of the user's settings hold."""


class GitError(SignoffError):
    """Git refused. The message holds its own words."""


async def git(cwd: Path, *args: str, env: Mapping[str, str | None] | None = None, stdin: bytes = b"") -> bytes:
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    variables = {**UNSET, **_PREDICTABLE, **(env or {})}
    done = await process.run(["git", *settings, *args], cwd=cwd, env=variables, stdin=stdin, limit=OUTPUT_LIMIT)
    name = next(word for word in args if not word.startswith("-") and "=" not in word)
    if done.overflowed:
        raise GitError(f"git {name} printed more than {OUTPUT_LIMIT // 10**9} GB. Keep large files out of git.")
    if done.code:
        raise GitError(f"git {name} failed: {done.stderr.decode(errors='replace').strip()[-1000:]}")
    return done.stdout


def peek(cwd: Path, *args: str) -> str:
    """A quick answer from git, for a caller that cannot await. Empty if there is none."""
    env = {name: value for name, value in process.environment().items() if name not in UNSET}
    try:
        return line(subprocess.run(["git", *args], cwd=cwd, env=env, capture_output=True, timeout=10).stdout)
    except (OSError, subprocess.TimeoutExpired):
        return ""


async def check_version(cwd: Path) -> None:
    version = line(await git(cwd, "version")).removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise BadInput(f"This needs git {OLDEST[0]}.{OLDEST[1]} or later, and PATH has {version}. Install a newer git.")


def line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def fields(output: bytes) -> list[str]:
    """The parts of `-z` output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def submodules(index: bytes) -> dict[str, str]:
    """By path, the commit of each submodule in the output of `ls-files --stage -z`."""
    entries = (entry.partition("\t") for entry in fields(index))
    return {path: facts.split()[1] for facts, _, path in entries if facts.startswith("160000 ")}
