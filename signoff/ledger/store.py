"""The ledger: one database, and a part for each kind of record."""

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
from signoff.ledger.tasks import Tasks
from signoff.ledger.views import Views


class Ledger:
    def __init__(self, db: Database) -> None:
        migrate(db)
        self.db = db
        self.artifacts = Artifacts(self)
        self.attempts = Attempts(self)
        self.budget = Budget(self)
        self.effects = Effects(self)
        self.events = Events(self)
        self.memory = Memory(self)
        self.pauses = Pauses(self)
        self.runs = Runs(self)
        self.tasks = Tasks(self)
        self.views = Views(self)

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
