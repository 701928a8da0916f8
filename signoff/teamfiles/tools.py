"""The tools that a team file can name: built in, or declared under its `tools`."""

import json
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.agents.skills import find_skills, skill_tool
from signoff.agents.toolbox import Tool, tool
from signoff.state.errors import BadInput, NotSent, nearest
from signoff.state.teamfile import Agent, Team, ToolSpec
from signoff.tools import process, templates
from signoff.tools.concurrency import in_thread
from signoff.tools.workspace import Workspace

READING = ("list_files", "read_file", "search")
WRITING = ("write_file", "edit_file")
BUILT_IN = (*READING, *WRITING, "fetch_url", "ask_person")


def declared(team: Team, agent: Agent, writable: list[str]) -> list[Tool]:
    """The tools that need no run, so that `check` can try them."""
    workspace = Workspace(team.path(), writable=writable)
    tools = [_named(str(name), team, workspace) for name in agent.tools if name != "ask_person"]
    for each in tools:
        if agent.permissions is not None and each.permission not in agent.permissions:
            raise BadInput(f"The tool '{each.name}' needs '{each.permission}'. Add that to the agent's `permissions`.")
    if agent.skills:
        tools.append(skill_tool(find_skills(map(team.path, agent.skills))))
    return tools


def _named(name: str, team: Team, workspace: Workspace) -> Tool:
    if name in team.tools:
        return _from_spec(name, team.tools[name], team.path())
    if name in READING or name in WRITING:
        return tool(getattr(workspace, name), effect=name in WRITING)
    if name == "fetch_url":
        return tool(fetch_url, permission="web")
    if ":" in name:
        return tool(python.load(name, team.path()))
    if name.partition("/")[0] in team.mcpServers:
        raise BadInput(f"'{name}' comes from an MCP server. List it under the agent's `mcp`.")
    raise BadInput(f"There is no tool '{name}'. {nearest(name, [*team.tools, *BUILT_IN])}")


def _from_spec(name: str, spec: ToolSpec, folder: Path) -> Tool:
    permission = spec.permission or ("write" if spec.effect else "read")
    fields = {"effect": spec.effect, "idempotent": spec.idempotent, "limit": spec.concurrency, "permission": permission}
    if spec.description:
        fields["description"] = spec.description
    source = python.load(spec.function, folder) if spec.function else _command(name, spec, folder)
    return tool(source, name=name, **fields)


def _command(name: str, spec: ToolSpec, folder: Path) -> Tool:
    defaults = {parameter: schema["default"] for parameter, schema in spec.parameters.items() if "default" in schema}

    async def run(arguments: dict[str, Any], key: str) -> str:
        arguments = defaults | arguments
        try:
            words = templates.texts(spec.command or [], {"args": arguments})
            stdin, env = json.dumps(arguments).encode(), {"SIGNOFF_IDEMPOTENCY_KEY": key}
            done = await process.run(words, cwd=folder, stdin=stdin, env=env, timeout=spec.timeout)
        except BadInput as error:
            raise NotSent(str(error)) from None
        if done.code is None:
            raise TimeoutError(f"No reply within {spec.timeout:g} s.")
        return done.stdout.decode(errors="replace") if done.code == 0 else f"It exited with {done.code}. {done.tail()}"

    required = [parameter for parameter in spec.parameters if parameter not in defaults]
    schema = {"type": "object", "properties": spec.parameters, "required": required, "additionalProperties": False}
    return Tool(name, name, schema, run)


async def fetch_url(url: str) -> str:
    """The text of a public web page or document."""
    from signoff.tools.documents.library import download  # slow to import
    from signoff.tools.documents.parse import parse

    data, format = await download(url, trusted=False)
    document = await in_thread(parse, data, url, format)
    return document.text
