"""Filling in a task's templates, once its needs have ended.

A prepared task holds all that shapes its result and nothing else, so that `revise` reopens it exactly when it must.
"""

import shlex
from copy import deepcopy
from typing import Any

from signoff.state import globs
from signoff.state.numerals import Spelled
from signoff.state.tasks import Task
from signoff.state.teamfile import Agent, Step
from signoff.teams.custom import versions
from signoff.teams.custom.scope import INSTANCED, StepContext
from signoff.tools import templates

PASSED_ON = ("item", "round", "previous")
"""The variables of a loop that its tasks also get as inputs."""


def prepared(step_ctx: StepContext, outputs: dict[str, Any]) -> Task | None:
    """None if its condition does not hold."""
    step, variables = step_ctx.step, step_ctx.variables(step_ctx.reachable(outputs))
    if not templates.holds(step.when, variables):
        return None
    if step_ctx.role in INSTANCED:
        return step_ctx.task
    task = step_ctx.task.model_copy(update=_briefing(step_ctx, variables))
    if not task.control:
        task.config = _settings(step_ctx, task, variables)
        task.writes = writes_of(step, variables)
    return task


def settings_as_approved(step_ctx: StepContext, task: Task, needs: dict[str, Any]) -> dict[str, Any]:
    """Filled in again, from the goal, inputs and needs as a person may have edited them."""
    needs = step_ctx.reachable(step_ctx.outputs_of(task.needs)) | needs
    return _settings(step_ctx, task, step_ctx.variables(needs))


def writes_of(step: Step, variables: dict[str, Any]) -> list[str]:
    return [globs.check(glob) for glob in templates.texts(step.writes, variables)]


def _briefing(step_ctx: StepContext, variables: dict[str, Any]) -> dict[str, Any]:
    step = step_ctx.step
    goal, criteria, written = step.goal, step.criteria, step.inputs
    if not step_ctx.task.config.get("literal"):
        goal, criteria = templates.texts([goal, criteria], variables)
        written = templates.fill(written, variables)
    else:
        written = deepcopy(written)  # a function may change what it is given
    from_loop = {name: step_ctx.loop_variables[name] for name in PASSED_ON if name in step_ctx.loop_variables}
    undeclared = (step_ctx.scope.inputs.keys() & written.keys()) - step_ctx.team.inputs.keys()
    from_flags = {name: step_ctx.scope.inputs[name] for name in undeclared}
    return {"goal": goal, "criteria": criteria, "inputs": from_loop | written | from_flags}


def _settings(step_ctx: StepContext, task: Task, variables: dict[str, Any]) -> dict[str, Any]:
    step = step_ctx.step
    settings: dict[str, Any] = {"version": versions.of_step(step_ctx)}
    if isinstance(step.check, list):
        settings["check"] = templates.texts(step.check, variables)
    if step.reads:
        settings["reads"] = [
            versions.of_files(step_ctx.folder, glob) for glob in templates.texts(step.reads, variables)
        ]
    if step_ctx.scope.feedback:
        settings["feedback"] = step_ctx.scope.feedback
    if "permissions" in step_ctx.task.config:
        settings["permissions"] = step_ctx.task.config["permissions"]
    if step.ask is not None:
        settings["ask"] = templates.text(step.ask, variables)
        settings["choices"] = templates.texts(step.choices, variables)
        settings["asked_in"] = step_ctx.access.run.id  # a fork inherits no person's decision
    if step.value is not None:
        settings["value"] = templates.fill(step.value, variables)
    if step_ctx.role == "agent":
        variables = variables | {
            "inputs": variables["inputs"] | _own_inputs(step_ctx, task, variables),
            "goal": task.goal,
        }
        settings["agents"] = {
            name: _filled(step_ctx, step_ctx.agent(name), variables) for name in (task.agent, *task.peers)
        }
        settings["shown"] = shlex.join(settings["agents"][task.agent]["command"])
    return settings


def _own_inputs(step_ctx: StepContext, task: Task, variables: dict[str, Any]) -> dict[str, Any]:
    """The task's. One that only passes on an input of the team keeps that one's spelling."""
    own = dict(task.inputs)
    for name, written in step_ctx.step.inputs.items() if not step_ctx.task.config.get("literal") else ():
        for read in templates.fields_read("inputs", written) if isinstance(written, str) else ():
            if isinstance(source := variables["inputs"].get(read), Spelled) and own.get(name) == source:
                own[name] = source
    return own


def _filled(step_ctx: StepContext, agent: Agent, variables: dict[str, Any]) -> dict[str, Any]:
    return {
        "command": templates.texts(agent.command or [], variables),
        "instructions": templates.text(agent.instructions or "", variables),
        "env": {name: templates.text(value, variables) for name, value in agent.env.items()},
        "model": step_ctx.access.options.model if agent.instructions is not None and not agent.model else None,
        "version": versions.of_agent(step_ctx, agent),
    }
