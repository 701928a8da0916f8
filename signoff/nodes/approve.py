"""Offering a team's delivery to a person. The approval binds to its content, its actions and what they replace."""

import os

from langgraph.runtime import Runtime

from signoff.agents.approvals import approval
from signoff.agents.context import Context
from signoff.nodes import branches
from signoff.nodes.apply import describe, intend
from signoff.runtime.context import TeamContext
from signoff.state.graph import RunState
from signoff.state.runs import Ask, Delivery


async def propose(state: RunState, runtime: Runtime[Context]) -> dict[str, int]:
    ctx = TeamContext.of(state, runtime)
    await branches.catch_up(ctx)
    with ctx.current() as run:
        delivery = ctx.ledger.runs.delivery(run)
        if delivery and (delivery.actions or delivery.approve):
            steps = ", and ".join(describe(action) for action in delivery.actions) or "accept the result as it stands"
            ask = Ask(
                kind="approval",
                slot=ctx.result_slot,
                summary=steps[0].upper() + steps[1:],
                content=delivery.content,
                format=delivery.format,
                notes=[*_lost_edit(ctx), *ctx.options.sandbox_notes(), *_notes(delivery)],
                authors=delivery.authors,
                flagged=delivery.flagged,
                binds=[*(action.digest for action in delivery.actions), *(c.seen for c in delivery.commits if c.seen)],
            )
            files = dict.fromkeys(action.target for action in delivery.actions if action.kind == "file")
            if ctx.ledger.pauses.ask(run, approval(ask, files, _sent(ctx, delivery))).state != "rejected":
                intend(ctx)
    return {"signals": run.signals}


async def verdict(state: RunState, runtime: Runtime[Context]) -> str:
    pause = TeamContext.of(state, runtime).result_pause()
    return {"open": "approve", "approved": "apply"}.get(pause.state if pause else "", "supervisor")


async def decision(state: RunState, runtime: Runtime[Context]) -> str:
    """The verdict after a wait. An approval does not cover a base that has moved since it was asked for."""
    goto = await verdict(state, runtime)
    return "approve" if goto == "apply" and branches.has_moved(TeamContext.of(state, runtime)) else goto


def _lost_edit(ctx: TeamContext) -> list[str]:
    edits = {p.id for p in ctx.ever_sent_back if p.revision == ctx.run.revision - 1 and p.state == "edited"}
    if edits and edits - {event.data["id"] for event in ctx.ledger.events.of_kind(ctx.run.id, "edit kept")}:
        return [f"This was made anew, without your edit. `signoff trace {ctx.run.id} --json` has the edit's text."]
    return []


def _notes(delivery: Delivery) -> list[str]:
    replaced = [a.target for a in delivery.actions if a.kind == "file" and os.path.lexists(a.target)]
    return [
        *delivery.notes,
        *(f"Gap: {gap}" for gap in delivery.gaps),
        *(f"{target} exists and will be replaced. A copy of it is kept." for target in replaced),
    ]


def _sent(ctx: TeamContext, delivery: Delivery) -> list[str]:
    """What the actions carry, which can be more than is shown: a whole diff, or the text around a quote."""
    parts = [delivery, *filter(None, map(ctx.ledger.stages.delivery, ctx.ledger.stages.current(ctx.run)))]
    diffs = [diff for part in parts for name in ("diff", "patch") if isinstance(diff := part.result.get(name), str)]
    payloads = [ctx.ledger.artifacts.get(action.content) for action in delivery.actions]
    return [*diffs, *(payload.decode(errors="replace") for payload in payloads if b"\0" not in payload)]
