"""Which tasks of a run live on at remote agents. The record is in the run's events, so it outlasts a crash."""

import asyncio
from typing import Literal

from signoff.ledger.store import Ledger
from signoff.state.contract import Contract
from signoff.state.errors import SignoffError, needs_extra
from signoff.state.tasks import UNFINISHED

CANCEL_SECONDS = 5


class Link(Contract):
    """One submission."""

    task: str
    epoch: int
    url: str
    token_env: str | None
    message: str
    sent: float
    state: Literal["unsent", "sending", "open", "closed"] = "unsent"
    sends: int = 0
    remote: str = ""
    """The agent's id for its task."""
    answered: str = ""
    """The last question whose answer it took."""

    @property
    def is_live(self) -> bool:
        """Whether the agent may be at work on it."""
        return self.state in ("sending", "open")


def links(ledger: Ledger, run: str) -> dict[str, Link]:
    """As each stands now, by its message's id."""
    return {event.data["message"]: Link(**event.data) for event in ledger.events.of_kind(run, "remote")}


def save(ledger: Ledger, run: str, link: Link) -> None:
    ledger.events.add(run, "remote", link.task, **link.plain())


async def release(ledger: Ledger, run: str) -> None:
    """Cancel the remote tasks that nobody waits for any more. A run that was only interrupted keeps its own."""
    live = [link for link in links(ledger, run).values() if link.is_live]
    await asyncio.gather(*(cancel(ledger, run, link) for link in live if not is_wanted(ledger, run, link)))


def is_wanted(ledger: Ledger, run: str, link: Link) -> bool:
    record = ledger.tasks.get(run, link.task)
    return record.status in UNFINISHED and record.epoch == link.epoch


async def cancel(ledger: Ledger, run: str, link: Link) -> None:
    """One try. If it fails, the run's log says so."""
    try:
        with needs_extra("a2a"):
            from signoff.tools.a2a.client import connect

        async with asyncio.timeout(CANCEL_SECONDS), connect(link.url, link.token_env) as peer:
            if not link.remote and (found := await peer.find(link.message, link.sent)):
                link.remote = found.id
            if link.remote:
                await peer.cancel(link.remote)
    except Exception as error:
        why = str(error) if isinstance(error, SignoffError) else type(error).__name__
        ledger.events.add(run, "note", link.task, text=f"Could not cancel the task {link.remote} at {link.url}: {why}")
    link.state = "closed"
    save(ledger, run, link)
