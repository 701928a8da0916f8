"""The research graph's own nodes."""

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.runtime.context import TeamContext
from signoff.state.graph import Artifacts, RunState
from signoff.state.tasks import Task
from signoff.teams.research.formats.layout import mark
from signoff.teams.research.progress import GridProgress
from signoff.teams.research.report import compose
from signoff.teams.research.state import Cell, Findings

MOST_FACTS = 50
"""In a handoff. Its artifacts have them all."""


async def assign(state: RunState, runtime: Runtime[Context]) -> None:
    """Give each cell a reader. After the first round, only a cell with a gap gets another."""
    ctx = TeamContext.of(state, runtime)
    progress = GridProgress(ctx)
    if progress.shelf.notice and not any(record.task.agent == "reader" for record in progress.records.values()):
        ctx.note(progress.shelf.notice)
    ctx.plan([standing.due for standing in progress.standings() if standing.due], reserve=bool(ctx.options.model))


async def brief_writer(state: RunState, runtime: Runtime[Context]) -> None:
    """Put the cells together for the writer. With no model, or no answer to write about, nobody writes prose."""
    ctx = TeamContext.of(state, runtime)
    progress = GridProgress(ctx)
    cells = [standing.cell for standing in progress.standings()]
    if ctx.options.model and any(cell.is_answered for cell in cells):
        inputs = {
            "cells": ctx.put([cell.plain() for cell in cells]),
            "conventions": progress.outline.conventions,
            "sent_back": [pause.text for pause in ctx.sent_back if pause.state == "redo"],
            "model": ctx.options.model,
        }
        ctx.plan([Task(id="write", agent="writer", goal=ctx.stage.title, inputs=inputs, final=True)])


async def report(state: RunState, runtime: Runtime[Context]) -> dict[str, object]:
    ctx = TeamContext.of(state, runtime)
    delivery = compose(GridProgress(ctx))
    cells = Findings.model_validate(delivery.result).cells
    answered = [cell for cell in cells if cell.status in ("found", "conflict")]
    quotes = [
        each.model_dump(include={"source", "quote"}) for cell in answered for each in cell.evidence if not each.weak
    ]
    established = [_fact(cell) for cell in answered[:MOST_FACTS]]
    absent = [_fact(cell) for cell in cells if cell.status == "not_found"][:MOST_FACTS]
    return ctx.deliver(delivery, established, absent, Artifacts(quotes=[ctx.put(quotes)]))


def _fact(cell: Cell) -> str:
    by_hand = f" ({mark(cell)})" if cell.edited else ""
    return f"{cell.subject} | {cell.question} | {cell.status} | {(cell.answer or '')[:300]}" + by_hand
