"""Refusing a bad request before any work is paid for, and pinning a good one to a commit."""

import shlex
import shutil
from pathlib import Path

from signoff.agents.coder import find_command
from signoff.nodes.change import plans
from signoff.nodes.change.request import Request
from signoff.state import globs
from signoff.state.change import WHOLE, Step
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.tools import git
from signoff.tools.testing.run import parse


async def resolve(request: Request, options: Options) -> Request:
    if not request.goal.strip():
        raise BadInput('Say what should change, such as: signoff change "Split the payment module" --test pytest')
    if request.plan and request.each:
        raise BadInput("--plan and --each both make the plan. Give one of them.")
    folder = Path(request.repo).expanduser().resolve()
    repo = await git.toplevel(folder)
    if request.branch is not None:
        await git.check_branch(repo, request.branch)
    if request.test is not None:
        _check_test(request.test, repo)
    pinned = {
        "repo": str(repo),
        "base": await git.resolve(repo),
        "dirty": await git.is_dirty(repo),
        "plan": request.plan and str(Path(request.plan).expanduser().absolute()),
        "worker": None if request.worker is None else shlex.join(find_command(request.worker, repo, Path.cwd())),
    }
    request = request.model_copy(update=pinned)
    if request.each is not None and repo in folder.parents:
        request.each = await _from_folder(request, globs.check(request.each), folder.relative_to(repo).as_posix())
    steps = await _steps(request, options)
    if not options.model and (idle := [s.id for s in steps if not (s.coder.command or s.coder.model)]):
        raise BadInput(f"Nobody can do task '{idle[0]}'. Name a command with --worker CMD, or add --model NAME.")
    return request.model_copy(update={"steps": steps})


async def _from_folder(request: Request, glob: str, folder: str) -> str:
    """A glob that was given in a subfolder starts there, as in a shell, unless it matches nothing there."""
    local = f"{globs.escape(folder)}/{glob}"
    files = await git.files(Path(request.repo), request.base)
    return local if plans.matching(local, files) else glob


async def _steps(request: Request, options: Options) -> list[Step]:
    if request.plan:
        from signoff.nodes.change.planfile import read_plan

        return read_plan(request, Path(request.plan), options)
    if request.each is not None:
        files = await git.files(Path(request.repo), request.base)
        return plans.for_each(request, globs.check(request.each), files)
    return [] if options.model else [plans.step(request, WHOLE, ["**"])]


def _check_test(command: str, repo: Path) -> None:
    program = next((word for word in parse(command) if "=" not in word), "")
    if not shutil.which(program if Path(program).name == program else repo / program):
        raise BadInput(f"Cannot run the test command '{program}'. Check that it is installed and on PATH.")
