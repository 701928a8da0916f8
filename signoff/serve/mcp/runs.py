"""Runs as MCP tools: reading them, steering them and deciding for them. The docstrings are what a caller reads."""

import asyncio
import time
from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.serve.mcp.scope import Scope
from signoff.state.errors import BadInput
from signoff.state.runs import PauseKind, RunRecord, RunStatus, Verdict

DECIDER = "an MCP client"
SLICE = 20_000
"""Characters of a source in one reply."""
SETTLE = 20
"""Seconds that a change waits for its run to pause or end. Many clients give up on a call after 30 or 60."""

Run = Annotated[str, Field(description="A run's id, a unique prefix of one, or `last`.")]
Wait = Annotated[float, Field(ge=0, le=300, description="Seconds to wait for the run to pause or end.")]
Item = Annotated[str | None, Field(description="The pending item's id, if there are several.")]
Digest = Annotated[str, Field(description="The `digest` of the pending item, as you read it.")]
Count = Annotated[int, Field(ge=1, le=200)]
Offset = Annotated[int, Field(ge=0)]


class RunTools:
    def __init__(self, background: Background, grants: Grants) -> None:
        self.client, self.background, self.grants = background.client, background, grants
        self.scope = Scope(self.client.ledger, grants)

    async def list_runs(self, status: RunStatus | None = None, limit: Count = 20) -> dict[str, Any]:
        """List runs, newest first. Those with `needs_person` wait for a decision, an answer or a resume."""
        matching = [run for run in self.scope.runs() if status is None or self.background.status(run) == status]
        return {"total": len(matching), "runs": [self._summary(run) for run in matching[:limit]]}

    async def get_run(self, run: Run, wait: Wait = 0) -> dict[str, Any]:
        """Read a run: its status, what is pending, its tasks, spending and effects, and its result with the evidence.
        There is a result as soon as there is something to approve."""
        id, end = self.scope.visible(run), time.monotonic() + wait
        while self._status(id) == "running" and time.monotonic() < end:
            await asyncio.sleep(0.1)
        if not self.grants.allows("read"):
            return {"run": id, "status": self._status(id)}
        return self.background.get(id).plain()

    async def get_trace(
        self, run: Run, task: str | None = None, after: Offset = 0, limit: Count = 50
    ) -> dict[str, Any]:
        """Read what happened in a run, in order. With `task`: its events, attempts and report (output,
        claims and their evidence). To read on, pass `next` as `after`."""
        trace, ledger = self.client.trace(self.scope.visible(run), task), self.client.ledger
        events = [event for event in trace.events if event.seq > after]
        page: dict[str, Any] = {"run": trace.run, "events": [event.plain() for event in events[:limit]]}
        if task and not after:
            report = ledger.tasks.report(ledger.tasks.get(trace.run, task))
            page |= {"tasks": [each.plain() for each in trace.tasks], "report": report and report.plain()}
        return page | {"next": events[limit - 1].seq if len(events) > limit else None}

    async def read_evidence(
        self, run: Run, document: str, page: int | None = None, offset: Offset = 0
    ) -> dict[str, Any]:
        """Read a source that a research run quotes, as it was when the run read it. `document` and `page` are those of
        an evidence item in the result. Without `page` it is the whole text. To read on, pass `next` as `offset`."""
        from signoff.teams.research.sources import quoted

        view = self.client.get(self.scope.visible(run))
        cells = [cell for stage in view.stages for cell in stage.result.get("cells", ())]
        cited = {each["document"]: each["source"] for cell in cells for each in cell["evidence"]}
        if document not in cited:
            raise BadInput(f"Run {view.run} quotes no such document. Take `document` from the evidence in get_run.")
        pages = quoted(self.client.ledger, self.client.home, view.run, document).pages
        if not (texts := [each.text for each in pages if page in (None, each.number)]):
            raise BadInput(f"{cited[document]} has no page {page}. Leave `page` out to read all of it.")
        text, end = "\n\n".join(texts), offset + SLICE
        return {"source": cited[document], "text": text[offset:end], "next": end if end < len(text) else None}

    async def answer_question(self, run: Run, text: str, id: Item = None, wait: Wait = SETTLE) -> dict[str, Any]:
        """Answer a pending question of a run."""
        return await self._decide(run, "answered", text, id, None, wait, "question")

    async def resume_run(self, run: Run, wait: Wait = SETTLE) -> dict[str, Any]:
        """Go on with a run that is `interrupted` or `failed`. Work that was verified is kept."""
        return await self.go_on(self.client.retry(self.scope.steerable(run)), wait)

    async def cancel_run(self, run: Run) -> dict[str, Any]:
        """Stop a run for good. Effects that were already made stay."""
        return await self.get_run(await self.client.cancel(self.scope.steerable(run)))

    async def approve_run(self, run: Run, digest: Digest, id: Item = None, wait: Wait = SETTLE) -> dict[str, Any]:
        """Approve a pending item in the person's name. Its effect is then made: a file, a branch, a webhook or a tool
        call. Read its `content` and `notes` first. If it has changed since, this is refused."""
        return await self._decide(run, "approved", "", id, digest, wait)

    async def reject_run(
        self, run: Run, why: str = "", redo: bool = False, id: Item = None, wait: Wait = SETTLE
    ) -> dict[str, Any]:
        """Turn down a pending item. With `redo`, the work goes back to its author with `why`."""
        return await self._decide(run, "redo" if redo else "rejected", why, id, None, wait)

    async def reconcile_effect(
        self, run: Run, outcome: Literal["arrived", "resend", "drop"], id: Item = None, wait: Wait = SETTLE
    ) -> dict[str, Any]:
        """Settle an effect whose reply was lost. Look at its target first: `resend` may make it happen twice."""
        return await self._decide(run, "answered", outcome, id, None, wait, "reconcile")

    async def go_on(self, id: str, wait: float) -> dict[str, Any]:
        self.background.drive(id)
        return await self.get_run(id, wait)

    async def _decide(
        self,
        run: str,
        verdict: Verdict,
        text: str,
        id: str | None,
        digest: str | None,
        wait: float,
        kind: PauseKind | None = None,
    ) -> dict[str, Any]:
        run, item = self.client.pending(self.scope.steerable(run), verdict, id, digest)
        self.grants.check_decision("approval" if item.limit else item.kind)
        if kind not in (None, item.kind):
            raise BadInput(f"What is pending is of the kind '{item.kind}', not '{kind}'. Read the run again.")
        await self.client.decide(run, verdict, text, id=item.id, digest=item.digest, by=DECIDER)
        return await self.go_on(run, wait)

    def _summary(self, run: RunRecord) -> dict[str, Any]:
        summary = self.client.ledger.views.summary(run).model_dump(exclude={"pending": {"__all__": {"content"}}})
        return summary | {"status": self.background.status(run)}

    def _status(self, id: str) -> RunStatus:
        return self.background.status(self.client.ledger.runs.get(id))
