"""Refusing a bad request before any work is paid for, and pinning a good one to a commit."""

from pathlib import Path

from signoff.nodes import repository
from signoff.state import globs
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.teams.change import plans
from signoff.teams.change.request import Request
from signoff.teams.change.state import WHOLE, PlanStep
from signoff.tools import git, sandbox
from signoff.tools.secrets import without_keys


async def resolve(request: Request, options: Options) -> Request:
    if not request.goal.strip():
        raise BadInput('Say what should change, such as: signoff change "Split the payment module" --test pytest')
    if request.plan and request.each:
        raise BadInput("--plan and --each both make the plan. Give one of them.")
    request = request.model_copy(update={"goal": without_keys(request.goal)})
    here = await repository.pin(request)
    if request.plan:
        request.plan = str(Path(request.plan).expanduser().absolute())
    request.steps = await _steps(request, here, options)
    for step in request.steps:
        if not (step.coder.command or step.coder.model or options.model):
            raise BadInput(f"Nobody can do task '{step.id}'. Name a command with --worker CMD, or add --model NAME.")
    if request.test or any(step.check for step in request.steps):
        await sandbox.require(options)
    return request


async def _steps(request: Request, here: Path, options: Options) -> list[PlanStep]:
    if request.plan:
        from signoff.teams.change.planfile import read_plan  # YAML and templates are slow to import

        return read_plan(request, Path(request.plan), options)
    if request.each is not None:
        repo = Path(request.repo)
        if request.takes_uncommitted:
            files = await git.present(repo)
        else:
            files = await git.files(repository.history(request), request.head)
        request.each = _from_folder(globs.check(request.each), here, repo, files)
        return plans.for_each(request, request.each, files)
    return [] if options.model else [plans.step(request, WHOLE, ["**"])]


def _from_folder(glob: str, here: Path, repo: Path, files: list[str]) -> str:
    """A glob that was given in a subfolder starts there, as in a shell, unless it matches nothing there."""
    if repo not in here.parents:
        return glob
    local = f"{globs.escape(here.relative_to(repo).as_posix())}/{glob}"
    return local if plans.matching(local, files) else glob
