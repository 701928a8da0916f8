"""Showing a run's steps to the graph that embeds it, as if the supervisor were a subgraph of the calling node.

The supervisor has a thread of its own, so LangGraph does not nest its stream. It is passed on here in the way that
LangGraph's `RemoteGraph` passes on that of a server.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from signoff.agents.context import Context

MODES = {"updates", "tasks", "debug"}
"""The stream modes that tell which node is at work. The others tell of checkpoints that the host does not have."""

_host: ContextVar[dict[str, Any] | None] = ContextVar("host", default=None)


@contextmanager
def to_host(config: RunnableConfig | None) -> Iterator[None]:
    """Runs that are driven in this block report to the node that was given `config`."""
    mark = _host.set(config["configurable"] if config else None)
    try:
        yield
    finally:
        _host.reset(mark)


async def invoke(
    graph: CompiledStateGraph[Any, Context, Any, Any], start: Any, config: RunnableConfig, context: Context
) -> None:
    """Run the graph to its next pause. A host has a stream only if its caller asked for subgraphs, as Studio does."""
    host = _host.get() or {}
    stream = host.get("__pregel_stream")
    if not stream or not (modes := list(MODES & stream.modes)):
        await graph.ainvoke(start, config, context=context, durability="sync")
        return
    parts: Any = graph.astream(start, config, context=context, durability="sync", stream_mode=modes, subgraphs=True)
    with to_host(None):  # a run that one of the agents starts is no part of the host's graph
        async for namespace, mode, data in parts:
            if _is_step(mode, data):
                stream(((*host["checkpoint_ns"].split("|"), *namespace), mode, data))


def _is_step(mode: str, data: dict[str, Any]) -> bool:
    """The supervisor's own pauses are left out, because it is the host's interrupt that takes the reply."""
    if mode == "debug":
        return data["type"] != "checkpoint" and _is_step("tasks", data["payload"])
    return not data.get("interrupts" if mode == "tasks" else "__interrupt__")
