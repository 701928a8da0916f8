"""Refusing a bad request before a run exists, and pinning a good one to absolute paths and commits."""

import shlex
from pathlib import Path

from signoff.agents.coder_command import find_command
from signoff.agents.coding_env import starting_folder
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.testing import Failure
from signoff.teams.debug.request import Request
from signoff.tools import git, sandbox, stacktraces
from signoff.tools.cases.store import CaseStore
from signoff.tools.concurrency import in_thread
from signoff.tools.git.command import fields
from signoff.tools.git.command import git as run_git
from signoff.tools.secrets import redact
from signoff.tools.testing.failures import from_traces
from signoff.tools.testing.run import check_command

SYMPTOM_LIMIT = 20_000


async def resolve(request: Request, options: Options) -> Request:
    if not (request.test or request.log or request.symptom.strip()):
        raise BadInput('There is nothing to debug. Pass --test "CMD" that fails, --log FILE, or a symptom.')
    here = Path(request.repo).expanduser().resolve()
    repo = await git.toplevel(here)
    await git.resolve(repo)  # refuses a repository with no commit
    request = request.model_copy(update={"repo": str(repo), "log": _pin(request.log), "cases": _pin(request.cases)})
    if request.test is not None:
        request.folder = await starting_folder(request.test, repo, here / request.folder)
        check_command(request.test, repo, request.folder)
        await sandbox.require(options)
    if request.branch:
        await git.check_branch(repo, request.branch)
    if request.cases:
        CaseStore(Path(request.cases))  # refuses what cannot be a folder of cases
    if request.good:
        request.good = await _good(request, request.good)
    if request.worker:
        request.worker = shlex.join(find_command(request.worker, repo, Path.cwd()))
    request.traces = await _traces(request)
    request.symptom = redact(request.symptom.strip()[:SYMPTOM_LIMIT])
    return request


def _pin(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else None


async def _good(request: Request, revision: str) -> str:
    if not request.test:
        raise BadInput("A bisect needs a command that tells good from bad. Pass --test with --good.")
    commit = await git.resolve(Path(request.repo), revision)
    if not await git.is_ancestor(Path(request.repo), commit, "HEAD"):
        raise BadInput(f"'{revision}' is not an ancestor of HEAD. Pass --good a commit from `git log`.")
    return commit


async def _traces(request: Request) -> list[Failure]:
    traces = stacktraces.parse(request.symptom)
    if request.log:
        logged = await in_thread(stacktraces.read_log, Path(request.log))
        if not (logged or request.test or request.symptom.strip()):
            raise BadInput(
                f"{request.log} holds no Python, Java, Node or Go stack trace. "
                "Pass a log that does, a failing command with --test, or describe the symptom."
            )
        traces += logged
    listing = await run_git(Path(request.repo), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return from_traces(traces, fields(listing))
