"""Streaming a run to the graph that embeds it, as if the supervisor were a subgraph of the calling node.

The supervisor and each agent have a thread of their own, so LangGraph does not nest their streams. Its way to nest a
graph that runs on another thread is `RemoteGraph`, and here the client of that is a queue in this process.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig

from signoff.agents import threads
from signoff.agents.context import Context
from signoff.agents.threads import Graph, Listener, Namespace

STEPS = {"updates", "tasks", "debug"}
"""The stream modes that tell which node is at work."""
MODES = STEPS | {"messages", "custom"}
"""The other modes tell of checkpoints that the host does not have."""


class _Part(NamedTuple):
    event: str
    data: Any


class _Host:
    """As much of a LangGraph server's client as `RemoteGraph.astream` uses: `runs.stream`."""

    def __init__(self, supervisor: Graph) -> None:
        self.supervisor, self.runs = supervisor, self
        self.modes: asyncio.Future[set[str]] = asyncio.Future()
        self.parts: asyncio.Queue[_Part | None] = asyncio.Queue()

    async def stream(self, *, stream_mode: list[str], stream_subgraphs: bool, **_: Any) -> AsyncIterator[_Part]:
        """A host listens only if its caller asked for subgraphs, as Studio does."""
        asked = {mode.removesuffix("-tuple") for mode in stream_mode}
        self.modes.set_result(MODES & asked if stream_subgraphs else set())
        while part := await self.parts.get():
            yield part

    def send(self, namespace: Namespace, mode: str, data: Any) -> None:
        if not _is_pause(mode, data):
            self.parts.put_nowait(_Part("|".join([mode, *namespace]), data))


_host: ContextVar[_Host | None] = ContextVar("host", default=None)


@asynccontextmanager
async def to_host(config: RunnableConfig, supervisor: Graph) -> AsyncIterator[None]:
    """A run that is driven in this block runs `supervisor`, and reports to the node that was given `config`."""
    from langgraph.pregel.remote import RemoteGraph  # slow to import

    async def pass_on() -> None:
        async for _ in RemoteGraph("supervisor", client=cast(Any, host)).astream(None, config, stream_mode="updates"):
            pass

    host = _Host(supervisor)
    passing, mark = asyncio.ensure_future(pass_on()), _host.set(host)
    try:
        await asyncio.wait([passing, cast(Any, host.modes)], return_when=asyncio.FIRST_COMPLETED)
        if not passing.done():
            yield
    finally:
        _host.reset(mark)
        host.parts.put_nowait(None)
        await passing


async def invoke(graph: Graph, start: Any, config: RunnableConfig, context: Context) -> None:
    """Run the supervisor to its next pause. The caller gives this a task of its own."""
    host = _host.get()
    modes = host.modes.result() if host else set()
    _host.set(None)  # a run that one of the agents starts is no part of the host's graph
    threads.host.set(Listener(modes, host.send) if host and modes else None)
    if host and _nodes(graph) <= _nodes(host.supervisor):  # unless it took up a run of a team that it does not hold
        graph = host.supervisor.copy({"checkpointer": graph.checkpointer, "name": graph.name})
    if not host or not modes:
        await graph.ainvoke(start, config, context=context, durability="sync")
        return
    own: Any = sorted(modes - {"messages"})  # each agent's thread passes on its own tokens
    parts: Any = graph.astream(start, config, context=context, durability="sync", stream_mode=own, subgraphs=True)
    async for namespace, mode, data in parts:
        host.send(namespace, mode, data)


def _nodes(graph: Graph) -> set[tuple[str, str]]:
    graphs: list[tuple[str, Any]] = [("", graph), *graph.get_subgraphs(recurse=True)]
    return {(path, node) for path, each in graphs for node in getattr(each, "nodes", ())}


def _is_pause(mode: str, data: Any) -> bool:
    """Inner pauses and checkpoints are left out, because it is the host's interrupt that takes the reply."""
    if mode == "debug":
        return data["type"] == "checkpoint" or _is_pause("tasks", data["payload"])
    return mode in STEPS and (bool(data.get("interrupts")) if mode == "tasks" else "__interrupt__" in data)
