"""Opening the checkpoint store, and the context that graphs run in."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from signoff.agents.context import Context
from signoff.ledger.sqlite import BUSY_SECONDS, FULL_FSYNC
from signoff.ledger.store import Ledger
from signoff.runtime.attempt import attempt
from signoff.runtime.team import Registry

STRICT = JsonPlusSerializer(allowed_msgpack_modules=None)
"""Loading a checkpoint imports and calls nothing that the checkpoint names."""


@asynccontextmanager
async def open_context(ledger: Ledger, home: Path, teams: Registry) -> AsyncIterator[Context]:
    if ledger.db.shared:
        from signoff.runtime.machines.executor import shared_context

        yield shared_context(ledger, home, teams, STRICT)
        return
    path = home / "checkpoints.db"
    _start_log(ledger, path)
    async with aiosqlite.connect(path, timeout=BUSY_SECONDS) as connection:
        await connection.execute(FULL_FSYNC)
        saver = AsyncSqliteSaver(connection, serde=STRICT)
        await saver.setup()
        # A power cut may cost the last checkpoints. Their nodes then run again, and the ledger answers them.
        await connection.execute("PRAGMA synchronous = NORMAL")
        try:
            yield Context(ledger, home, saver, teams, attempt)
        finally:
            # Closing alone leaves a cancelled write's lock held, for as long as a traceback keeps its cursor.
            async with saver.lock:
                await connection.rollback()
                await connection.close()


def _start_log(ledger: Ledger, path: Path) -> None:
    """Two drivers may find the file new, and SQLite does not wait its turn to change the journal mode."""
    with ledger.db.in_turn("setup", BUSY_SECONDS), closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


async def forget_runs(ledger: Ledger, home: Path, teams: Registry, runs: list[str], compact: bool) -> None:
    """Delete their checkpoints, and any jobs that they left in the queue."""
    async with open_context(ledger, home, teams) as context:
        for thread in (thread for run in runs for thread in ledger.runs.threads(run)):
            await context.checkpointer.adelete_thread(thread)
        if isinstance(context.checkpointer, AsyncSqliteSaver):
            if compact:
                await context.checkpointer.conn.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            from signoff.runtime.machines.queue import Queue

            Queue(ledger.db).remove_runs(runs)
