"""Running an agent's graph on a checkpoint thread of its own, so that it goes on after a crash or a wait."""

import re
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot

from signoff.agents import interrupts
from signoff.agents.job import Job, Suspend

Namespace = tuple[str, ...]
Graph = Pregel[Any, Any, Any, Any]


class Halt(BaseException):
    """Carries an error of the runtime's, such as a spent budget, out through a user's `except Exception`."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@dataclass(frozen=True)
class Listener:
    """Someone who wants these modes of a graph's stream, its subgraphs' included."""

    modes: Collection[str]
    send: Callable[[Namespace, str, Any], object]


host: ContextVar[Listener | None] = ContextVar("host", default=None)
"""The graph that embeds the run, if its caller streams subgraphs."""


def node_name(name: str) -> str:
    """Without what LangGraph reserves."""
    return re.sub(r"[:|]|^_(?=_)", "-", name)


class Thread:
    """One graph's work for one task. `name` tells a task's threads apart, and is stored."""

    def __init__(self, job: Job, graph: Graph, name: str, *, types: Collection[tuple[str, str]] = ()) -> None:
        """Loading a checkpoint builds only LangGraph's own safe types, and these: each a module and a class in it."""
        self.job = job
        self.graph = graph.copy({"checkpointer": job.context.checkpointer.with_allowlist(types)})
        self.config: RunnableConfig = {"configurable": {"thread_id": job.thread(name)}}

    async def state(self) -> StateSnapshot:
        return await self.graph.aget_state(self.config, subgraphs=True)

    async def finish(
        self,
        first_input: Callable[[], Any],
        *,
        context: Any = None,
        listeners: Sequence[Listener] = (),
        callbacks: Sequence[BaseCallbackHandler] = (),
        own_waits: bool = False,
    ) -> Any:
        """The graph's last values. Raises Suspend while a person has yet to settle one of its pauses.

        With `own_waits`, the graph is ours, and an interrupt of `LEDGER_WAIT` stands for a wait in the ledger.
        """
        state, has_run = await self.state(), False
        while state.tasks or not state.created_at:
            given = first_input() if not state.created_at else None
            if state.created_at:
                asked = [each for each in state.interrupts if not (own_waits and each.value == interrupts.LEDGER_WAIT)]
                await interrupts.pass_breakpoints(self.job, self.graph, state, halted=has_run and not state.interrupts)
                if values := interrupts.resume_values(self.job, asked):
                    given = Command(resume=values)
                elif has_run and state.interrupts:
                    raise Suspend
            await self._stream(given, context, [*listeners, *self._host()], callbacks)
            state, has_run = await self.state(), True
        return state.values

    async def _stream(
        self, given: Any, context: Any, listeners: list[Listener], callbacks: Sequence[BaseCallbackHandler]
    ) -> None:
        modes: Any = sorted({"custom", *(mode for each in listeners for mode in each.modes)})
        graph = self.graph.with_config(callbacks=list(callbacks)) if callbacks else self.graph
        parts = graph.astream(given, self.config, context=context, stream_mode=modes, subgraphs=True, durability="sync")
        try:
            async for namespace, mode, data in cast(Any, parts):
                if mode == "custom":
                    self.job.log("custom", data=interrupts.plain(data))
                for each in listeners:
                    if mode in each.modes:
                        each.send(namespace, mode, data)
        except Halt as halt:
            raise halt.error from None

    def _host(self) -> list[Listener]:
        """The host hears the agent as a subgraph of the node that runs it, under the nodes that are drawn above it.

        Those are the team file's tasks that lead to it, and then its role if its team is built in.
        """
        if not (outer := host.get()):
            return []
        node = ensure_config().get("configurable", {}).get("checkpoint_ns", "")
        job, is_users = self.job, self.job.stage.kind == "team"
        tasks = (job.stage_id if job.stage.is_task else "").split("/") + job.task.id.split("/") * is_users
        names = [re.split(r"[#\[]", task)[0] for task in tasks if task] + [job.task.agent] * (not is_users)
        above = (*filter(None, node.split("|")), *(f"{node_name(name)}:{node_name(job.lease.task)}" for name in names))
        return [Listener(outer.modes, lambda namespace, mode, data: outer.send((*above, *namespace), mode, data))]
