"""Where a task stands in its team: its step, its role, and what it inherits from the tasks above it."""

import json
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from signoff.agents.context import RunAccess
from signoff.state import plans
from signoff.state.contract import Contract
from signoff.state.tasks import Task, TaskRecord
from signoff.state.teamfile import Agent, Step, Team
from signoff.teamfiles import inputs
from signoff.teams.custom.request import Request
from signoff.tools import secrets

Role = Literal["for_each", "repeat", "group", "plan", "team", "stage", "relay", "vote", "ask", "value", "agent"]
STEERING: tuple[Role, ...] = ("for_each", "repeat", "group", "plan", "team", "stage", "relay")
"""These only give work to other tasks, and gather it."""
INSTANCED: tuple[Role, ...] = ("for_each", "repeat")
"""These leave the step's goal, checks and limits on time to each of its instances."""
WHOLE: tuple[Role, ...] = ("group", "team", "stage")
"""These are checked, retried and timed as a whole."""


def role_of(team: Team, step: Step, relayed: bool = False) -> Role:
    """The outermost thing that the step does. An instance of it has the next one down."""
    hands_off = any(team.agents[name].handoffs for name in team.able(step))
    roles: dict[Role, object] = {
        "for_each": step.for_each is not None,
        "repeat": step.repeat,
        "group": step.tasks,
        "plan": step.plan,
        "team": team.inner(step),
        "stage": team.built_in(step),
        "relay": hands_off and not relayed,
        "vote": step.vote,
        "ask": step.ask is not None,
        "value": step.value is not None,
    }
    return next((role for role, applies in roles.items() if applies), "agent")


class Scope(Contract):
    """What the tasks of one group inherit. It is one artifact, however many tasks share it."""

    path: list[str] = []
    """The agents that lead from the run's team to this inner one."""
    inputs: dict[str, Any] = {}
    needs: dict[str, Any] = {}
    hidden: list[str] = []
    """Needs that templates may read, but agents are not shown."""
    variables: dict[str, Any] = {}
    feedback: list[str] = []
    depth: int = 0
    """How many subagent calls lie above."""
    timeouts: dict[str, float] = {}
    """Those of the groups above, by their ids."""

    @property
    def prefix(self) -> str:
        """What tells the agents of this team from those of others."""
        return "".join(f"{name}/" for name in self.path)


def team_at(access: RunAccess, path: Iterable[str] = ()) -> Team:
    """The run's team, or the inner one that these agents lead to."""
    team: object = access.request(Request).team
    for name in path:
        assert isinstance(team, Team)
        team = team.agents[name].team
    assert isinstance(team, Team)
    return team


@lru_cache(64)
def _step(stored: str) -> Step:
    """An attempt reads its step several times. Whoever wants to change it makes a copy."""
    return Step.model_validate(json.loads(stored))


class StepContext:
    """A task's step, team and scope."""

    def __init__(self, access: RunAccess, task: Task) -> None:
        self.task, self.access = task, access
        self.step = _step(json.dumps(task.config["step"]))
        self.scope = access.shared(task.config["scope"], Scope)
        self.team = team_at(access, self.scope.path)
        self.loop_variables: dict[str, Any] = self.scope.variables | task.config.get("variables", {})

    @property
    def folder(self) -> Path:
        return self.team.path()

    @cached_property
    def role(self) -> Role:
        return role_of(self.team, self.step, self.task.config.get("relayed", False))

    def variables(self, needs: dict[str, Any]) -> dict[str, Any]:
        """What its templates may read."""
        values = self.scope.inputs
        if not self.scope.path and any(each.type in inputs.NUMBERS for each in self.team.inputs.values()):
            values = inputs.as_typed(self.team, self.access.request(Request).inputs, values)
        return self.loop_variables | {"inputs": values, "needs": needs}

    def revealed(self, value: Any) -> Any:
        """With the values of secret inputs, for a command or function. Never store or show the result."""
        return secrets.reveal(value, self.access.request(Request).secrets)

    def agent(self, name: str) -> Agent:
        return self.team.agents[name.removeprefix(self.scope.prefix)]

    def reachable(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """The outputs that its templates may read, by the names that the team gave them."""
        if self.step.context == "all":
            outputs = self.outputs_of(plans.ancestors(self.task.id, lambda id: self._record(id).task.needs))
        return self.scope.needs | {id.rpartition("/")[2]: output for id, output in outputs.items()}

    def shown(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """Those of them that its worker sees."""
        needs = self.reachable(outputs)
        if self.task.control:
            return needs
        if self.step.context == "none":
            return {}
        visible = [(name, output) for name, output in needs.items() if name not in self.scope.hidden]
        return dict(visible[-1:] if self.step.context == "last" else visible)

    def outputs_of(self, ids: Iterable[str]) -> dict[str, Any]:
        """Of those that are verified."""
        return {r.id: self.access.output(r) for r in map(self._record, ids) if r.status == "verified"}

    def _record(self, id: str) -> TaskRecord:
        return self.access.task_record(id)
