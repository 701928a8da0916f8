"""The checks across a team's parts: that each name leads somewhere, each template can be filled, and no key is idle."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from signoff.agents import python
from signoff.agents.model.spec import parse_model
from signoff.state import globs, live, plans
from signoff.state.errors import BadInput, nearest
from signoff.state.spec import Spec
from signoff.state.tasks import Task
from signoff.state.teamfile import Agent, Publish, Step, Team, ToolSpec, walk
from signoff.teamfiles import inputs
from signoff.tools import mcp_config, publish, schemas, templates

TASK_NAME = re.compile(r"[^\s/#\[\]>]+(?: [^\s/#\[\]>]+)*")
"""The signs that are left out build the ids of instances: `review#2`, `read[acme]`, `group/task`."""
LOOP_VARIABLES = ("item", "index", "round", "previous")

Variables = dict[str, set[str] | None]
"""What a template may read: each variable, with its fields where those are known."""


class Mistake(BadInput):
    """Bad input at a place in a team."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """What is wrong inside this block is wrong below these keys."""
    try:
        yield
    except BadInput as error:
        below = error.place if isinstance(error, Mistake) else ()
        raise Mistake(str(error), *place, *below) from None


def check(team: Team) -> None:
    for name, declared in team.inputs.items():
        with at("inputs", name, "default"):
            inputs.default_of(name, declared)
        if declared.secret and inputs.worked_on(team, name):
            raise Mistake(f"A template can only insert a secret whole, as {{{{ inputs.{name} }}}}.", "inputs", name)
    for name, tool in team.tools.items():
        with at("tools", name):
            _check_tool(tool)
    variables = _variables_of_agents(team)
    for name, agent in team.agents.items():
        with at("agents", name):
            _check_agent(team, name, agent, variables)
    _check_group(team, team.tasks, {"inputs": set(team.inputs), "needs": set()})
    if team.publish:
        with at("publish"):
            _check_publish(team, team.publish)


def check_keywords(team: Team) -> None:
    """For a file only: a schema that pydantic made may hold keywords of its own."""
    for place, step in team.steps():
        with at(*place, "output"):
            schemas.check_keywords(step.output)


def _check_tool(tool: ToolSpec) -> None:
    _check_templates(tool, {"args": set(tool.parameters)}, "command")
    for name, schema in tool.parameters.items():
        with at("parameters", name):
            schemas.check(schema, f"'{name}'")


def _check_publish(team: Team, spec: Publish) -> None:
    _check_templates(spec, {"inputs": set(team.inputs), "needs": set(team.tasks)}, "file", "webhook", "content")
    if spec.webhook and not templates.is_template(spec.webhook):
        with at("webhook"):
            publish.check_url(spec.webhook)
    if spec.file and not templates.is_template(spec.file):
        with at("file"):
            publish.check_file(team.path(spec.file))


def _variables_of_agents(team: Team) -> Variables:
    """An agent may serve any task, so its templates may read what any task has."""
    tasks = {str(place[-1]) for place, _ in team.steps()}
    is_planned = any(step.plan for _, step in team.steps())  # a model names the tasks of its plan
    return dict.fromkeys(["goal", *LOOP_VARIABLES]) | {
        "inputs": {*inputs.accepted(team), *LOOP_VARIABLES, "handoff"},
        "needs": None if is_planned else tasks,
    }


def _check_agent(team: Team, name: str, agent: Agent, variables: Variables) -> None:
    if "/" in name:
        raise BadInput("An agent's name cannot hold /. Rename it.")
    _check_templates(agent, variables, "command", "instructions", "env")
    _check_agent_names(team, agent.subagents, "subagents")
    _check_agent_names(team, agent.handoffs, "handoffs")
    with at(agent.kind):
        if agent.function is not None and not callable(python.load(agent.function, team.path())):
            raise BadInput("This is not a function.")
        if agent.graph is not None and not hasattr(python.load(agent.graph, team.path()), "aget_state"):
            raise BadInput("This is not a compiled graph. Name what `compile()` returned.")
    if agent.model and not live.is_live(agent.model):
        with at("model"):
            parse_model(agent.model)
    if team.mcpServers:
        with at("mcp"):
            mcp_config.pick(team.mcpServers, agent.mcp)
    if agent.tools or agent.skills:
        from signoff.teamfiles import tools  # slow to import

        with at("tools" if agent.tools else "skills"):
            tools.declared(team, agent, [])
    if agent.middleware:
        from signoff.teamfiles import middleware  # slow to import

        with at("middleware"):
            middleware.without_a_model(team, agent)


def _check_agent_names(team: Team, names: Collection[str], *place: str) -> None:
    for name in names:
        if name not in team.agents:
            raise Mistake(f"There is no agent '{name}'. {nearest(name, team.agents)}", *place)


def _check_group(team: Team, group: dict[str, Step], outer: Variables) -> None:
    _check_order(group)
    for name, step in group.items():
        needs = plans.ancestors(name, lambda id: group[id].needs) if step.context == "all" else step.needs
        with at("tasks", name):
            _check_workers(team, step)
            _check_keys(team, step)
            _check_step(team, step, outer | {"needs": {*(outer["needs"] or ()), *needs}})
            if step.vote:
                _check_vote(step, step.vote.weights, group)


def _check_order(group: dict[str, Step]) -> None:
    if not group:
        raise Mistake("This cannot be empty.", "tasks")
    for name, step in group.items():
        if not TASK_NAME.fullmatch(name):
            raise Mistake("A task's name cannot hold any of / # [ ] >. Rename it.", "tasks", name)
        for need in step.needs:
            if need not in group:
                hint = nearest(need, group.keys() - {name})
                raise Mistake(f"There is no task '{need}' here. {hint}", "tasks", name, "needs")
    shapes = [Task(id=name, agent="", needs=step.needs, writes=step.writes) for name, step in group.items()]
    if fault := next(plans.find_faults(shapes), None):
        raise Mistake(fault.message, "tasks", fault.task)


def _check_workers(team: Team, step: Step) -> None:
    if step.agent is not None:
        _check_agent_names(team, [step.agent], "agent")
    if step.plan:
        _check_agent_names(team, step.plan.agents, "plan", "agents")
    if step.capability is None:
        return
    if len(team.able(step)) > 1 and (team.inner(step) or team.built_in(step)):
        raise Mistake("A team cannot share a capability with other agents. Name one `agent`.", "capability")
    if not any(agent.a2a for agent in team.agents.values()):  # else a card may offer it
        with at("capability"):
            check_capability(team, step.capability)


def check_capability(team: Team, capability: str) -> None:
    offered = {each for agent in team.agents.values() for each in agent.capabilities}
    if capability not in offered:
        raise BadInput(f"No agent has the capability '{capability}'. {nearest(capability, offered)}")


def _check_keys(team: Team, step: Step) -> None:
    """Refuse keys that would do nothing on this kind of task."""
    is_whole = step.tasks or team.inner(step)
    is_instant = step.ask or step.vote or step.value is not None
    has_model = any(team.agents[name].kind == "instructions" for name in team.able(step))
    has_children = is_whole or team.built_in(step) or step.for_each is not None or step.plan
    for key, fits, owner in (
        ("key", step.for_each is not None, "`for_each`"),
        ("choices", step.ask, "`ask`"),
        ("plan", step.agent and not is_whole, "an `agent` that is no team"),
        ("evidence", has_model, "a model agent"),
        ("timeout", not is_instant, "an `agent`, a `capability` or `tasks`"),
        ("inputs", not step.tasks, "no `tasks` of its own"),
        ("reads", not is_whole, "no team or `tasks` of its own"),
        ("on_failure", is_whole or step.for_each is not None, "`for_each`, `tasks` or a team"),
        ("concurrency", has_children or has_model, "`for_each`, `tasks`, `plan`, subagents or a team"),
    ):
        if step.has(key) and not fits:
            raise Mistake(f"Only a task with {owner} can have `{key}`.", key)
    if kind := team.built_in(step):
        for key in ("timeout", "plan", "reads", "writes", "criteria"):
            if step.has(key) or (key == "timeout" and team.agents[team.able(step)[0]].timeout):
                raise Mistake(
                    f"The {kind} team takes no `{key}` here. It takes `goal`, and its flags as `inputs`.", key
                )


def _check_step(team: Team, step: Step, variables: Variables) -> None:
    _check_templates(step, variables, "when", "for_each", expression=True)
    if step.for_each is not None:
        variables = variables | {"item": None, "index": None}
        _check_templates(step, variables, "key", expression=True)
    if step.repeat:
        variables = variables | {"round": None, "previous": None}
        with at("repeat"):
            _check_templates(step.repeat, variables | {"output": None}, "until", expression=True)
    _check_templates(step, variables, "goal", "inputs", "criteria", "ask", "choices", "value")
    _check_templates(step, variables, "check", "reads", "writes")
    with at("writes"):
        _check_writes(step)
    if step.output is not None:
        with at("output"):
            schemas.check(step.output)
    if step.tasks is not None:
        _check_group(team, step.tasks, variables)
    if inner := team.inner(step):
        offered = {*(variables["needs"] or ()), *variables, *(["goal"] if step.goal else [])}
        given = step.inputs.keys() | (offered & inner.inputs.keys())
        with at("inputs"):
            inputs.check_names(inner, given, "Give it in the task's `inputs`.")


def _check_writes(step: Step) -> None:
    side_by_side = step.for_each is not None and step.concurrency != 1
    for glob in step.writes:
        globs.check(glob)
        if side_by_side and not templates.is_template(glob):
            raise BadInput("Its instances may write the same files at once. Use {{ item }}, or concurrency: 1.")


def _check_vote(step: Step, weights: Collection[str], group: dict[str, Step]) -> None:
    if not step.needs:
        raise Mistake("`vote` tallies the outputs of its `needs`. Name them.", "vote")
    voters = [str(place[-1]) for place, _ in walk({need: group[need] for need in step.needs})]
    for name in weights:
        if name.partition("[")[0] not in voters:
            raise Mistake(f"'{name}' does not vote here. {nearest(name, voters)}", "vote", "weights", name)


def _check_templates(spec: Spec, variables: Variables, *keys: str, expression: bool = False) -> None:
    for key in filter(spec.has, keys):
        with at(key):
            for name, field in templates.references(getattr(spec, key), expression=expression):
                if name not in variables:
                    raise BadInput(f"There is no variable '{name}' here. {nearest(name, variables)}")
                if field and (fields := variables[name]) is not None and field not in fields:
                    hint = nearest(field, fields)
                    raise BadInput(f"'{field}' is not among the {name} here. Add it to `{name}`. {hint}")
