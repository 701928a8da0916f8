"""Files that several processes read and write."""

import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from signoff.state.contract import digest


def fingerprints(paths: Iterable[str]) -> dict[str, str]:
    """For each path at which something stands, a text that changes when it does. That of a file is its SHA-256."""
    return {path: _fingerprint(Path(path)) for path in paths if os.path.lexists(path)}


def _fingerprint(path: Path) -> str:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        pass
    found = path.lstat()
    return f"unread {found.st_mode:o} {found.st_size} {found.st_mtime_ns}"


def write_whole(path: Path, data: bytes, *, sole_writer: bool = False, private: bool = True) -> None:
    """A reader sees the old file or the new one, never a part. An old file keeps its mode.

    A sole writer always uses the same draft, so its next write removes the one that a crash left.
    """
    mark = digest(path.name)[:8] if sole_writer else secrets.token_hex(8)
    draft = path.with_name(f".{path.name[:40]}.{mark}.signoff")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.touch(0o600 if private else 0o666)
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
