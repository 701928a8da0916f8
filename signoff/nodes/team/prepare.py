"""Filling in a task's templates, once its needs have ended.

A prepared task holds all that shapes its result and nothing else, so that `revise` reopens it exactly when it must.
"""

import shlex
from typing import Any

from signoff.nodes.team import versions
from signoff.nodes.team.scope import INSTANCED, Site
from signoff.state import globs
from signoff.state.tasks import Task
from signoff.state.teamfile import Agent, Step
from signoff.tools import templates

PASSED_ON = ("item", "round", "previous")
"""The variables of a loop that its tasks also get as inputs."""


def prepared(site: Site, outputs: dict[str, Any]) -> Task | None:
    """None if its condition does not hold."""
    step, variables = site.step, site.variables(site.reachable(outputs))
    if not templates.holds(step.when, variables):
        return None
    if site.role in INSTANCED:
        return site.task
    task = site.task.model_copy(update=_briefing(site, variables))
    if not task.control:
        task.config = _settings(site, task, variables)
        task.writes = writes_of(step, variables)
    return task


def settings_as_approved(site: Site, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
    """Filled in again, from the goal, inputs and needs as a person may have edited them."""
    needs = site.reachable(site.outputs_of(task.needs)) | needs
    return _settings(site, task, site.variables(needs))


def writes_of(step: Step, variables: dict[str, Any]) -> list[str]:
    return [globs.check(glob) for glob in templates.texts(step.writes, variables)]


def _briefing(site: Site, variables: dict[str, Any]) -> dict[str, Any]:
    step = site.step
    goal, criteria, written = step.goal, step.criteria, step.inputs
    if not site.task.config.get("literal"):
        goal, criteria = templates.texts([goal, criteria], variables)
        written = templates.fill(written, variables)
    from_loop = {name: site.loop_variables[name] for name in PASSED_ON if name in site.loop_variables}
    undeclared = (site.scope.inputs.keys() & written.keys()) - site.team.inputs.keys()
    from_flags = {name: site.scope.inputs[name] for name in undeclared}
    return {"goal": goal, "criteria": criteria, "inputs": from_loop | written | from_flags}


def _settings(site: Site, task: Task, variables: dict[str, Any]) -> dict[str, Any]:
    step = site.step
    settings: dict[str, Any] = {"version": versions.of_step(site)}
    if isinstance(step.check, list):
        settings["check"] = templates.texts(step.check, variables)
    if step.reads:
        settings["reads"] = [versions.of_files(site.folder, glob) for glob in templates.texts(step.reads, variables)]
    if site.scope.feedback:
        settings["feedback"] = site.scope.feedback
    if "permissions" in site.task.config:
        settings["permissions"] = site.task.config["permissions"]
    if step.ask is not None:
        settings["ask"] = templates.text(step.ask, variables)
        settings["choices"] = templates.texts(step.choices, variables)
        settings["asked_in"] = site.access.run.id  # a fork inherits no person's decision
    if step.value is not None:
        settings["value"] = templates.fill(step.value, variables)
    if site.role == "agent":
        variables = variables | {"inputs": site.scope.inputs | task.inputs, "goal": task.goal}
        settings["agents"] = {name: _filled(site, site.agent(name), variables) for name in (task.agent, *task.peers)}
        settings["shown"] = shlex.join(settings["agents"][task.agent]["command"])
    return settings


def _filled(site: Site, agent: Agent, variables: dict[str, Any]) -> dict[str, Any]:
    return {
        "command": templates.texts(agent.command or [], variables),
        "instructions": templates.text(agent.instructions or "", variables),
        "env": {name: templates.text(value, variables) for name, value in agent.env.items()},
        "model": site.access.options.model if agent.instructions is not None and not agent.model else None,
        "version": versions.of_agent(site, agent),
    }
