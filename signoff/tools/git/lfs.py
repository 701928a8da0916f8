"""Git LFS. A scratch repository reads the user's store through its alternates, and keeps new files in its own."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from signoff.tools.files import write_whole
from signoff.tools.git.command import GitError, git, line

STORE = "lfs"
"""Its place in a git folder."""
FILTER = """\
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
[lfs]
storage = {storage}
url = {nowhere}
skipDownloadErrors = true
"""
"""Nothing is downloaded, so a file that the user has not fetched stays a pointer, as it is in their checkout."""


def is_used(settings: Mapping[str, str]) -> bool:
    return bool(settings.get("filter.lfs.clean") and shutil.which("git-lfs"))


def copy_new(git_dir: Path, patch: bytes, store: Path) -> None:
    """Copy to `store` the files that a scratch repository holds for the pointers that the patch adds."""
    for oid in map(bytes.decode, re.findall(rb"(?m)^\+oid sha256:([0-9a-f]{64})$", patch)):
        place = Path("objects", oid[:2], oid[2:4], oid)
        if (source := git_dir / STORE / place).is_file() and not (store / place).exists():
            write_whole(store / place, source.read_bytes())


async def store_of(repo: Path) -> Path:
    """The user's."""
    common = repo / line(await git(repo, "rev-parse", "--git-common-dir"))
    return common / line(await git(repo, "config", "--default", STORE, "lfs.storage"))


async def push(repo: Path, remote: str, commit: str) -> None:
    """What the pre-push hook would do, had it run."""
    try:
        await git(repo, "grep", "-qF", "filter=lfs", commit, "--", ".gitattributes", "*/.gitattributes")
    except GitError:  # the project has none
        return
    await git(repo, "lfs", "push", remote, commit)
