"""The ledger in one file."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from signoff.ledger.database import Database, Row, StorageError
from signoff.ledger.home import make_private

BUSY_SECONDS = 60
FULL_FSYNC = "PRAGMA fullfsync = ON"
"""On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore this."""


class SQLite(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.types = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "blob": "BLOB"}
        self.folder = folder
        with self._errors():
            make_private(folder, databases=True)  # whoever can write here can approve
            self.connection = sqlite3.connect(
                folder / "ledger.db", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        self.all(FULL_FSYNC)
        if self.one("PRAGMA journal_mode") != {"journal_mode": "wal"}:
            with self.in_turn("setup", BUSY_SECONDS):  # SQLite does not wait its turn to change the journal mode
                self.all("PRAGMA journal_mode = WAL")
        self.all("PRAGMA synchronous = FULL")  # an effect's record must outlast a power cut

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> StorageError:
        return StorageError(
            f"Cannot use the data folder {self.folder}: {error}. "
            "Free some space or check the folder (SIGNOFF_HOME sets it), then try again."
        )

    def _run(self, sql: str, values: Sequence[Any]) -> list[Row]:
        try:
            cursor = self.connection.execute(sql, values)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except sqlite3.DatabaseError as error:
            raise self._unusable(error) from None

    @contextmanager
    def _atomic(self, scope: str) -> Iterator[None]:
        self.all("BEGIN IMMEDIATE")
        try:
            yield
            self.all("COMMIT")
        finally:
            self.connection.rollback()

    @contextmanager
    def relaxed(self) -> Iterator[None]:
        with self._mutex:
            if self._in_transaction:
                yield
                return
            self.all("PRAGMA synchronous = NORMAL")
            try:
                yield
            finally:
                self.all("PRAGMA synchronous = FULL")

    def has_table(self, name: str) -> bool:
        return bool(self.one("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def lock(self, name: str, wait: float) -> Callable[[], None] | None:
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "locks" / name, mode=0o600, thread_local=False)
        with self._errors():
            try:
                lock.acquire(timeout=wait, poll_interval=0.02)
            except Timeout:
                return None
        return lock.release

    def compact(self) -> None:
        self.all("VACUUM")
        self.all("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._mutex:
            self.connection.close()
