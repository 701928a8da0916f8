"""Files that several processes read and write."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path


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


def write_whole(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
