"""Reusing the files of a large checkout. Undoing what one command wrote is far quicker than writing them all again."""

import os
import secrets
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from signoff.tools.files import delete

SMALLEST_INDEX = 50_000
"""In bytes: some 500 files. A smaller checkout is made afresh each time."""


def keep(files: Path, index: Path, tracked: Collection[str]) -> None:
    """Put a checkout aside, less all that was written to it after `index`, which is the one that it was made with.

    It goes by ctime, which no program can set back, and runs no git among what the last command left.
    """
    if any(name.endswith("Cargo.toml") for name in tracked):
        return  # with a shared target folder, cargo would take files with old times for built already
    with suppress(OSError):  # it is then deleted like any other
        if not files.is_symlink():
            _sweep(str(files), "", tracked, index.stat().st_mtime_ns)
            spare = files.with_name(f"{secrets.token_hex(8)}.spare")
            index.rename(spare.with_suffix(".spare-index"))
            files.rename(spare)


def take(files: Path, index: Path) -> None:
    """Move a checkout that was put aside to these paths, if there is one."""
    for spare in files.parent.glob("*.spare"):
        with suppress(OSError):  # another attempt was first
            spare.rename(files)
            spare.with_suffix(".spare-index").rename(index)
            index.touch()  # or git would read each file that is as new as the index
            return


def _sweep(folder: str, prefix: str, tracked: Collection[str], since: int) -> bool:
    """Whether anything is left in the folder."""
    if (status := os.lstat(folder)).st_ctime_ns >= since:
        Path(folder).chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
    kept = False
    for entry in list(os.scandir(folder)):
        name = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            stays = _sweep(entry.path, f"{name}/", tracked, since)
        else:
            stays = name in tracked and entry.stat(follow_symlinks=False).st_ctime_ns < since
        if not stays:
            delete(Path(entry.path))
        kept |= stays
    return kept
