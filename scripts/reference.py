"""Writes docs/reference/ from the code. A test fails when the pages are out of date."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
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
from signoff.evals import state as evals
from signoff.state import spec, views
from signoff.teams.change import planfile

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


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def team_file() -> Iterator[str]:
    yield "# Team file\n\n[Your own teams](../teams.md) explains these keys. Python takes the same."
    yield from objects(teams.json_schema(), "Team")
    yield "## Keys of a plan\n\nA file for [`signoff change --plan`](../change.md#plans) takes only these."
    parts = {"The file": planfile.TEAM_KEYS, "An agent": planfile.AGENT_KEYS, "A task": planfile.TASK_KEYS}
    yield table("Part | Keys", ((part, listed(keys)) for part, keys in parts.items()))
    yield inspect.cleandoc(planfile.PlannedTask.__doc__ or "")
    yield "## Other tools' keys\n\n`signoff check` suggests the key to use in place of each of these."
    yield table("Elsewhere | Here", ((listed(others), f"`{key}`") for key, others in spec.SYNONYMS.items()))


def document(model: type[BaseModel]) -> Iterator[str]:
    """What the program prints. Only the models that users write keep their fields' docstrings in their schema."""
    schema, module = model.model_json_schema(mode="serialization"), inspect.getmodule(model)
    for name, part in {model.__name__: schema, **schema["$defs"]}.items():
        for key, text in field_docs(getattr(module, name)).items() if hasattr(module, name) else ():
            part["properties"].get(key, {})["description"] = text
    yield from objects(schema, model.__name__)


def run_document() -> Iterator[str]:
    yield "# Run document\n\nWhat `--json` prints and `Run.to_dict()` returns. Later releases only add to it."
    yield from document(views.RunView)


def eval_file() -> Iterator[str]:
    yield "# Eval\n\n[`signoff eval`](../eval.md) reads a Suite. With `--json` it prints a Comparison."
    schema = evals.Suite.model_json_schema()
    schema["$defs"] = {"Case": schema["$defs"]["Case"]}
    yield from (re.sub(r"\(#(?!case)", "(team-file.md#", part) for part in objects(schema, "Suite"))
    yield from document(evals.Comparison)


LIMITS = {
    "Team files": {
        "A file": "{tools.yamlfile.MAX_BYTES:MB} and {tools.yamlfile.MAX_DEPTH} levels",
        "YAML, once aliases are expanded": "{tools.yamlfile.MAX_BYTES:MB} and {tools.yamlfile.MAX_VALUES} values",
        "A template": "{tools.jinja.MAX_SOURCE} characters, and {tools.jinja.MAX_STEPS} turns of loops and calls",
        "A template's result": "{tools.jinja.MAX_RESULT:MB}",
        "Teams within teams": "{teamfiles.loading.MAX_NESTING}",
        "Tasks within tasks": "{agents.job.MAX_DEPTH}",
        "Items of a `for_each`": "{teamfiles.inputs.MAX_ITEMS}",
        "A command as a string": "{state.spec.MAX_COMMAND} characters",
        "A command's stdout": "{tools.process.OUTPUT_LIMIT:MB}",
        "Questions from one blocked task": "{runtime.failures.MAX_QUESTIONS}",
        "A skill's file": "{agents.skills.MAX_FILE:MB}",
        "A skill's header": "{agents.skills.MAX_HEADER} characters and {agents.skills.MAX_NESTING} brackets",
        "A remote agent's reply": "{tools.a2a.client.REPLY_LIMIT:MB}",
        "Waiting for a remote agent that is down": "{agents.remote.PATIENCE} s",
    },
    "Models": {
        "Silence from a model": "{agents.model.spec.DEFAULT_TIMEOUT} s",
        "Requests, when the model is silent": "{agents.model.turn.REQUESTS_WHEN_SILENT}",
        "Requests, on a 5xx, a lost connection or a reply that may be incomplete": "{agents.model.turn.REQUESTS}",
        "Requests, on a rate limit or an overload": "{agents.model.turn.REQUESTS_WHEN_BUSY}",
        "A wait that the provider asks for": "{agents.model.turn.LONGEST_WAIT} s",
        "Times that old tool results are dropped from a full context": "{agents.model.turn.TRIMS}",
        "Times that a malformed or refused answer is sent back": "{agents.model.rules.REPAIRS}",
        "A reply, under a limit on tokens or cost": "The model's maximum, up to {agents.model.client.LONGEST_REPLY} "
        "tokens, or {agents.model.client.USUAL_REPLY} if that is unknown. It shrinks to "
        "{agents.model.client.SHORTEST_REPLY} as the budget runs down",
        "A tool's result": "{agents.toolbox.MAX_OUTPUT} characters. A longer one loses its middle",
    },
    "The supervisor and the chat": {
        "Stages in a run": "{nodes.route.MOST_STAGES}",
        "Questions and confirmations in a run": "{nodes.route.MOST_QUESTIONS}",
        "Refused routes in a row, before the run ends `partial`": "{nodes.route.MOST_REFUSALS}",
        "A goal": "{teams.do.resolve.LONGEST_GOAL} characters",
        "A message": "{chat.thread.LONGEST_MESSAGE} characters",
        "The chat that a model sees": "{chat.memory.WINDOW} characters, and a summary of the older part",
    },
    "Sources": {
        "A file or a download": "{tools.http.SIZE_LIMIT:MB}, and {tools.documents.sheets.UNPACKED_LIMIT:MB} unpacked",
        "A document's text": "{tools.documents.parse.TEXT_LIMIT} characters",
        "A PDF": "{tools.documents.pdf.PAGE_LIMIT} pages, of which {tools.documents.ocr.PAGE_LIMIT} may be scanned",
        "A workbook": "{tools.documents.content.CELL_LIMIT} cells",
        "HTML": "256 levels",
        "Time to parse a file, or each scanned page": "{tools.documents.worker.TIME_LIMIT} s",
        "Memory to parse a file": "{tools.documents.worker.MEMORY_LIMIT:MB}",
        "Files that are parsed at once": "One for each core, up to 6",
        "A download": "{tools.http.TIME_LIMIT} s and {tools.http.REDIRECTS} redirects",
        "Documents in a folder": "{tools.documents.library.FILE_LIMIT}",
    },
    "Research": {
        "Cells in a run": "{teams.research.resolve.CELL_LIMIT}",
        "A grid file": "{teams.research.gridfile.SIZE_LIMIT:MB}",
        "Sources whose opening the planner sees": "{teams.research.planner._LISTED}",
        "A reader's steps": "{teams.research.reader.STEPS}",
        "A quote": "{state.documents.QUOTE_LIMIT} characters",
    },
    "Code changes": {
        "Tasks in a plan": "{teams.change.state.MAX_TASKS}",
        "A worker's `{goal}`, `{prompt}` and the like": "{agents.coder_command.MAX_WORD} characters each",
        "A coding agent's shell output": "The first {agents.draft.HEAD} and the last {agents.draft.TAIL} characters",
    },
    "Cases": {
        "A case": "{tools.cases.files.MAX_CASE:MB}",
        "An import from JSON": "{tools.cases.files.MAX_EXPORT:MB} and 200 levels",
        "New cases that one search encodes": "{tools.cases.index.NEW_PER_SEARCH}",
    },
}
"""A name in braces is a constant of the package."""


def limits() -> Iterator[str]:
    def value(found: re.Match[str]) -> str:
        number = getattr(import_module(f"signoff.{found[1]}"), found[2])
        return f"{number / 1e6:,g} MB" if found[3] else f"{number:,.0f}"

    yield "# Limits"
    for heading, rows in LIMITS.items():
        yield f"## {heading}"
        filled = {what: re.sub(r"\{([\w.]+)\.(\w+)(:MB)?\}", value, limit) for what, limit in rows.items()}
        yield table("What | Limit", filled.items())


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
    writers |= {"eval": eval_file, "limits": limits}
    return {
        FOLDER / f"{name}.md": "\n\n".join(filter(None, [NOTICE, *write()])) + "\n" for name, write in writers.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
