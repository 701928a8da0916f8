"""The folder that a goal speaks of: the places in it, and its team files."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.state.commands import split
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.teams.do.request import TeamFile
from signoff.tools.text import read_text

if TYPE_CHECKING:
    from signoff.runtime.permissions import Permissions

MOST_MATCHES = 200
DEPTH = 3
MOST_FOLDERS = 500
MOST_FILES = 300
LARGEST = 200_000
SKIPPED = {"node_modules", "venv", "site-packages", "__pycache__"}
_TASKS = re.compile(r"""\btasks["']?\s*:""")


@dataclass(frozen=True)
class Project:
    folder: Path
    permissions: "Permissions | None" = None
    """Those of a remote caller, to whom a path outside the operator's roots looks like one that does not exist."""

    @classmethod
    def of(cls, folder: str, options: Options) -> "Project":
        from signoff.runtime.permissions import Permissions  # a chat's prompt does not wait for git's tools

        return cls(Path(folder), None if options.granted is None else Permissions.of(options.granted))

    def places(self, word: str) -> list[str]:
        """The URL, or the files and folders, that a word stands for."""
        word = word.lstrip("(<`@").rstrip(")>`,.;:?!") or word
        if re.match(r"https?://\w", word):
            return [word]
        path = os.path.expanduser(word)  # noqa: PTH111 - it keeps the spelling of the rest
        if "\0" in word or not self.allows(path):
            return []
        if os.path.lexists(self.folder / path):
            return [path]
        matches = glob.glob(path, root_dir=self.folder) if "*" in word else []  # noqa: PTH207 - likewise
        return sorted(filter(self.allows, matches))[:MOST_MATCHES]

    def team_files(self) -> list[TeamFile]:
        """Those of the folder, or for a remote caller those that the operator offers."""
        if granted := self.permissions:
            return [read(path, self.folder) for path in granted.teams]
        return team_files(self.folder)

    def allows(self, path: str) -> bool:
        try:
            return not self.permissions or bool(self.permissions.path(self.folder / path, is_data=True))
        except BadInput:
            return False

    def in_plain_sight(self, place: str) -> bool:
        """Below the folder, links followed, and not hidden as `.env` is."""
        try:
            inner = (self.folder / Path(place).expanduser()).resolve().relative_to(self.folder.resolve())
        except (OSError, ValueError, RuntimeError):
            return False
        return "://" not in place and self.allows(place) and not any(part.startswith(".") for part in inner.parts)


def team_files(folder: Path) -> list[TeamFile]:
    """Those that are valid. `/check FILE` says what is wrong with any other."""
    found = []
    for path in islice(_candidates(folder), MOST_FILES):
        with suppress(BadInput):
            if _TASKS.search(read_text(path, LARGEST)):
                found.append(read(path, folder))
    return found


def secret_in(text: str, folder: Path) -> str | None:
    """The name of a secret input that this line gives a value, going by the team files at hand."""
    if not (given := re.findall(r"""--input[ =]+["']?([^\s=]+)=""", text)):
        return None
    files = team_files(folder)
    for word in split(text):
        if word.lower().endswith((".yaml", ".yml", ".json")):
            with suppress(BadInput, RuntimeError):
                files.append(read(folder / Path(word).expanduser(), folder))
    return next((name for name in given for file in files if file.inputs.get(name, {}).get("secret")), None)


def read(path: Path, folder: Path) -> TeamFile:
    """Nothing that the file names is imported or run."""
    from signoff.state.teamfile import Team
    from signoff.tools.yamlfile import YamlFile

    team = YamlFile(path).load(Team)
    inputs = {name: each.model_dump(exclude_defaults=True) for name, each in team.inputs.items()}
    required = [name for name, each in team.inputs.items() if each.is_required]
    name = team.name if "name" in team.model_fields_set else path.stem
    return TeamFile(
        path=os.path.relpath(path, folder), name=name, about=team.description, inputs=inputs, required=required
    )


def _candidates(folder: Path) -> Iterator[Path]:
    """The nearest first, and within bounds, because a chat may be opened in a home folder."""
    queue = [folder]
    for parent in islice(queue, MOST_FOLDERS):
        with suppress(OSError):
            for path in sorted(parent.iterdir()):
                if path.name in SKIPPED or (path.name.startswith(".") and path.name != ".signoff"):
                    continue
                if path.suffix.lower() in (".yaml", ".yml", ".json") and path.is_file():
                    yield path
                elif len(path.parts) - len(folder.parts) < DEPTH and path.is_dir():
                    queue.append(path)
