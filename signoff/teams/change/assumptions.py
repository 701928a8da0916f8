"""Comparing what workers say that they assumed. Plain code catches the plain cases, and a reviewer reads them all."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from signoff.teams.change.state import Change

_STATEMENT = re.compile(r"(?:the )?(.+?)(?: (?:is|are|stays?|remains?|uses?|returns?|takes?) |\s*[=:]+\s*)(?:in )?(.+)")
"""A subject and its value, as in "the amounts are in cents" or "unit: cents"."""


def doubts(changes: Sequence[Change]) -> list[str]:
    made = [change for change in changes if change.made]
    stated = [(change, " ".join(text.split())) for change in made for text in change.work.notes.assumptions]
    overtaken = [doubt for change, text in stated for doubt in _overtaken(change, text, made)]
    return [*_disagreements(stated), *overtaken]


def _disagreements(stated: Sequence[tuple[Change, str]]) -> Iterator[str]:
    """Tasks that give one subject different values."""
    values: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for change, text in stated:
        if match := _STATEMENT.fullmatch(re.sub(r"[`'\"]|\(\)", "", text.casefold()).rstrip(".")):
            values[match[1]].setdefault(match[2], (change.step.id, text))
    for views in values.values():
        if len({id for id, _ in views.values()}) > 1:
            yield "Assumptions differ: " + "; ".join(f'{id} assumes "{text}"' for id, text in views.values()) + "."


def _overtaken(change: Change, text: str, others: Sequence[Change]) -> Iterator[str]:
    """An assumption about a file that another task changed out of its author's sight."""
    named = set(re.findall(r"[\w./-]+\.\w+", text))
    if not (named and change.made) or len(change.tasks) > 1:  # a redo sees all the work
        return
    for other in others:
        files = [file for file in other.files if file in named or file.rpartition("/")[2] in named]
        if files and other.work.commit not in change.made.stack:
            yield f'{change.step.id} assumes "{text}", and meanwhile {other.step.id} changed {files[0]}.'
