"""Which runs a caller may see, and which it may steer."""

from dataclasses import replace
from pathlib import Path

from signoff.ledger.store import Ledger
from signoff.serve.grants import Grants
from signoff.state.contract import digest
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord

KEY = "mcp:"
"""Starts the key of each run that a caller started."""


class Scope:
    """The runs that lie in the operator's roots or team files, and those that this server's callers started.

    With neither, it is the runs that lie in the folder where the server was started, if that can be a project.
    """

    def __init__(self, ledger: Ledger, grants: Grants) -> None:
        if not (grants.roots or grants.teams or Path.home().resolve().is_relative_to(Path.cwd())):
            grants = replace(grants, roots=(Path.cwd(),))
        self.ledger, self.grants = ledger, grants
        places = sorted(str(path.resolve()) for path in (*grants.roots, *grants.teams))
        self.key = f"{KEY}{digest(places)[:12]}:"
        """Starts the keys of this server's runs. Servers that offer the same places count as one."""
        self._covered: dict[str, bool] = {}
        """By request, since a caller asks about one run many times."""

    def runs(self) -> list[RunRecord]:
        """Newest first."""
        started = self._started(self.key)
        return [run for run in self.ledger.runs.all() if run.id in started or self._covers(run)]

    def visible(self, name: str) -> str:
        """The run's id. A prefix and `last` are among those that the caller may see, so no refusal names another."""
        name = name.lower()
        if name and self.ledger.runs.exists(name):
            run = self.ledger.runs.get(name)
            found = [name] if run.kind != "chat" and (self._covers(run) or name in self._started(self.key)) else []
        else:
            found = [run.id for run in self.runs() if name == "last" or (name and run.id.startswith(name))]
        if not found:
            what = "There are no runs yet that are" if name == "last" else f"Run {name} is not"
            raise BadInput(f"{what} offered here. The operator adds a folder with --root DIR.")
        if found[1:] and name != "last":
            raise BadInput(f"'{name}' could be {', '.join(found[:6])}. Type more of the id.")
        return found[0]

    def steerable(self, name: str) -> str:
        """Going on with the person's own run could execute what a caller was never granted."""
        id = self.visible(name)
        if not (self.grants.allows("approve") or id in self._started(KEY)):
            raise BadInput(f"Run {id} was not started over MCP. To steer it, the operator must add --allow approve.")
        return id

    def _started(self, key: str) -> set[str]:
        return {run.id for run in self.ledger.runs.keyed(key)}

    def _covers(self, run: RunRecord) -> bool:
        if self.grants.all_runs:
            return True
        if run.request not in self._covered:
            self._covered[run.request] = self.grants.covers(run.kind, self.ledger.artifacts.json(run.request))
        return self._covered[run.request]
