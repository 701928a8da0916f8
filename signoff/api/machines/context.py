"""The context that graphs run in when the ledger is on PostgreSQL."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from signoff.agents.context import Context
from signoff.api.machines.executor import Executor
from signoff.api.machines.queue import Queue
from signoff.graphs import registry
from signoff.ledger.database import StorageError
from signoff.ledger.postgres import Connection, Postgres
from signoff.ledger.store import Ledger
from signoff.state.errors import needs_extra
from signoff.state.tasks import Lease

with needs_extra("postgres"):
    from langgraph.checkpoint.postgres import PostgresSaver

T = TypeVar("T")
SETUP_SECONDS = 120


def shared_context(ledger: Ledger, home: Path, serde: SerializerProtocol) -> Context:
    db = session(ledger)
    saver, queue = Saver(ledger, serde), Queue(db)
    queue.install()
    # The saver's set-up may not run twice at once, and cannot run in a transaction.
    if not (release := db.lock("setup", SETUP_SECONDS)):
        raise StorageError("Another process is still setting the database up. Try again.")
    try:
        saver.call(saver.setup)
    finally:
        release()
    return Context(ledger, home, saver, registry.team, Executor(ledger, queue))


def session(ledger: Ledger) -> Postgres:
    assert isinstance(ledger.db, Postgres)
    return ledger.db


class Saver(PostgresSaver):
    """Checkpoints on the ledger's session, so that whoever has lost a run's lock or a task's lease cannot save one."""

    def __init__(self, ledger: Ledger, serde: SerializerProtocol, lease: Lease | None = None) -> None:
        self.ledger, self.lease = ledger, lease
        super().__init__(session(ledger).use(lambda connection: connection), serde=serde)

    def call(self, method: Callable[..., T], *args: Any, **keywords: Any) -> T:
        def on(connection: Connection) -> T:
            self.conn = connection
            return method(*args, **keywords)

        return session(self.ledger).use(on)

    def _fence(self, config: RunnableConfig) -> AbstractContextManager[None]:
        if self.lease:
            return self.ledger.attempts.holding(self.lease)
        return self.ledger.transaction(re.split("[/@]", config["configurable"]["thread_id"])[0])

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.call(self.get_tuple, config)

    async def alist(self, config: RunnableConfig | None, **filters: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in self.call(lambda: list(self.list(config, **filters))):
            yield checkpoint

    async def aput(self, config: RunnableConfig, *args: Any, **keywords: Any) -> RunnableConfig:
        with self._fence(config):
            return self.call(self.put, config, *args, **keywords)

    async def aput_writes(self, config: RunnableConfig, *args: Any, **keywords: Any) -> None:
        with self._fence(config):
            self.call(self.put_writes, config, *args, **keywords)

    async def adelete_thread(self, thread_id: str) -> None:
        self.call(self.delete_thread, thread_id)
