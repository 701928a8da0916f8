"""Each eval keeps its runs in a ledger of its own, which no inbox lists and no worker serves."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from signoff.api.client import Client
from signoff.ledger.database import StorageError
from signoff.ledger.home import home
from signoff.ledger.sqlite import SQLite
from signoff.ledger.store import Ledger
from signoff.state.contract import digest
from signoff.state.errors import BadInput


def folder_of(name: str) -> Path:
    return home() / "evals" / digest(name)[:12]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder.with_suffix(".lock"), thread_local=False).acquire(timeout=0)
    except Timeout:
        raise BadInput("This eval is already running. Wait for it, or stop it and run it again.") from None
    except OSError as error:
        raise StorageError(f"Cannot use {folder}: {error}. SIGNOFF_HOME sets the data folder.") from None
    with held:
        yield


def opened(folder: Path) -> closing[Client]:
    return closing(Client(folder, Ledger(SQLite(folder))))


async def prune(days: float, *, dry_run: bool) -> list[str]:
    """As for other runs, in each eval that is not running. A folder goes with its last run."""
    pruned: list[str] = []
    for folder in filter(Path.is_dir, home().glob("evals/*")):
        with suppress(BadInput), locked(folder):
            with opened(folder) as client:
                pruned += await client.prune(days, dry_run=dry_run)
                is_empty = not client.summaries()
            if is_empty and not dry_run:
                shutil.rmtree(folder)
    return pruned
