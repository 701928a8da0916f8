"""Real jobs on a real ledger and checkpointer, with no graph around them."""

import os
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import aiosqlite
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from signoff.agents.context import Context
from signoff.agents.job import Job
from signoff.ledger.store import Ledger
from signoff.state.contract import Contract
from signoff.state.runs import Options, RunRecord
from signoff.state.tasks import Task
from tests.support.model_server import ModelServer

RESPONSES = "openai:gpt-5.6"
"""`serving` has this model speak the Responses API."""


@dataclass
class Desk:
    context: Context
    run: RunRecord

    @property
    def ledger(self):
        return self.context.ledger

    def job(self, id="task", parent=None, **fields):
        """Take the task up, for the first time or again after a crash or a wait."""
        task = Task(id=id, agent="agent", **fields)
        self.ledger.tasks.plan(self.run.id, [task], parent)
        lease = self.ledger.attempts.start(self.run.id, self.run.revision, id, task.agent, time.time())
        record = self.ledger.tasks.get(self.run.id, id)
        return Job(context=self.context, run=self.run, record=record, task=task, needs={}, lease=lease, deadline=None)

    def used(self):
        return self.ledger.budget.used(self.run.id)

    def pending(self):
        return self.ledger.pauses.open(self.run.id)

    def logged(self, kind):
        return [event.data for event in self.ledger.events.since(self.run.id) if event.kind == kind]


@asynccontextmanager
async def open_desk(home: Path, **options):
    """The one run in `home`, created with these `Options` if it is new."""
    ledger = Ledger.open(home)
    try:
        async with aiosqlite.connect(home / "threads.db") as connection:
            saver = AsyncSqliteSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
            run = ledger.runs.create("test", "test", "A test", Contract(), Options(**options), key="desk")
            yield Desk(Context(ledger, home, saver, teams=None, execute=None), run)
    finally:
        ledger.db.close()


@asynccontextmanager
async def serving(home: Path, script, model="openai:scripted", **options):
    """A scripted server, and a run that talks to it with no pause between retries."""
    settings = {"SIGNOFF_MODEL_OPTIONS": '{"use_responses_api": true}'} if model == RESPONSES else {}
    with ModelServer(script) as server, patch("signoff.agents.model.turn.BACKOFF", 0), patch.dict(os.environ, settings):
        url = server.root if str(model).startswith("anthropic") else server.url
        async with open_desk(home, model=model, base_url=url, **options) as desk:
            yield server, desk
