"""`write_code`: one change, made in a worktree of its own by a command, a named agent or the built-in one."""

from collections.abc import Sequence

from signoff.agents import coder_command
from signoff.agents.acp.launch import is_agent
from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.state import globs
from signoff.state.coding import Coder, CodingTask, Notes, Work
from signoff.state.contract import digest
from signoff.tools.git import Worktree
from signoff.tools.secrets import redact

MAX_NOTE = 2_000
MAX_IGNORED = 50


async def write_code(
    job: Job, coding: CodingEnv, coder: Coder, assignment: CodingTask, start: str, draft: str | None = None
) -> Work:
    """The change as one commit on `start`. A model goes on from `draft`, a commit on `start` with its earlier work."""
    if coder.command and not is_agent(coder.command):
        async with coding.scratch.worktree(start, assignment.id) as worktree:
            notes, output = await coder_command.edit(job, coding, worktree, coder, assignment)
            work = await _as_work(coding, await worktree.snapshot(), start, notes, assignment.id)
            ignored = await _ignored(worktree, [path for path in assignment.paths if path not in work.files])
        return work.model_copy(update={"ignored": ignored, "output": output})

    from signoff.agents.draft import open_draft  # a run with no model or agent does not pay for these imports

    prompt = assignment.prompt(job.answers, has_draft=draft not in (None, start))
    async with open_draft(job, coding, assignment.paths, start, draft, same_folder=bool(coder.command)) as opened:
        if coder.command:
            from signoff.agents.acp import worker

            notes, output = await worker.edit(opened, coder, prompt)
        else:
            from signoff.agents import coder_model

            notes, output = await coder_model.edit(opened, coder, prompt, Notes), None
    work = await _as_work(coding, opened.journal.commit, start, notes, assignment.id)
    return work.model_copy(update={"ignored": opened.journal.ignored[:MAX_IGNORED], "output": output})


async def _as_work(coding: CodingEnv, content: str, start: str, notes: Notes, subject: str) -> Work:
    """`content`, a tree or a commit, as one commit on `start`."""
    commit = await coding.scratch.commit(content, start, subject)
    edits = await coding.scratch.edits(start, commit)
    return Work(commit=commit, files=list(edits), digest=digest(ascii(edits)), notes=_safe(notes))


async def _ignored(worktree: Worktree, paths: Sequence[str]) -> list[str]:
    found = await worktree.ignored() if paths else []
    within = [name for name in found if any(globs.overlap(path, globs.escape(name)) for path in paths)]
    return within[:MAX_IGNORED]


def _safe(notes: Notes) -> Notes:
    """Without secrets, and of a bounded length."""

    def cleaned(text: str) -> str:
        return redact(text)[:MAX_NOTE]

    lists = {name: [*map(cleaned, texts)] for name, texts in notes if isinstance(texts, list)}
    return notes.model_copy(update={"summary": cleaned(notes.summary), **lists})
