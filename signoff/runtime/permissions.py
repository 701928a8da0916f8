"""What a server's operator lets remote callers do. A run keeps it, and holds each of its stages to it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.ledger.home import home
from signoff.state.errors import BadInput
from signoff.state.request import Flag, TeamRequest
from signoff.tools import git
from signoff.tools.concurrency import in_thread
from signoff.tools.urls import is_url


@dataclass(frozen=True)
class Permissions:
    roots: tuple[Path, ...] = ()
    """Folders whose paths a caller may name. A relative path starts at the first."""
    rights: Collection[str] = ()
    """`approve`, `execute` and `network`, and over MCP also `read` and `write`."""
    teams: tuple[Path, ...] = ()
    """Team files that the operator vouches for, so that starting one needs no `execute`."""

    @staticmethod
    def of(stored: Mapping[str, list[str]]) -> "Permissions":
        return Permissions(tuple(map(Path, stored["roots"])), stored["rights"], tuple(map(Path, stored["teams"])))

    def stored(self) -> dict[str, list[str]]:
        paths = {"roots": self.roots, "teams": self.teams}
        return {name: [str(_real(path)) for path in paths[name]] for name in paths} | {"rights": sorted(self.rights)}

    async def check(self, model: type[TeamRequest], fields: Mapping[str, Any], *, named: bool = False) -> None:
        """Refuse what a caller could not ask of this team. `named`: a team file of the operator's names the team."""
        if self.vouches(fields):
            return
        if not named:
            self._require(model.needs, "This team")
        for name, flag in model.flags().items():
            if value := fields.get(name):
                self._require(flag.needs, f"`{name}`")
                await in_thread(self._confined, flag, value)
                if flag.names == "repo":
                    self.path(await git.toplevel(Path(value)))  # a team reads the whole repository

    def vouches(self, fields: Mapping[str, Any]) -> bool:
        """Whether they are those of a run of one of the operator's team files."""
        return _real(fields.get("file") or "") in map(_real, self.teams)

    def allows(self, right: str | None) -> bool:
        return right is None or right in self.rights

    def path(self, text: str | Path) -> Path:
        """The real path, which must lie in a root. The refusal is the same whether or not it exists."""
        if not self.roots:
            raise BadInput("This server lets callers name no paths. Its operator can, with --root DIR.")
        path = _real(self.roots[0] / text)
        if "\0" in str(text) or not any(path.is_relative_to(_real(root)) for root in self.roots):
            raise BadInput(
                f"{text} is outside the folders that are offered here. The operator adds one with --root DIR."
            )
        if path.is_relative_to(_real(home() / "tokens")) or path in map(_real, self.teams):  # each would grant more
            raise BadInput(f"{text} holds this server's own settings, so a caller cannot name it.")
        return path

    def _require(self, right: str | None, what: str) -> None:
        if not self.allows(right):
            raise BadInput(f"{what} is not granted here. The server's operator can grant it with --allow {right}.")

    def _confined(self, flag: Flag, value: Any) -> Any:
        if flag.names is None:
            return value
        if isinstance(value, list):
            return [self._confined(flag, item) for item in value]
        if isinstance(value, dict):
            return {key: self._confined(flag, item) for key, item in value.items()}
        if flag.names == "sources":
            return self._source(value)
        path = self.path(value)
        for source in flag.sources_in(path) if flag.sources_in else ():
            self._source(source)
        return str(path)

    def _source(self, source: str) -> str:
        from signoff.tools.documents.library import expand

        if is_url(source):
            self._require("network", "Reading a URL")
            return source
        path = str(self.path(source))
        for file in expand(path):  # a link in a folder may lead out of it
            self.path(file)
        return path


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(str(path).replace("\0", "")))
