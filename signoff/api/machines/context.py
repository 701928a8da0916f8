"""The context that graphs run in when the ledger is on PostgreSQL."""

from pathlib import Path

from langgraph.checkpoint.serde.base import SerializerProtocol

from signoff.agents.context import Context
from signoff.api.machines.executor import Executor
from signoff.api.machines.queue import Queue
from signoff.api.machines.saver import Saver
from signoff.graphs import registry
from signoff.ledger.store import Ledger


def shared_context(ledger: Ledger, home: Path, serde: SerializerProtocol) -> Context:
    saver, queue = Saver(ledger, serde), Queue(ledger.db)
    queue.install()
    saver.install()
    return Context(ledger, home, saver, registry.team, Executor(ledger, queue))
