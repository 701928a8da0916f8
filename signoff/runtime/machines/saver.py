"""LangGraph's checkpoints on PostgreSQL."""

import math
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from signoff.ledger.database import StorageError
from signoff.ledger.postgres import Connection, session
from signoff.ledger.store import Ledger
from signoff.state.errors import needs_extra
from signoff.state.tasks import Lease

with needs_extra("postgres"):
    from langgraph.checkpoint.postgres import PostgresSaver

T = TypeVar("T")

SETUP_SECONDS = 120
BOX = "signoff:boxed"


class Saver(PostgresSaver):
    """It uses the ledger's session, so whoever has lost a run's lock or a task's lease cannot save a checkpoint."""

    def __init__(self, ledger: Ledger, serde: SerializerProtocol, lease: Lease | None = None) -> None:
        self.ledger, self.db, self.lease = ledger, session(ledger.db), lease
        super().__init__(self.db.connection, serde=serde)

    def install(self) -> None:
        """LangGraph's set-up may not run twice at once, and cannot run in a transaction."""
        if self._is_installed():
            return
        if not (release := self.db.lock("setup", SETUP_SECONDS)):
            raise StorageError("Another process is still setting the database up. Try again.")
        try:
            self._call(self.setup)
        finally:
            release()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = self._call(self.get_tuple, config)
        return saved and _unboxed(saved)

    async def alist(self, config: RunnableConfig | None, **filters: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in self._call(lambda: list(self.list(config, **filters))):
            yield _unboxed(saved)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, *args: Any, **keywords: Any) -> RunnableConfig:
        with self._fence(config):
            return self._call(self.put, config, _boxed(checkpoint), *args, **keywords)

    async def aput_writes(self, config: RunnableConfig, *args: Any, **keywords: Any) -> None:
        with self._fence(config):
            self._call(self.put_writes, config, *args, **keywords)

    async def adelete_thread(self, thread_id: str) -> None:
        self._call(self.delete_thread, thread_id)

    def _is_installed(self) -> bool:
        latest = "SELECT 1 FROM checkpoint_migrations WHERE v = ?"
        return self.db.has_table("checkpoint_migrations") and bool(self.db.one(latest, len(self.MIGRATIONS) - 1))

    def _call(self, method: Callable[..., T], *args: Any, **keywords: Any) -> T:
        """On the current connection, which is another one after an outage."""

        def on(connection: Connection) -> T:
            self.conn = connection
            return method(*args, **keywords)

        return self.db.use(on)

    def _fence(self, config: RunnableConfig) -> AbstractContextManager[None]:
        if self.lease:
            return self.ledger.attempts.holding(self.lease)
        run, *_ = re.split("[/@]", config["configurable"]["thread_id"])
        return self.ledger.transaction(run)


def _boxed(checkpoint: Checkpoint) -> Checkpoint:
    """LangGraph stores a plain string or number as JSONB, and anything in a dict as bytes."""
    values = checkpoint["channel_values"]
    boxes = {name: {BOX: value} for name, value in values.items() if not _fits_jsonb(value)}
    return {**checkpoint, "channel_values": values | boxes}


def _unboxed(saved: CheckpointTuple) -> CheckpointTuple:
    values = saved.checkpoint["channel_values"]
    values |= {name: value[BOX] for name, value in values.items() if isinstance(value, dict) and BOX in value}
    return saved


def _fits_jsonb(value: Any) -> bool:
    if isinstance(value, str):
        return not re.search("[\0\ud800-\udfff]", value)
    return not isinstance(value, float) or math.isfinite(value)
