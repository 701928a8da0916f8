"""An agent's work in progress, and the one set of tools that changes it. A tool's docstring is what a model reads."""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from signoff.agents.coding_env import CodingEnv, may_choose_commands, private_environment
from signoff.agents.job import Job
from signoff.agents.toolbox import Tool, ToolLike, tool
from signoff.state import globs
from signoff.state.contract import Contract, digest
from signoff.state.display import listed
from signoff.state.sandbox import NoSandbox
from signoff.tools import sandbox
from signoff.tools.git import Worktree
from signoff.tools.git.command import fields, line
from signoff.tools.publish import write_file
from signoff.tools.secrets import redact
from signoff.tools.testing.furnish import furnish
from signoff.tools.workspace import Workspace

HEAD, TAIL = 4_000, 12_000
"""Characters that are kept of a command's output. A failure is usually at its end."""
_PLAIN_OUTPUT = {"NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat", "PYTHONDONTWRITEBYTECODE": "1"}


class Journal(Contract):
    """A conversation resumes after a crash without repeating its calls, so each edit is committed as it is made."""

    commit: str
    replies: dict[str, str] = {}
    """By the key of the call."""
    ignored: list[str] = []
    """What the file tools wrote that git ignores."""
    extra: dict[str, Any] = {}
    """Whatever else the agent must remember along with its edits."""


@dataclass
class Draft:
    job: Job
    coding: CodingEnv
    worktree: Worktree
    paths: Sequence[str]
    """What the agent may write."""
    start: str
    """The commit that the change is made on."""
    opened: str
    """The commit that this attempt began with: `start`, or earlier work on it."""
    journal: Journal
    undone: list[str] = field(default_factory=list)
    """Its writes outside its paths, until it is told of them."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _borrowed: set[str] | None = None

    async def tools(self, *more: ToolLike) -> list[Tool]:
        """Calls run one at a time, so each sees the edits that were sent before it. `more` may change files too."""
        files = Workspace(self.worktree.path, self.paths)
        readers: list[ToolLike] = [files.list_files, files.read_file, files.search]
        writers: list[ToolLike] = [files.edit_file, files.edit_files, files.write_file, files.move_file]
        writers.append(files.delete_file)
        readers += [self.run_tests] if self.coding.test else []
        more = (self.shell, *more) if await self.has_shell() else more
        return [
            *(self._in_turn(tool(each)) for each in readers),
            *(self._recorded(self._minding_ignored(tool(each, permission="write"))) for each in writers),
            *(self._recorded(tool(each, permission="write")) for each in more),
        ]

    async def has_shell(self) -> bool:
        if not may_choose_commands(self.job.options):
            return False
        with suppress(NoSandbox):
            await sandbox.require(self.coding.options)
            return bool(shutil.which("sh"))
        return False

    async def run_tests(self, only: Sequence[str] = ()) -> str:
        """Run the project's test command on your work so far, as it will be judged, and see the first failures.
        Under pytest, `only` picks tests by their full ids, such as tests/test_a.py::test_b."""
        await self.save()
        run = await self.coding.run_tests(self.journal.commit, only=only)
        return "\n".join([redact(run.explain()), *self._take_undone()])

    async def shell(self, command: str, timeout: float = 120) -> str:
        """Run a shell command from the root of your checkout, for at most `timeout` seconds: a formatter, a compiler,
        a script, `git log`, `git diff`. It runs in a sandbox, usually with no network, so use what is installed.
        Changes to files are kept and become part of your change, so put scratch files in $TMPDIR. Nothing else lasts
        to the next call: no `cd`, variable, process or commit. The middle of a long output is left out."""
        await self.save()
        before, box = self.journal.commit, self.coding.sandbox(self.worktree)
        await self.furnish()
        await self.worktree.git("reset", "--quiet", self.start)  # so that `git diff` shows the whole change
        seconds = min(max(timeout, 0.1), self.coding.timeout)
        with private_environment(self.worktree) as env:
            words = [shutil.which("bash") or "sh", "-c", f"exec 2>&1; {command}"]
            done = await box.run(words, env=env | _PLAIN_OUTPUT, timeout=seconds)
        output = redact((done.stdout + done.stderr).decode(errors="replace")).rstrip()
        if (left_out := len(output) - HEAD - TAIL) > 0:
            output = f"{output[:HEAD]}\n[{left_out} characters left out]\n{output[-TAIL:]}"
        notes = [f"Stopped after {seconds:g} s." if done.code is None else f"Exit code {done.code}."]
        if done.code and not self.coding.options.no_sandbox and (refused := box.refusals(output)):
            notes.append(f"The sandbox may have refused {'; '.join(refused)}. Only the person can grant that.")
        await self.save()
        notes += self._take_undone()
        if changed := await self.coding.scratch.changed(before, self.journal.commit):
            notes.append(f"Changed: {listed(changed, 20)}.")
        return f"{output}\n[{' '.join(notes)}]".lstrip("\n")

    def may_write(self, name: str) -> bool:
        return any(globs.matches(path, name) for path in self.paths)

    def _take_undone(self) -> list[str]:
        names, self.undone = self.undone, []
        return [f"You may not write {listed(names, 20)}, so that was undone."] if names else []

    async def save(self) -> None:
        """Commit the files as they are. What changed outside the agent's paths is undone first."""
        scratch, last = self.coding.scratch, self.journal.commit
        changed = await scratch.changed(last, tree := await self.worktree.snapshot())
        borrowed = {name for name in changed if _within(name, self._borrowed or ())}
        outside = [name for name in changed if name not in borrowed and not self.may_write(name)]
        for names, places in ((borrowed, ["--staged"]), (outside, ["--staged", "--worktree"])):
            if names:
                listing = ("--pathspec-from-file=-", "--pathspec-file-nul")
                paths = b"\0".join(map(os.fsencode, names))
                await self.worktree.git("restore", f"--source={last}", *places, *listing, stdin=paths)
                tree = line(await self.worktree.git("write-tree"))
        if len(changed) > len(borrowed) + len(outside):
            self.journal.commit = await scratch.commit(tree, last, "Draft")
        self.undone += outside

    async def furnish(self) -> None:
        """Bring in what commands need of the user's ignored files. They stay out of the change, ignored here or not."""
        if self._borrowed is None:
            untracked = partial(self.worktree.git, "ls-files", "-z", "--others", "--directory")
            before, censor = fields(await untracked()), self.coding.sandbox(self.worktree).without_secrets
            await furnish(self.worktree.path.resolve(), self.coding.origin.resolve(), censor)
            self._borrowed = set(fields(await untracked())).difference(before)

    async def go_back(self, commit: str) -> None:
        """Make the files those of `commit`."""
        await self.save()  # a reset removes only the new files that the index knows
        await self.worktree.checkout(commit)
        self.journal.commit = commit

    async def checkpoint(self) -> None:
        """Keep what was edited by other means than these tools."""
        async with self._turn:
            await self.save()
            await self._remember()

    async def _remember(self) -> None:
        await write_file(_journal_file(self.job), json.dumps(self.journal.plain()).encode())

    def _in_turn(self, reader: Tool) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> Any:
            async with self._turn:
                return await reader.run(arguments, key)

        return replace(reader, run=run)

    def _recorded(self, writer: Tool) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> str:
            if key not in self.journal.replies:
                self.journal.replies[key] = await writer.run(arguments, key)
                await self._remember()
            return self.journal.replies[key]

        return self._in_turn(replace(writer, run=run))

    def _minding_ignored(self, writer: Tool) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> str:
            reply: str = await writer.run(arguments, key)
            await self.save()
            name = Path(arguments.get("to") or arguments.get("path") or ".").as_posix()
            found = await self.worktree.ignored()
            if ignored := [each for each in found if _within(name, [each])]:
                self.journal.ignored = sorted({*self.journal.ignored, *ignored})
                reply += f" Git ignores {name}, so it is no part of your change, and run_tests does not see it."
            return reply

        return replace(writer, run=run)


@asynccontextmanager
async def open_draft(
    job: Job,
    coding: CodingEnv,
    paths: Sequence[str],
    start: str,
    earlier: str | None = None,
    *,
    same_folder: bool = False,
) -> AsyncIterator[Draft]:
    """A checkout as this attempt left it before a crash or a wait, or else of the commit `earlier`, or of `start`.

    Other makers' agents find their sessions by folder, and so need the `same_folder` each time.
    """
    file = _journal_file(job)
    journal = Journal.model_validate(json.loads(file.read_bytes()) if file.exists() else {"commit": earlier or start})
    async with coding.scratch.worktree(journal.commit, job.task.id, file.stem if same_folder else "") as worktree:
        yield Draft(job, coding, worktree, paths, start, earlier or start, journal)


def _within(name: str, places: Iterable[str]) -> bool:
    return any(f"{name}/".startswith(f"{place.rstrip('/')}/") for place in places)


def _journal_file(job: Job) -> Path:
    return job.folder / f"{digest(job.thread('coder'))[:12]}.json"
