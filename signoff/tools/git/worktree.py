"""A checkout of the scratch repository that shares only its objects: branches and stashes are its own."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from signoff.state.contract import digest
from signoff.tools.git.borrow import LITTER
from signoff.tools.git.command import UNCONFIGURED, GitError, fields, git, line, submodules


@dataclass(frozen=True)
class Worktree:
    path: Path
    tmp: Path
    """A temporary folder that lives as long as the checkout."""
    shared: Path
    """The scratch repository's git folder."""

    @property
    def git_dir(self) -> Path:
        return self.shared / "worktrees" / self.path.name

    async def create(self, commit: str) -> None:
        self.tmp.mkdir(stat.S_IRWXU)
        self.path.mkdir(parents=True)
        self._lay_out(commit)
        await self.checkout(commit)
        for path, pinned in (await self._submodules()).items():
            with suppress(GitError):  # the user has not checked it out
                await self._git_in_submodule(path, "read-tree", "--reset", "-u", pinned)

    def _lay_out(self, commit: str) -> None:
        """The files of gitrepository-layout(5). `git worktree add` would share refs, and race with its siblings."""
        (self.git_dir / "refs").mkdir(parents=True)
        (self.git_dir / "HEAD").write_bytes(f"{commit}\n".encode())
        (self.git_dir / "config").write_bytes((self.shared / "config").read_bytes() + b"[core]\nbare = false\n")
        try:
            for name in ("objects", "info", "shallow"):
                if (self.shared / name).exists():
                    (self.git_dir / name).symlink_to(self.shared / name)
        except OSError:  # Windows may allow no links, so there it is an ordinary linked worktree
            (self.git_dir / "commondir").write_bytes(b"../..\n")
        (self.path / ".git").write_bytes(b"gitdir: " + os.fsencode(self.git_dir) + b"\n")

    async def _submodules(self) -> dict[str, str]:
        has_any = (self.path / ".gitmodules").is_file()
        return submodules(await self.git("ls-files", "--stage", "-z")) if has_any else {}

    async def _git_in_submodule(self, path: str, *args: str) -> bytes:
        """A submodule is a plain folder here, with an index on the side. No snapshot holds its files."""
        index = self.git_dir / f"index-{digest(os.fsencode(path))[:12]}"
        env = {**UNCONFIGURED, "GIT_DIR": str(self.shared), "GIT_INDEX_FILE": str(index)}
        return await git(self.path / path, "--work-tree=.", *args, env=env)

    async def git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {**UNCONFIGURED, "GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}
        return await git(self.path, *args, env=env, stdin=stdin)

    async def checkout(self, commit: str) -> None:
        """Make the tracked files those of `commit`. Untracked files stay."""
        await self.git("reset", "--quiet", "--hard", commit)

    async def files(self) -> list[str]:
        return fields(await self.git("ls-files", "-z"))

    async def snapshot(self) -> str:
        """The tree of the files as they are now, whether a worker committed, staged or only wrote them."""
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        await self.git("add", "--all")
        return line(await self.git("write-tree"))

    async def ignored(self) -> list[str]:
        """What the last snapshot passed over, litter aside. A folder stands for all that is in it."""
        untracked = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"]
        untracked += [f"--exclude={pattern}" for pattern in LITTER]
        found = fields(await self.git(*untracked))
        for path in await self._submodules():
            if (self.path / path).is_dir():
                names = fields(await self._git_in_submodule(path, *untracked, "--modified"))
                found += [f"{path}/{name}" for name in names]
        return found

    def remove(self) -> None:
        for folder in (self.git_dir, self.path, self.tmp):
            delete(folder)


def delete(path: Path) -> None:
    """Remove a file or folder, read-only parts included, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_writable(path)
        shutil.rmtree(path, ignore_errors=True)


def _make_writable(root: Path) -> None:
    root.chmod(stat.S_IRWXU)
    for folder, folders, files in os.walk(root):
        for entry in (Path(folder, name) for name in folders + files):
            if not entry.is_symlink():
                with suppress(OSError):
                    entry.chmod(stat.S_IRWXU)
