"""A run in the hands of a Python program."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from signoff.api.client import Client
from signoff.api.display import notebook
from signoff.api.python.blocking import Stream, Verb, detach
from signoff.api.python.keywords import split
from signoff.api.python.progress import Progress
from signoff.api.python.turns import decide_shown, drive_to_pause
from signoff.state.errors import BadInput, SignoffError, needs_extra
from signoff.state.runs import Event, RunStatus, Verdict
from signoff.state.stages import ROUTED
from signoff.state.views import EffectView, PendingView, RunView, Spend, StageView, TaskView

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped, unused-ignore]

log = logging.getLogger("signoff")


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
    def content(self) -> notebook.Content:
        """The result as a person reads it: a report, a diff or JSON."""
        return notebook.Content(self._view.content, self._view.format)

    @property
    def gaps(self) -> list[str]:
        return self._view.gaps

    @property
    def notes(self) -> list[str]:
        """What publishing came upon: a file that it replaced and kept, or a source that had changed."""
        return self._view.notes

    @property
    def stages(self) -> list[StageView]:
        """The teams that worked, in the order in which they started, each with its result."""
        return self._view.stages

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
        """A research run's cells, each with its best quote. Also a debug run's suspects, or a change's parts.

        Of several stages, it is the first research, or else the last stage.
        """
        with needs_extra("notebook"):
            from pandas import DataFrame
        if not self.result:
            raise BadInput(f"Run {self.id} is {self.status} and has no result yet.")
        results = [stage.result for stage in self.stages if stage.result] if self._view.team == ROUTED else []
        return DataFrame(_rows(next((each for each in results if "cells" in each), (results or [self.result])[-1])))

    def export(self, suffix: str, *, stage: str | None = None) -> bytes:
        """A research's result as the bytes of a `.md`, `.html`, `.docx`, `.csv`, `.xlsx` or `.json` file."""
        with self._client() as client:
            return client.export(self.id, suffix, stage)

    def refresh(self) -> Self:
        """Look again. Decisions then bind to what is pending now."""
        with self._client() as client:
            self._view = client.get(self.id)
        return self

    def plan(self) -> notebook.TaskGraph:
        """The tasks so far, which a notebook draws as a graph."""
        return notebook.TaskGraph(self.trace().tasks)

    def trace(self, task: str | None = None) -> notebook.Timeline:
        """Every attempt and event so far. For one task, also what its agent saw, and each tool call and reply."""
        with self._client() as client:
            return notebook.Timeline(**dict(client.trace(self.id, task)))

    def watch(self, after: int = 0) -> Stream[Event]:
        """The events past the `seq` of `after`, until the run pauses or ends, whichever process drives it."""

        async def events() -> AsyncIterator[Event]:
            with self._client() as client:
                async for event in client.watch(self.id, after):
                    yield event

        return Stream(events())

    @Verb
    async def approve(self, id: str | None = None, *, why: str = "", wait: bool = True) -> "Run":
        """Approve what is pending. `id`, an item's or its task's, picks one of several. `why` is kept."""
        return await self._decide("approved", why, id, wait)

    @Verb
    async def reject(
        self, why: str = "", *, redo: bool = False, stage: str | None = None, id: str | None = None, wait: bool = True
    ) -> "Run":
        """End the run, or only the gated task. With `redo`, the work goes back to its author, or to `stage`."""
        return await self._decide("redo" if redo else "rejected", why, id, wait, stage)

    @Verb
    async def edit(self, content: str | Mapping[str, Any], *, id: str | None = None, wait: bool = True) -> "Run":
        """Replace what is pending. The new content then waits for approval."""
        return await self._decide("edited", content, id, wait)

    @Verb
    async def settle(
        self, subject: str = "", question: str = "", *, stage: str | None = None, wait: bool = True, **correction: Any
    ) -> "Run":
        """Accept a research cell, or correct it with `answer`, `status`, `passage`, `quote`, `keep` or `undo`."""
        shown = next((item for item in self._view.pending if item.kind == "approval" and not item.task), None)
        if not shown:
            raise BadInput(f"No result was pending when this handle last looked at run {self.id}. Try run.refresh().")
        with self._client() as client:
            named = {"subject": subject, "question": question}
            await client.correct(self.id, [named | correction], digest=shown.digest, stage=stage)
        return await self._go_on(wait)

    @Verb
    async def answer(self, text: Any, *, id: str | None = None, wait: bool = True) -> "Run":
        """Answer a question. A graph's takes any JSON value. For an effect in doubt: arrived, resend or drop."""
        return await self._decide("answered", text, id, wait)

    @Verb
    async def resume(self, *, wait: bool = True) -> "Run":
        """Go on after a crash, an interrupt or a failure. If the run has a driver, wait for its next pause."""
        with self._client() as client:
            client.retry(self.id)
        return await self._go_on(wait)

    @Verb
    async def revise(self, *, stage: str | None = None, wait: bool = True, **changes: Any) -> "Run":
        """Change the input or the limits, with the keywords that started the run. Only affected tasks run again."""
        with self._client() as client:
            fields, options = split(client.kind(self.id, stage), changes)
            await client.revise(self.id, fields, options, stage)
        return await self._go_on(wait)

    @Verb
    async def fork(self, *, stage: str | None = None, wait: bool = True, **changes: Any) -> "Run":
        """A new run with these changes. It reuses this one's verified work, and never its approvals."""
        with self._client() as client:
            fields, options = split(client.kind(self.id, stage), changes)
            fork = Run(self._home, client.get(await client.fork(self.id, fields, options, stage)))
        return await fork._go_on(wait)

    @Verb
    async def cancel(self, *, stage: str | None = None) -> "Run":
        """Stop the run and its workers for good, whichever process drives it. With `stage`, the rest goes on."""
        if stage:
            with self._client() as client:
                client.cancel_stage(self.id, stage)
            return await self._go_on(wait=True)
        with self._client() as client:
            await client.cancel(self.id)
        return self.refresh()

    async def _decide(self, verdict: Verdict, text: Any, id: str | None, wait: bool, stage: str | None = None) -> "Run":
        if not self._view.pending:
            raise BadInput(f"Nothing was pending when this handle last looked at run {self.id}. Try run.refresh().")
        with self._client() as client:
            await decide_shown(client, self.id, self._view.pending, verdict, text, id, stage)
        return await self._go_on(wait)

    async def _go_on(self, wait: bool) -> "Run":
        if not wait:
            return self._go_on_unattended()
        try:
            with self._client() as client, closing(Progress(self.id)) as progress:
                await drive_to_pause(client, self.id, progress.tell)
        except asyncio.CancelledError as stop:
            stop.add_note(f'Stopped, and nothing is lost. To go on: signoff.get("{self.id}").resume()')
            raise
        return self.refresh()

    def _go_on_unattended(self) -> "Run":
        with self._client() as client, client.ledger.transaction(self.id):
            if client.ledger.runs.get(self.id).status == "running":
                client.ledger.runs.signal(self.id)  # or it would read as interrupted until its driver starts
        self.refresh()
        detach(self._drive_unattended())
        return self

    async def _drive_unattended(self) -> None:
        try:
            with self._client() as client:
                await client.drive(self.id)
        except SignoffError as error:
            log.warning("Run %s stopped: %s", self.id, error)

    def _client(self) -> closing[Client]:
        return closing(Client(self._home))

    def __repr__(self) -> str:
        return notebook.run_text(self._view)

    def _repr_html_(self) -> str:
        return notebook.run_html(self._view)

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        if not self._view.pending:
            return {}
        try:
            from signoff.api.python.buttons import Panel
        except ImportError:
            return {}
        return Panel(self).bundle()


def _rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    """The part of a result that is a table. A result with no such part is one row."""
    if "cells" in result:
        return [_cell_row(cell) for cell in result["cells"]]
    if "outputs" in result:
        return [{"task": task, "output": output} for task, output in result["outputs"].items()]
    return list(result.get("suspects", result.get("changes", [result])))


def _cell_row(cell: dict[str, Any]) -> dict[str, Any]:
    best = cell["evidence"][0] if cell["evidence"] and not (cell.get("edited") and cell["evidence"][0]["weak"]) else {}
    row = {name: cell[name] for name in ("subject", "question", "status", "answer")}
    row |= {name: best.get(name) for name in ("source", "page", "quote")}
    return row | {
        f"{review['action']}_{key}": review[key]
        for review in filter(None, [cell.get("review")])
        for key in ("by", "at")
    }
