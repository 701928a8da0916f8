"""A run in the hands of a Python program."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import closing
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

from signoff.api import decisions
from signoff.api.blocking import Stream, Verb, detach
from signoff.api.client import Client, Fields
from signoff.api.display import values as display
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, SignoffError, needs_extra
from signoff.state.runs import Event, RunStatus, Verdict
from signoff.state.teamfile import Team
from signoff.state.views import EffectView, PendingView, RunView, Spend, TaskView

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped, unused-ignore]

POLL = 0.2

log = logging.getLogger("signoff")


class Options(TypedDict, total=False):
    """What every run takes, named as the flags are."""

    model: str | None
    base_url: str | None
    max_calls: int | None
    max_tokens: int | None
    max_cost: float | None
    max_tools: int | None
    max_tasks: int | None
    deadline: float | None
    concurrency: int | None
    yes: bool


class Run:
    """A run as it stood when this handle last looked. A decision binds to what the handle holds, and so showed.

    A method that changes the run works on until the next pause or the end, updates the handle and returns it.
    With `wait=False` it returns at once, and the work goes on in the background.
    """

    def __init__(self, home: Path, view: RunView) -> None:
        self._home, self._view = home, view

    @property
    def id(self) -> str:
        return self._view.run

    @property
    def team(self) -> str:
        return self._view.team

    @property
    def status(self) -> RunStatus:
        return self._view.status

    @property
    def error(self) -> str:
        """Why it failed, if it did."""
        return self._view.error

    @property
    def pending(self) -> list[PendingView]:
        """What waits for a person."""
        return [item.model_copy() for item in self._view.pending]

    @property
    def result(self) -> dict[str, Any]:
        """The team's result as data. It is filled as soon as there is something to approve."""
        return self._view.result

    @property
    def content(self) -> display.Content:
        """The result as a person reads it: a report, a diff or JSON."""
        return display.Content(self._view.content, self._view.format)

    @property
    def gaps(self) -> list[str]:
        return self._view.gaps

    @property
    def tasks(self) -> list[TaskView]:
        return self._view.tasks

    @property
    def budget(self) -> dict[str, Spend]:
        return self._view.budget

    @property
    def effects(self) -> list[EffectView]:
        return self._view.effects

    def to_dict(self) -> dict[str, Any]:
        """The document that `signoff show --json` prints."""
        return self._view.plain()

    def to_frame(self) -> "DataFrame":
        """A research run's cells, each with its best quote. Also a debug run's suspects, or a change's parts."""
        with needs_extra("notebook"):
            from pandas import DataFrame
        return DataFrame(display.rows(self._view))

    def refresh(self) -> Self:
        """Look again. Decisions then bind to what is pending now."""
        with self._client() as client:
            self._view = client.get(self.id)
        return self

    def plan(self) -> display.Plan:
        """The tasks so far, which a notebook draws as a graph."""
        return display.Plan(self.trace().tasks)

    def trace(self, task: str | None = None) -> display.Timeline:
        """Every attempt and event so far. For one task, also what its agent saw, and each tool call and reply."""
        with self._client() as client:
            return display.Timeline(**dict(client.trace(self.id, task)))

    def watch(self, after: int = 0) -> Stream[Event]:
        """The events past the `seq` of `after`, until the run pauses or ends, whichever process drives it."""

        async def events() -> AsyncIterator[Event]:
            with self._client() as client:
                async for event in client.watch(self.id, after):
                    yield event

        return Stream(events())

    @Verb
    async def approve(self, id: str | None = None, *, wait: bool = True) -> "Run":
        """Approve what is pending. `id`, an item's or its task's, picks one of several."""
        return await self._decide("approved", "", id, wait)

    @Verb
    async def reject(self, why: str = "", *, redo: bool = False, id: str | None = None, wait: bool = True) -> "Run":
        """End the run, or only the gated task. With `redo`, the work goes back to its author with the reason."""
        return await self._decide("redo" if redo else "rejected", why, id, wait)

    @Verb
    async def edit(self, content: str | Mapping[str, Any], *, id: str | None = None, wait: bool = True) -> "Run":
        """Replace what is pending. The new content then waits for approval."""
        return await self._decide("edited", pretty(content), id, wait)

    @Verb
    async def answer(self, text: str, *, id: str | None = None, wait: bool = True) -> "Run":
        """Answer a question. For an effect in doubt: arrived, resend or drop."""
        return await self._decide("answered", text, id, wait)

    @Verb
    async def resume(self, *, wait: bool = True) -> "Run":
        """Go on after a crash, an interrupt or a failure. If the run has a driver, wait for its next pause."""
        with self._client() as client:
            client.retry(self.id)
        return await self._go_on(wait)

    @Verb
    async def revise(self, *, wait: bool = True, **changes: Any) -> "Run":
        """Change the input or the limits, with the keywords that started the run. Only affected tasks run again."""
        with self._client() as client:
            await client.revise(self.id, *split(changes))
        return await self._go_on(wait)

    @Verb
    async def fork(self, *, wait: bool = True, **changes: Any) -> "Run":
        """A new run with these changes. It reuses this one's verified work, and never its approvals."""
        with self._client() as client:
            fork = Run(self._home, client.get(await client.fork(self.id, *split(changes))))
        return await fork._go_on(wait)

    @Verb
    async def cancel(self) -> "Run":
        """Stop the run and its workers for good, whichever process drives it."""
        with self._client() as client:
            await client.cancel(self.id)
        return self.refresh()

    async def _decide(self, verdict: Verdict, text: str, id: str | None, wait: bool) -> "Run":
        if not self._view.pending:
            raise BadInput(f"Nothing was pending when this handle last looked at run {self.id}. Try run.refresh().")
        with self._client() as client:
            await decide_shown(client, self.id, self._view.pending, verdict, text, id)
        return await self._go_on(wait)

    async def _go_on(self, wait: bool) -> "Run":
        with self._client() as client:
            if not wait:
                with client.ledger.transaction(self.id):
                    if client.ledger.runs.get(self.id).status == "running":
                        client.ledger.runs.signal(self.id)  # or it would read as interrupted until its driver starts
                self.refresh()
                detach(self._drive_unattended())
                return self
            try:
                with closing(display.Progress(self.id)) as progress:
                    await drive_to_pause(client, self.id, progress.tell)
            except asyncio.CancelledError as stop:
                stop.add_note(f'Stopped, and nothing is lost. To go on: signoff.get("{self.id}").resume()')
                raise
        return self.refresh()

    async def _drive_unattended(self) -> None:
        try:
            with self._client() as client:
                await client.drive(self.id)
        except SignoffError as error:
            log.warning("Run %s stopped: %s", self.id, error)

    def _client(self) -> closing[Client]:
        return closing(Client(self._home))

    def __repr__(self) -> str:
        return display.as_text(self._view)

    def _repr_html_(self) -> str:
        return display.of_run(self._view)

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        if not self._view.pending:
            return {}
        try:
            from signoff.api.display.buttons import Panel
        except ImportError:
            return {}
        return Panel(self).bundle()


async def drive_to_pause(client: Client, run: str, tell: Callable[[list[Event]], None]) -> None:
    """Pass on the new events at short intervals. While another driver has the run, wait; if it dies, take over."""

    async def drive() -> None:
        while not await client.drive(run):
            pass

    seen, driving = client.ledger.events.last(run), asyncio.ensure_future(drive())
    try:
        done = False
        while not done:
            done = bool((await asyncio.wait([driving], timeout=POLL))[0])
            tell(events := client.ledger.events.since(run, seen))
            seen = events[-1].seq if events else seen
        driving.result()
    finally:
        driving.cancel()
        await asyncio.gather(driving, return_exceptions=True)


async def decide_shown(
    client: Client, run: str, shown: list[PendingView], verdict: Verdict, text: str, id: str | None
) -> None:
    """Settle one of the items that a person was shown, unless it has changed since."""
    named = [item for item in shown if id in (None, item.id, item.task)]
    fitting = [item for item in named if item.kind in decisions.settles(verdict)]
    if len(fitting) != 1:
        listed = "".join(f"\n  id={item.id!r} ({item.kind}): {item.summary}" for item in shown)
        advice = "Pick one by its id" if fitting or not named else "Approve an approval, and answer any other kind"
        raise BadInput(f"{advice}. Pending:{listed}")
    item, now = fitting[0], client.get(run).pending
    if now and item.id not in [other.id for other in now]:
        raise BadInput(f"What you were shown of run {run} is no longer pending, so nothing changed. Refresh and look.")
    await client.decide(run, verdict, text, id=item.id, digest=item.digest)


def split(keywords: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """Keywords as a request's fields and a run's options. One source or question may stand for a list of them."""
    options = {name: value for name, value in keywords.items() if name in Options.__annotations__}
    fields = {name: value for name, value in keywords.items() if name not in options and value is not None}
    if "team" in fields and not isinstance(fields["team"], Team | Mapping):
        fields["file"] = fields.pop("team")
    fields |= {name: _listed(fields[name]) for name in ("asks", "sources") if name in fields}
    if isinstance(fields.get("subjects"), Mapping):
        fields["subjects"] = {name: _listed(own) for name, own in fields["subjects"].items()}
    return _without_paths(fields), options


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | PathLike) else value


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_paths(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_paths(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value
