"""The repository that a coding team works on: the user's checkout, or the commits that earlier stages handed over."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from signoff.agents.coder_command import find_command
from signoff.agents.coding_env import CodingEnv, starting_folder
from signoff.agents.context import RunAccess
from signoff.agents.trials import Trials
from signoff.agents.verification import verify
from signoff.runtime.context import TeamContext
from signoff.state.contract import digest
from signoff.state.errors import BadInput, SignoffError
from signoff.state.graph import Artifacts, Commit, TestCommand
from signoff.state.request import CodeRequest
from signoff.state.runs import Delivery
from signoff.state.testing import Verification
from signoff.tools import git
from signoff.tools.files import write_whole
from signoff.tools.git import pull_requests
from signoff.tools.git.command import line
from signoff.tools.secrets import redact
from signoff.tools.templates import strings
from signoff.tools.testing.compare import Comparison
from signoff.tools.testing.run import check_command

SCRATCH = "scratch"
"""The scratch repository's place in the stage's folder."""


R = TypeVar("R", bound=CodeRequest)


async def pin(request: CodeRequest) -> Path:
    """Check the request's repository, base, branch and commands, and make them mean the same from any folder.

    Returns the folder that it named, which may lie below the repository's root.
    """
    here = Path(request.repo).expanduser().resolve()
    repo = await git.toplevel(here)
    request.repo = str(repo)
    await _pin_base(request, repo)
    if request.pr:
        await pull_requests.destination(repo, request.follows)
        if request.takes_uncommitted and not request.dirty and await git.is_dirty(repo):
            raise BadInput(
                "--pr would push your uncommitted work too. Add --dirty for that, or --base HEAD to leave it."
            )
    if request.branch is not None:
        await git.check_branch(repo, request.branch)
    if request.test is not None:
        request.folder = await starting_folder(request.test, repo, here / request.folder)
        check_command(request.test, repo, request.folder)
    if request.worker is not None:
        request.worker = shlex.join(find_command(request.worker, repo, Path.cwd()))
    return here


async def _pin_base(request: CodeRequest, repo: Path) -> None:
    if start := request.start:
        if start.repo != str(repo) or not history(request).is_dir():
            raise BadInput(f"The run to start from has no commits in {repo}. Give --base a branch or a commit.")
        request.head, request.follows = start.commit, start.follows
        return
    revision = request.base or "HEAD"
    request.head, request.follows = await git.resolve(repo, revision), await git.branch_of(repo, revision)
    if request.dirty and request.head != await git.resolve(repo):
        raise BadInput(f"Your uncommitted work is on HEAD, not on {revision}. Leave out --dirty or --base.")


def revised(changes: dict[str, Any]) -> dict[str, Any]:
    """The fields that `revise` or `fork` was given, and those pinned ones that no longer hold with them."""
    return ({"folder": ""} if "repo" in changes else {}) | ({"start": None} if "base" in changes else {}) | changes


def from_folder(request: R, folder: Path) -> R:
    if request.worker:
        request.worker = shlex.join(find_command(request.worker, Path(request.repo), folder))
    return request


async def build_on(ctx: TeamContext, request: R) -> R:
    """The request, on the commits handed over in its repository, and by default with their test and branch."""
    repo = await git.toplevel(Path(request.repo).expanduser().resolve())
    handed = [commit for each in ctx.handoffs if each.artifacts for commit in each.artifacts.commits]
    if commits := [commit for commit in handed if commit.repo == str(repo)]:
        request.start, conflicts = await stack(commits, ctx.run_folder / SCRATCH)
        for stage, why in conflicts.items():
            raise BadInput(f"The commits of '{stage}' conflict with those before them. {why} Have one need the other.")
        ctx.note(f"{ctx.stage.id} starts from the commits of {', '.join(commit.stage for commit in commits)}.")
        request.pr |= request.start.pr
        if request.branch is None and request.start.named:
            request.branch = request.start.branch
        if request.test is None and (passed := [commit for commit in commits if commit.tested]):
            test = passed[-1].tests[-1]
            request.test, request.folder, request.repo = test.command, test.folder, str(repo)
    return request


async def open_scratch(access: RunAccess, request: CodeRequest) -> str:
    """Make the stage's scratch repository. Returns the commit to work on, as `work_base` does from then on."""
    repo = Path(request.repo)
    scratch = await git.Scratch.create(repo, access.run_folder / SCRATCH, request.head if request.sealed else "")
    await scratch.start_from(users_commit(request, request.head))
    if request.start and request.start.scratch != str(scratch.folder):
        await scratch.fetch(git.Scratch(Path(request.start.scratch)), request.head, request.start.head)
    if request.takes_uncommitted and not (taken := _snapshot_file(access)).exists():
        snapshot = await scratch.snapshot(repo, request.head, _own_files(access, repo))
        kind = f"{request.head}-{await scratch.tree(snapshot)}"
        write_whole(taken, (await _first_of_its_kind(scratch, kind, snapshot)).encode())
    return work_base(access, request)


def _own_files(access: RunAccess, repo: Path) -> set[str]:
    """The team files, plans and logs in the repository that the run was given. They are no part of the user's work."""
    paths: list[Path] = []
    for kind, request in ((access.run.kind, access.run.request), (access.stage.kind, access.stage.request)):
        given, flags = access.ledger.artifacts.json(request), access.context.teams.request(kind).flags()
        named = strings([given.get(name) for name, flag in flags.items() if flag.names == "path"])
        paths += [Path(path).resolve() for path in named]
    return {path.relative_to(repo).as_posix() for path in paths if path.is_relative_to(repo) and path.is_file()}


def work_base(access: RunAccess, request: CodeRequest) -> str:
    """The request's commit or, on top of that, one with the uncommitted work."""
    if not request.takes_uncommitted:
        return request.head
    taken = _snapshot_file(access)
    return taken.read_text() if taken.exists() else request.head


def _snapshot_file(access: RunAccess) -> Path:
    return access.run_folder / SCRATCH / f"snapshot-{digest([access.stage.request, access.run.revision])[:16]}"


def history(request: CodeRequest) -> Path:
    """Where git finds the commit that the work starts from."""
    return git.Scratch(Path(request.start.scratch)).git_dir if request.start else Path(request.repo)


def users_commit(request: CodeRequest, last: str) -> str:
    """Where the user's HEAD was, beneath all that any stage has made."""
    return request.start.head if request.start else last


def coding_env(access: RunAccess, request: CodeRequest, base: str) -> CodingEnv:
    scratch, settings = git.Scratch(access.run_folder / SCRATCH), (request.test, request.timeout, request.folder)
    return CodingEnv(
        scratch, Path(request.repo), *settings, base, access.options, access.context.home, bool(request.start)
    )


def tip(ctx: TeamContext, request: CodeRequest, last: str, branch: str, commit: str, found: Verification) -> Commit:
    """The stage's work, as the tip of a branch. `last` is the commit that it started from."""
    tests = [TestCommand(command=request.test, folder=request.folder, timeout=request.timeout)] if request.test else []
    return Commit(
        **request.model_dump(include={"repo", "follows", "pr"}),
        **found.model_dump(include={"tested", "fixed"}),
        stage=ctx.stage.id,
        head=users_commit(request, last),
        commit=commit,
        scratch=str(ctx.run_folder / SCRATCH),
        branch=branch,
        named=request.branch is not None,
        tests=tests,
    )


async def artifacts(ctx: TeamContext, request: CodeRequest, delivery: Delivery) -> Artifacts:
    """The branch that the delivery offers, as a commit that later stages can build on."""
    if not (delivery.commits and ctx.stage.id):
        return Artifacts()
    [made] = delivery.commits
    commit = await _stable(git.Scratch(Path(made.scratch)), request.head, made.commit)
    return Artifacts(commits=[made.model_copy(update={"commit": commit, "notes": []})])


async def stack(commits: Sequence[Commit], folder: Path) -> tuple[Commit, dict[str, str]]:
    """These commits of one repository as one line, in the scratch repository in `folder`. Also, by stage, why those
    that do not apply on top of the others were left out."""
    scratch = await git.Scratch.create(Path(commits[0].repo), folder)
    for each in commits:
        await scratch.start_from(each.head)
        await scratch.fetch(git.Scratch(Path(each.scratch)), each.commit, each.head)
    independent = line(await scratch.git("merge-base", "--independent", *(each.commit for each in commits))).split()
    first, *others = [each for each in commits if each.commit in independent]
    tip, conflicts = first.commit, {}
    for other in others:
        try:
            tip = await picked(scratch, other, tip)
        except git.Conflict as error:
            conflicts[other.stage] = str(error)
    stacked = ([each for each in commits if each.named] or commits)[-1].model_dump(include={"branch", "named"})
    stacked |= {"pr": any(each.pr for each in commits), "fixed": [test for each in commits for test in each.fixed]}
    stacked |= {"commit": await _stable(scratch, first.commit, tip), "scratch": str(scratch.folder)}
    return first.model_copy(update=stacked), conflicts


async def picked(scratch: git.Scratch, other: Commit, tip: str) -> str:
    """`tip` with the commits of `other` that it lacks."""
    picks = line(await scratch.git("rev-list", "--reverse", other.commit, f"^{tip}", f"^{other.head}")).split()
    for commit, patch in zip(picks, await git.patches(scratch, picks), strict=True):
        if (tree := await scratch.apply(patch, tip)) != await scratch.tree(tip):
            message = await scratch.git("log", "-1", "--format=%B", commit)
            tip = await scratch.commit(tree, tip, message.decode(errors="replace"))
    return tip


async def _stable(scratch: git.Scratch, base: str, tip: str) -> str:
    """A commit's id holds the time. The same work keeps its first id, so that what was built on it is reused."""
    work = await scratch.git("log", "--format=%T%B", f"{base}..{tip}")
    return await _first_of_its_kind(scratch, f"{base}-{digest(work)}", tip)


async def _first_of_its_kind(scratch: git.Scratch, kind: str, commit: str) -> str:
    with suppress(git.GitError):  # there is one
        await scratch.git("update-ref", f"refs/snapshots/{kind}", commit, "")
    return line(await scratch.git("rev-parse", f"refs/snapshots/{kind}"))


async def test_together(ctx: TeamContext, tip: Commit, commits: Sequence[Commit]) -> tuple[list[str], list[str]]:
    """Hold `tip` to the test commands of the commits in it, and set its `tested`. Returns notes and gaps."""
    scratch, notes, gaps = git.Scratch(Path(tip.scratch)), [], []
    owners = {(test.command, test.folder): (test, each) for each in commits for test in each.tests}
    tip.tests, tip.tested = [test for test, _ in owners.values()], bool(owners)
    scratch.clean()
    for test, owner in owners.values():
        name = f"`{redact(test.command)}`"
        if await scratch.tree(owner.commit) == await scratch.tree(tip.commit):  # its own stage has said how that went
            tip.tested &= owner.tested
            notes += [f"Tested together: '{owner.stage}' ran {name} with all the branch's commits."] * owner.tested
            continue
        try:
            runs, found = await retest(ctx, scratch, tip.repo, test, tip.head, tip.commit, owner.commit)
            holds = found.tested and (owner.tested or runs.after.passed)
            summary = found.summary if holds or runs.doubt else f"It {found.doubt or 'fails'}. {found.summary}"
        except SignoffError as error:
            holds, summary = False, str(error)
        tip.tested &= holds
        if holds:
            notes.append(f"Tested together: with all the branch's commits, {name} gave {summary}.")
        else:
            gaps.append(f"With all the branch's commits together, {name} does not pass. {redact(summary)}")
    return notes, gaps


async def retest(
    ctx: TeamContext, scratch: git.Scratch, repo: str, test: TestCommand, base: str, commit: str, before: str = ""
) -> tuple[Comparison, Verification]:
    """Test `commit` against `base`, or else `before`. Every run is confined, as a model may have chosen the command."""
    settings = test.command, test.timeout, test.folder
    coding = CodingEnv(scratch, Path(repo), *settings, base, ctx.options, ctx.context.home, handed_over=True)
    key = digest([test.plain(), before or base, ctx.run.revision])[:12]
    trials = Trials(coding, scratch.folder / "test-runs" / key, before or base, ctx.note)
    runs = await trials.confirm(await scratch.tree(commit), "the branch")
    return runs, await verify(coding, base, commit, runs, trials.flaky)
