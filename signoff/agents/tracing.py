"""LangSmith, only when it is switched on and has a key. A run is one trace, however many processes take a turn."""

import logging
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langsmith import Client, RunTree, get_current_run_tree, trace, tracing_context
from langsmith.utils import get_env_var, get_tracer_project, tracing_is_enabled

from signoff.agents.job import Job, Suspend
from signoff.ledger.store import Ledger
from signoff.state.runs import LIVE, RunRecord
from signoff.state.tasks import Report
from signoff.tools.concurrency import in_thread
from signoff.tools.secrets import redact, without_keys

FLUSH_SECONDS = 5
_ENDING = {"trace_id", "dotted_order", "parent_run_id", "session_name", "end_time", "outputs", "error"}

log = logging.getLogger("signoff")
_tracing: ContextVar[bool] = ContextVar("tracing", default=False)


@asynccontextmanager
async def of_driver(ledger: Ledger, id: str) -> AsyncIterator[None]:
    """The first driver opens the run's root span, and the one that ends the run closes it."""
    if not (client := _client()):
        with _scope(None, None):
            yield
        return
    root = _root(ledger, id, client) or _open(ledger, ledger.runs.get(id), client)
    with _scope(client, root):
        yield
    if (run := ledger.runs.get(id)).status not in LIVE:
        delivery = ledger.runs.delivery(run)
        root.end(outputs={"status": run.status, "content": delivery and delivery.content}, error=run.error or None)
        client.update_run(**root.model_dump(include=_ENDING), run_id=root.id)
    await in_thread(client.flush, FLUSH_SECONDS)


async def of_worker(ledger: Ledger, id: str, attempt: Awaitable[None]) -> None:
    """A worker adds to the trace that the run's driver opened, if there is one."""
    client = _client()
    root = _root(ledger, id, client) if client else None
    with _scope(client if root else None, root):
        await attempt


@contextmanager
def of_chat() -> Iterator[None]:
    with _scope(_client(), None):
        yield


async def of_attempt(job: Job, work: Awaitable[Report]) -> Report:
    if not _tracing.get():
        return await work
    task = job.task
    facts = {"task": task.id, "attempt": job.attempt, "revision": job.run.revision, "agent": task.agent}
    given = job.ledger.events.masked(job.run.id, {"goal": task.goal, "inputs": task.inputs, "needs": job.needs})
    with trace(task.id, inputs=given, metadata=facts, exceptions_to_handle=(Suspend,)) as span:
        report = await work
        span.end(outputs=job.ledger.events.masked(job.run.id, report.plain()), error=report.error or None)
    return report


async def of_tool(name: str, arguments: dict[str, Any], call: Awaitable[str]) -> str:
    if not _tracing.get():
        return await call
    with trace(name, "tool", inputs=arguments, exceptions_to_handle=(Suspend,)) as span:
        reply = await call
        span.end(outputs={"output": reply})
    return reply


@contextmanager
def _scope(client: Client | None, root: RunTree | None) -> Iterator[None]:
    """A calling graph's callbacks are left behind, because its tracer would send what is inside with no redaction."""
    inherited, mark = var_child_runnable_config.set(None), _tracing.set(bool(client))
    try:
        with tracing_context(enabled=bool(client), client=client, parent=root or False):
            yield
    finally:
        _tracing.reset(mark)
        var_child_runnable_config.reset(inherited)


def _open(ledger: Ledger, run: RunRecord, client: Client) -> RunTree:
    """Inside the caller's span, when the caller is traced."""
    span: dict[str, Any] = {
        "name": f"signoff {run.team}",
        "inputs": {"title": run.title},
        "extra": {"metadata": {"run": run.id, "team": run.team}},
    }
    caller = get_current_run_tree()
    root = caller.create_child(**span) if caller else RunTree(**span)
    root.ls_client = client
    root.post()
    ledger.events.add(run.id, "traced", span=root.dotted_order, project=root.session_name)
    return root


def _root(ledger: Ledger, id: str, client: Client) -> RunTree | None:
    """The span that an earlier driver opened."""
    if not (events := ledger.events.of_kind(id, "traced")):
        return None
    root = RunTree.from_dotted_order(events[0].data["span"], client=client, project_name=events[0].data["project"])
    root.add_metadata({"run": id})
    return root


def _client() -> Client | None:
    """LangChain alone would post every input with tracing on and no key."""
    get_env_var.cache_clear()  # type: ignore[attr-defined]  # a notebook sets them after its first run
    get_tracer_project.cache_clear()
    return _connect(get_env_var("API_KEY"), get_env_var("ENDPOINT")) if tracing_is_enabled() is True else None


@cache
def _connect(key: str | None, endpoint: str | None) -> Client | None:
    if not key:
        log.warning("LangSmith tracing is on, but LANGSMITH_API_KEY is not set, so nothing is sent.")
        return None
    return Client(endpoint, api_key=key, anonymizer=scrubbed)


def scrubbed(value: Any) -> Any:
    """A JSON value with no secret in it."""
    if isinstance(value, dict):
        return {scrubbed(name): scrubbed(_named(name, item)) for name, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item) for item in value]
    return without_keys(redact(value)) if isinstance(value, str) else value


def _named(name: str, value: Any) -> Any:
    """Some secrets are known only by the name that they stand under, as in {"password": "..."}."""
    if not isinstance(value, str) or len(value) > 200:
        return value
    return redact(f'{name}: "{value}"').removeprefix(f'{name}: "').removesuffix('"')
