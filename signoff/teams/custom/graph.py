"""A team that a user defined: plan → its tasks → merge."""

from typing import Any

from langgraph.runtime import Runtime

from signoff.agents import python
from signoff.agents.context import Context
from signoff.agents.threads import Graph as Compiled
from signoff.nodes.dispatch import Member
from signoff.nodes.merge import deliver_merged
from signoff.nodes.wiring import Graph, expansion, one_phase
from signoff.runtime.context import TeamContext
from signoff.state.graph import RunState
from signoff.state.teamfile import Step, Team
from signoff.teams.custom import report
from signoff.teams.custom.scope import role_of, team_at

MOST_ESTABLISHED = 50
MOST_NODES = 200
"""A longer list of tasks stays one node: LangGraph draws 250 steps at most, and checkpoints each."""


def build() -> Graph:
    shown = expansion.get()
    return one_phase(merge, _members(shown.team, shown.team.tasks) if shown and shown.team else ())


async def merge(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    ctx = TeamContext.of(state, runtime)
    delivery = report.compose(ctx)
    verified = [name for name in team_at(ctx).tasks if name in delivery.result["outputs"]]
    return await deliver_merged(ctx, delivery, verified[:MOST_ESTABLISHED])


def _members(team: Team, steps: dict[str, Step], prefix: str = "") -> list[Member]:
    """A for-each, a loop and a lead's plan are one node each, since only the run knows their instances."""
    members = []
    for name, step in steps.items() if len(steps) <= MOST_NODES else ():
        inner, id = team.inner(step) or team, prefix + name
        below = {"group": step.tasks, "team": inner.tasks}.get(role_of(team, step)) or {}
        members.append(Member(name, step.needs, _graph_of(team, step), _members(inner, below, f"{id}/"), id))
    return members


def _graph_of(team: Team, step: Step) -> Compiled | None:
    """That of the step's first agent, if it has one."""
    found: Compiled | None = None
    for agent in (team.agents[name] for name in team.able(step)[:1]):
        if isinstance(agent.team, str) and (shown := expansion.get()):
            found = shown.teams.graph(agent.team).compile(name=agent.team)
        elif agent.graph:
            found = python.load(agent.graph, team.path())
        elif agent.instructions is not None:
            from signoff.agents.model.rules import agent_graph  # slow to import
            from signoff.teamfiles.middleware import without_a_model

            found = agent_graph(without_a_model(team, agent))
    return found
