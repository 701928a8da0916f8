"""Pushing a branch, and opening a pull request for it with GitHub's `gh`."""

import json
import shutil
from pathlib import Path

from signoff.state.errors import BadInput, NotSent, SignoffError
from signoff.tools import process
from signoff.tools.git import lfs
from signoff.tools.git.command import UNSET, GitError, git, line
from signoff.tools.secrets import redact

TIMEOUT = 120


async def destination(repo: Path, follows: str) -> tuple[str, str]:
    """The remote to push to and its branch to merge into, for work on that ref. No branch means the default one."""
    if not shutil.which("gh"):
        raise BadInput("--pr needs GitHub's `gh` on PATH. Install it, and run `gh auth login`.")
    remotes = line(await git(repo, "remote")).split()
    remote, branch = remotes[0] if len(remotes) == 1 else "origin", ""
    if follows.startswith("refs/remotes/"):
        remote, _, branch = follows.removeprefix("refs/remotes/").partition("/")
    elif follows.startswith("refs/heads/"):
        shape = "--format=%(upstream:remotename) %(upstream:remoteref)"
        upstream, _, ref = line(await git(repo, "for-each-ref", shape, follows)).partition(" ")
        remote, ref = (upstream, ref) if upstream in remotes else (remote, follows)
        branch = ref.removeprefix("refs/heads/")
    if remote not in remotes:
        raise BadInput(f"--pr has nowhere to push: {repo} has no remote '{remote}'. Add it with `git remote add`.")
    return remote, branch


async def address(repo: Path, remote: str) -> str:
    """Where a push goes, without any password."""
    return redact(line(await git(repo, "remote", "get-url", "--push", "--all", "--", remote)))


async def unpushed(repo: Path, remote: str, commit: str) -> int:
    """How many commits up to this one the remote is not known to have."""
    return int(await git(repo, "rev-list", "--ignore-missing", "--count", commit, "--not", f"--remotes={remote}"))


async def push(repo: Path, remote: str, branch: str, commit: str) -> None:
    """Safe to repeat. It never moves a branch that the remote has already."""
    ref = f"refs/heads/{branch}"
    try:
        await lfs.push(repo, remote, commit)
        await git(repo, "push", "--no-follow-tags", f"--force-with-lease={ref}:", "--", remote, f"{commit}:{ref}")
    except GitError as error:
        taken = f"{remote} has another branch '{branch}', which is never overwritten. " * ("stale info" in str(error))
        raise NotSent(redact(f"{taken}{error}")) from None


async def create(repo: Path, branch: str, into: str, title: str, body: str) -> str:
    """Its address."""
    flags = ["--head", branch, *(["--base", into] if into else []), "--title", title, "--body", body]
    return (await _gh(repo, "create", *flags)).rpartition("\n")[2]


async def find(repo: Path, branch: str, commit: str) -> str | None:
    """The address of the pull request for this branch. An earlier branch of that name may have had one too."""
    listing = await _gh(repo, "list", "--head", branch, "--state", "all", "--json", "url,state,headRefOid")
    try:
        found = json.loads(listing or "[]")
        ours = (each for each in found if each.get("state", "OPEN") == "OPEN" or each.get("headRefOid") == commit)
        return next((str(each["url"]) for each in ours), None)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise SignoffError(f"Cannot read what `gh pr list` printed: {listing[:200]}") from None


async def _gh(repo: Path, *words: str) -> str:
    env = {**UNSET, "GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
    done = await process.run(["gh", "pr", *words], cwd=repo, env=env, timeout=TIMEOUT)
    if done.code != 0:
        raise SignoffError(redact(f"`gh pr {words[0]}` failed. {done.tail(600) or 'It gave no answer.'}"))
    return done.stdout.decode(errors="replace").strip()
