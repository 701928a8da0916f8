"""The ledger: one database, and a part for each kind of record. Each part is given the earlier ones that it uses."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from signoff.ledger.artifacts import Artifacts
from signoff.ledger.attempts import Attempts
from signoff.ledger.budget import Budget
from signoff.ledger.database import Database
from signoff.ledger.effects import Effects
from signoff.ledger.events import Events
from signoff.ledger.home import make_private
from signoff.ledger.memory import Memory
from signoff.ledger.migrations import migrate
from signoff.ledger.pauses import Pauses
from signoff.ledger.runs import Runs
from signoff.ledger.sqlite import SQLite
from signoff.ledger.stages import Stages
from signoff.ledger.tasks import Tasks
from signoff.ledger.views import Views


class Ledger:
    def __init__(self, db: Database) -> None:
        migrate(db)
        self.db = db
        self.artifacts = Artifacts(db)
        self.events = Events(db, self.artifacts)
        self.pauses = Pauses(db, self.artifacts, self.events)
        self.effects = Effects(db, self.events)
        self.memory = Memory(db, self.events)
        self.tasks = Tasks(db, self.artifacts, self.events, self.pauses)
        self.stages = Stages(db, self.artifacts, self.events, self.pauses, self.tasks)
        self.runs = Runs(db, self.artifacts, self.events, self.pauses, self.effects, self.tasks, self.stages)
        self.budget = Budget(db, self.pauses, self.tasks, self.stages, self.runs)
        self.attempts = Attempts(db, self.events, self.pauses, self.tasks)
        self.views = Views(db, self.events, self.pauses, self.effects, self.tasks, self.stages, self.runs, self.budget)

    @classmethod
    def open(cls, home: Path) -> "Ledger":
        """On the server that SIGNOFF_DB names, or else in `home`."""
        if url := os.environ.get("SIGNOFF_DB"):
            from signoff.ledger.postgres import Postgres

            with suppress(OSError):  # a machine that only reads runs needs no folder
                make_private(home)
            return cls(Postgres(url.strip()))
        return cls(SQLite(home))

    def transaction(self, run: str) -> AbstractContextManager[None]:
        return self.db.transaction(run)
