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

REPORTS = (".md", ".html", ".htm", ".docx", ".csv", ".xlsx", ".json")


@dataclass(frozen=True)
class Permissions:
    roots: tuple[Path, ...] = ()
    """Folders whose paths a caller may name. A relative path starts at the first."""
    rights: Collection[str] = ()
    """`approve`, `execute` and `network`, and over MCP also `read` and `write`."""
    teams: tuple[Path, ...] = ()
    """Team files that the operator vouches for, so that starting one needs no `execute`."""
    commands: tuple[str, ...] = ()
    """Commands that the operator vouches for, so that naming one needs no `execute`."""
    uploads: tuple[Path, ...] = ()
    """Folders of files that the caller sent. They are only ever data: never a repository, a plan or a team file."""

    @staticmethod
    def of(stored: Mapping[str, list[str]]) -> "Permissions":
        roots, teams, uploads = (tuple(map(Path, stored.get(name, ()))) for name in ("roots", "teams", "uploads"))
        return Permissions(roots, stored["rights"], teams, tuple(stored.get("commands", ())), uploads)

    def stored(self) -> dict[str, list[str]]:
        paths = {"roots": self.roots, "teams": self.teams, "uploads": self.uploads}
        real = {name: [str(_real(path)) for path in paths[name]] for name in paths}
        return real | {"rights": sorted(self.rights), "commands": list(self.commands)}

    async def check(self, model: type[TeamRequest], fields: Mapping[str, Any], *, named: bool = False) -> None:
        """Refuse what a caller could not ask of this team. `named`: a team file of the operator's names the team."""
        if self.vouches(fields):
            return
        if not (named or self.may_start(model)):
            self._require(model.needs, "This team")
        for name, flag in model.flags().items():
            if value := fields.get(name):
                self.require_for(name, flag, value)
                await in_thread(self._confined, flag, value)
                if flag.names == "repo":
                    self.path(await git.toplevel(Path(value)))  # a team reads the whole repository

    def vouches(self, fields: Mapping[str, Any]) -> bool:
        """Whether they are those of a run of one of the operator's team files."""
        return _real(fields.get("file") or "") in map(_real, self.teams)

    def allows(self, right: str | None) -> bool:
        return right is None or right in self.rights

    def may_start(self, model: type[TeamRequest]) -> bool:
        """A team that needs `execute` to run commands can do with those of the operator."""
        return self.allows(model.needs) or bool(self.commands and any(map(takes_command, model.flags().values())))

    def path(self, text: str | Path, *, is_data: bool = False) -> Path:
        """The real path, which must lie in a root. The refusal is the same whether or not it exists."""
        is_sent = Path(text).is_absolute() and any(_real(text).is_relative_to(_real(each)) for each in self.uploads)
        if is_data and is_sent and "\0" not in str(text):
            return _real(text)
        if not self.roots:
            raise BadInput("This server lets callers name no paths. Its operator can, with --root DIR.")
        path = _real(self.roots[0] / text)
        if "\0" in str(text) or not any(path.is_relative_to(_real(root)) for root in self.roots):
            raise BadInput(
                f"{text} is outside the folders that are offered here. The operator adds one with --root DIR."
            )
        if path.is_relative_to(_real(home() / "tokens")) or path in map(_real, self.teams):  # each would grant more
            raise BadInput(f"{text} holds this server's own settings, so a caller cannot name it.")
        if not is_data and path.is_relative_to(_real(home() / "uploads")):  # a root may hold the data folder
            raise BadInput(f"{text} was uploaded, so it can only be read as a document.")
        return path

    def require_for(self, name: str, flag: Flag, value: Any) -> None:
        if name == "out" and not self.allows("execute") and not str(value).lower().endswith(REPORTS):
            raise BadInput(f"`out` must end in one of {' '.join(REPORTS)}, since any other file could be run as code.")
        if takes_command(flag) and self.commands and not self.allows(flag.needs):
            if value not in self.commands:
                raise BadInput(f"`{name}` must be one of the commands allowed here: {', '.join(self.commands)}.")
        else:
            self._require(flag.needs, f"`{name}`")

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
        path = self.path(value, is_data=takes_data(flag))
        for source in flag.sources_in(path) if flag.sources_in else ():
            self._source(source)
        return str(path)

    def _source(self, source: str) -> str:
        from signoff.tools.documents.library import expand

        if is_url(source):
            self._require("network", "Reading a URL")
            return source
        path = str(self.path(source, is_data=True))
        for file in expand(path):  # a link in a folder may lead out of it
            self.path(file, is_data=True)
        return path


def takes_command(flag: Flag) -> bool:
    return flag.needs == "execute" and flag.metavar == "CMD"


def takes_data(flag: Flag) -> bool:
    """Whether it names documents, and nothing that could be run."""
    return flag.names in ("sources", "grid") or (flag.names == "path" and flag.metavar == "FILE" and not flag.needs)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(str(path).replace("\0", "")))
