"""Turning a team's steps into the runtime's tasks, and filling in their templates when they are ready."""

import hashlib
import shlex
from glob import iglob
from pathlib import Path
from typing import Any

from signoff.agents.context import RunAccess
from signoff.nodes.team.loading import INSTANCE
from signoff.nodes.team.request import Request
from signoff.state import globs, live
from signoff.state.contract import Contract, digest
from signoff.state.errors import BadInput
from signoff.state.tasks import Limits, Task
from signoff.state.teamfile import Agent, Step, Team
from signoff.tools import templates

RUNTIME = "signoff"
"""The agent of the tasks that the runtime does itself."""
ASK_AGAIN = 5
"""How often a person is asked again, when an answer fails the task's `output` or `check`."""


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


class Site:
    """A task's step, team and scope."""

    def __init__(self, access: RunAccess, task: Task) -> None:
        self.task, self.access = task, access
        self.step = Step.model_validate(task.config["step"])
        self.scope = access.shared(task.config["scope"], Scope)
        self.team = team_at(access, self.scope.path)
        self.folder = Path(self.team.folder or "")
        self.own: dict[str, Any] = self.scope.variables | task.config.get("variables", {})

    def variables(self, needs: dict[str, Any]) -> dict[str, Any]:
        return self.own | {"inputs": self.scope.inputs, "needs": needs}

    def agent(self, name: str) -> Agent:
        return self.team.agents[name.removeprefix(_prefix(self.scope.path))]

    def reachable(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """The outputs that its templates may read, by the names that the team gave them."""
        if self.step.context == "all":
            tasks, run, ids = self.access.ledger.tasks, self.access.run.id, list(self.task.needs)
            for id in ids:
                ids += [need for need in tasks.get(run, id).task.needs if need not in ids]
            records = [tasks.get(run, id) for id in reversed(ids)]
            outputs = {r.id: self.access.output(r) for r in records if r.status == "verified"}
        return self.scope.needs | {id.rpartition("/")[2]: output for id, output in outputs.items()}

    def shown(self, outputs: dict[str, Any]) -> dict[str, Any]:
        needs = self.reachable(outputs)
        if self.task.control:
            return needs
        visible = [(name, output) for name, output in needs.items() if name not in self.scope.hidden]
        return dict({"last": visible[-1:], "none": []}.get(self.step.context, visible))

    def prepared(self, outputs: dict[str, Any]) -> Task | None:
        step, variables = self.step, self.variables(self.reachable(outputs))
        if not (templates.holds(step.when, variables) if isinstance(step.when, str) else step.when):
            return None
        if step.for_each is not None or step.repeat:
            return self.task
        fill = (lambda value, _: value) if self.task.config.get("literal") else templates.fill
        replaced = {n: v for n, v in self.scope.inputs.items() if n in step.inputs and n not in self.team.inputs}
        inputs = {name: self.own[name] for name in INSTANCE if name in self.own and name != "index"}
        inputs |= fill(step.inputs, variables) | replaced
        goal, criteria = (
            t if self.task.config.get("literal") else templates.text(t, variables) for t in (step.goal, step.criteria)
        )
        task = self.task.model_copy(update={"goal": goal, "criteria": criteria, "inputs": inputs})
        if not task.control:
            task.config, task.writes = self._settings(task, variables), writes_of(step, variables)
        return task

    def as_approved(self, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
        """The settings, filled in from the goal, inputs and needs as a person may have edited them."""
        records = (self.access.ledger.tasks.get(self.access.run.id, need) for need in task.needs)
        outputs = {record.id: self.access.output(record) for record in records if record.status == "verified"}
        return self._settings(task, self.variables(self.reachable(outputs) | needs))

    def _settings(self, task: Task, variables: dict[str, Any]) -> dict[str, Any]:
        """All that shapes the result and nothing else, so that `revise` reopens the task exactly when it must."""
        step = self.step
        check = [templates.text(word, variables) for word in step.check] if isinstance(step.check, list) else None
        settings = {
            "ask": step.ask and templates.text(step.ask, variables),
            "asked_in": step.ask and self.access.run.id,  # a fork inherits no person's decision
            "choices": [templates.text(choice, variables) for choice in step.choices],
            "value": [templates.fill(step.value, variables)] if step.value is not None else None,
            "check": check,
            "step": live.stable(
                step.model_dump_json(include={"check", "output", "evidence", "vote"}, exclude_defaults=True)
            ),
            "reads": [_content(self.folder, templates.text(pattern, variables)) for pattern in step.reads],
            "feedback": self.scope.feedback,
            "permissions": self.task.config.get("permissions"),
        }
        if task.agent != RUNTIME:
            variables = variables | {"inputs": self.scope.inputs | task.inputs, "goal": task.goal}
            agents = {name: self._filled(self.agent(name), variables) for name in (task.agent, *task.peers)}
            settings |= {"agents": agents, "shown": shlex.join(agents[task.agent]["command"])}
        return {name: value for name, value in settings.items() if value or (name == "permissions" and value == [])}

    def _filled(self, agent: Agent, variables: dict[str, Any]) -> dict[str, Any]:
        return {
            "command": [templates.text(word, variables) for word in agent.command or ()],
            "instructions": templates.text(agent.instructions or "", variables),
            "env": {name: templates.text(value, variables) for name, value in agent.env.items()},
            "model": self.access.options.model if agent.instructions is not None and not agent.model else None,
            "definition": _definition(self.team, agent),
        }


def team_at(access: RunAccess, path: list[str]) -> Team:
    team = access.request(Request).team
    for name in path:
        assert team
        team = inner if isinstance(inner := team.agents[name].team, Team) else None
    assert team
    return team


def tasks_of(access: RunAccess, steps: dict[str, Step], scope: Scope, prefix: str = "", **config: Any) -> list[Task]:
    stored, team = access.put(scope), team_at(access, scope.path)
    return [
        task_of(team, scope, prefix + name, step, [prefix + need for need in step.needs], scope=stored, **config)
        for name, step in steps.items()
    ]


def task_of(team: Team, within: Scope, id: str, step: Step, needs: list[str], **config: Any) -> Task:
    names = team.able(step)
    agents = [team.agents[name] for name in names]
    instanced = step.for_each is not None or bool(step.repeat)
    relays = any(agent.handoffs for agent in agents) and not config.get("relayed")
    control = instanced or bool(step.tasks or step.plan) or relays or any(agent.team for agent in agents[:1])
    works = bool(agents) and not control
    first = agents[0] if agents and not instanced else None
    granted = [set(agent.permissions) for agent in agents if agent.permissions is not None]
    usual_retries = ASK_AGAIN if step.ask else len(agents[1:]) + any(a.instructions is not None for a in agents)
    retries = next(n for n in (step.retries, first and first.retries, usual_retries) if n is not None)
    config |= {"step": step.model_dump(mode="json", exclude_defaults=True), "folder": team.folder}
    qualified = [_prefix(within.path) + name for name in names] if works else [RUNTIME]
    return Task(
        id=id,
        agent=qualified[0],
        peers=qualified[1:],
        needs=needs,
        retries=retries if not control or is_checked_whole(team, step) else 0,
        timeout=None if control else step.timeout or (first.timeout if first else None),
        budget=Limits(**dict(step.limits or (first.limits if first else Limits()))),
        approve=step.approve and not instanced,
        tolerant=step.tolerant or bool(step.vote),
        final=step.final,
        control=control,
        width=step.concurrency,
        fail_fast=step.on_failure == "fail_fast",
        portable=works and not any(map(live.is_live, _code(team, step, agents))),
        config=config | ({"permissions": sorted(set.intersection(*granted))} if granted else {}),
    )


def is_checked_whole(team: Team, step: Step) -> bool:
    """Whether it is a group or an inner team. Any other step that steers passes its checks on to its instances."""
    inner = step.tasks or any(team.agents[name].team for name in team.able(step)[:1])
    return bool(inner) and step.for_each is None and not (step.repeat or step.plan)


def writes_of(step: Step, variables: dict[str, Any]) -> list[str]:
    return [globs.check(templates.text(pattern, variables)) for pattern in step.writes]


def _code(team: Team, step: Step, agents: list[Agent]) -> list[Any]:
    own = [reference for agent in agents for reference in (agent.function, agent.graph, agent.model, *agent.tools)]
    return [step.check, *own, *(team.tools[name].function for name in own if name in team.tools)]


def _prefix(path: list[str]) -> str:
    return "".join(f"{name}/" for name in path)


def _definition(team: Team, agent: Agent) -> str:
    """A digest of the agent, with the tools and subagents that it can reach."""
    reached = [agent]
    for each in reached:
        reached += [team.agents[name] for name in each.subagents if team.agents[name] not in reached]
    tools: list[Any] = [team.tools[name] for each in reached for name in each.tools if name in team.tools]
    used = [entry for each in reached for entry in each.mcp]
    tools += [server for name, server in team.mcpServers.items() if any(f"{e}/".startswith(f"{name}/") for e in used)]
    limits = {"limits", "timeout", "retries", "concurrency", "max_steps"}
    return digest(
        [live.stable(spec.model_dump_json(exclude=limits, exclude_defaults=True)) for spec in (*reached, *tools)]
    )


def _content(folder: Path, pattern: str) -> str:
    """A digest of the files that match. A folder stands for all that it holds."""
    path, hashes = Path(pattern).expanduser(), {}
    for each in (path, path / "**"):
        for name in iglob(str(each), root_dir=folder, recursive=True):  # noqa: PTH207 (Path.glob takes no absolute one)
            if (folder / name).is_file():
                try:
                    with (folder / name).open("rb") as file:
                        hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
                except OSError as error:
                    raise BadInput(f"Cannot read {folder / name}, which `reads` names: {error.strerror}.") from None
    return digest(hashes)
