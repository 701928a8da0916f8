"""The user's repository: questions about it, and the one write that an approval allows."""

import os
from collections.abc import Sequence
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.state.graph import Commit
from signoff.tools.git import lfs
from signoff.tools.git.command import UNCONFIGURED, GitError, check_version, fields, git, line, peek

KEPT_COMMITS = 100
"""How much of the base's history a scratch repository copies, and so how far back the user may rewrite it."""


async def toplevel(path: Path) -> Path:
    """The root of the checkout that holds `path`."""
    if not path.is_dir():
        raise BadInput(f"{path} is not a folder. Pass a git checkout with --repo.")
    await check_version(path)
    try:
        return Path(line(await git(path, "rev-parse", "--show-toplevel")))
    except GitError as error:
        if "not a git repository" not in str(error):
            raise BadInput(f"Cannot use {path} as a git checkout ({error}). Pass one with --repo.") from None
        raise BadInput(f"{path} is not in a git repository. Pass one with --repo, or `git init` and commit.") from None


async def resolve(repo: Path, revision: str = "HEAD") -> str:
    """The id of the commit that `revision` names."""
    try:
        return line(await git(repo, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"))
    except GitError:
        if revision == "HEAD":
            raise BadInput(f"{repo} has no commit yet. Commit its files first.") from None
        raise BadInput(f"'{revision}' is not a commit in {repo}. Pick one from `git log --oneline`.") from None


async def files(repo: Path, commit: str) -> list[str]:
    return fields(await git(repo, "ls-tree", "-r", "-z", "--name-only", commit))


async def present(repo: Path) -> list[str]:
    """The files that `git add -A` would leave in the index."""
    listing = fields(await git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    return [name for name in dict.fromkeys(listing) if os.path.lexists(repo / name)]


async def git_path(repo: Path, name: str) -> Path:
    """Where the repository keeps `name`, in a linked worktree too."""
    return repo / line(await git(repo, "rev-parse", "--git-path", name))


async def settings(repo: Path) -> dict[str, str]:
    """By name in lower case."""
    entries = (entry.partition("\n") for entry in fields(await git(repo, "config", "--list", "-z")))
    return {name: value for name, _, value in entries}


async def is_dirty(repo: Path) -> bool:
    return bool(await git(repo, "status", "--porcelain", "--untracked-files=normal", "--no-renames"))


async def is_ancestor(repo: Path, commit: str, tip: str) -> bool:
    try:
        await git(repo, "merge-base", "--is-ancestor", commit, tip)
    except GitError:
        return False
    return True


async def filtered(repo: Path, paths: Sequence[str]) -> dict[str, str]:
    """By path, the filter that the user's git would pass it through, and that a scratch repository does not run."""
    wanted = b"".join(os.fsencode(path) + b"\0" for path in paths)
    answer = os.fsdecode(await git(repo, "check-attr", "--stdin", "-z", "filter", stdin=wanted)).split("\0")
    values = zip(answer[:-1:3], answer[2::3], strict=True)
    found = {path: value for path, value in values if value not in ("unspecified", "unset", "set", "")}
    if "lfs" in found.values() and lfs.is_used(await settings(repo)):
        return {path: value for path, value in found.items() if value != "lfs"}
    return found


async def branch_of(repo: Path, revision: str) -> str:
    """The ref of the branch that `revision` names. Empty for any other kind of revision."""
    name = line(await git(repo, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", revision))
    return name if name.startswith(("refs/heads/", "refs/remotes/")) else ""


def moved_to(tip: Commit) -> str | None:
    """The commit that the branch beneath this work has moved to, unless that is known already."""
    if not tip.follows:
        return None
    now = peek(Path(tip.repo), "rev-parse", "--verify", "--quiet", tip.follows)
    return now if now not in ("", tip.head, tip.seen) else None


async def _branches(repo: Path) -> dict[str, str]:
    listing = line(await git(repo, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"))
    return {name: commit for name, _, commit in (row.rpartition(" ") for row in listing.split("\n") if row)}


async def check_branch(repo: Path, name: str) -> None:
    """Refuse a name that is invalid or taken."""
    try:
        valid = line(await git(repo, "check-ref-format", "--branch", name)) == name
    except GitError:
        valid = False
    if not valid:
        raise BadInput(f"{name!r} is not a valid branch name. Choose another with --branch.")
    for taken in await _branches(repo):
        # A branch is a file, so it cannot also be a folder, and on macOS and Windows its case does not count.
        shorter, longer = sorted([f"{name.lower()}/", f"{taken.lower()}/"], key=len)
        if longer.startswith(shorter):
            clash = "and is never overwritten" if taken == name else f"and '{name}' would clash with it"
            raise BadInput(f"The branch '{taken}' already exists, {clash}. Rename it, or choose another with --branch.")


async def has_branch(repo: Path, name: str, commit: str) -> bool:
    """Whether `create_branch` took effect, even if the user has since committed on top."""
    tip = (await _branches(repo)).get(name)
    return tip is not None and await is_ancestor(repo, commit, tip)


async def create_branch(repo: Path, name: str, commit: str, scratch: Path) -> None:
    """Copy `commit` from the scratch repository in that folder and name it. Safe to repeat; never moves a branch."""
    if await has_branch(repo, name, commit):
        return
    await check_branch(repo, name)
    await git(repo, "unpack-objects", "-q", stdin=await _pack(repo, scratch, commit))
    if (scratch / "git" / lfs.STORE / "objects").is_dir():
        pointers = await git(
            repo, "log", "-p", "--no-textconv", "--no-ext-diff", "--no-color", commit, "--not", "--all"
        )
        lfs.copy_new(scratch / "git", pointers, await lfs.store_of(repo))
    lock = await git_path(repo, f"refs/heads/{name}.lock")
    if lock.is_file() and lock.read_bytes().strip() == commit.encode():  # left by our own killed attempt
        lock.unlink(missing_ok=True)
    try:
        await git(repo, "update-ref", "--no-deref", "-m", "signoff: approved", f"refs/heads/{name}", commit, "")
    except GitError:
        if not await has_branch(repo, name, commit):
            raise


async def _pack(repo: Path, scratch: Path, commit: str) -> bytes:
    """The objects of `commit` that the user does not have, which include its base if that was rewritten since."""
    env = {**UNCONFIGURED, "GIT_DIR": str(scratch.absolute() / "git")}
    try:
        recent = ("--first-parent", f"--max-count={2 * KEPT_COMMITS}", "--glob=refs/bases")
        bases = await git(scratch, "rev-list", *recent, env=env)
    except GitError:
        raise BadInput(
            f"The history that this work was built on is no longer in {repo}. `signoff revise` builds on HEAD instead."
        ) from None
    found = await git(repo, "cat-file", "--batch-check", env={"GIT_NO_LAZY_FETCH": "1"}, stdin=bases)
    known = [b"^" + row.split()[0] for row in found.splitlines() if not row.endswith(b" missing")]
    wanted = b"\n".join([commit.encode(), *known, b""])
    return await git(scratch, "pack-objects", "--revs", "--local", "--stdout", "-q", env=env, stdin=wanted)
