"""Skills: folders with a SKILL.md. A model sees their names and descriptions, and loads the rest on demand."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from signoff.agents.toolbox import MAX_OUTPUT, Tool, tool
from signoff.state.errors import BadInput, nearest
from signoff.tools.text import read_text

MAX_FILE = 1_000_000
MAX_HEADER = 8_000
MAX_NESTING = 100
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_PART = MAX_OUTPUT - 4_000
_EXAMPLE = "Start it with four lines: ---, name: NAME, description: WHEN TO USE IT, ---."


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    instructions: str
    folder: Path

    def overview(self) -> str:
        """The instructions, and the names of the files that they may refer to."""
        paths = (path.relative_to(self.folder) for path in islice(self.folder.rglob("*"), 500) if path.is_file())
        names = sorted(path.as_posix() for path in paths if not _hidden(path) and path.name.lower() != "skill.md")
        return self.instructions + (f"\n\nFiles in this skill: {', '.join(names[:50])}" if names else "")

    def read(self, file: str) -> str:
        path = (self.folder / file).resolve()
        if not path.is_relative_to(self.folder) or _hidden(path.relative_to(self.folder)):
            raise BadInput(f"'{file}' is not a file of the skill '{self.name}'. Load the skill to list its files.")
        return read_text(path, MAX_FILE)


def find_skills(paths: Iterable[Path]) -> dict[str, Skill]:
    """Skills by name. Each path is a SKILL.md, its folder, or a folder of such folders."""
    skills: dict[str, Skill] = {}
    for file in (file for path in paths for file in _skill_files(path)):
        skill = _read_skill(file)
        if (first := skills.setdefault(skill.name, skill)).folder != skill.folder:
            raise BadInput(f"{first.folder} and {skill.folder} both hold a skill named '{skill.name}'. Rename one.")
    return skills


def skill_tool(skills: dict[str, Skill]) -> Tool:
    def load_skill(name: str, file: str = "", part: int = 1) -> str:
        if name not in skills:
            raise BadInput(f"There is no skill '{name}'. {nearest(name, skills)}")
        text = skills[name].read(file) if file else skills[name].overview()
        parts = [text[start : start + _PART] for start in range(0, len(text), _PART)] or [""]
        if not 1 <= part <= len(parts):
            raise BadInput(f"Choose a part from 1 to {len(parts)}.")
        return parts[part - 1] + (f"\n[part {part} of {len(parts)}]" if len(parts) > 1 else "")

    listing = "\n".join(f"- {skill.name}: {skill.description}" for skill in skills.values())
    description = (
        "Load a skill: your user's instructions for one kind of work. When a skill fits your task, load it first and "
        f"follow it. Give `file` to read one of the skill's other files. The skills are:\n{listing}"
    )
    return tool(load_skill, description=description)


def _skill_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    for pattern in ("*", "*/*"):
        if found := sorted(file for file in path.glob(pattern) if file.name.lower() == "skill.md"):
            return found
    raise BadInput(f"There is no SKILL.md in {path} or the folders directly under it. Check the path.")


def _read_skill(file: Path) -> Skill:
    text = read_text(file, MAX_FILE)
    header = _HEADER.match(text[:MAX_HEADER])
    if not header:
        raise BadInput(f"{file} has no header in its first {MAX_HEADER} characters. {_EXAMPLE}")
    if sum(map(header[1].count, "[{")) > MAX_NESTING:
        raise BadInput(f"The header of {file} opens more than {MAX_NESTING} brackets. Move that text below it.")
    try:
        fields = YAML(typ="base", pure=True).load(header[1].replace("\xa0", " "))
    except (YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it holds a control character, or is nested too deeply"
        raise BadInput(f"The header of {file} is not YAML: {problem}. Quote any value that holds a colon.") from None
    given = fields.items() if isinstance(fields, dict) else ()
    values = {str(key).lower(): " ".join(value.split()) for key, value in given if isinstance(value, str)}
    if not values.get("description"):
        raise BadInput(f"{file} has no description. {_EXAMPLE}")
    folder = file.parent.resolve()
    return Skill(values.get("name") or folder.name, values["description"], text[header.end() :].strip(), folder)


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
