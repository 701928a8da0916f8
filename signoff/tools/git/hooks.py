"""The repository's pre-commit hook, to be run in a worktree as a check."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from signoff.tools.git.command import fields, git, line
from signoff.tools.git.worktree import Worktree

Verdict = Literal["passed", "failed", "broken"]


@dataclass(frozen=True)
class Hook:
    repo: Path
    folder: Path | None
    """None where no hook is installed, but the repository is set up for the pre-commit program."""

    def command(self, worktree: Worktree) -> list[str]:
        """Copy the user's version of the hook to where the worktree can run it, so that no change can replace it."""
        if not self.folder:
            return ["pre-commit", "run"]
        target = worktree.tmp / "hooks"
        if self.repo in self.folder.parents and ".git" not in (inside := self.folder.relative_to(self.repo)).parts:
            own = worktree.path.resolve() / inside  # husky and others find their scripts from there
            if own.resolve() == own and not own.is_file() and not any(map(Path.is_symlink, own.rglob("*"))):
                target = own
        shutil.copytree(self.folder, target, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        return ["sh", "-c", '"$0"', str(target / "pre-commit")]  # as git does for a script with no #! line


async def pre_commit(repo: Path) -> Hook | None:
    *theirs, _ours = fields(await git(repo, "config", "-z", "--type=path", "--get-all", "core.hooksPath"))
    folder = repo / (theirs[-1] if theirs else f"{line(await git(repo, 'rev-parse', '--git-common-dir'))}/hooks")
    if (folder / "pre-commit").is_file() and os.access(folder / "pre-commit", os.X_OK):
        return Hook(repo, Path(os.path.normpath(folder)))
    return Hook(repo, None) if (repo / ".pre-commit-config.yaml").is_file() and shutil.which("pre-commit") else None
