"""A run's memory, in layers: private to one agent, the shared workspace, and verified facts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.ledger.database import Database
from signoff.ledger.events import Events
from signoff.state.contract import digest
from signoff.state.errors import SignoffError
from signoff.state.tasks import Claim, Write

WORKSPACE, VERIFIED, LASTING = "workspace", "verified", "lasting:"


class Stale(SignoffError):
    """Someone else wrote the entry first."""


@dataclass
class Memory:
    db: Database
    events: Events

    def read(self, run: str, agent: str) -> dict[str, dict[str, Any]]:
        """All that this agent may see: layer, then key, then `{value, version}`."""
        names = {f"private:{agent}": "private", WORKSPACE: WORKSPACE, VERIFIED: VERIFIED}
        seen: dict[str, dict[str, Any]] = {name: {} for name in names.values()}
        rows = self.db.all(
            "SELECT layer, key, value, version FROM memory WHERE run = ? AND layer IN (?, ?, ?) AND (layer != ? "
            "OR task IN (SELECT id FROM tasks WHERE run = ? AND status = 'verified'))",
            *(run, *names, VERIFIED, run),
        )
        for row in sorted(rows, key=lambda row: row["key"]):
            seen[names[row["layer"]]][row["key"]] = {"value": json.loads(row["value"]), "version": row["version"]}
        return seen

    def write(self, run: str, task: str, agent: str, write: Write) -> int:
        """Compare and set. An agent has no way to name the verified layer."""
        with self.db.transaction(run):
            return self._set(run, task, f"private:{agent}" if write.private else WORKSPACE, write)

    def keep(self, run: str, stage: str, entries: Mapping[str, Any]) -> None:
        """Store what a person settled for this stage. No agent reads this layer, and a fork takes it along."""
        with self.db.transaction(run):
            for key, value in entries.items():
                self._set(run, "", LASTING + stage, Write(key=key, value=value))

    def kept(self, run: str, stage: str) -> dict[str, Any]:
        rows = self.db.all("SELECT key, value FROM memory WHERE run = ? AND layer = ?", run, LASTING + stage)
        return {row["key"]: json.loads(row["value"]) for row in rows}

    def promote(self, run: str, task: str, claims: Sequence[Claim]) -> None:
        """Record claims whose evidence the runtime has checked. They stand while their task stays verified."""
        with self.db.transaction(run):
            self.db.all("DELETE FROM memory WHERE run = ? AND layer = ? AND task = ?", run, VERIFIED, task)
            for claim in claims:
                self._set(run, task, VERIFIED, Write(key=claim.text, value=claim.plain()["evidence"]))

    def _set(self, run: str, task: str, layer: str, write: Write) -> int:
        where = {"run": run, "layer": layer, "id": digest(write.key)}  # a key may be too long for an index
        old = self.db.one("SELECT version FROM memory WHERE run = ? AND layer = ? AND id = ?", *where.values())
        version: int = old["version"] if old else 0
        if write.version not in (None, version):
            raise Stale(f"Entry '{write.key}' is now at version {version}, not {write.version}. Read it again.")
        entry = {"value": json.dumps(write.value), "version": version + 1, "task": task}
        if old:
            self.db.update("memory", where, **entry)
        else:
            self.db.insert("memory", **where, key=write.key, **entry)
        self.events.add(run, "remembered", task or None, layer=layer, key=write.key, version=version + 1)
        return version + 1
