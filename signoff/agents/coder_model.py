"""The built-in coding agent, and what every model that reads a repository is given."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.agents.job import Job
from signoff.agents.model.conversation import converse
from signoff.agents.skills import find_skills, skill_tool
from signoff.agents.toolbox import Tool, ToolLike, clip, tool
from signoff.agents.workshop import Workshop
from signoff.state import globs
from signoff.state.coding import Assignment, Coder, Notes
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.tools.git import Scratch, Worktree
from signoff.tools.secrets import redact
from signoff.tools.text import read_text
from signoff.tools.workspace import MAX_FILE, Workspace

MAX_GUIDE = 20_000
SKILL_FOLDERS = (".agents/skills", ".claude/skills")

INSTRUCTIONS = """\
You are a careful software engineer with one task in a private checkout of a repository. Others may be changing other \
files at the same time, and you will not see their work.

- Read before you write: the code that you will change, its callers and its tests. Follow the conventions you find.
- Make the smallest change that does the whole task. Leave unrelated code and formatting alone.
- You can write only the paths that you were given. If something else must change, report it as an open issue.
- Keep the names and behaviour that code outside your paths uses, unless changing them is your task.
- Never delete, skip or weaken a test, or special-case its inputs, to make it pass.
- If you have run_tests, use it before you finish. Report a failure that is not yours to mend, and leave it.
- Report what is true. Your change is tested again and reviewed by someone else."""


async def edit(
    job: Job, shop: Workshop, coder: Coder, assignment: Assignment, prompt: str, start: str
) -> tuple[Notes, str]:
    """The model's report, and the commit that holds its files."""
    journal = _Journal(shop.scratch, job.folder / f"{digest(job.thread('coder'))[:12]}.json", start)
    async with shop.scratch.worktree(journal.commit, assignment.id) as worktree:
        files = Workspace(worktree.path, assignment.paths)
        writers: list[ToolLike] = [files.edit_file, files.write_file, files.move_file, files.delete_file]

        async def run_tests(only: Sequence[str] = ()) -> str:
            """Run the project's tests on your work so far. Under pytest, `only` picks tests by their full ids."""
            return redact((await shop.run_tests(journal.commit, only=only)).explain())

        notes = await converse(
            job,
            name="coder",
            instructions="\n\n".join([INSTRUCTIONS, coder.instructions, await guidance(worktree, assignment.paths)]),
            prompt=prompt,
            tools=[
                *readers(files),
                *(journal.recording(tool(each, permission="write"), worktree) for each in writers),
                *([run_tests] if shop.test else []),
                *_skills(job, worktree.path, coder.skills),
            ],
            mcp=True if coder.mcp is None else coder.mcp,
            answer=Notes,
            model=coder.model,
            max_steps=coder.max_steps,
        )
    return notes, journal.commit


def readers(files: Workspace) -> list[ToolLike]:
    return [files.list_files, files.read_file, files.search]


async def guidance(worktree: Worktree, paths: Sequence[str] = ()) -> str:
    """The repository's AGENTS.md, and those of the folders that these paths reach into."""
    sections = []
    for name in sorted(await worktree.files(), key=len):
        folder, _, base = name.rpartition("/")
        applies = base.lower() == "agents.md" and (
            not folder or any(globs.overlap(globs.escape(folder), path) for path in paths)
        )
        if applies and (file := (worktree.path / name).resolve()).is_relative_to(worktree.path.resolve()):
            sections.append(f"# The repository's {name}\n{read_text(file, MAX_FILE)}")
    return clip("\n\n".join(sections), MAX_GUIDE)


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

    def __init__(self, scratch: Scratch, file: Path, start: str) -> None:
        self.scratch, self.file, self.lock = scratch, file, asyncio.Lock()
        saved = json.loads(file.read_bytes()) if file.exists() else {}
        self.commit: str = saved.get("commit", start)
        self.replies: dict[str, str] = saved.get("replies", {})

    def recording(self, writer: Tool, worktree: Worktree) -> Tool:
        async def run(arguments: dict[str, Any], key: str) -> str:
            async with self.lock:
                if key not in self.replies:
                    reply = await writer.run(arguments, key)
                    self.commit = await self.scratch.commit(await worktree.snapshot(), self.commit, "Draft")
                    self.replies[key] = reply
                    self._save()
                return self.replies[key]

        return replace(writer, run=run)

    def _save(self) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps({"commit": self.commit, "replies": self.replies}), encoding="utf-8")
        draft.replace(self.file)
