"""The tools of a model agent at work: those that its team names, the run's memory, a person, and other agents."""

from typing import Any

from signoff.agents.job import Job
from signoff.agents.toolbox import Tool, tool
from signoff.state.contract import pretty
from signoff.state.tasks import Write
from signoff.state.teamfile import Agent
from signoff.teamfiles.tools import declared
from signoff.teams.custom.lead import lead_tools
from signoff.teams.custom.scope import StepContext


def tools_for(job: Job, step_ctx: StepContext, agent: Agent, brought: list[str]) -> list[Tool]:
    """`brought` names the tools that its middleware adds."""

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
    if agent.subagents and step_ctx.scope.depth < step_ctx.team.max_depth:
        tools += lead_tools(job, step_ctx, agent, {*brought, *(each.name for each in tools)})
    return tools
