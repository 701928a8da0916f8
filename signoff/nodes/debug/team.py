"""The debug team's part in the shared runtime."""

import re
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from signoff.agents.coder import find_command
from signoff.agents.job import Job
from signoff.nodes.contract import Team
from signoff.nodes.debug import fixing, specialists
from signoff.nodes.debug.bench import SCRATCH, Bench
from signoff.nodes.debug.delivery import compose
from signoff.nodes.debug.investigation import investigate
from signoff.nodes.debug.memory import remember
from signoff.nodes.debug.request import Request
from signoff.nodes.scene import Scene
from signoff.state.contract import Contract
from signoff.state.debug import Failure, Patch
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery, Options
from signoff.state.tasks import Report, Task
from signoff.tools import git, process, stacktraces
from signoff.tools.cases.store import CaseStore
from signoff.tools.git.command import fields
from signoff.tools.git.command import git as run_git
from signoff.tools.secrets import redact
from signoff.tools.testing.run import check_command
from signoff.tools.testing.triage import from_traces

AGENTS: dict[str, Callable[[Job, Bench], Awaitable[Contract]]] = {
    "triage": specialists.triage,
    "tracebacks": specialists.tracebacks,
    "coverage": specialists.coverage,
    "history": specialists.history,
    "search": specialists.search,
    "cases": specialists.cases,
    "experiments": specialists.experiments,
    "investigator": investigate,
    "fixer": fixing.fix,
    "reverter": fixing.revert,
    "tester": fixing.test,
    "reviewer": fixing.review,
}


class DebugTeam(Team[Request]):
    async def resolve(self, request: Request, options: Options) -> Request:
        if not (request.test or request.log or request.symptom.strip()):
            raise BadInput('There is nothing to debug. Pass --test "CMD" that fails, --log FILE, or a symptom.')
        repo = await git.toplevel(Path(request.repo).expanduser().absolute())
        await git.resolve(repo)
        if request.test is not None:
            check_command(request.test, repo)
        if request.branch:
            await git.check_branch(repo, request.branch)
        paths = {name: getattr(request, name) for name in ("log", "cases")}
        pinned = {name: str(Path(path).expanduser().absolute()) for name, path in paths.items() if path}
        request = request.model_copy(update=pinned | {"repo": str(repo)})
        if request.cases:
            CaseStore(Path(request.cases))
        request.good = request.good and await _good(request, request.good)
        request.worker = request.worker and shlex.join(find_command(request.worker, repo, Path.cwd()))
        request.traces = await _traces(request)
        request.symptom = redact(request.symptom.strip()[:20_000])
        return request

    def title(self, request: Request) -> str:
        texts = [request.symptom, *(failure.error for failure in request.traces)]
        title = next(filter(None, texts), f"the failing tests of {Path(request.repo).name}")
        return title.partition("\n")[0][:120]

    async def plan(self, scene: Scene) -> list[Task]:
        request = scene.request(Request)
        head, base = await _snapshot(Path(request.repo), scene.run_folder / SCRATCH)
        inputs = request.model_dump(mode="json", include={"test", "timeout", "traces"}) | {"head": head, "base": base}
        return [Task(id="triage", agent="triage", goal="Reproduce the failure", inputs=inputs)]

    async def work(self, job: Job) -> Report:
        return Report(output=(await AGENTS[job.task.agent](job, Bench(job))).plain())

    async def edit(self, scene: Scene, delivery: Delivery, text: str) -> Delivery:
        """The person's own version of the diff is tested as any other patch is."""
        bench = Bench(scene)
        blocks = re.findall(r"(?ms)^(`{3,})diff\r?\n(.*?)^\1\r?$", text)
        diff = blocks[-1][1] if blocks else text
        try:
            tree = await bench.scratch.apply(diff.encode(), bench.base, "--recount")
        except git.GitError as error:
            raise BadInput(f"The edited diff does not apply, so nothing changed: {error}") from None
        summary = "Edited by a person."
        patch = Patch(commit=await bench.scratch.commit(tree, bench.base, f"Fix {bench.subject}"), summary=summary)
        return await compose(scene, (patch, await fixing.verify(bench, patch.commit)))

    def tidy(self, scene: Scene) -> None:
        """Remove leftover copies and, once the run has ended with a result that stands, keep it as a case."""
        git.Scratch(scene.run_folder / SCRATCH).clean()
        run = scene.ledger.runs.get(scene.run.id)
        if run.status in ("done", "partial") and (delivered := scene.ledger.runs.delivery(run)):
            try:
                remember(Bench(Scene(scene.context, run)), delivered.result)
            except (BadInput, OSError) as error:
                scene.note(f"The case was not saved. {error}")


async def _good(request: Request, revision: str) -> str:
    if not request.test:
        raise BadInput("A bisect needs a command that tells good from bad. Pass --test with --good.")
    commit = await git.resolve(Path(request.repo), revision)
    try:
        await run_git(Path(request.repo), "merge-base", "--is-ancestor", commit, "HEAD")
    except git.GitError:
        raise BadInput(f"'{revision}' is not an ancestor of HEAD. Pass --good a commit from `git log`.") from None
    return commit


async def _traces(request: Request) -> list[Failure]:
    traces = stacktraces.parse(request.symptom)
    if request.log:
        logged = await process.in_thread(stacktraces.read_log, Path(request.log))
        if not (logged or request.test or request.symptom.strip()):
            raise BadInput(
                f"{request.log} holds no Python, Java, Node or Go stack trace. "
                "Pass a log that does, a failing command with --test, or describe the symptom."
            )
        traces += logged
    listing = await run_git(Path(request.repo), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return from_traces(traces, fields(listing))


async def _snapshot(repo: Path, folder: Path) -> tuple[str, str]:
    """HEAD, and a commit with the uncommitted work. The same files give the same commit, so that work is reused."""
    scratch = await git.Scratch.create(repo, folder)
    head, base = await git.resolve(repo), await scratch.base(repo, uncommitted=True)
    ref = f"refs/snapshots/{head}-{await scratch.tree(base)}"
    with suppress(git.GitError):  # it exists
        await scratch.git("update-ref", ref, base, "")
    return head, (await scratch.git("rev-parse", ref)).decode().strip()


TEAM = DebugTeam()
