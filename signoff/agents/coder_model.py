"""The built-in coding agent, and what every model that reads a repository is given."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.agents.model.conversation import converse
from signoff.agents.skills import find_skills, skill_tool
from signoff.agents.toolbox import Tool, ToolLike, clip, tool
from signoff.state import globs
from signoff.state.coding import Coder, CodingTask, Notes, sections
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.tools.git import Worktree
from signoff.tools.publish import write_file
from signoff.tools.secrets import redact
from signoff.tools.text import read_text
from signoff.tools.workspace import MAX_FILE, Workspace

MAX_GUIDE = 20_000
SKILL_FOLDERS = (".agents/skills", ".claude/skills")

INSTRUCTIONS = """\
You are a careful software engineer with one task in a private checkout of a repository. Others may be changing other \
files at the same time, and you will not see their work. You have no shell, and your turns are limited: send the \
tool calls that do not depend on each other together.

- Read before you write: the code that you will change, its callers and its tests. Follow the conventions you find.
- Make the smallest change that does the whole task. Leave unrelated code and formatting alone.
- You can write only the paths that you were given. If something else must change, report it as an open issue.
- Keep the names and behaviour that code outside your paths uses, unless changing them is your task.
- Never delete, skip or weaken a test, or special-case its inputs, to make it pass.
- If you have run_tests, use it before you finish. A test may have failed before you began, or wait for another \
task: report such a failure as a finding, and leave it.
- Where the task leaves a choice open, make the likeliest one and report it as an assumption.
- Report what is true. Your change is tested again and reviewed by someone else."""


async def edit(
    job: Job, coding: CodingEnv, worktree: Worktree, coder: Coder, assignment: CodingTask, prompt: str, start: str
) -> Notes:
    """Have the model change the worktree, which holds the commit `start`."""
    journal = _Journal(job.folder / f"{digest(job.thread('coder'))[:12]}.json", coding, worktree, start)
    await journal.restore()
    files = Workspace(worktree.path, assignment.paths)
    writers: list[ToolLike] = [files.edit_file, files.write_file, files.move_file, files.delete_file]
    instructions = [INSTRUCTIONS, coder.instructions, await guidance(worktree, assignment.paths)]
    return await converse(
        job,
        name="coder",
        instructions="\n\n".join(filter(None, instructions)),
        prompt=prompt,
        tools=[
            *readers(files),
            *(journal.recording(tool(each, permission="write")) for each in writers),
            *([journal.run_tests] if coding.test else []),
            *_skills(job, worktree.path, coder.skills),
        ],
        mcp=True if coder.mcp is None else coder.mcp,
        answer=Notes,
        model=coder.model,
        max_steps=coder.max_steps,
    )


def readers(files: Workspace) -> list[ToolLike]:
    return [files.list_files, files.read_file, files.search]


async def guidance(worktree: Worktree, paths: Sequence[str] = ("**",)) -> str:
    """The repository's AGENTS.md, and those of the folders that these paths reach into."""
    root, guides = worktree.path.resolve(), {}
    for name in sorted(await worktree.files(), key=len):
        folder, _, base = name.rpartition("/")
        if base.lower() == "agents.md" and any(globs.overlap(globs.escape(folder), path) for path in paths):
            with suppress(BadInput):  # a broken link, say
                if (root / name).resolve().is_relative_to(root):
                    guides[f"The repository's {name}"] = read_text(root / name, MAX_FILE)
    return clip(sections(guides), MAX_GUIDE)


def _skills(job: Job, root: Path, named: Sequence[str]) -> Iterator[Tool]:
    skills = find_skills(map(Path, named))
    for file in sorted(file for folder in SKILL_FOLDERS for file in (root / folder).glob("*/SKILL.md")):
        try:
            if file.resolve().is_relative_to(root.resolve()):
                skills = find_skills([file]) | skills
        except BadInput as error:
            job.log("note", text=f"A skill of the repository was left out. {error}")
    if skills:
        yield skill_tool(skills)


class _Journal:
    """A conversation resumes after a crash without repeating its edits, so each is committed as it is made."""

    def __init__(self, file: Path, coding: CodingEnv, worktree: Worktree, start: str) -> None:
        self.file, self.coding, self.worktree, self.commit = file, coding, worktree, start
        self.replies: dict[str, str] = {}
        self.lock = asyncio.Lock()

    async def restore(self) -> None:
        if self.file.exists():
            saved = json.loads(self.file.read_bytes())
            self.commit, self.replies = saved["commit"], saved["replies"]
            await self.worktree.checkout(self.commit)

    async def run_tests(self, only: Sequence[str] = ()) -> str:
        """Run the project's tests on your work so far, and see the first failures. Under pytest, `only` picks tests
        by their full ids, such as tests/test_a.py::test_b."""
        async with self.lock:  # after the edits of the same turn
            commit = self.commit
        return redact((await self.coding.run_tests(commit, only=only)).explain())

    def recording(self, writer: Tool) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> str:
            async with self.lock:
                if key not in self.replies:
                    await self._record(key, await writer.run(arguments, key))
                return self.replies[key]

        return replace(writer, run=run)

    async def _record(self, key: str, reply: str) -> None:
        self.commit = await self.coding.scratch.commit(await self.worktree.snapshot(), self.commit, "Draft")
        if ignored := await self.worktree.ignored():
            reply += f" Git ignores {', '.join(ignored)}, so that is no part of your change, and tests do not see it."
        self.replies[key] = reply
        await write_file(self.file, json.dumps({"commit": self.commit, "replies": self.replies}).encode())
