"""A program's turn at a run: drive it to its next pause, and decide on what was shown there."""

import asyncio
from collections.abc import Callable
from typing import Any

from signoff.api import decisions
from signoff.api.client import Client
from signoff.state import answers
from signoff.state.contract import pretty
from signoff.state.errors import BadInput
from signoff.state.runs import Event, Verdict
from signoff.state.views import PendingView
from signoff.tools.concurrency import wind_up

POLL = 0.2


async def drive_to_pause(client: Client, run: str, tell: Callable[[list[Event]], None]) -> None:
    """Pass on the new events at short intervals. While another driver has the run, wait; if it dies, take over."""

    async def drive() -> None:
        while not await client.drive(run):
            await asyncio.sleep(POLL)

    driving = asyncio.ensure_future(drive())
    try:
        await client.ledger.events.follow(run, driving, tell)
        driving.result()
    finally:
        await wind_up(driving)


async def decide_shown(
    client: Client,
    run: str,
    shown: list[PendingView],
    verdict: Verdict,
    value: Any,
    id: str | None,
    stage: str | None = None,
) -> None:
    """Settle one of the items that a person was shown, unless it has changed since."""
    named = [item for item in shown if id in (None, item.id, item.task)]
    fitting = [item for item in named if decisions.settles(verdict, item)]
    if len(fitting) != 1:
        listed = "".join(f"\n  id={item.id!r} ({item.kind}): {item.summary}" for item in shown)
        advice = "Pick one by its id" if fitting or not named else "Approve an approval, and answer any other kind"
        raise BadInput(f"{advice}. Pending:{listed}")
    item, now = fitting[0], client.get(run).pending
    if now and item.id not in [other.id for other in now]:
        raise BadInput(f"What you were shown of run {run} is no longer pending, so nothing changed. Refresh and look.")
    text = answers.write(value, item.answer_schema) if verdict == "answered" else pretty(value)
    await client.decide(run, verdict, text, id=item.id, digest=item.digest, stage=stage)
