"""The ledger on a server that several machines share."""

import hashlib
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from signoff.ledger.database import EVERYTHING, Database, Disconnected, Row, StorageError
from signoff.state.errors import BadInput, needs_extra

with needs_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.rows import dict_row
    from psycopg.types.json import JsonbDumper

T = TypeVar("T")
Connection = psycopg.Connection[Row]

OUTAGE_SECONDS = 60
"""How long a statement waits for a server that has gone away."""
SESSIONS = 3
"""How many sessions may end under one statement."""
OLDEST_SERVER = 14
DEFAULTS = {
    "application_name": "signoff",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "target_session_attrs": "read-write",  # after a failover, the same address may lead to a standby
    "client_encoding": "utf8",
}

log = logging.getLogger("signoff")


class Postgres(Database):
    """One session. Its locks end with it, and the server ends a session that freezes or falls silent."""

    shared = True

    def __init__(self, url: str) -> None:
        super().__init__()
        self.types = {"serial": "BIGSERIAL PRIMARY KEY", "blob": "BYTEA"}
        self.url, self._parameters, self.stall = url, _parse(url), _stall_seconds()
        self._held: set[str] = set()
        self._lost: set[str] = set()
        """The held locks that went with an earlier session."""
        self._begun = self._closed = False
        try:
            self.connection = self._connect(first=True)
        except psycopg.Error as error:
            raise BadInput(f"Cannot connect to PostgreSQL: {_said(error)}. {_advice(error)}") from None
        if not self.one("SELECT 1 FROM pg_namespace WHERE nspname = 'signoff'"):
            with self.transaction(EVERYTHING):
                self.all("CREATE SCHEMA IF NOT EXISTS signoff")

    def _connect(self, *, first: bool = False) -> Connection:
        connection = Connection.connect(**self._parameters, autocommit=True, row_factory=dict_row)
        if first and (problem := _unfit(connection, self._parameters)):
            connection.close()
            raise BadInput(problem)
        connection.adapters.register_dumper(dict, JsonbDumper)
        connection.execute(
            "SET search_path = signoff; "
            # Every other writer of a run waits for a process that froze inside a transaction.
            f"SET idle_in_transaction_session_timeout = '{self.stall / 2}s'; "
            f"SET idle_session_timeout = '{self.stall * 6}s'"
        )
        return connection

    def use(self, action: Callable[[Connection], T]) -> T:
        """Outside a transaction, the action is repeated on a new session when the old one has ended."""
        with self._mutex:
            for _ in range(SESSIONS):
                try:
                    return action(self.connection)
                except psycopg.Error as error:
                    cause = _said(error)
                    if isinstance(error, psycopg.errors.DeadlockDetected):
                        self.connection.close()  # callers start again after a lost session, which is the cure here too
                    if self._closed or not self.connection.closed:
                        raise StorageError(f"PostgreSQL refused: {cause}. Put that right, then try again.") from None
                self._lost |= self._held
                if self._begun:
                    break
                self._reconnect()
            raise Disconnected(f"The connection to PostgreSQL was lost: {cause}. Try again.")

    def _reconnect(self) -> None:
        end, warned = time.monotonic() + OUTAGE_SECONDS, False
        while True:
            try:
                self.connection = self._connect()
                return
            except psycopg.Error as error:
                if time.monotonic() > end:
                    raise Disconnected(
                        f"PostgreSQL has been away for {OUTAGE_SECONDS} s: {_said(error)}. "
                        "Nothing is lost: when it is back, `signoff resume` goes on with a run."
                    ) from None
            if not warned:
                warned = True
                log.warning("PostgreSQL is away. Waiting for it.")
            time.sleep(0.2)

    def execute(self, sql: str, values: Sequence[Any] | Mapping[str, Any] | None = None) -> list[Row]:
        """With psycopg's own placeholders."""

        def fetch(connection: Connection) -> list[Row]:
            cursor = connection.execute(sql, values)
            return cursor.fetchall() if cursor.description else []

        return self.use(fetch)

    def _run(self, sql: str, values: Sequence[Any]) -> list[Row]:
        return self.execute(sql.replace("%", "%%").replace("?", "%s"), values)

    @contextmanager
    def _atomic(self, scope: str) -> Iterator[None]:
        try:
            # The turn is taken in a statement of its own, so that later ones see what its last holder committed.
            self.execute(
                f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_key('turn', scope)}), "
                f"pg_advisory_xact_lock_shared({_key('turn', EVERYTHING)})"
            )
            self._begun = True
            self.confirm_lock(scope)
            yield
            if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                raise StorageError("PostgreSQL refused a part of a change, so none of it was made. Try again.")
            self.execute("COMMIT")
        finally:
            self._begun = False
            with suppress(psycopg.Error):
                if self.connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    self.connection.execute("ROLLBACK")

    def has_table(self, name: str) -> bool:
        return bool(self.one("SELECT 1 FROM pg_tables WHERE schemaname = 'signoff' AND tablename = ?", name))

    def lock(self, name: str, wait: float) -> Callable[[], None] | None:
        end = time.monotonic() + wait
        while not self._try_lock(name):
            if time.monotonic() >= end:
                return None
            time.sleep(0.02)
        return partial(self._unlock, name)

    def _try_lock(self, name: str) -> bool:
        with self._mutex:
            if name in self._held:  # the server would grant this session the same lock twice
                return False
            if won := self.one("SELECT 1 WHERE pg_try_advisory_lock(?)", _key("lock", name)):
                self._held.add(name)
            return bool(won)

    def _unlock(self, name: str) -> None:
        with self._mutex, suppress(psycopg.Error):
            lost = name in self._lost
            self._held.discard(name)
            self._lost.discard(name)
            if not lost:
                self.connection.execute("SELECT pg_advisory_unlock(%s)", [_key("lock", name)])

    def confirm_lock(self, name: str) -> None:
        if name in self._lost:
            raise Disconnected(f"The connection to PostgreSQL was lost, and the lock on {name} with it. Try again.")

    def unlocked(self, names: Iterable[str]) -> list[str]:
        """Those that nobody holds, found without taking any."""
        rows = self.all(
            "SELECT classid::bigint << 32 | objid::bigint AS key FROM pg_locks WHERE locktype = 'advisory' "
            "AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        taken = {row["key"] for row in rows}
        return [name for name in names if _key("lock", name) not in taken]

    def compact(self) -> None:
        tables = self.all("SELECT quote_ident(tablename) AS name FROM pg_tables WHERE schemaname = 'signoff'")
        self.execute(f"VACUUM (SKIP_LOCKED) {', '.join(table['name'] for table in tables)}")

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self.connection.close()


def session(db: Database) -> Postgres:
    """For code that runs only when the database is shared."""
    assert isinstance(db, Postgres)
    return db


def _unfit(connection: Connection, parameters: dict[str, Any]) -> str | None:
    """What would otherwise go wrong in the middle of a run."""
    if connection.info.server_version < OLDEST_SERVER * 10_000:
        return f"The server in SIGNOFF_DB is too old. Use PostgreSQL {OLDEST_SERVER} or later."
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        return (
            f"The database in SIGNOFF_DB has the encoding {encoding}, which cannot hold every text. "
            "Make one that can: createdb --encoding UTF8 --template template0 NAME"
        )
    if _shares_its_session(connection, parameters):
        return (
            "SIGNOFF_DB leads to a pooler that shares sessions among its clients, so locks would not hold. "
            "Use its session mode, or the server's own port."
        )
    return None


def _shares_its_session(connection: Connection, parameters: dict[str, Any]) -> bool:
    """A pooler announces a made-up process id. In transaction mode it lends our idle session to the next client."""
    if (ours := _process_id(connection)) == connection.info.backend_pid:
        return False
    with Connection.connect(**parameters, autocommit=True, row_factory=dict_row) as second:
        return _process_id(second) == ours or _process_id(connection) != ours


def _process_id(connection: Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid() AS id").fetchall()[0]["id"])


def _advice(error: psycopg.Error) -> str:
    """An error while connecting carries no code."""
    if re.search("too many c|connection slots", str(error)):
        return "Raise its limit of connections, or run fewer workers with a higher --concurrency."
    return "Check SIGNOFF_DB and that the server is up, or unset SIGNOFF_DB to work on this machine alone."


def _key(kind: str, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"signoff {kind} {name}".encode(errors="replace")).digest()[:8]) >> 1


def _parse(url: str) -> dict[str, Any]:
    """No message repeats the URL. One with a stray `@` is refused, or half of its password would pass for a host."""
    if re.fullmatch(r"postgres(ql)?://([^/@]*@)?[^@]*", url):
        with suppress(psycopg.Error, UnicodeError):
            return DEFAULTS | conninfo_to_dict(url)
    raise BadInput(
        "SIGNOFF_DB is not a PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
        "with any @, / or % in the password as %40, %2F or %25."
    )


def _stall_seconds() -> float:
    """How long a worker may be silent before it counts as dead."""
    with suppress(ValueError):
        if 1 <= (seconds := float(os.environ.get("SIGNOFF_STALL_SECONDS") or 10)) <= 3600:
            return seconds
    raise BadInput("SIGNOFF_STALL_SECONDS must be a number from 1 to 3600.")


def _said(error: psycopg.Error) -> str:
    return str(error).strip().partition("\n")[0].removeprefix("connection failed: ").rstrip(".")
