"""Telling a person that a run waits for them, through the webhook or command in `SIGNOFF_NOTIFY`."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from signoff.ledger.store import Ledger
from signoff.state.display import address
from signoff.state.errors import SignoffError
from signoff.state.runs import Pause
from signoff.tools import process, publish
from signoff.tools.concurrency import wind_up
from signoff.tools.secrets import redact
from signoff.tools.urls import is_url

TIMEOUT = 10
POLL = 0.5

log = logging.getLogger("signoff")
_muted: ContextVar[bool] = ContextVar("muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """For runs whose pauses are not meant for a person."""
    mark = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(mark)


@asynccontextmanager
async def notifying(ledger: Ledger, run: str) -> AsyncIterator[None]:
    """Announce each item that opens during the block, once. The caller holds the run's lock."""
    if _muted.get() or not (target := os.environ.get("SIGNOFF_NOTIFY", "").strip()):
        yield
        return
    stopped = asyncio.get_running_loop().create_future()
    watcher = asyncio.create_task(_watch(ledger, run, target, stopped))
    try:
        yield
        stopped.set_result(None)
        await watcher
    finally:
        await wind_up(watcher)


async def _watch(ledger: Ledger, run: str, target: str, stopped: asyncio.Future[None]) -> None:
    process.owner.set("notify")  # the run's own commands are killed when it pauses
    told = {id for event in ledger.events.of_kind(run, "notified") for id in event.data["items"]}
    last_look = False
    while not last_look:
        await asyncio.wait([stopped], timeout=POLL)
        last_look = stopped.done()
        if new := [pause for pause in ledger.pauses.open(run) if pause.id not in told]:
            items = [pause.id for pause in new]
            error = await _send(target, _notice(ledger, run, new), f"{run}-{items[0]}")
            ledger.events.add(run, "notified", items=items, error=error)
            told.update(items)


def _notice(ledger: Ledger, id: str, pauses: list[Pause]) -> bytes:
    """Without the content. Chat services show `text` as markup, so it holds nothing that a user or model wrote."""
    run = ledger.runs.get(id)
    pending = [
        {"id": pause.id, "kind": pause.ask.kind, "digest": pause.ask.digest, "summary": redact(pause.ask.summary)}
        for pause in pauses
    ]
    text = f"A run waits for you ({pauses[0].ask.kind}): signoff show {run.id}"
    notice = {"text": text, "run": run.id, "team": run.team, "title": redact(run.title), "pending": pending}
    return json.dumps(ledger.events.masked(id, notice)).encode() + b"\n"


async def _send(target: str, notice: bytes, key: str) -> str:
    """What went wrong, if anything. It leaves the target out: a webhook's address is often its password."""
    try:
        async with asyncio.timeout(TIMEOUT):
            if is_url(target):
                await publish.post(publish.check_url(target), notice, key)
            elif (done := await process.run(target, stdin=notice)).code:
                raise SignoffError(f"The command exited with {done.code}. {done.tail(300)}")
    except Exception as error:
        cause = f"It took more than {TIMEOUT} s." if isinstance(error, TimeoutError) else str(error)
        cause = (
            redact(cause.replace(address(target) if is_url(target) else target, "SIGNOFF_NOTIFY")).strip()
            or type(error).__name__
        )
        log.warning("The notification failed, and the run is not affected: %r", cause)
        return cause
    return ""
