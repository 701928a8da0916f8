"""One connection and its transactions.

The ledger is plain SQL that SQLite and PostgreSQL both accept. Importing SQLAlchemy alone takes two thirds of the
time that `signoff list` is allowed.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from signoff.state.errors import SignoffError

Row = dict[str, Any]

EVERYTHING = "*"
"""The scope of a transaction that runs beside no other."""


class StorageError(SignoffError):
    """The database cannot be read or written just now. What it had committed is whole."""


class Disconnected(StorageError):
    """The session ended, and with it its locks and any open transaction. A new one may well succeed."""


class Database(ABC):
    shared = False
    """Whether other machines use it too."""
    types: dict[str, str]
    """This database's words for the `{serial}` and `{blob}` of the migrations."""

    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._in_transaction = False

    @abstractmethod
    def _run(self, sql: str, values: Sequence[Any]) -> list[Row]: ...

    @abstractmethod
    def _atomic(self, scope: str) -> AbstractContextManager[None]:
        """Commit or roll back, while no other transaction with this scope runs."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def lock(self, name: str, wait: float) -> Callable[[], None] | None:
        """Take a lock that dies with this process and return its release, or None if it stays taken."""

    @contextmanager
    def in_turn(self, name: str, wait: float) -> Iterator[None]:
        """Under the named lock, or without it if a frozen process keeps it for longer than `wait`."""
        release = self.lock(name, wait)
        try:
            yield
        finally:
            if release:
                release()

    def confirm_lock(self, name: str) -> None:
        """Raise Disconnected if this process took the lock and has lost it."""
        return

    @abstractmethod
    def compact(self) -> None:
        """Give the space of deleted rows back."""

    @abstractmethod
    def close(self) -> None: ...

    def relaxed(self) -> AbstractContextManager[None]:
        """Commits in here outlast a killed process, but need not outlast a power cut. For leases and log lines."""
        return nullcontext()

    @contextmanager
    def transaction(self, scope: str) -> Iterator[None]:
        """Writers of one scope, a run's id, take turns. An inner transaction joins the outer. Never await in one."""
        with self._mutex:
            if self._in_transaction:
                yield
                return
            self._in_transaction = True
            try:
                with self._atomic(scope):
                    yield
            finally:
                self._in_transaction = False

    def all(self, sql: str, *values: Any) -> list[Row]:
        # A lone surrogate, as from a file name or a model's JSON, is not storable text.
        storable = [v.encode(errors="replace").decode().replace("\0", "") if isinstance(v, str) else v for v in values]
        with self._mutex:
            return self._run(sql, storable)

    def one(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.all(sql, *values)), None)

    def insert(self, table: str, /, **row: Any) -> None:
        """Add the row, unless its key is there."""
        self.all(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks(row)}) ON CONFLICT DO NOTHING", *row.values())

    def update(self, table: str, where: Row, /, **changes: Any) -> None:
        assignments = ", ".join(f"{column} = ?" for column in changes)
        conditions = " AND ".join(f"{column} = ?" for column in where)
        self.all(f"UPDATE {table} SET {assignments} WHERE {conditions}", *changes.values(), *where.values())


def marks(values: Sequence[Any] | Row) -> str:
    return ", ".join("?" * len(values))
