"""One MCP tool for each team that the operator offers. Its schema holds only what the caller is granted."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from signoff.agents.toolbox import Tool
from signoff.graphs import registry
from signoff.serve.grants import LIMITS, Grants, described
from signoff.serve.mcp.runs import SETTLE, RunTools
from signoff.state.errors import BadInput
from signoff.tools import schemas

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
        key = f"{runs.scope.key}{kind}:{arguments.get('key') or uuid4().hex}"
        id = await runs.grants.start(runs.client, kind, fields, arguments.get("limits", {}), key)
        return await runs.go_on(id, arguments.get("wait", SETTLE))

    schema = {"type": "object", "properties": _fields(runs.grants, kind) | CONTROLS, "additionalProperties": False}
    offers = _offers(runs.grants) if kind == "team" else []
    description = "\n".join([f"{registry.TEAMS[kind]}. {AFTERWARDS}", *offers])
    return Tool(f"start_{kind}", description, schema, start, effect=True)


def _fields(grants: Grants, kind: str) -> dict[str, Any]:
    declared, fields = registry.request(kind).model_fields, {}
    for name, meaning in grants.help(kind).items():
        fields[name] = TypeAdapter(declared[name].rebuild_annotation()).json_schema() | {"description": meaning}
    if kind == "team" and not grants.allows("execute"):
        fields["file"] = {"type": "string", "enum": list(map(str, grants.teams))}
    return fields


def _offers(grants: Grants) -> list[str]:
    from signoff.teamfiles import loading

    lines = []
    for file in grants.teams:
        team = loading.load(file)
        lines.append(f"- {file}: {team.description or team.name}")
        lines += [f"  input {name}: {described(spec)}" for name, spec in team.inputs.items()]
    return lines
