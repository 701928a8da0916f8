"""The tools of a team's model agents: built in, declared by the team, and other agents."""

import json
import re
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.agents.job import Job
from signoff.agents.skills import find_skills, skill_tool
from signoff.agents.toolbox import Tool, tool
from signoff.state.contract import digest, pretty
from signoff.state.errors import BadInput, NotSent, SignoffError, nearest
from signoff.state.tasks import Write
from signoff.state.teamfile import Agent, Step, Team, ToolSpec
from signoff.teams.custom.scope import StepContext
from signoff.teams.custom.tasks import tasks_of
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


def tools_for(job: Job, step_ctx: StepContext, agent: Agent) -> list[Tool]:
    async def ask_person(question: str) -> str:
        """Ask the person in charge for information or permission that you lack. Do not ask lightly."""
        return job.ask(question)

    async def recall() -> str:
        """The run's memory as it is now: the shared workspace, the verified facts, and your private notes."""
        return pretty(job.recall())

    async def remember(key: str, value: Any, version: int, private: bool = False) -> str:
        """Write an entry. `version` is the one that you last saw, or 0 for a new entry; an outdated one is refused."""
        return f"'{key}' is at version {job.remember(Write(key=key, value=value, version=version, private=private))}."

    tools = declared(step_ctx.team, agent, job.task.writes)
    tools += [tool(ask_person)] if "ask_person" in agent.tools else []
    tools += [tool(recall), tool(remember)] if agent.memory else []
    if step_ctx.scope.depth < step_ctx.team.max_depth:
        tools += [_subagent(job, step_ctx, name) for name in agent.subagents]
    return tools


def _subagent(job: Job, step_ctx: StepContext, name: str) -> Tool:
    async def delegate(goal: str, call_key: str) -> str:
        scope = step_ctx.scope.model_copy(
            update={"needs": {}, "variables": {}, "feedback": [], "depth": step_ctx.scope.depth + 1}
        )
        steps = {f"{name}#{digest(call_key)[:6]}": Step(agent=name, goal=goal)}
        [record] = job.delegate(tasks_of(job, steps, scope, f"{job.task.id}/", literal=True))
        if record.status != "verified":
            raise SignoffError(f"{name} did not succeed: {record.error}")
        return pretty(job.output(record))

    description = f"Give a task to {name} and get its result. It sees only `goal`, so put in all that it needs. "
    return tool(
        delegate,
        name=re.sub(r"[^A-Za-z0-9_-]", "_", name),
        description=description + profile(step_ctx.team.agents[name]),
    )


def profile(agent: Agent) -> str:
    parts = {"": agent.description, "It can: ": ", ".join(agent.capabilities), "Not its job: ": agent.not_for}
    return " ".join(f"{label}{text.strip().rstrip('.')}." for label, text in parts.items() if text)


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
