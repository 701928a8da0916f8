import asyncio
import sqlite3
import threading

from signoff.api.client import Client


def test_a_driver_waits_for_another_that_is_creating_the_store(home):
    client = Client()
    release = client.ledger.db.lock("setup", 0)
    other = sqlite3.connect(home / "checkpoints.db", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.5, lambda: (other.close(), release())).start()

    async def journal_mode():
        async with client.context() as context:
            return await context.checkpointer.conn.execute_fetchall("PRAGMA journal_mode")

    assert asyncio.run(journal_mode()) == [("wal",)]
