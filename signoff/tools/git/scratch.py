"""A private repository that borrows the user's objects. All the work is done in it."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from signoff.state.contract import digest
from signoff.state.display import listed
from signoff.tools.files import delete
from signoff.tools.git import lfs
from signoff.tools.git.borrow import borrow, copy_refs, seal
from signoff.tools.git.command import UNCONFIGURED, GitError, fields, git, line
from signoff.tools.git.repo import KEPT_COMMITS, git_path
from signoff.tools.git.worktree import Worktree

UNCOMMITTED = "Uncommitted work"
"""The subject of its commit."""


class Conflict(GitError):
    """A change does not apply on top of other work."""


@dataclass(frozen=True)
class Scratch:
    """All its state is in `folder`, so `Scratch(folder)` reopens it in any process. Commits are never collected."""

    folder: Path

    @classmethod
    async def create(cls, repo: Path, folder: Path, sealed_at: str = "") -> "Scratch":
        """Make the repository, or reopen it. `repo` is the root of the user's checkout.

        One that is `sealed_at` a commit knows only the history of that.
        """
        scratch = cls(folder.absolute())
        if not scratch.git_dir.is_dir():
            draft = scratch.folder / "draft"
            delete(draft)
            draft.mkdir(parents=True)
            await borrow(repo, draft, scratch.git_dir)
            if sealed_at:
                await seal(repo, draft, sealed_at)
            draft.rename(scratch.git_dir)
        await copy_refs(repo, scratch.git_dir)
        return scratch

    @property
    def git_dir(self) -> Path:
        return self.folder / "git"

    @property
    def _tmp_prefix(self) -> str:
        return f"signoff-{digest(os.fsencode(self.folder))[:10]}-"

    async def git(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        """Any git command that needs no files checked out (log, show, rev-list, blame REV)."""
        env = {**UNCONFIGURED, "GIT_DIR": str(self.git_dir), "GIT_INDEX_FILE": str(index) if index else None}
        return await git(self.git_dir, *args, env=env, stdin=stdin)

    async def start_from(self, commit: str) -> None:
        """Record the user's commit as a base, and copy its recent history, which an amend or a rebase may delete."""
        if (ref := self.git_dir / "refs/bases" / commit).exists():
            return
        older = await self.git("rev-list", "--first-parent", f"--skip={KEPT_COMMITS}", "--max-count=1", commit)
        await self._copy(commit, line(older))
        draft = self.git_dir / "base"
        draft.write_bytes(f"{commit}\n".encode())
        draft.replace(ref)

    async def _copy(self, commit: str, since: str) -> None:
        """Stop borrowing the objects that `commit` has and `since` does not. A partial clone may lack old ones."""
        wanted = f"{commit}\n^{since}\n" if since else f"{commit}\n"
        pack = str(self.git_dir / "objects/pack/pack")
        await self.git("pack-objects", "--revs", "--window=0", "--missing=allow-any", "-q", pack, stdin=wanted.encode())

    async def fetch(self, other: "Scratch", commit: str, since: str) -> None:
        """Copy from another scratch repository the objects that `commit` has and `since` does not."""
        pack = str(self.git_dir / "objects/pack/pack")
        await other.git("pack-objects", "--revs", "-q", pack, stdin=f"{commit}\n^{since}\n".encode())
        if (other.git_dir / lfs.STORE / "objects").is_dir():
            lfs.copy_new(other.git_dir, await other.git("log", "-p", f"{since}..{commit}"), self.git_dir / lfs.STORE)

    async def snapshot(self, repo: Path, head: str, unless_tracked: Collection[str] = ()) -> str:
        """The user's files as they are: `head`, or a commit on it of what `git add -A` would take.

        The files `unless_tracked`, named from the root, are left out if git does not track them.
        """
        with self._index() as index:
            with suppress(FileNotFoundError):
                shutil.copy2(await git_path(repo, "index"), index)
            env = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(self.git_dir / "objects")}
            litter = f"core.excludesFile={self.git_dir / 'info/exclude'}"
            tracked = fields(await git(repo, "ls-files", "-z", env=env)) if unless_tracked else []
            await git(repo, "-c", litter, "add", "--all", env=env)
            if left_out := set(unless_tracked).difference(tracked):
                await git(repo, "update-index", "--force-remove", "--", *left_out, env=env)
            tree = line(await git(repo, "write-tree", env=env))
        if tree == await self.tree(head):
            return head
        snapshot = await self.commit(tree, head, f"{UNCOMMITTED}\n\nThe checkout as it was when the change began.")
        await self._copy(snapshot, head)  # what was only staged is in the user's repository, and may be collected
        return snapshot

    async def tree(self, commit: str) -> str:
        """An id of the content alone: equal for two commits that hold the same files."""
        return line(await self.git("rev-parse", f"{commit}^{{tree}}"))

    async def commit(self, content: str, parent: str, message: str) -> str:
        """A commit on `parent` with the files of `content`, a tree or a commit."""
        return line(await self.git("commit-tree", f"{content}^{{tree}}", "-p", parent, stdin=message_of(message)))

    async def files(self, commit: str) -> list[str]:
        return fields(await self.git("ls-tree", "-r", "-z", "--name-only", commit))

    async def changed(self, old: str, new: str) -> list[str]:
        """Every path that differs. A rename counts as both its names."""
        return list(await self.edits(old, new))

    async def edits(self, old: str, new: str) -> dict[str, str]:
        """The same paths, each with its modes and the ids of its content, before and after."""
        listing = fields(await self.git("diff-tree", "-r", "-z", "--no-renames", old, new))
        return dict(zip(listing[1::2], listing[::2], strict=True))

    async def added_lines(self, old: str, new: str, paths: Sequence[str]) -> dict[str, set[int]]:
        """Of these files, those that have new or changed lines, with the numbers of those lines in `new`."""
        wanted, found = set(paths), {}
        if wanted:
            flags = ("diff-tree", "-r", "-M", "--diff-filter=AMR", old, new)
            entries = iter(fields(await self.git(*flags, "-z", "--name-status")))
            names = [[next(entries) for _ in range(1 + (status[0] == "R"))][-1] for status in entries]
            for name, patch in zip(names, _by_file(await self.git(*flags, "-U0"))[1:], strict=True):
                hunks = re.findall(rb"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@", patch) if name in wanted else []
                found[name] = {int(start) + n for start, size in hunks for n in range(int(size or 1))}
        return {name: lines for name, lines in found.items() if lines}

    async def diff(self, old: str, new: str, *, binary: bool = True) -> bytes:
        """A patch for `git apply`. Without `binary` it is for reading: binary files are only named."""
        return await self.git("diff-tree", "-r", "-p", "-M", *(["--binary"] if binary else []), old, new)

    async def exact_diff(self, old: str, new: str) -> str:
        """A patch for `git apply` that is text throughout: a file that is not UTF-8 goes in as a binary one."""
        patch = await self.diff(old, new)
        if _is_utf8(patch):
            return patch.decode()
        attributes = self.git_dir / "all-binary"
        attributes.write_bytes(b"* -diff\n")
        as_binary = ("-c", f"core.attributesFile={attributes}", "-c", "core.quotePath=true")
        encoded = await self.git(*as_binary, "diff-tree", "-r", "-p", "-M", "--binary", old, new)
        files = zip(_by_file(patch), _by_file(encoded), strict=True)
        return b"".join(text if _is_utf8(text) else binary for text, binary in files).decode(errors="replace")

    async def apply(self, patch: bytes, onto: str, *flags: str) -> str:
        """The tree of `onto` with the patch applied, by a three-way merge where needed. Raises Conflict."""
        if not patch.strip():
            return await self.tree(onto)
        with self._index() as index:
            await self.git("read-tree", onto, index=index)
            try:
                await self.git("apply", "--cached", "--3way", "--whitespace=nowarn", *flags, stdin=patch, index=index)
                return line(await self.git("write-tree", index=index))
            except GitError as error:
                unmerged = re.findall(r"(?m)^U (.+)", str(error))
                raise Conflict(f"The same lines changed in {listed(unmerged)}." if unmerged else str(error)) from None

    @asynccontextmanager
    async def worktree(self, commit: str, name: str = "work", key: str = "") -> AsyncIterator[Worktree]:
        """A fresh checkout of `commit`, removed on the way out. With a `key`, its path is the same each time."""
        label = re.sub(r"[^A-Za-z0-9]+", "-", name)[:24].strip("-") or "work"
        token = secrets.token_hex(4)
        tmp = Path(tempfile.gettempdir(), self._tmp_prefix + token)  # short enough to hold Unix sockets
        worktree = Worktree(self.folder / "worktrees" / f"{label}-{key or token}", tmp, self.git_dir)
        try:
            if key:
                await worktree.remove()  # a crash may have left it
            await worktree.create(commit)
            yield worktree
        finally:
            await worktree.remove()

    def clean(self) -> None:
        """Remove all worktrees, such as those that a crash left. Commits stay."""
        temporary = [*Path(tempfile.gettempdir()).glob(f"{self._tmp_prefix}*"), *self.git_dir.glob("index-*")]
        for leftover in (self.folder / "worktrees", self.git_dir / "worktrees", *temporary):
            delete(leftover)

    @contextmanager
    def _index(self) -> Iterator[Path]:
        """A place for a short-lived index file."""
        index = self.git_dir / f"index-{secrets.token_hex(6)}"
        try:
            yield index
        finally:
            index.unlink(missing_ok=True)


def message_of(text: str) -> bytes:
    return text.replace("\0", "").strip().encode(errors="replace") + b"\n"


def _by_file(patch: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=diff --git )", patch)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
