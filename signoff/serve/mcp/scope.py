"""Which runs a caller may see, and which it may steer."""

from dataclasses import dataclass, field

from signoff.ledger.store import Ledger
from signoff.serve.grants import Grants
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord

KEY = "mcp:"
"""Starts the key of each run that a caller started."""


@dataclass(frozen=True)
class Scope:
    """An operator who names roots or team files offers the runs that lie in them, and those that callers started."""

    ledger: Ledger
    grants: Grants
    _covered: dict[str, bool] = field(default_factory=dict)
    """By request, since a caller asks about one run many times."""

    def runs(self) -> list[RunRecord]:
        """Newest first."""
        started = self._started()
        return [run for run in self.ledger.runs.all() if run.id in started or self._covers(run)]

    def visible(self, name: str) -> str:
        """The run's id. `last` is the newest that the caller may see."""
        if name == "last":
            if not (runs := self.runs()):
                raise BadInput("There are no runs yet that are offered here.")
            return runs[0].id
        run = self.ledger.runs.find(name)
        if not (run.id in self._started() or self._covers(run)):
            raise BadInput(f"Run {name} is not offered here. The operator adds its folder with --root DIR.")
        return run.id

    def steerable(self, name: str) -> str:
        """Going on with the person's own run could execute what a caller was never granted."""
        id = self.visible(name)
        if not (self.grants.allows("approve") or id in self._started()):
            raise BadInput(f"Run {id} was not started over MCP. To steer it, the operator must add --allow approve.")
        return id

    def _started(self) -> set[str]:
        return {run.id for run in self.ledger.runs.keyed(KEY)}

    def _covers(self, run: RunRecord) -> bool:
        if not (self.grants.roots or self.grants.teams):
            return True
        if run.request not in self._covered:
            self._covered[run.request] = self.grants.covers(run.kind, self.ledger.artifacts.json(run.request))
        return self._covered[run.request]
