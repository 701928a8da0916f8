"""A diff, by task and by file, with the numbers of its lines. Every line of the text is in some part."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


class Line(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    text: str

    @property
    def repeats_the_name(self) -> bool:
        return self.kind == "header" and self.text.startswith(("diff --git ", "index ", "--- ", "+++ "))


@dataclass
class File:
    path: str
    lines: list[Line] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


@dataclass
class Section:
    task: str = ""
    remarks: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)


def sections(text: str) -> list[Section]:
    """A line `keep TASK` starts a task's section, as the change team writes it."""
    found, old, new = [Section()], None, 0
    for line in text.removesuffix("\n").split("\n"):
        section = found[-1]
        if line.startswith("keep "):
            found.append(Section(line.removeprefix("keep ")))
        elif line.startswith("diff --git "):
            section.files.append(File(_path(line), [Line("header", None, None, line)]))
            old = None
        elif not section.files:
            section.remarks.append(line.removeprefix("# "))
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            section.files[-1].lines.append(Line("hunk", None, None, line))
        elif old is not None and (kind := {"+": "added", "-": "removed", " ": "same"}.get(line[:1])):
            numbers = (None if kind == "added" else old, None if kind == "removed" else new)
            section.files[-1].lines.append(Line(kind, *numbers, line))
            old, new = old + (kind != "added"), new + (kind != "removed")
        elif line:
            section.files[-1].lines.append(Line("header", None, None, line))
    return found


def are_same(one: str, other: str) -> bool:
    """Whether they make the same changes, whatever the order of their tasks and the remarks on them."""
    files = [sorted(str(file) for section in sections(text) for file in section.files) for text in (one, other)]
    return bool(files[0]) and files[0] == files[1]


def _path(header: str) -> str:
    """The file's new name. git quotes one with unusual characters as C would."""
    names = header.removeprefix("diff --git ")
    if names.endswith('"'):
        quoted = names[:-1].rpartition(' "b/')[2]
        return quoted.encode().decode("unicode_escape", "replace").encode("latin-1", "replace").decode(errors="replace")
    half = len(names) // 2
    return names[half + 3 :] if names[2:half] == names[half + 3 :] else names.rpartition(" b/")[2]
