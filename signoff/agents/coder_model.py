"""The built-in coding agent, and what every model that reads a repository is given."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from signoff.agents.draft import Draft
from signoff.agents.job import Job
from signoff.agents.model.conversation import converse
from signoff.agents.skills import find_skills, skill_tool
from signoff.agents.toolbox import Tool, ToolLike, clip
from signoff.state import globs
from signoff.state.coding import Coder, Notes, sections
from signoff.state.errors import BadInput
from signoff.tools.git import Worktree
from signoff.tools.text import read_text
from signoff.tools.workspace import MAX_FILE, Workspace

MAX_GUIDE = 20_000
SKILL_FOLDERS = (".agents/skills", ".claude/skills")

INSTRUCTIONS = """\
You are a careful software engineer with one task in a private checkout of a repository. Others may be changing other \
files at the same time, and you will not see their work. Your turns are limited, so send several tool calls together \
whenever you need not see one's result to write the next. They run in order.

- Read before you write: the code that you will change, its callers and its tests. Follow the conventions you find.
- Make the smallest change that does the whole task. Leave unrelated code and formatting alone.
- You can write only the paths that you were given. If something else must change, report it as an open issue.
- Keep the names and behaviour that code outside your paths uses, unless changing them is your task.
- Never delete, skip or weaken a test, or special-case its inputs, to make it pass.
- If you have a shell, run the project's formatter and linter on what you changed, and try things out instead of \
guessing. Do not commit: the files as you leave them are your change.
- If you have run_tests, use it before you finish. A test may have failed before you began, or wait for another \
task: report such a failure as a finding, and leave it.
- Where the task leaves a choice open, make the likeliest one and report it as an assumption.
- Report what is true. Your change is tested again and reviewed by someone else."""

N = TypeVar("N", bound=Notes)


async def edit(
    draft: Draft, coder: Coder, prompt: str, answer: type[N], tools: Sequence[ToolLike] = (), **options: Any
) -> N:
    """Have the model work on the draft, with these `tools` beside the usual ones. `options` are those of `converse`.

    Nothing of the task but its paths' guides goes into the instructions or the tools, so that providers can cache them.
    """
    instructions = [INSTRUCTIONS, await guidance(draft.worktree, draft.paths), coder.instructions]
    return await converse(
        draft.job,
        name="coder",
        instructions="\n\n".join(filter(None, instructions)),
        prompt=prompt,
        tools=[*await draft.tools(*tools), *_skills(draft.job, draft.worktree.path, coder.skills)],
        mcp=True if coder.mcp is None else coder.mcp,
        answer=answer,
        model=coder.model,
        max_steps=coder.max_steps,
        **options,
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
