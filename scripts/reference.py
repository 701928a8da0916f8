"""Writes docs/reference/ from the code. A test fails when the pages are out of date."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from typing import Any

import typer
from pydantic import BaseModel

import signoff
from signoff.api import teams
from signoff.api.python.keywords import Options
from signoff.api.settings import Settings
from signoff.cli.flags import run_flags
from signoff.cli.main import build
from signoff.state import views

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by scripts/reference.py. Change the code, then run that. -->"


def table(head: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in rows]
    rule = " | ".join("---" for _ in head.split("|"))
    return "\n".join(f"| {line} |" for line in (head, rule, *lines)) if lines else ""


def flag_rows(parameters: Iterable[Any]) -> Iterator[tuple[str, str]]:
    for each in parameters:
        if each.param_type_name == "argument":
            yield f"`{each.metavar or each.name.upper()}`", each.help or ""
        elif not each.hidden:
            value = "" if each.is_flag else f" {each.metavar or each.name.upper()}"
            default = f" Default: {each.default}." if each.default not in (None, False, "", ()) else ""
            yield f"`{', '.join(each.opts)}{value}`", f"{each.help or ''}{default}"


def commands() -> Iterator[str]:
    def walk(prefix: str, group: Any) -> Iterator[tuple[str, Any]]:
        for name, command in group.commands.items():
            yield from (
                walk(f"{prefix} {name}", command) if hasattr(command, "commands") else [(f"{prefix} {name}", command)]
            )

    found, shared = dict(walk("signoff", typer.main.get_command(build()))), inspect.signature(run_flags).parameters
    yield "# Commands\n\n`signoff COMMAND --help` prints the same."
    for name, command in found.items():
        starts = set(shared) - {"ctx"} <= {each.name for each in command.params}
        yield f"## {name}"
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            yield f"```text\n{paragraph}\n```" if paragraph.startswith("signoff ") else paragraph
        yield table("Argument | Meaning", flag_rows(p for p in command.params if not (starts and p.name in shared)))
        yield "It also takes [the flags of every run](#flags-of-every-run)." if starts else ""
    yield "## Flags of every run"
    yield table("Flag | Meaning", flag_rows(each for each in found["signoff run"].params if each.name in shared))
    yield "## signoff.toml\n\nThe keys of a [settings file](../settings.md)."
    yield from objects(Settings.model_json_schema(), "")


def type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if options := schema.get("anyOf"):
        return " or ".join(dict.fromkeys(type_of(each) for each in options if each.get("type") != "null"))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    for key, word in (("items", "list"), ("additionalProperties", "map")):
        if isinstance(schema.get(key), dict) and schema[key]:
            inner = type_of(schema[key])
            return f"{word} of ({inner})" if " or " in inner else f"{word} of {inner}"
    kind = schema.get("type", "any")
    return kind if isinstance(kind, str) else " or ".join(kind)


def objects(schema: dict[str, Any], root: str) -> Iterator[str]:
    """A table for the schema's object, and one for each that it refers to."""
    parts = dict(schema.get("$defs", {}))
    for name, part in {root: parts.pop(root, schema), **parts}.items():
        if name:
            yield f"## {name}"
            yield part.get("description", "")
        rows = []
        for key, field in part.get("properties", {}).items():
            default = field.get("default")
            note = "" if not default or isinstance(default, dict) else f" Default: `{json.dumps(default)}`."
            rows.append((f"`{key}`", type_of(field), field.get("description", "") + note))
        yield table("Key | Type | Meaning", rows)


def field_docs(model: type) -> dict[str, str]:
    """The strings under its fields, inherited ones included."""
    docs = {}
    for each in reversed([each for each in model.__mro__ if each.__module__.startswith("signoff")]):
        for field, text in pairwise(ast.parse(dedent(inspect.getsource(each))).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                docs[field.target.id] = text.value.value
    return docs


def team_file() -> Iterator[str]:
    yield "# Team file\n\n[Your own teams](../teams.md) explains these keys. Python takes the same."
    yield from objects(teams.json_schema(), "Team")


def run_document() -> Iterator[str]:
    yield "# Run document\n\nWhat `--json` prints and `Run.to_dict()` returns. Later releases only add to it."
    schema = views.RunView.model_json_schema(mode="serialization")
    for name, part in {"RunView": schema, **schema["$defs"]}.items():
        for key, text in field_docs(getattr(views, name)).items() if hasattr(views, name) else ():
            part["properties"].get(key, {})["description"] = text
    yield from objects(schema, "RunView")


def signature(function: Any) -> str:
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    return re.sub(r" at 0x\w+", "", str(whole.replace(parameters=bare, return_annotation=whole.empty)))


def python() -> Iterator[str]:
    yield "# Python API\n\nAll that `signoff` exports. [Python and notebooks](../python.md) shows how to use it."
    yield f"`**options` stands for {', '.join(f'`{name}`' for name in Options.__annotations__)}."
    yield "Each keyword means what [the flag](commands.md) of the same name does."
    in_team_file = {"Team", *teams.json_schema()["$defs"]}
    for name in sorted(signoff.__all__, key=lambda name: (name[0].isupper(), name)):
        value = getattr(signoff, name)
        yield f"## signoff.{name}"
        yield "" if inspect.isclass(value) else f"`{name}{signature(value)}`"
        yield inspect.cleandoc(value.__doc__ or "")
        if name in in_team_file:
            yield f"It takes [these keys](team-file.md#{name.lower()})."
        elif inspect.isclass(value) and issubclass(value, BaseModel):
            yield table("Field | Meaning", ((f"`{key}`", field_docs(value).get(key, "")) for key in value.model_fields))
        elif inspect.isclass(value):
            members = {key: getattr(value, key) for key in vars(value) if not key.startswith("_")}
            named = {key + (signature(each) if callable(each) else ""): each for key, each in members.items()}
            yield table("Member | Meaning", ((f"`{key}`", each.__doc__ or "") for key, each in named.items()))


def pages() -> dict[Path, str]:
    writers = {"commands": commands, "team-file": team_file, "python": python, "run-document": run_document}
    return {
        FOLDER / f"{name}.md": "\n\n".join(filter(None, [NOTICE, *write()])) + "\n" for name, write in writers.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
