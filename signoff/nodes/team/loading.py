"""From a team file or a Python team to one that is known to be sound, with its inner teams read in."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.agents.model.spec import check_model, parse_model
from signoff.state import globs, live, plans
from signoff.state.errors import BadInput, nearest
from signoff.state.runs import Options
from signoff.state.spec import Place
from signoff.state.tasks import Task
from signoff.state.teamfile import Agent, Input, Step, Team
from signoff.tools import mcp_config, publish, schemas, templates
from signoff.tools.yamlfile import YamlFile

MAX_NESTING = 5
TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
INSTANCE = ("item", "index", "round", "previous")
"""What a for-each or a loop adds to the variables, and to the inputs of the tasks inside it."""

Names = dict[str, set[str] | None]
"""The variables that a template may read, each with its fields where those are known."""


def load(source: Team | Path, above: tuple[Path, ...] = ()) -> Team:
    if isinstance(source, Team):
        team, home = source.model_copy(), Path.cwd()
        return _Checker(team, home, lambda message, place: f"{'.'.join(map(str, place))}: {message}", above).checked()
    if source in above or len(above) == MAX_NESTING:
        raise BadInput(f"{source} holds itself as a team, or teams are nested more than {MAX_NESTING} deep.")
    file = YamlFile(source)
    team = file.load(Team)
    if "name" not in team.model_fields_set:
        team.name = source.stem
    return _Checker(team, source.parent, file.explain, (*above, source)).checked(source)


class _Checker:
    def __init__(self, team: Team, home: Path, explain: Callable[[str, Place], str], above: tuple[Path, ...]) -> None:
        self.team, self.explain, self.above = team, explain, above
        self.folder = (home / Path(team.folder or "").expanduser()).resolve()
        self.handwritten = False
        self.inputs = {*team.inputs, *(name for _, step in team.steps() for name in step.inputs)}
        planned = any(step.plan for _, step in team.steps())  # a model names the tasks of its plan
        self.needs = None if planned else {str(place[-1]) for place, _ in team.steps()}

    def checked(self, file: Path | None = None) -> Team:
        team, self.handwritten = self.team, file is not None
        if not self.folder.is_dir():
            raise BadInput(self.explain(f"{self.folder} is not a folder.", ("folder",)))
        team.folder = str(self.folder)
        for name, tool in team.tools.items():
            self._reads(tool.command, {"args": set(tool.parameters)}, "tools", name, "command")
        with self._at("mcpServers"):
            team.mcpServers = mcp_config.storable(team.mcpServers, file.parent if file else self.folder, file)
        team.agents = {name: self._agent(name, agent) for name, agent in team.agents.items()}
        for name, declared in team.inputs.items():
            if declared.default is not None:
                with self._at("inputs", name, "default"):
                    _typed(name, declared, declared.default)
        self._group((), team.tasks, {"inputs": set(team.inputs), "needs": set()})
        if team.publish:
            for key in ("file", "webhook", "content"):
                self._reads(
                    getattr(team.publish, key), {"inputs": set(team.inputs), "needs": set(team.tasks)}, "publish", key
                )
            with self._at("publish"):
                if team.publish.webhook and not templates.is_template(team.publish.webhook):
                    publish.check_url(team.publish.webhook)
                if team.publish.file and not templates.is_template(team.publish.file):
                    publish.check_file(self.folder / Path(team.publish.file).expanduser())
        return team

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise BadInput(self.explain(str(error), place)) from None

    def _agent(self, name: str, agent: Agent) -> Agent:
        names: Names = {"inputs": {*self.inputs, *INSTANCE}, "needs": self.needs, **dict.fromkeys(["goal", *INSTANCE])}
        for key in ("command", "instructions", "env"):
            self._reads(getattr(agent, key), names, "agents", name, key)
        with self._at("agents", name, agent.kind):
            if agent.team:
                inner = agent.team if isinstance(agent.team, Team) else (self.folder / agent.team).resolve()
                return agent.model_copy(update={"team": load(inner, self.above)})
            if agent.function and not callable(python.load(agent.function, self.folder)):
                raise BadInput("This is not a function.")
            if agent.graph and not hasattr(python.load(agent.graph, self.folder), "aget_state"):
                raise BadInput("This is not a compiled graph. Name what `compile()` returned.")
        if agent.model and not live.is_live(agent.model):
            with self._at("agents", name, "model"):
                parse_model(agent.model)
        if self.team.mcpServers:
            with self._at("agents", name, "mcp"):
                mcp_config.pick(self.team.mcpServers, agent.mcp)
        if agent.tools or agent.skills:
            from signoff.nodes.team import toolkit

            with self._at("agents", name, "tools" if agent.tools else "skills"):
                toolkit.declared(self.team, agent, [])
        return agent

    def _group(self, place: Place, group: dict[str, Step], outer: Names) -> None:
        for name, step in group.items():
            for need in step.needs:
                if need not in group:
                    hint = nearest(need, group.keys() - {name})
                    raise BadInput(
                        self.explain(f"There is no task '{need}' here. {hint}", (*place, "tasks", name, "needs"))
                    )
        shapes = [Task(id=name, agent="", needs=step.needs, writes=step.writes) for name, step in group.items()]
        for found in plans.faults(shapes):
            culprit = next(name for name in group if f"'{name}'" in found or f" {name} ->" in found)
            raise BadInput(self.explain(found, (*place, "tasks", culprit)))
        for name, step in group.items():
            needs = {*(outer["needs"] or ()), *(_ancestors(group, name) if step.context == "all" else step.needs)}
            self._step((*place, "tasks", name), step, outer | {"needs": needs})
            if step.vote:
                self._weights((*place, "tasks", name, "vote", "weights"), step, group)

    def _weights(self, place: Place, step: Step, group: dict[str, Step]) -> None:
        assert step.vote
        voters = [(need, group[need]) for need in step.needs]
        for _, voter in voters:
            voters += (voter.tasks or {}).items()
        names = [name for name, _ in voters]
        for name in (name for name in step.vote.weights if name.partition("[")[0] not in names):
            raise BadInput(self.explain(f"'{name}' does not vote here. {nearest(name, names)}", (*place, name)))

    def _step(self, place: Place, step: Step, names: Names) -> None:
        self._reads(step.when, names, *place, "when", expression=True)
        if step.for_each is not None:
            self._reads(step.for_each, names, *place, "for_each", expression=True)
            names = names | {"item": None, "index": None}
            self._reads(step.key, names, *place, "key", expression=True)
        if step.repeat:
            names = names | {"round": None, "previous": None}
            self._reads(step.repeat.until, names | {"output": None}, *place, "repeat", "until", expression=True)
        for key in ("goal", "inputs", "criteria", "ask", "choices", "value", "check", "reads", "writes"):
            self._reads(getattr(step, key), names, *place, key)
        if step.output is not None:
            with self._at(*place, "output"):
                schemas.check(step.output)
                if self.handwritten:
                    schemas.check_keywords(step.output)
        for glob in step.writes:
            with self._at(*place, "writes"):
                globs.check(glob)
                if step.for_each is not None and step.concurrency != 1 and not templates.is_template(glob):
                    raise BadInput("Its instances may write the same files at once. Use {{ item }}, or concurrency: 1.")
        if step.tasks:
            self._group(place, step.tasks, names)
        if step.agent and isinstance(inner := self.team.agents[step.agent].team, Team):
            with self._at(*place, "inputs"):
                offered = {*(names["needs"] or ()), *names, *(["goal"] if step.goal else [])}
                _match(inner, step.inputs.keys() | (offered & inner.inputs.keys()), "Give it in the task's `inputs`.")

    def _reads(self, value: Any, names: Names, *place: str | int, expression: bool = False) -> None:
        with self._at(*place):
            for name, field in templates.references(value, expression=expression):
                if name not in names:
                    raise BadInput(f"There is no variable '{name}' here. {nearest(name, names)}")
                if field and (fields := names[name]) is not None and field not in fields:
                    raise BadInput(
                        f"'{field}' is not among the {name} here. Add it to `{name}`. {nearest(field, fields)}"
                    )


def _ancestors(group: dict[str, Step], name: str) -> list[str]:
    graph, queue = {}, [name]
    for id in queue:
        graph[id] = group[id].needs
        queue += [need for need in group[id].needs if need not in queue]
    return [id for id in TopologicalSorter(graph).static_order() if id != name]


def accepted(team: Team) -> dict[str, Input]:
    """The inputs that a run may be given. One that the team does not declare replaces the tasks' inputs of its name."""
    return {name: Input(default=value) for _, step in team.steps() for name, value in step.inputs.items()} | team.inputs


def _match(team: Team, given: Collection[str], way_out: str) -> None:
    known = accepted(team)
    for name in (name for name in given if name not in known):
        raise BadInput(f"Team '{team.name}' has no input '{name}'. {nearest(name, known)}")
    for name, declared in team.inputs.items():
        if name not in given and (declared.default is None if declared.required is None else declared.required):
            hint = f"{way_out.format(name=name)} {declared.description}".strip()
            raise BadInput(f"Team '{team.name}' needs the input '{name}'. {hint}")


def values(team: Team, given: dict[str, Any]) -> dict[str, Any]:
    """The inputs in their types, with defaults."""
    _match(team, given, "Add --input {name}=VALUE.")
    known = accepted(team)
    defaults = {name: declared.default for name, declared in team.inputs.items()}
    return defaults | {name: _typed(name, known[name], value) for name, value in given.items()}


def _typed(name: str, declared: Input, value: Any) -> Any:
    kind = declared.type or TYPES.get(type(declared.default), "string")
    if isinstance(value, str) and kind != "string":
        with suppress(ValueError, RecursionError):
            value = json.loads(value.lower() if kind == "boolean" else value)
    schema = {"type": kind} | ({"enum": declared.choices} if declared.choices else {})
    if complaint := schemas.complaint(schema, value):
        example = ' Write it as JSON, as in ["a", "b"].' if kind in ("array", "object") else ""
        raise BadInput(f"The input '{name}' does not fit: {complaint}.{example}")
    return value


def check_servers(team: Team, options: Options) -> None:
    servers = team.mcpServers or mcp_config.of_run(options)
    mcp_config.check(servers, mcp_config.pick(servers, [name for agent in team.agents.values() for name in agent.mcp]))
    for agent in team.agents.values():
        if isinstance(agent.team, Team):
            check_servers(agent.team, options)


def check_models(team: Team, options: Options) -> None:
    for name, agent in team.agents.items():
        if isinstance(agent.team, Team):
            check_models(agent.team, options)
        elif agent.model and not live.is_live(agent.model):
            check_model(agent.model, options.base_url, priced=options.limits.cost is not None)
        elif agent.instructions is not None and not (agent.model or options.model):
            raise BadInput(f"Agent '{name}' is a model agent. Add --model PROVIDER:NAME, or give it a `model`.")
