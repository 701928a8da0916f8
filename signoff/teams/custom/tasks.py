"""Turning a team's steps into the runtime's tasks.

A task's `config` holds its `step`, its `scope` and its team's `folder`. It may also hold:

- `variables`: the `item` and `index` of an instance.
- `literal`: its goal and inputs were written by an agent or filled in already, so they are no templates.
- `relayed`: it is done by its own agent, as one turn of a task that is being handed on is.
- `proposes`: its output is a plan, of at most so many tasks.
- `permissions`: what it, and every task below it, may call.
"""

from typing import Any

from signoff.agents.context import RunAccess
from signoff.state import live
from signoff.state.tasks import Limits, Task
from signoff.state.teamfile import Agent, Step, Team
from signoff.teams.custom.scope import INSTANCED, STEERING, WHOLE, Role, Scope, role_of, team_at

RUNTIME = "signoff"
"""The agent of the tasks that the runtime does itself."""
ASK_AGAIN = 5
"""How often a person is asked again, when an answer fails the task's `output` or `check`."""


def tasks_of(access: RunAccess, steps: dict[str, Step], scope: Scope, prefix: str = "", **config: Any) -> list[Task]:
    config["scope"] = access.put(scope)
    team = team_at(access, scope.path)
    return [task_of(team, scope, prefix, name, step, config) for name, step in steps.items()]


def task_of(team: Team, scope: Scope, prefix: str, name: str, step: Step, config: dict[str, Any]) -> Task:
    role = role_of(team, step, config.get("relayed", False))
    agents = [team.agents[agent] for agent in team.able(step)]
    first, *peers = [scope.prefix + agent for agent in team.able(step)] if role == "agent" else [RUNTIME]
    inner = team.inner(step) if role == "team" else None
    config = config | {"step": step.model_dump(mode="json", exclude_defaults=True), "folder": team.folder}
    if granted := [set(agent.permissions) for agent in agents if agent.permissions is not None]:
        config["permissions"] = sorted(set.intersection(*granted))
    return Task(
        id=prefix + name,
        agent=first,
        peers=peers,
        needs=[prefix + need for need in step.needs],
        retries=_retries(role, step, agents),
        timeout=(step.timeout or agents[0].timeout) if role == "agent" else None,
        budget=_budget(role, step, agents, inner),
        approve=step.approve and role not in INSTANCED,
        tolerant=step.tolerant or step.vote is not None,
        final=step.final,
        control=role in STEERING,
        width=step.concurrency or (inner.limits.concurrency if inner else None),
        fail_fast=step.on_failure == "fail_fast",
        portable=role == "agent" and not _needs_this_process(team, step, agents),
        config=config,
    )


def _retries(role: Role, step: Step, agents: list[Agent]) -> int:
    if role in STEERING and role not in WHOLE:
        return 0  # the tasks below it have them
    if step.retries is not None:
        return step.retries
    if not agents:
        return ASK_AGAIN if role == "ask" else 0
    if agents[0].retries is not None:
        return agents[0].retries
    one_for_each_peer = len(agents) - 1
    return one_for_each_peer + any(agent.instructions is not None for agent in agents)


def _budget(role: Role, step: Step, agents: list[Agent], inner: Team | None) -> Limits:
    """The step's limits, or else its agent's. Those of an inner team fill in what these leave open."""
    given = step.limits or (agents[0].limits if agents and role not in INSTANCED else Limits())
    defaults = inner.limits.model_dump(include=set(Limits.model_fields), exclude_none=True) if inner else {}
    if inner and "tasks" in defaults:
        defaults["tasks"] += len(inner.tasks)  # which count as spawned here, and would not in a run of its own
    return Limits(**defaults | given.model_dump(exclude_none=True))


def _needs_this_process(team: Team, step: Step, agents: list[Agent]) -> bool:
    code = [step.check]
    for agent in agents:
        code += [agent.function, agent.graph, agent.model]
        code += [team.tools[name].function if name in team.tools else name for name in agent.tools]
    return any(map(live.is_live, code))
