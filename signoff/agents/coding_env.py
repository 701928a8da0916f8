"""Where coders work: a scratch repository, the user's test command, and a private environment for each command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from signoff.tools.git import Scratch, Worktree
from signoff.tools.git.command import git
from signoff.tools.ports import port_range
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import TIMEOUT, parse, run_tests


@dataclass(frozen=True)
class CodingEnv:
    scratch: Scratch
    origin: Path
    """The user's checkout."""
    test: str | None = None
    timeout: float = TIMEOUT
    folder: str = ""
    """Where the test command starts, relative to the root."""

    async def run_tests(self, commit: str, *, only: Sequence[str] = (), thorough: bool = False) -> SuiteRun:
        """In a worktree of their own, so that nothing they write gets into a change."""
        assert self.test
        async with self.scratch.worktree(commit, "tests") as copy:
            (copy.path / self.folder).mkdir(parents=True, exist_ok=True)  # a change may have moved it
            with private_environment(copy) as env:
                return await run_tests(
                    self.test,
                    copy.path,
                    self.origin,
                    folder=self.folder,
                    env=env,
                    only=only,
                    thorough=thorough,
                    timeout=self.timeout,
                )


async def starting_folder(test: str, repo: Path, here: Path) -> str:
    """A command that was given in a subfolder starts there, as in a shell, unless its paths fit only the root."""
    if repo not in here.parents or not here.is_dir() or not await git(here, "ls-files"):
        return ""
    paths = [word.partition("::")[0] for word in parse(test)]

    def found_in(folder: Path) -> int:
        return sum(os.path.lexists(folder / path) for path in paths)

    return here.relative_to(repo).as_posix() if found_in(here) >= found_in(repo) else ""


@contextmanager
def private_environment(worktree: Worktree) -> Iterator[dict[str, str]]:
    """Variables that give a command a temporary folder and ports of its own."""
    with port_range() as ports:
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(worktree.tmp))
        yield temporary | {"SIGNOFF_PORT": str(ports[0]), "SIGNOFF_PORTS": f"{ports[0]}-{ports[-1]}"}
