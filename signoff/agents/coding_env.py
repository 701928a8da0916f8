"""Where coders work: a scratch repository, the user's test command, and a private environment for each command."""

import json
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from signoff.ledger.home import home
from signoff.state.contract import digest, map_text
from signoff.state.runs import Options
from signoff.state.sandbox import SandboxOptions
from signoff.tools.git import Scratch, Worktree
from signoff.tools.git.command import git
from signoff.tools.ports import port_range
from signoff.tools.publish import write_file
from signoff.tools.sandbox import Sandbox
from signoff.tools.secrets import redact
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import TIMEOUT, Suite, parse, probe


@dataclass(frozen=True)
class CodingEnv:
    scratch: Scratch
    origin: Path
    """The user's checkout."""
    test: str | None = None
    timeout: float = TIMEOUT
    folder: str = ""
    """Where the test command starts, relative to the root."""
    base: str | None = None
    """The commit of the user's own code. Any other is taken to hold an agent's edit."""
    options: SandboxOptions = field(default_factory=SandboxOptions)
    data_folder: Path = field(default_factory=home)
    handed_over: bool = False
    """An earlier stage made the base, so no commit here is the user's own."""
    goes_on: bool = False
    """A wrapper runs its later steps although tests failed."""

    def sandbox(self, worktree: Worktree, *, disposable: bool = False) -> Sandbox:
        """For code that an agent wrote or changed, and for any command that a model chose."""
        return Sandbox(worktree, self.origin, self.data_folder, self.options, disposable)

    async def run_tests(
        self, commit: str, *, only: Sequence[str] = (), thorough: bool = False, users_own: bool = False
    ) -> SuiteRun:
        """Confined, unless the commit is the base or `users_own`. Raises SandboxRefused if that is why they fail."""
        confined = not users_own and commit != self.base
        run, sandbox = await self._run(commit, only, thorough, confined)
        if sandbox and not run.passed and not self.options.no_sandbox:
            await replace(self, goes_on=self.goes_on and thorough)._blame_the_sandbox(sandbox, only, thorough)
        return run

    async def unchanged(self, *, confined: bool, only: Sequence[str] = (), thorough: bool = False) -> SuiteRun:
        """The tests on the base. The result is kept, for every task that asks."""
        assert self.base
        how = [[*only], thorough, self.goes_on, confined and self.options.sandbox_notes()]
        key = digest([self.base, self.test, self.folder, *how])
        if not (file := self.scratch.folder / f"base-run-{key[:16]}").exists():
            run, _ = await self._run(self.base, only, thorough, confined)
            await write_file(file, json.dumps(map_text(run.model_dump(), redact)).encode())
        return SuiteRun.model_validate_json(file.read_bytes())

    async def _blame_the_sandbox(self, sandbox: Sandbox, only: Sequence[str], thorough: bool) -> None:
        if self.handed_over:  # nothing may run outside, to compare with
            return
        if not self.base or (inside := await self.unchanged(confined=True, only=only, thorough=thorough)).passed:
            return
        outside = await self.unchanged(confined=False, only=only, thorough=thorough)
        if _is_worse(inside, outside):
            again, _ = await self._run(self.base, only, thorough, confined=True)  # or it may be a flake
            if _is_worse(again, outside):
                raise sandbox.refused("the test command passes", "\n".join([again.explain(), again.output]))

    @asynccontextmanager
    async def suite(self, commit: str, *, confined: bool) -> AsyncIterator[Suite]:
        """The tests, in a worktree of their own, so that nothing they write gets into a change."""
        assert self.test
        async with self.scratch.worktree(commit, "tests") as copy:
            if (start := copy.path / self.folder).resolve().is_relative_to(copy.path.resolve()):
                start.mkdir(parents=True, exist_ok=True)  # a change may have moved it
            sandbox = self.sandbox(copy, disposable=True) if confined or self.handed_over else None
            goes_on = self.goes_on or "|" in self.test  # a pipe drops the exit code, which a hooked runner then notes
            with private_environment(copy) as env:
                yield Suite(self.test, copy.path, self.origin, self.folder, env, sandbox, goes_on)

    async def _run(
        self, commit: str, only: Sequence[str], thorough: bool, confined: bool
    ) -> tuple[SuiteRun, Sandbox | None]:
        async with self.suite(commit, confined=confined) as suite:
            options = {"only": list(only), "thorough": thorough, "partial": bool(only)}
            run, _ = await probe(suite, None, options, self.timeout)
        return run, suite.sandbox


def _is_worse(run: SuiteRun, other: SuiteRun) -> bool:
    """It fails where the other passed: as a whole, in a test or a later step, or by naming no test at all."""
    failed, before = ({each.id for each in one.failures} for one in (run, other))
    in_a_step = run.stopped_short and not other.stopped_short
    return not run.passed and (other.passed or in_a_step or bool(failed - before) or bool(before and not failed))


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


def may_choose_commands(options: Options) -> bool:
    """Confined code still reads more than a server's roots, so a remote caller's model needs the right to execute."""
    return options.granted is None or "execute" in options.granted["rights"]
