"""Refusing a bad request before a run exists, and pinning a good one to absolute paths and commits."""

from pathlib import Path

from signoff.nodes import repository
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.testing import Failure
from signoff.teams.debug.request import Request
from signoff.tools import git, sandbox, stacktraces
from signoff.tools.cases.store import CaseStore
from signoff.tools.concurrency import in_thread
from signoff.tools.secrets import redact
from signoff.tools.testing import ci_log
from signoff.tools.testing.failures import from_traces

SYMPTOM_LIMIT = 20_000


async def resolve(request: Request, options: Options) -> Request:
    if not (request.test or request.log or request.symptom.strip()):
        raise BadInput('There is nothing to debug. Pass --test "CMD" that fails, --log FILE, or a symptom.')
    request = request.model_copy(update={"log": _pin(request.log), "cases": _pin(request.cases)})
    request.branch, request.worker = request.branch or None, request.worker or None
    await repository.pin(request)
    if request.test is not None:
        await sandbox.require(options)
    if request.cases:
        CaseStore(Path(request.cases))  # refuses what cannot be a folder of cases
    if request.good:
        request.good = await _good(request, request.good)
    request.traces = await _traces(request)
    request.symptom = redact(request.symptom.strip()[:SYMPTOM_LIMIT])
    return request


def _pin(path: str | None) -> str | None:
    return str(Path(path).expanduser().absolute()) if path else None


async def _good(request: Request, revision: str) -> str:
    if not request.test:
        raise BadInput("A bisect needs a command that tells good from bad. Pass --test with --good.")
    commit = await git.resolve(Path(request.repo), revision)
    if not await git.is_ancestor(Path(request.repo), commit, repository.users_commit(request, request.head)):
        raise BadInput(
            f"'{revision}' is not an ancestor of {request.base or 'HEAD'}. Pass --good a commit from `git log`."
        )
    return commit


async def _traces(request: Request) -> list[Failure]:
    """The stack traces of the log and the symptom and, with no command to run, the tests that failed in them."""
    if request.takes_uncommitted:
        files = await git.present(Path(request.repo))
    else:
        files = await git.files(repository.history(request), request.head)
    traces = stacktraces.parse(request.symptom)
    named = [] if request.test else ci_log.failures_in(request.symptom, files)
    if request.log:
        traces += await in_thread(stacktraces.read_log, Path(request.log))
        named += [] if request.test else await in_thread(ci_log.read_failures, Path(request.log), files)
        if not (traces or named or request.test or request.symptom.strip()):
            raise BadInput(
                f"{request.log} holds no Python, Java, Node or Go stack trace, and names no failing test. "
                "Pass a log that does, a failing command with --test, or describe the symptom."
            )
    return ci_log.merged(named, from_traces(traces, files))
