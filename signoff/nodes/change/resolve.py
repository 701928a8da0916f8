"""Refusing a bad request before any work is paid for, and pinning a good one to a commit."""

import shlex
from pathlib import Path

from signoff.agents.coder_command import find_command
from signoff.agents.workshop import starting_folder
from signoff.nodes.change import plans
from signoff.nodes.change.request import Request
from signoff.state import globs
from signoff.state.change import WHOLE, Step
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.tools import git
from signoff.tools.testing.run import check_command


async def resolve(request: Request, options: Options) -> Request:
    if not request.goal.strip():
        raise BadInput('Say what should change, such as: signoff change "Split the payment module" --test pytest')
    if request.plan and request.each:
        raise BadInput("--plan and --each both make the plan. Give one of them.")
    here = Path(request.repo).expanduser().resolve()
    repo = await git.toplevel(here)
    request = request.model_copy(update={"repo": str(repo), "base": await git.resolve(repo)})
    request.dirty = await git.is_dirty(repo)
    if request.branch is not None:
        await git.check_branch(repo, request.branch)
    if request.test is not None:
        request.folder = await starting_folder(request.test, repo, here / request.folder)
        check_command(request.test, repo, request.folder)
    if request.worker is not None:
        request.worker = shlex.join(find_command(request.worker, repo, Path.cwd()))
    if request.plan:
        request.plan = str(Path(request.plan).expanduser().absolute())
    if request.each is not None and repo in here.parents:
        request.each = await _from_folder(request, globs.check(request.each), here.relative_to(repo).as_posix())
    steps = await _steps(request, options)
    for step in steps:
        if not (step.coder.command or step.coder.model or options.model):
            raise BadInput(f"Nobody can do task '{step.id}'. Name a command with --worker CMD, or add --model NAME.")
    return request.model_copy(update={"steps": steps})


async def _from_folder(request: Request, glob: str, folder: str) -> str:
    """A glob that was given in a subfolder starts there, as in a shell, unless it matches nothing there."""
    local = f"{globs.escape(folder)}/{glob}"
    files = await git.files(Path(request.repo), request.base)
    return local if plans.matching(local, files) else glob


async def _steps(request: Request, options: Options) -> list[Step]:
    if request.plan:
        from signoff.nodes.change.planfile import read_plan  # YAML and templates are slow to import

        return read_plan(request, Path(request.plan), options)
    if request.each is not None:
        files = await git.files(Path(request.repo), request.base)
        return plans.for_each(request, globs.check(request.each), files)
    return [] if options.model else [plans.step(request, WHOLE, ["**"])]
