"""A model explores a repository and divides a change into tasks."""

from collections.abc import Awaitable, Callable

from signoff.agents.coder_model import guidance, readers
from signoff.agents.job import Job
from signoff.agents.model.conversation import converse
from signoff.agents.toolbox import clip
from signoff.state.coding import CodingPlan
from signoff.tools.git import Scratch
from signoff.tools.workspace import Workspace

MAX_LISTING = 8_000

INSTRUCTIONS = """\
You plan a change to a repository. Each task of your plan goes to a worker who has a private checkout and sees only \
the overall goal, that task, and the results of the tasks that it needs. Their changes are then tested together, and \
each task becomes one commit. A person may read your plan before any work starts.

Explore first: find the code that must change, and every caller, test and document that depends on it. Then:
- Use as few tasks as the work allows. If one worker can do it comfortably, plan one task.
- Give each task all the paths that it must write, new and deleted files included. Any other write is refused. \
A folder covers all that is in it, `*` stays within a name, and `**` spans folders. Workers may read everything.
- Tasks run side by side unless one needs another or their paths might overlap, so keep paths narrow.
- Where tasks share an interface, settle it in one early task that the others need, and spell out its names.
- A task that fails is left out, with those that need it. So let each leave the tests passing, where the work allows.
- Write each goal so that it stands alone: what to change, where, what must keep working, and how to tell it is done. \
Pass on what you found, as the worker has not seen it.
- Plan no task just to run tests, review or merge. That happens anyway."""


async def propose(
    job: Job, scratch: Scratch, commit: str, brief: str, check: Callable[[CodingPlan], Awaitable[str | None]]
) -> CodingPlan:
    """`brief` holds the goal, and `check` may send a plan back with a complaint."""
    async with scratch.worktree(commit, "plan") as worktree:
        files = Workspace(worktree.path)
        return await converse(
            job,
            name="planner",
            instructions=f"{INSTRUCTIONS}\n\n{await guidance(worktree)}",
            prompt=f"{brief}\n\n# Files\n{clip(files.list_files(), MAX_LISTING)}",
            tools=readers(files),
            answer=CodingPlan,
            check=check,
            max_steps=40,
        )
