"""A checkout of the scratch repository that shares only its objects. Its refs are a copy of the user's."""

import asyncio
import os
import shutil
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from signoff.state.contract import digest
from signoff.tools.files import delete
from signoff.tools.git import spares
from signoff.tools.git.borrow import LITTER, USERS_REFS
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

    @property
    def _first_index(self) -> Path:
        """A copy of the index as it was before any command ran."""
        return self.path.with_name(f"{self.path.name}.index")

    async def create(self, commit: str) -> None:
        index = self.git_dir / "index"
        self.tmp.mkdir(stat.S_IRWXU)
        (self.git_dir / "refs").mkdir(parents=True)
        spares.take(self.path, index)
        self.path.mkdir(parents=True, exist_ok=True)
        self._lay_out(commit)
        await self.checkout(commit)
        if os.name == "posix" and index.stat().st_size > spares.SMALLEST_INDEX:
            shutil.copyfile(index, self._first_index)
        async for path, pinned in self._submodules():
            with suppress(GitError):  # the user has not checked it out
                await self._git_in_submodule(path, "read-tree", "--reset", "-u", pinned)

    def _lay_out(self, commit: str) -> None:
        """The files of gitrepository-layout(5). `git worktree add` would share refs, and race with its siblings."""
        with suppress(FileNotFoundError):
            shutil.copyfile(self.shared / USERS_REFS, self.git_dir / "packed-refs")
        (self.git_dir / "HEAD").write_bytes(f"{commit}\n".encode())
        (self.git_dir / "config").write_bytes((self.shared / "config").read_bytes() + b"[core]\nbare = false\n")
        try:
            for name in ("objects", "info", "shallow"):
                if (self.shared / name).exists():
                    (self.git_dir / name).symlink_to(self.shared / name)
        except OSError:  # Windows may allow no links, so there it is an ordinary linked worktree
            (self.git_dir / "commondir").write_bytes(b"../..\n")
        (self.path / ".git").write_bytes(b"gitdir: " + os.fsencode(self.git_dir) + b"\n")

    async def _submodules(self, parent: str = "") -> AsyncIterator[tuple[str, str]]:
        """The path and commit of each. Those inside one are looked for once the caller has dealt with it."""
        if (self.path / parent / ".gitmodules").is_file():
            words = "ls-files", "--stage", "-z"
            listing = await (self._git_in_submodule(parent, *words) if parent else self.git(*words))
            for name, commit in submodules(listing).items():
                if (self.path / (path := f"{parent}/{name}".lstrip("/"))).is_dir():
                    yield path, commit
                    async for inner in self._submodules(path):
                        yield inner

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
        await self.git("-c", "checkout.workers=0", "reset", "--quiet", "--hard", commit)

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
        inner = [path async for path, _ in self._submodules()]
        for path in inner:
            names = fields(await self._git_in_submodule(path, *untracked, "--modified"))
            found += [f"{path}/{name}" for name in names if f"{path}/{name}" not in inner]
        return found

    async def remove(self) -> None:
        if self._first_index.exists():
            env = {**UNCONFIGURED, "GIT_DIR": str(self.shared), "GIT_INDEX_FILE": str(self._first_index)}
            with suppress(GitError):
                tracked = set(fields(await git(self.shared, "ls-files", "-z", env=env)))
                await asyncio.to_thread(spares.keep, self.path, self._first_index, tracked)
        await asyncio.to_thread(lambda: [*map(delete, (self.git_dir, self.path, self.tmp, self._first_index))])
