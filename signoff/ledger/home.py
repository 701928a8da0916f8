"""Where the data lives, and who may read it."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

FOLDERS = ("cache", "cases", "documents", "evals", "indexes", "locks", "questions", "tokens", "uploads", "work")
FILES = ("history", "mcp-audit.jsonl")
DATABASES = ("ledger.db", "checkpoints.db")
"""With FOLDERS and FILES, all that signoff keeps in the data folder."""


def home() -> Path:
    return Path(os.environ.get("SIGNOFF_HOME") or user_data_path("signoff")).expanduser().absolute()


def make_private(folder: Path, *, databases: bool = False) -> None:
    """Create the data folder's entries for their owner alone, and take other users' rights from those that exist.

    A folder that exists keeps its own mode, since it may hold other things. SQLite's logs inherit their file's mode.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (*FOLDERS, *FILES, *(DATABASES if databases else ())):
        with suppress(FileExistsError):  # closing an open database's file would drop this process's locks on it
            (folder / name).mkdir(0o700) if name in FOLDERS else (folder / name).touch(0o600, exist_ok=False)
    for path in folder.iterdir():
        with suppress(FileNotFoundError, PermissionError):  # a log that has just gone, or another user's file
            is_ours = path.name.removesuffix("-wal").removesuffix("-shm") in (*FOLDERS, *FILES, *DATABASES)
            if is_ours and not path.is_symlink() and (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
