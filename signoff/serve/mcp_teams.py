"""One MCP tool for each team that the operator offers. Its schema holds only what the caller is granted."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from signoff.agents.toolbox import Tool
from signoff.graphs import registry
from signoff.serve.grants import LIMITS, Grants
from signoff.serve.mcp_runs import KEY, SETTLE, RunTools
from signoff.state.errors import BadInput
from signoff.tools import schemas

HELP = {
    "question": "What to find out.",
    "asks": "Questions to answer for each subject.",
    "subjects": "Each subject's name, with its own files or folders.",
    "sources": "Files or folders that hold the answers.",
    "grid": "A table with the columns subject, question and source.",
    "web": "Also search the web.",
    "out": "A file for the report, written after approval.",
    "webhook": "A URL that gets the result after approval.",
    "symptom": "What goes wrong. It may hold a stack trace.",
    "repo": "A git repository. Default: the first root.",
    "test": "The test command.",
    "log": "A log file with stack traces.",
    "good": "A commit at which the tests passed.",
    "cases": "A folder of past cases.",
    "branch": "A new branch for the change, made after approval.",
    "worker": "A command that writes the code, in place of the model.",
    "goal": "The change to make.",
    "plan": "A plan file.",
    "each": "A glob. Each file that matches gets a task.",
    "timeout": "Seconds for one run of a command.",
    "file": "The team file.",
    "inputs": "The team's inputs, by name.",
}
_LIMIT = {"type": "number", "exclusiveMinimum": 0}
CONTROLS: dict[str, Any] = {
    "limits": {
        "type": "object",
        "description": "They can only lower the operator's. `deadline` is in seconds, and `max_cost` in USD.",
        "properties": dict.fromkeys(LIMITS, _LIMIT),
        "additionalProperties": False,
    },
    "key": {"type": "string", "maxLength": 200, "description": "A repeated call with this key gets the same run."},
    "wait": {"type": "number", "minimum": 0, "maximum": 300, "default": SETTLE, "description": "Seconds to wait."},
}
AFTERWARDS = "Returns the run when it pauses or ends, or when `wait` is over. While it is `running`, call get_run."


def starters(runs: RunTools) -> Iterator[Tool]:
    return (_starter(runs, kind) for kind in registry.TEAMS if runs.grants.fields(kind))


def _starter(runs: RunTools, kind: str) -> Tool:
    async def start(arguments: dict[str, Any], _: str) -> dict[str, Any]:
        if complaint := schemas.complaint({"properties": CONTROLS}, arguments):
            raise BadInput(f"{complaint}.")
        fields = {name: value for name, value in arguments.items() if name not in CONTROLS}
        key = f"{KEY}{kind}:{arguments.get('key') or uuid4().hex}"
        id = await runs.grants.start(runs.client, kind, fields, arguments.get("limits", {}), key)
        return await runs.go_on(id, arguments.get("wait", SETTLE))

    known = registry.request(kind).model_json_schema()["properties"] if kind != "team" else _team(runs.grants)
    fields = {name: _described(name, known[name]) for name in runs.grants.fields(kind)}
    schema = {"type": "object", "properties": fields | CONTROLS, "additionalProperties": False}
    offers = _offers(runs.grants) if kind == "team" else []
    description = "\n".join([f"{registry.TEAMS[kind]}. {AFTERWARDS}", *offers])
    return Tool(f"start_{kind}", description, schema, start)


def _described(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in schema.items() if key != "title"}
    return plain | ({"description": HELP[name]} if name in HELP else {})


def _team(grants: Grants) -> dict[str, Any]:
    only = {} if grants.execute else {"enum": list(map(str, grants.teams))}
    return {"file": {"type": "string"} | only, "inputs": {"type": "object"}}


def _offers(grants: Grants) -> list[str]:
    from signoff.nodes.team import loading

    lines = []
    for file in grants.teams:
        team = loading.load(file)
        lines.append(f"- {file}: {team.description or team.name}")
        lines += [
            f"  input {name}: {spec.model_dump_json(exclude_defaults=True)}" for name, spec in team.inputs.items()
        ]
    return lines
