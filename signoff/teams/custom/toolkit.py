"""The tools of a model agent at work: those that its team names, the run's memory, a person, and other agents."""

import re
from typing import Any

from signoff.agents.job import Job
from signoff.agents.toolbox import Tool, tool
from signoff.state.contract import digest, pretty
from signoff.state.errors import SignoffError
from signoff.state.tasks import Write
from signoff.state.teamfile import Agent, Step
from signoff.teamfiles.tools import declared
from signoff.teams.custom.scope import StepContext
from signoff.teams.custom.tasks import tasks_of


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
