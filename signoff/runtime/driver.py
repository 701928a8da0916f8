"""Driving one run to its next pause or its end, under a lock that dies with this process."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph

from signoff.agents import remote_links, tracing
from signoff.agents.context import Context
from signoff.ledger.database import StorageError
from signoff.ledger.store import Ledger
from signoff.runtime import relay
from signoff.runtime.checkpoints import open_context
from signoff.runtime.context import TeamContext
from signoff.runtime.machines.placement import settle_here
from signoff.runtime.notify import notifying
from signoff.runtime.scheduler import POLL
from signoff.runtime.stages import tidy
from signoff.runtime.team import Registry
from signoff.state.errors import Elsewhere, Fenced, NothingToDo, describe
from signoff.state.runs import RunRecord
from signoff.tools import process
from signoff.tools.concurrency import wind_up
from signoff.tools.secrets import redact

Build = Callable[[list[str]], StateGraph[Any, Context, Any, Any]]
"""Makes the supervisor's graph, with these teams."""

STEPS = 1000
"""Graph steps between two pauses. Every loop has a bound of its own; this one catches a mistake in those."""

log = logging.getLogger("signoff")


async def drive(ledger: Ledger, home: Path, id: str, teams: Registry, build: Build) -> None:
    """The caller holds the run's lock."""
    if ledger.db.shared:
        settle_here(ledger, ledger.runs.get(id), home)
    process.owner.set(id)
    ours = f"{id}_"  # a worker on this machine marks its commands otherwise
    process.reap(ours)  # what a killed driver left running must not work beside its successor
    try:
        async with notifying(ledger, id), tracing.of_driver(ledger, id), open_context(ledger, home, teams) as context:
            while ledger.runs.get(id).status == "running":
                ctx = TeamContext(context, ledger.runs.claim(id))
                try:
                    await _supervise(ctx, build)
                finally:
                    process.reap(ours)
                    tidy(ctx)
                await remote_links.release(ledger, id)
    except sqlite3.DatabaseError as error:
        raise StorageError(f"Cannot save a checkpoint in {home}: {error}. Then run: signoff resume {id}") from None


async def _supervise(ctx: TeamContext, build: Build) -> None:
    """Run the graph, count the time, and stop it when the run is cancelled or revised from outside."""
    runs, run = ctx.ledger.runs, ctx.run
    graph, counted = asyncio.ensure_future(_invoke(ctx.context, run, build)), time.monotonic()
    try:
        while not (await asyncio.wait([graph], timeout=POLL))[0]:
            now = runs.get(run.id)
            ctx.ledger.db.confirm_lock(run.id)
            if now.status == "cancelled" or now.generation != run.generation:
                return
            if run.options.deadline and time.monotonic() - counted > 1:
                since, counted = counted, time.monotonic()
                runs.count_time(run.id, counted - since)
        graph.result()
        runs.park(run.id)
    except Fenced as error:
        log.debug("The run changed under its driver: %s", error)
    except (StorageError, Elsewhere, sqlite3.DatabaseError):
        raise
    except Exception as error:
        _fail(ctx, error)
    finally:
        await wind_up(graph)
        runs.count_time(run.id, time.monotonic() - counted)


async def _invoke(context: Context, run: RunRecord, build: Build) -> None:
    graph = build([run.kind]).compile(context.checkpointer, name="signoff")
    config: RunnableConfig = {"configurable": {"thread_id": run.thread}, "recursion_limit": STEPS}
    config["metadata"] = {"run": run.id, "revision": run.revision}
    under_way = (await graph.aget_state(config)).tasks
    start: Any = None if under_way else {"run": run.id, "revision": run.revision, "offered": False}
    await relay.invoke(graph, start, config, context)


def _fail(ctx: TeamContext, error: Exception) -> None:
    log.debug("Run %s failed", ctx.run.id, exc_info=error)
    with ctx.ledger.transaction(ctx.run.id):
        now = ctx.ledger.runs.get(ctx.run.id)
        if now.status == "running" and now.generation == ctx.run.generation:
            facts = {"nothing_to_do": True} if isinstance(error, NothingToDo) else {}
            ctx.ledger.runs.end(now.id, "failed", redact(describe(error)), **facts)
