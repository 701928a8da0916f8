"""What an agent with subagents gets: a tool for each, described from what it is, a to-do list and scratch files."""

import inspect
import re
from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic refuses typing's before 3.12

from signoff.agents import python
from signoff.agents.job import Job
from signoff.agents.toolbox import Tool, tool
from signoff.state.contract import digest, pretty
from signoff.state.errors import BadInput, SignoffError, nearest
from signoff.state.tasks import Write
from signoff.state.teamfile import Agent, Step, Team
from signoff.teamfiles.tools import declared
from signoff.teams.custom.scope import StepContext
from signoff.teams.custom.tasks import tasks_of

LONGEST_SUMMARY = 300
TODOS = "todos"


class Todo(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Scratch:
    """One task's scratch files. They are kept in the ledger, so they outlast a crash and a move to another machine."""

    def __init__(self, job: Job) -> None:
        self.job, self.owner = job, f"/scratch/{job.lease.task}/{job.record.epoch}"  # no agent's name holds a slash

    async def write_todos(self, todos: list[Todo]) -> str:
        """Replace your to-do list. For work of three steps or more, write it first, and update it as steps end."""
        text = "\n".join(f"- [{todo['status']}] {todo['content']}" for todo in todos)
        await self.write_scratch(TODOS, text)
        return text

    async def write_scratch(self, name: str, content: str) -> str:
        """Write or replace a scratch file, for notes and drafts. Only you see it, unless you hand it to a subagent."""
        ledger, lease = self.job.ledger, self.job.lease
        with ledger.attempts.holding(lease):
            ledger.memory.write(self.job.run.id, lease.task, self.owner, Write(key=name, value=content, private=True))
        return f"Wrote {len(content):,} characters to '{name}'."

    async def read_scratch(self, name: str = "") -> str:
        """Read a scratch file, or with no name list them. Your to-do list is the file `todos`."""
        entries = self.job.ledger.memory.read(self.job.run.id, self.owner)["private"]
        if name and name not in entries:
            raise BadInput(f"There is no scratch file '{name}'. {nearest(name, entries)}")
        return str(entries[name]["value"]) if name else "\n".join(entries)


def lead_tools(job: Job, step_ctx: StepContext, agent: Agent, taken: set[str]) -> list[Tool]:
    """An agent's own tool of the same name, among those `taken`, stands in for a scratch tool."""
    scratch = Scratch(job)
    subagents = [_subagent(job, step_ctx, name, scratch) for name in agent.subagents]
    own = tool(scratch.write_todos), tool(scratch.write_scratch), tool(scratch.read_scratch)
    return [*subagents, *(each for each in own if each.name not in {*taken, *agent.subagents})]


def _subagent(job: Job, step_ctx: StepContext, name: str, scratch: Scratch) -> Tool:
    async def delegate(goal: str, call_key: str, files: list[str] = []) -> str:  # noqa: B006 (the model's default)
        scope = step_ctx.scope.model_copy(
            update={"needs": {}, "variables": {}, "feedback": [], "depth": step_ctx.scope.depth + 1}
        )
        handed = {file: await scratch.read_scratch(file) for file in files}
        step = Step(agent=name, goal=goal, inputs={"files": handed} if handed else {})
        steps = {f"{name}#{digest(call_key)[:6]}": step}
        [record] = job.delegate(tasks_of(job, steps, scope, f"{job.task.id}/", literal=True))
        if record.status != "verified":
            raise SignoffError(f"{name} did not succeed: {record.error}")
        return pretty(job.output(record))

    description = (
        f"Give a task to {name} and get its result. It sees only `goal` and the scratch files that you name in "
        f"`files`, so put in all that it needs. {profile(step_ctx.team, step_ctx.team.agents[name])}"
    )
    return tool(delegate, name=re.sub(r"[^A-Za-z0-9_-]", "_", name), description=description)


def profile(team: Team, agent: Agent) -> str:
    """What an agent is for, as another is told: its description, or else its own words, and its tools."""
    graph = python.load(agent.graph, team.path()) if agent.graph else None
    tools = _graph_tools(graph) if graph else {each.name: each.description for each in declared(team, agent, [])}
    listed = [*(f"{name} ({_first_sentence(text)})" if text else name for name, text in tools.items()), *agent.mcp]
    parts = {
        "": agent.description or _own_words(team, agent, graph),
        "It can: ": ", ".join(agent.capabilities),
        "Its tools: ": ", ".join(listed),
        "It leads: ": ", ".join(agent.subagents),
        "Not its job: ": agent.not_for,
    }
    return " ".join(f"{label}{text.strip().rstrip('.')}." for label, text in parts.items() if text)


def _own_words(team: Team, agent: Agent, graph: Any) -> str:
    if agent.instructions:
        return f"It is told: {' '.join(agent.instructions.split())[:LONGEST_SUMMARY]}"
    if agent.function:
        function = python.load(agent.function, team.path())
        return _first_sentence(inspect.getdoc(function) or "") if inspect.isroutine(function) else ""
    if agent.command:  # its other words may hold a secret
        return "It runs " + " ".join(word for word in agent.command[:2] if re.fullmatch(r"[\w./]+", word))
    if graph:
        return f"A graph with the steps {', '.join(name for name in graph.nodes if name[0] != '_')}"
    return agent.team.description if isinstance(agent.team, Team) else ""


def _graph_tools(graph: Any) -> dict[str, str]:
    """Those of its `ToolNode`s."""
    nodes = (getattr(node.bound, "tools_by_name", {}) for node in graph.nodes.values())
    return {name: each.description for tools in nodes for name, each in tools.items()}


def _first_sentence(text: str) -> str:
    return re.split(r"\.\s|\n\s*\n", text.strip())[0].replace("\n", " ").rstrip(".")[:LONGEST_SUMMARY]
