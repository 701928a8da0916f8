"""People who have a link of their own to the inbox. A link is shown once: only its hash is kept."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from signoff.state.contract import digest
from signoff.state.errors import BadInput, nearest
from signoff.tools.files import write_whole

_NAME = re.compile(r"\w[\w .'’@+-]{0,63}")


@dataclass(frozen=True)
class Person:
    name: str
    added: float


class People:
    """Each link is a file named by its hash, so a running server sees a new or revoked one at once."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "tokens" / "people"

    def all(self) -> list[Person]:
        people = (Person(name, file.stat().st_mtime) for file, name in self._links().items())
        return sorted(people, key=lambda person: person.name.casefold())

    def add(self, name: str) -> str:
        """The token of the person's new link."""
        name = " ".join(name.split())
        if not _NAME.fullmatch(name):
            raise BadInput("A name takes 1 to 64 letters, digits, spaces and the signs . ' @ + -")
        if name.casefold() in map(str.casefold, self._links().values()):
            raise BadInput(f"{name} has a link already. To replace it, revoke it first.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(self._file(token := secrets.token_urlsafe(24)), name.encode())
        return token

    def revoke(self, name: str) -> None:
        links = self._links()
        if not (theirs := [file for file in links if links[file].casefold() == " ".join(name.split()).casefold()]):
            raise BadInput(f"Nobody named '{name}' has a link. {nearest(name, links.values())}")
        for file in theirs:
            file.unlink(missing_ok=True)

    def holder(self, token: str) -> str | None:
        try:
            return self._file(token).read_text("utf-8")
        except FileNotFoundError:
            return None

    def _file(self, token: str) -> Path:
        return self.folder / f"{digest(token.encode(errors='replace'))}.name"

    def _links(self) -> dict[Path, str]:
        return {file: file.read_text("utf-8") for file in self.folder.glob("*.name")}
