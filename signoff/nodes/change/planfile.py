"""`--plan FILE`: the `agents` and `tasks` of a team file, each task with the `paths` that it may write."""

import re
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from signoff.agents.coder import find_command
from signoff.nodes.change import plans
from signoff.nodes.change.request import Request
from signoff.state import teamfile
from signoff.state.change import MAX_TASKS, Step
from signoff.state.coding import Coder
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, nearest
from signoff.state.runs import Options
from signoff.state.spec import Command, Names, Schema, Spec, fault
from signoff.tools import mcp_config
from signoff.tools.yamlfile import YamlFile

_TEMPLATE = re.compile(r"\{[{%][^{}]*?\b(inputs[.\[]|needs[.\[]|(item|index|goal)\b)")
"""Code is full of braces, so a text is a template only if it names a variable."""


class _Part(Spec):
    whole: ClassVar[type[BaseModel]]
    """The same part of a team file."""

    @model_validator(mode="before")
    @classmethod
    def _has_meaning_here(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key in cls.whole.model_fields and key not in cls.model_fields:
                takes = ", ".join(cls.model_fields)
                raise fault(f"`{key}` works with `signoff run`, but not in a plan. Here it takes: {takes}.", key)
        return data


class Agent(_Part):
    whole = teamfile.Agent
    command: Command | None = None
    env: dict[str, str] = {}
    instructions: str = ""
    model: str | None = None
    skills: Names = []
    mcp: Names | None = None
    max_steps: PositiveInt = Coder().max_steps
    description: str = ""
    capabilities: Names = []
    not_for: str = ""
    limits: teamfile.Budget | None = None
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt | None = None
    concurrency: PositiveInt | None = None


class Planned(_Part):
    whole = teamfile.Step
    paths: Names = []
    writes: Names = []
    agent: str | None = None
    capability: str | None = None
    goal: str = ""
    criteria: str = ""
    needs: Names = []
    inputs: dict[str, Any] = {}
    for_each: str | list[Any] | None = None
    key: str | None = None
    output: Schema | None = None
    check: Command | None = None
    approve: bool = False
    limits: teamfile.Budget | None = None
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt | None = None


class Plan(_Part):
    whole = teamfile.Team
    name: str = ""
    description: str = ""
    inputs: dict[str, teamfile.Input] = {}
    agents: dict[str, Agent] = {}
    tasks: dict[str, Planned]


def read_plan(request: Request, file: Path, options: Options) -> list[Step]:
    plan = YamlFile(file).load(Plan)
    try:
        instances = {name: _instances(name, plan) for name in plan.tasks}
        steps = []
        for name, task in plan.tasks.items():
            needs = [id for need in task.needs for id in instances.get(need, [need])]
            for id, variables in instances[name].items():
                filled = _filled(task, variables).model_copy(update={"needs": needs})
                steps.append(_step(id, filled, plan, variables, request, file.parent, options))
        if found := plans.problems(steps):
            raise BadInput(" ".join(found[:10]))
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    return steps


def _instances(name: str, plan: Plan) -> dict[str, dict[str, Any]]:
    """By id, what the templates of each instance of the task may read."""
    task, shared = plan.tasks[name], {"inputs": {key: each.default for key, each in plan.inputs.items()}}
    if task.for_each is None:
        return {name: shared}
    from signoff.tools.templates import evaluate

    items = evaluate(task.for_each, shared) if isinstance(task.for_each, str) else task.for_each
    if not isinstance(items, list) or len(items) > MAX_TASKS:
        raise BadInput(f"The `for_each` of '{name}' must give a list of at most {MAX_TASKS} items.")
    found = {}
    for index, item in enumerate(items):
        variables = shared | {"item": item, "index": index}
        label = evaluate(task.key, variables) if task.key else item if isinstance(item, str | int) else index
        found[f"{name}[{label}]"] = variables
    if len(found) < len(items):
        raise BadInput(f"Two instances of '{name}' have the same name. Give it a `key` that tells them apart.")
    return found


def _filled(task: Planned, variables: dict[str, Any]) -> Planned:
    own = {"item": variables["item"]} if "item" in variables else {}
    texts = {name: _texts(getattr(task, name), variables) for name in ("paths", "writes", "goal", "criteria", "check")}
    return task.model_copy(update=texts | {"inputs": own | _fill(task.inputs, variables)})


def _fill(value: Any, variables: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, variables) for item in value]
    if not isinstance(value, str) or not (found := _TEMPLATE.search(value)):
        return value
    if found[1].startswith("needs"):
        raise BadInput("A plan's templates cannot read `needs`. A worker gets them on standard input.")
    from signoff.tools import templates

    return templates.fill(value, variables)


def _texts(value: str | list[str] | None, variables: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_texts(word, variables) for word in value]
    return value and pretty(_fill(value, variables))


def _step(
    id: str,
    task: Planned,
    plan: Plan,
    variables: dict[str, Any],
    request: Request,
    folder: Path,
    options: Options,
) -> Step:
    name, goal = _agent_of(id, task, plan), task.goal or request.goal
    agent = plan.agents[name] if name else Agent()
    variables = variables | {"inputs": variables["inputs"] | task.inputs, "goal": goal}
    coder = _coder(name, agent, variables, Path(request.repo), folder, options) if name else None
    if task.output is not None and not (coder.command if coder else request.worker):
        raise BadInput(f"Task '{id}' has an `output` schema, but only a command gives an output. Use `check`.")
    limits = task.limits or agent.limits
    return plans.step(
        request,
        id,
        task.paths + task.writes,
        **task.model_dump(mode="json", include={"needs", "inputs", "output", "approve"}),
        agent=name,
        goal="\n\n".join(filter(None, [goal, task.criteria])),
        coder=coder,
        check=task.check and find_command(task.check, Path(request.repo), folder),
        budget=limits and limits.model_dump(),
        timeout=task.timeout or agent.timeout,
        retries=agent.retries if task.retries is None else task.retries,
        concurrency=agent.concurrency,
    )


def _agent_of(id: str, task: Planned, plan: Plan) -> str | None:
    if task.agent is not None and task.agent not in plan.agents:
        raise BadInput(f"Task '{id}' names '{task.agent}', which is not an agent. {nearest(task.agent, plan.agents)}")
    if task.agent or not task.capability:
        return task.agent
    if able := [name for name, agent in plan.agents.items() if task.capability in agent.capabilities]:
        return able[0]
    raise BadInput(f"Task '{id}' asks for the capability '{task.capability}', which no agent has.")


def _coder(name: str, agent: Agent, variables: dict[str, Any], repo: Path, folder: Path, options: Options) -> Coder:
    if agent.command is not None:
        if agent.instructions or agent.model or agent.skills or agent.mcp:
            raise BadInput(f"Agent '{name}' has a command, so it cannot have instructions, a model, skills or mcp.")
        env = {key: _texts(value, variables) for key, value in agent.env.items()}
        return Coder(command=find_command(_texts(agent.command, variables), repo, folder), env=env)
    if not (agent.instructions or agent.model or agent.skills or agent.mcp):
        raise BadInput(f"Agent '{name}' needs a `command`, or `instructions` for a model.")
    from signoff.agents.model.spec import check_model
    from signoff.agents.skills import find_skills

    if agent.model:
        check_model(agent.model, options.base_url, priced=options.limits.cost is not None)
    skills = [folder / path for path in agent.skills]
    find_skills(skills)
    mcp_config.pick(mcp_config.of_run(options), agent.mcp or ())
    told = [_texts(agent.instructions, variables), agent.not_for and f"Not your job: {agent.not_for}"]
    return Coder(
        **agent.model_dump(include={"model", "mcp", "max_steps"}),
        instructions="\n\n".join(filter(None, told)),
        skills=list(map(str, skills)),
    )
