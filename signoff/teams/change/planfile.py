"""`--plan FILE`: a team file whose tasks each name the `paths` that they may write."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import model_validator

from signoff.agents.coder_command import find_command
from signoff.state import teamfile
from signoff.state.coding import Coder
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.spec import Names, Spec
from signoff.state.tasks import Limits
from signoff.teamfiles import inputs, loading
from signoff.teamfiles.validation import Mistake, at
from signoff.teams.change import plans
from signoff.teams.change.request import Request
from signoff.teams.change.state import PlanStep
from signoff.tools import templates
from signoff.tools.yamlfile import YamlFile

TEAM_KEYS = ("name", "description", "inputs", "agents", "tasks")
AGENT_KEYS = (
    *("command", "env", "instructions", "model", "skills", "mcp", "max_steps", "not_for"),
    *("description", "capabilities", "concurrency", "limits", "timeout", "retries"),
)
TASK_KEYS = (
    *("paths", "writes", "agent", "capability", "goal", "criteria", "needs", "inputs", "for_each", "key"),
    *("output", "check", "approve", "limits", "timeout", "retries"),
)
"""The keys that make sense in a plan. The others steer a run as it goes, and a plan is fixed before it starts."""

_VARIABLE = re.compile(r"\{[{%][^{}]*?\b(inputs[.\[]|needs[.\[]|(item|index|goal)\b)")
S = TypeVar("S", bound=Spec)


class PlannedTask(teamfile.Step):
    """A task of a plan also has `paths`, which it may write.

    `*` stays within a name, `**` spans folders, and a folder covers all that is in it. Templates are filled once, from
    `item`, `index` and the defaults of `inputs`.
    """

    paths: Names = []

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        """A task that names nobody goes to --worker, or else to the model."""
        if self.agent is not None:
            self.one_of("agent", "capability")
        return self


class PlanFile(teamfile.Team):
    tasks: dict[str, PlannedTask]  # type: ignore[assignment]


def read_plan(request: Request, path: Path, options: Options) -> list[PlanStep]:
    file = YamlFile(path)
    try:
        plan = _checked(file, options)
        steps = _steps(plan, request)
    except Mistake as mistake:
        raise BadInput(file.explain(str(mistake), mistake.place)) from None
    if problems := plans.problems(steps):
        raise BadInput(f"{path}: {' '.join(problems[:10])}")
    return steps


def _checked(file: YamlFile, options: Options) -> PlanFile:
    plan = file.load(PlanFile)
    _refuse_other_keys(plan, TEAM_KEYS)
    for name, agent in plan.agents.items():
        with at("agents", name):
            _refuse_other_keys(agent, AGENT_KEYS)
            plan.agents[name] = _with_code_quoted(agent, "command", "env", "instructions")
    for name, task in plan.tasks.items():
        with at("tasks", name):
            _refuse_other_keys(task, TASK_KEYS)
            task.paths, task.writes = task.paths + task.writes, []  # a team refuses an overlap, and a plan orders it
            plan.tasks[name] = _with_code_quoted(task, "paths", "goal", "criteria", "inputs", "check")
    plan.folder = loading.check(plan, file).folder
    loading.check_models(plan, options)
    loading.check_servers(plan, options)
    return plan


def _refuse_other_keys(part: Spec, keys: Collection[str]) -> None:
    for key in type(part).model_fields:
        if key not in keys and part.has(key):
            takes = ", ".join(keys)
            raise Mistake(f"`{key}` works with `signoff run`, but not in a plan. Here it takes: {takes}.", key)


def _with_code_quoted(part: S, *keys: str) -> S:
    return part.model_copy(update={key: _quoted(getattr(part, key)) for key in keys})


def _quoted(value: Any) -> Any:
    """Code is full of braces, so in a plan a text is a template only if it names a variable."""
    if isinstance(value, dict):
        return {key: _quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    if not (isinstance(value, str) and templates.is_template(value)):
        return value
    if not (variable := _VARIABLE.search(value)):
        return re.sub(r"\{[{%]", r"{{ '\g<0>' }}", value)
    if variable[1].startswith("needs"):
        raise BadInput("A plan's templates cannot read `needs`. A worker gets them on standard input.")
    return value


def _steps(plan: PlanFile, request: Request) -> list[PlanStep]:
    with at("inputs"):
        inputs.check_names(plan, (), "A plan is given none, so it needs a `default`.")
    shared = {"inputs": inputs.defaults(plan)}
    instances: dict[str, dict[str, dict[str, Any]]] = {}
    for name, task in plan.tasks.items():
        with at("tasks", name, "for_each"):
            instances[name] = _instances(name, task, shared)
    steps = []
    for name, task in plan.tasks.items():
        needs = [id for need in task.needs for id in instances[need]]
        with at("tasks", name):
            steps += [_step(id, needs, task, plan, variables, request) for id, variables in instances[name].items()]
    return steps


def _instances(name: str, task: PlannedTask, shared: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By id, what the templates of each instance of the task may read."""
    if task.for_each is None:
        return {name: shared}
    return {f"{name}[{label}]": shared | own for label, own in inputs.instances(task, shared).items()}


def _step(
    id: str, needs: list[str], task: PlannedTask, plan: PlanFile, variables: dict[str, Any], request: Request
) -> PlanStep:
    step = plans.step(request, id, templates.texts(task.paths, variables), needs=needs, approve=task.approve)
    goal, criteria = templates.texts([task.goal, task.criteria], variables)
    step.goal = "\n\n".join(filter(None, [goal or request.goal, criteria]))
    step.inputs = {"item": variables["item"]} if "item" in variables else {}
    step.inputs |= templates.fill(task.inputs, variables)
    if task.check:
        step.check = find_command(templates.texts(task.check, variables), Path(request.repo), plan.path())
    if able := plan.able(task):
        agent = plan.agents[able[0]]
        seen = variables | {"inputs": variables["inputs"] | step.inputs, "goal": goal or request.goal}
        step.agent, step.coder = able[0], _coder(agent, seen, plan, Path(request.repo))
        step.concurrency = agent.concurrency
        _bound(step, agent)
    _bound(step, task)
    if task.output is not None and not step.coder.command:
        raise Mistake("Only a command gives an output that a schema can hold. Use `check`.", "output")
    step.output = task.output
    return step


def _bound(step: PlanStep, part: teamfile.Agent | PlannedTask) -> None:
    """Take over the bounds that this part sets."""
    step.timeout = part.timeout or step.timeout
    if part.retries is not None:
        step.retries = part.retries
    if part.limits is not None:
        step.budget = Limits(**part.limits.model_dump())


def _coder(agent: teamfile.Agent, variables: dict[str, Any], plan: PlanFile, repo: Path) -> Coder:
    if agent.command:
        command = find_command(templates.texts(agent.command, variables), repo, plan.path())
        return Coder(command=command, env={name: templates.text(text, variables) for name, text in agent.env.items()})
    instructions = [
        templates.text(agent.instructions or "", variables),
        agent.not_for and f"Not your job: {agent.not_for}",
    ]
    return Coder(
        **agent.model_dump(include={"model", "mcp", "max_steps"}, exclude_unset=True),
        instructions="\n\n".join(filter(None, instructions)),
        skills=[str(plan.path(skill)) for skill in agent.skills],
    )
