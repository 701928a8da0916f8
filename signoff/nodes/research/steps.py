"""The research graph's own nodes."""

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes.research.board import Board
from signoff.nodes.research.report import compose
from signoff.nodes.scene import Scene
from signoff.state.graph import RunState
from signoff.state.tasks import Task


async def assign(state: RunState, runtime: Runtime[Context]) -> None:
    """Give each cell a reader. After the first round, only a cell with a gap gets another."""
    scene = Scene.of(state, runtime)
    board = Board(scene)
    if board.shelf.notice and not any(record.task.agent == "reader" for record in board.records.values()):
        scene.note(board.shelf.notice)
    scene.plan([standing.due for standing in board.standings() if standing.due], reserve=bool(scene.options.model))


async def merge(state: RunState, runtime: Runtime[Context]) -> None:
    """Put the cells together for the writer. With no model, or no answer to write about, nobody writes prose."""
    scene = Scene.of(state, runtime)
    board = Board(scene)
    cells = [standing.cell for standing in board.standings()]
    if scene.options.model and any(cell.answer for cell in cells):
        inputs = {
            "cells": scene.put([cell.plain() for cell in cells]),
            "conventions": board.outline.conventions,
            "sent_back": [pause.text for pause in scene.sent_back if pause.state == "redo"],
            "model": scene.options.model,
        }
        scene.plan([Task(id="write", agent="writer", goal=scene.run.title, inputs=inputs, final=True)])


async def report(state: RunState, runtime: Runtime[Context]) -> dict[str, object]:
    scene = Scene.of(state, runtime)
    return scene.deliver(compose(Board(scene)))
