"""Which of a model's choices a person must confirm: those that run a program, reach out or leave the project."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from signoff.state.commands import split
from signoff.state.request import TeamRequest
from signoff.teams.do.message import Message
from signoff.teams.do.project import Project
from signoff.tools.templates import strings


def places_in(texts: Iterable[str], project: Project) -> set[str]:
    """Those that exist, and the names of files to be written. A stray `/` or `..` in a sentence names nothing."""
    found: set[str] = set()
    for text in texts:
        found |= {*Message.read(text, project).places}
        found |= {word.strip("`").rstrip(",.;") for word in split(text) if re.search(r"\w\.\w", word)}
    return {place for place in found if any(map(str.isalnum, place))}


def to_confirm(
    request: type[TeamRequest],
    fields: Mapping[str, Any],
    project: Project,
    places: Collection[str],
    commands: Collection[str] = (),
) -> list[str]:
    """The fields that need a person's yes, given the places and the commands that the person wrote."""

    def is_safe(name: str, value: Any) -> bool:
        flag = request.flags()[name]
        if flag.needs or name == "inputs":  # a team file may put an input into a command
            return value is not True and all(text in commands for text in strings(value))
        only_reads = flag.names in ("sources", "repo") or name == "log"
        return not flag.names or all(
            place in places or (only_reads and project.in_plain_sight(place)) for place in strings(value)
        )

    return [name for name, value in fields.items() if not is_safe(name, value)]
