"""`Sandbox.run`: one command, confined to one worktree."""

import marshal
import os
import re
import stat
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.sandbox import NoSandbox, SandboxOptions
from signoff.tools import process
from signoff.tools.files import delete
from signoff.tools.git.command import UNSET
from signoff.tools.git.worktree import Worktree
from signoff.tools.sandbox import mounts, variables

Plan = dict[str, object]
"""What launcher.py reads."""

_LAUNCHER = Path(__file__).with_name("launcher.py")
_LAUNCH = "import sys; sys.path.append(sys.argv[1]); import launcher; launcher.main(sys.argv[2])"
"""Imported, because a script would be compiled anew each time."""
_NO_NETWORK = re.compile(
    r"(?i)network is unreachable|name resolution|connection refused|could not resolve|dial tcp|offline|getaddrinfo"
    r"|network (connectivity is|was) disabled|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|ENOTCACHED|ConnectionError"
)
_READ_ONLY = re.compile(r"(?im)^.*(?:read-only file system|EROFS).*$")
_NOT_THERE = re.compile(r"(?im)^.*(?:no such file|ENOENT|permission denied|nonexistent).*$")
_PATH = re.compile(r"""(?<=['"‘])/[^'"’\n]+|(?<![\w.'"‘])/[^\s:'"]+""")


class SandboxRefused(BadInput):
    """The user's own code needs something that the sandbox withholds, so a failure there is no task's fault."""


@dataclass(frozen=True)
class Sandbox:
    worktree: Worktree
    checkout: Path
    """The user's. Inside, its path leads to the worktree's files."""
    data_folder: Path
    options: SandboxOptions
    disposable: bool = False
    """The worktree is removed after the command, with no further git command run in it."""

    async def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str | None] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
        limit: int = process.OUTPUT_LIMIT,
    ) -> process.Finished:
        """As `process.run`, starting in the worktree. Only what it writes there or in `worktree.tmp` is kept."""
        words, cwd = process.split(command), cwd or self.worktree.path
        own = {
            **UNSET,
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.worktree.tmp)),
            "PWD": str(cwd),
            **(env or {}),
        }
        if self.options.no_sandbox:
            return await process.run(words, cwd=cwd, env=own, stdin=stdin, timeout=timeout, limit=limit)
        _require_linux()
        known: dict[Path, int] | None = None

        async def plan() -> Plan:
            nonlocal known
            given = {name: value for name, value in (self._inherited() | own).items() if value is not None}
            checkout, writable = self.checkout.resolve(), self.options.allow_write
            layout = await mounts.plan(self.worktree, checkout, [self.data_folder], writable, words, given)
            known = None if self.disposable else _nested_repositories(self.worktree.path)
            return {
                "mounts": [*layout, *(("read", str(git.resolve()), []) for git in known or () if not git.is_symlink())],
                "checkout": str(checkout),
                "worktree": str(self.worktree.path.resolve()),
                "network": self.options.allow_network,
                "cwd": str(cwd),
                "words": words,
                "env": given,
            }

        try:
            return await _launch(plan, stdin, timeout, limit)
        finally:
            if known is not None:
                for path, _ in _nested_repositories(self.worktree.path).items() - known.items():
                    path.parent.chmod(path.parent.stat().st_mode | stat.S_IRWXU)
                    delete(path)

    def without_secrets(self, file: Path) -> bytes | None:
        """What to give the worktree in place of a file that git ignores. None: the file itself."""
        return None if self.options.no_sandbox else variables.without_secrets(file, self.options.pass_env)

    def refusals(self, output: str) -> list[str]:
        """What a failed command's output shows that it was refused, each with the flag that grants it."""
        found = []
        if folders := self._outside(_READ_ONLY, output):
            found += [f"writing in {folder} (--allow-write {folder})" for folder in folders[:3]]
        elif _READ_ONLY.search(output):
            found.append("writing outside the worktree (--allow-write DIR)")
        missed = [each for each in self._outside(_NOT_THERE, output) if each not in folders]
        hidden = [each for each in missed if Path(each).is_relative_to(self.checkout) or "/." in each]
        found += [f"reading {folder} (--allow-write {folder})" for folder in hidden[:3]]
        if not self.options.allow_network and _NO_NETWORK.search(output):
            found.append("the network, which includes this machine's own servers (--allow-network)")
        names = [name for name in self.withheld() if len(name) > 2 and re.search(rf"\b{re.escape(name)}\b", output)]
        return found + [f"the variable {name} (--pass-env {name})" for name in names[:5]]

    def refused(self, what: str, output: str) -> SandboxRefused:
        """The error for a command that passes on unchanged code outside, and printed this when it failed inside."""
        if refusals := self.refusals(output):
            cause = f"It was refused {'; '.join(refusals)}."
        else:
            cause = (
                "It may need to write elsewhere (--allow-write DIR), the network (--allow-network), "
                f"or one of these variables (--pass-env NAME): {listed(self.withheld(), 12)}."
            )
        return SandboxRefused(
            f"On unchanged code, {what} outside the sandbox but not inside, so no task is at fault. {cause} "
            "Give the flag to `signoff revise`, or --no-sandbox to run the code with your own rights."
        )

    def withheld(self) -> list[str]:
        return variables.withheld(self._inherited(), self.checkout)

    def _inherited(self) -> dict[str, str]:
        return variables.inherited(self.options.pass_env, self.options.allow_network)

    def _outside(self, lines: re.Pattern[str], output: str) -> list[str]:
        """The nearest existing folder of each path that such lines name, other than the worktree's own."""
        paths = (Path(path) for line in lines.findall(output) for path in _PATH.findall(line)[-1:])
        outside = (path for path in paths if not path.is_relative_to(self.data_folder))
        nearest = (next(filter(os.path.isdir, [path, *path.parents])) for path in outside)
        return list(dict.fromkeys(map(str, nearest)))


async def require(options: SandboxOptions) -> None:
    """Raise NoSandbox now, before any work is paid for, if code would have to be confined and cannot be."""

    async def nothing() -> Plan:
        places = {"checkout": "/dev/shm", "worktree": "/dev/shm", "cwd": "/"}
        return {**places, "mounts": [], "network": options.allow_network, "words": ["/bin/sh", "-c", ":"], "env": {}}

    if not options.no_sandbox:
        _require_linux()
        await _launch(nothing)


def _require_linux() -> None:
    if sys.platform != "linux":
        raise NoSandbox("it needs Linux")


async def _launch(
    plan: Callable[[], Awaitable[Plan]],
    stdin: bytes = b"",
    timeout: float | None = None,
    limit: int = process.OUTPUT_LIMIT,
) -> process.Finished:
    """The plan is made while the launcher starts. It goes through a pipe, since a passed variable may be a secret."""

    async def piped() -> bytes:
        data = marshal.dumps(await plan())
        return len(data).to_bytes(8, "big") + data + stdin

    with tempfile.NamedTemporaryFile(prefix="signoff-sandbox-") as report:
        launcher = [sys.executable, "-I", "-S", "-c", _LAUNCH, str(_LAUNCHER.parent), report.name]
        done = await process.run(launcher, cwd="/", stdin=piped, timeout=timeout, limit=limit)
        step, _, error = report.read().decode(errors="replace").partition(" ")
    if step == "confine":
        raise NoSandbox(f"it needs Linux 5.12 with user namespaces allowed ({error})")
    if step == "start":
        raise BadInput(f"Cannot run the command in the sandbox: {error}. Check that it is installed and on PATH.")
    return done


def _nested_repositories(root: Path) -> dict[Path, int]:
    """Each `.git` below the root, with its inode. Git obeys the settings in one, and settings can name programs."""
    found = {}
    folders = [str(root)]
    while folders:
        if not os.access(folder := folders.pop(), os.R_OK | os.X_OK):
            Path(folder).chmod(stat.S_IRWXU)  # or it could hide one
        for entry in list(os.scandir(folder)):
            if entry.name == ".git":
                found[Path(entry.path)] = entry.inode()
            elif entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    found.pop(root / ".git", None)
    return found
