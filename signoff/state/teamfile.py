"""A team, as a user defines it in a file or in Python. The docstrings of fields become the JSON Schema's help."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from signoff.state import live
from signoff.state.errors import nearest
from signoff.state.mcp import McpServers
from signoff.state.spec import Check, Command, Names, Place, Reference, Schema, Spec, fault
from signoff.state.tasks import Limits

AGENT_KINDS = ("command", "instructions", "function", "graph", "team", "a2a")
NAME = re.compile(r"[^\s/#\[\]>]+(?: [^\s/#\[\]>]+)*")
"""The signs that are left out build the ids of instances: `review#2`, `read[acme]`, `group/task`."""


class Budget(Spec, Limits):
    """The most that may be spent, children included."""


class RunLimits(Budget):
    """Defaults for the run. Flags take their place."""

    deadline: PositiveFloat | None = None
    """Seconds, not counting waits for a person."""
    concurrency: PositiveInt | None = None


class Input(Spec):
    type: Literal["string", "number", "integer", "boolean", "array", "object"] | None = None
    """Default: the type of `default`, or else string."""
    description: str = ""
    default: Any = None
    required: bool | None = None
    """Default: true when there is no `default`."""
    choices: list[Any] = []


Declared = Annotated[
    Input,
    BeforeValidator(
        lambda value: value if isinstance(value, dict | Input) else {"default": value},
        json_schema_input_type=Input | str | float | bool | list[Any] | None,
    ),
]
"""An input, or only its default."""


class ToolSpec(Spec):
    """A tool for model agents."""

    function: Reference = None
    command: Command | None = None
    """Gets the arguments as JSON on stdin, and as `{{ args.NAME }}`."""
    description: str = ""
    parameters: dict[str, Schema] = {}
    """For a command: the JSON Schema of each argument."""
    effect: bool = False
    """It changes the outside world, so a person approves each call, and no crash repeats one."""
    idempotent: bool = False
    """Running the effect again under the same key is safe."""
    permission: str | None = None
    """Default: `write` for an effect, or else `read`."""
    concurrency: PositiveInt | None = None
    timeout: PositiveFloat = 120

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.one_of("function", "command")
        return self


class Agent(Spec):
    """Whatever can take a task."""

    command: Command | None = None
    """Reads its task on stdin and prints its result. It runs in the team's folder, with no shell."""
    instructions: str | None = None
    """Makes it a model agent."""
    function: Reference = None
    """Takes the task and returns its output, or a report."""
    graph: Reference = None
    """A compiled LangGraph graph."""
    team: "str | Team | None" = None
    """Another team file."""
    a2a: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")] | None = None
    """The URL of a remote A2A agent, or of its card."""
    token_env: str | None = None
    """For `a2a`: the environment variable that holds its bearer token."""
    skill: str | None = None
    """For `a2a`: which of its skills to ask for."""
    description: str = ""
    capabilities: Names = []
    not_for: str = ""
    """What is not its job. Planners are told, and so is the agent."""
    model: Reference = None
    """PROVIDER:NAME. Default: the run's model."""
    tools: list[Reference] = []
    mcp: Names = []
    """The MCP servers whose tools it may use, or single tools as `server/tool`."""
    skills: Names = []
    """Folders with a SKILL.md, loaded on demand."""
    subagents: Names = []
    """Agents that it may call as tools."""
    handoffs: Names = []
    """Agents that it may pass its task to."""
    permissions: Names | None = None
    """The permissions of the tools that it, and any agent below it, may call. Default: its parent's."""
    memory: bool = False
    """It sees the run's workspace, the verified facts and its private notes."""
    env: dict[str, str] = {}
    limits: Budget = Budget()
    """For each of its tasks."""
    timeout: PositiveFloat | None = None
    """Seconds per attempt."""
    retries: NonNegativeInt | None = None
    """Attempts after the first. Default: 1 for a model, or else 0."""
    concurrency: PositiveInt | None = None
    """How many tasks it takes at once."""
    max_steps: PositiveInt = 20
    """A model's turns per attempt."""

    @property
    def kind(self) -> str:
        return self.one_of(*AGENT_KINDS)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for name in ("token_env", "skill"):
            if getattr(self, name) and not self.a2a:
                raise fault(f"Only a remote agent, which has `a2a`, can have `{name}`.", name)
        if self.team and self.timeout:
            raise fault("A team has no `timeout`. Give one to its agents, or the run a `deadline`.", "timeout")
        if self.env and not self.command:
            raise fault("Only an agent with a `command` can have `env`.", "env")
        if self.kind != "instructions":
            for name in ("model", "tools", "mcp", "skills", "subagents"):
                if getattr(self, name):
                    raise fault(f"Only a model agent, which has `instructions`, can have `{name}`.", name)
        return self


class Repeat(Spec):
    max: Annotated[int, Field(ge=1, le=100)]
    until: str | None = None
    """An expression over this round's `output`."""


class Planning(Spec):
    max_tasks: Annotated[int, Field(ge=1, le=200)] = 12
    rounds: Annotated[int, Field(ge=1, le=10)] = 2
    """How many plans it may make, when tasks of the last one failed."""
    agents: Names = []
    """Whom it may give work to. Default: every other agent."""


class Vote(Spec):
    field: str | None = None
    """The field of each output that holds the choice. Default: the whole output."""
    weights: dict[str, NonNegativeFloat] = {}
    """By task. Default: 1."""


class Step(Spec):
    """A task of a team."""

    agent: str | None = None
    capability: str | None = None
    """Any free agent with this capability claims it, and another takes over when one fails."""
    ask: str | None = None
    """A question for a person. The answer is the output."""
    tasks: "dict[str, Step] | None" = None
    """A group. Its output holds each task's."""
    vote: Vote | None = None
    """Tally the outputs of its needs. Evidence outranks votes."""
    value: Any = None
    """The output itself, from templates."""
    goal: str = ""
    inputs: dict[str, Any] = {}
    needs: Names = []
    criteria: str = ""
    """What a good result looks like."""
    choices: Names = []
    """For `ask`."""
    when: str | bool = True
    """An expression. If it is false, the task is not needed."""
    for_each: str | list[Any] | None = None
    """A list, or an expression that gives one. Each instance gets its `item`."""
    key: str | None = None
    """An expression that names an instance of `for_each`."""
    repeat: Repeat | None = None
    """A loop. Each round gets `round`, and the `previous` output."""
    plan: Planning | None = None
    """The agent proposes tasks for other agents, and merges their results."""
    on_failure: Literal["continue", "all_or_nothing", "fail_fast"] | None = None
    """Default: `continue` for `for_each`, `all_or_nothing` for a group."""
    concurrency: PositiveInt | None = None
    """How many of its children run at once."""
    context: Literal["needs", "all", "last", "none"] = "needs"
    """Whose outputs the agent sees: its needs, all that came before it, its last need, or none."""
    tolerant: bool = False
    """It runs even when a need failed."""
    output: Schema | None = None
    """A JSON Schema that the output must fit."""
    evidence: bool = False
    """A model must back its output with quotes, which the runtime checks."""
    check: Check = None
    """A command that reads the result on stdin. Exit 0 verifies it. In Python, a function that returns a complaint."""
    approve: bool = False
    """Ask a person before it starts."""
    reads: Names = []
    """Globs. When these files change, `revise` does the task again."""
    writes: Names = []
    """Globs that the built-in tools may write."""
    final: bool = False
    """It may spend the tenth of the budget that is then kept from the others."""
    limits: Budget | None = None
    timeout: PositiveFloat | None = None
    retries: NonNegativeInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _switches(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return data | {
            name: {} if data[name] else None for name in ("plan", "vote") if isinstance(data.get(name), bool)
        }

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.value not in ([], {}):
            self.one_of("agent", "capability", "ask", "tasks", "vote", "value")
        if self.plan and not self.agent:
            raise fault("`plan` needs an `agent` to make the plan.", "plan")
        if self.vote and not self.needs:
            raise fault("`vote` tallies the outputs of its `needs`. Name them.", "vote")
        worker = self.agent or self.capability
        for key, fits, owner in (
            ("key", self.for_each is not None, "`for_each`"),
            ("choices", self.ask, "`ask`"),
            ("timeout", worker, "an `agent` or a `capability`"),
            ("inputs", not self.tasks, "no `tasks` of its own"),
            ("reads", not self.tasks, "no `tasks` of its own"),
        ):
            if getattr(self, key) and not fits:
                raise fault(f"Only a task with {owner} can have `{key}`.", key)
        return self


class Publish(Spec):
    """What happens after a person has approved the result."""

    file: str | None = None
    webhook: str | None = None
    idempotent: bool = False
    """The webhook's receiver honours Idempotency-Key."""
    content: str | None = None
    """A template. Default: the last task's text for a text file, or else the outputs as JSON."""

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if not (self.file or self.webhook):
            raise fault("Give a `file` or a `webhook` to publish to.")
        return self


class Team(Spec):
    """Agents, and the tasks that they do."""

    name: str = "team"
    description: str = ""
    inputs: dict[str, Declared] = {}
    tools: dict[str, ToolSpec] = {}
    mcpServers: McpServers = {}
    """By name, or the path of a JSON file of them. Default: those of the run's --mcp file."""
    agents: dict[str, Agent] = {}
    tasks: Annotated[dict[str, Step], Field(min_length=1)]
    publish: Publish | None = None
    limits: RunLimits = RunLimits()
    max_depth: Annotated[int, Field(ge=1, le=8)] = 3
    """How far subagents may call subagents."""
    max_handoffs: Annotated[int, Field(ge=1, le=50)] = 4
    folder: str | None = None
    """Where commands run and paths start. Default: the team file's folder."""

    def able(self, step: Step) -> list[str]:
        """The agents that may take the step."""
        return [step.agent] if step.agent else [n for n, a in self.agents.items() if step.capability in a.capabilities]

    def steps(self) -> Iterator[tuple[Place, Step]]:
        groups: list[tuple[Place, dict[str, Step]]] = [((), self.tasks)]
        for place, group in groups:
            for name, step in group.items():
                yield (*place, "tasks", name), step
                groups += [((*place, "tasks", name), step.tasks)] if step.tasks else []

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        named: list[tuple[Place, str]] = []
        for name, agent in self.agents.items():
            named += [
                (("agents", name, key), other) for key in ("subagents", "handoffs") for other in getattr(agent, key)
            ]
        capabilities = {capability for agent in self.agents.values() for capability in agent.capabilities}
        has_cards = any(agent.a2a for agent in self.agents.values())  # which are read later
        for place, step in self.steps():
            if not NAME.fullmatch(str(place[-1])):
                raise fault("A task's name cannot hold any of / # [ ] >. Rename it.", *place)
            if step.capability and step.capability not in capabilities and not has_cards:
                message = f"No agent has the capability '{step.capability}'. {nearest(step.capability, capabilities)}"
                raise fault(message, *place, "capability")
            named += [((*place, "agent"), step.agent)] if step.agent else []
            named += [((*place, "plan", "agents"), other) for other in step.plan.agents] if step.plan else []
        for place, name in named:
            if name not in self.agents:
                raise fault(f"There is no agent '{name}'. {nearest(name, self.agents)}", *place)
        return self

    @model_validator(mode="after")
    def _refer_to_objects(self) -> Self:
        def referred(spec: Any, place: str, *names: str) -> Any:
            return spec.model_copy(update={n: live.refer(getattr(spec, n), f"{self.name}/{place}/{n}") for n in names})

        def checks(group: dict[str, Step], place: str) -> None:
            for name, step in group.items():
                if callable(step.check):
                    group[name] = step = referred(step, f"{place}/{name}", "check")
                if step.tasks:
                    group[name] = step = step.model_copy(update={"tasks": dict(step.tasks)})
                    checks(step.tasks or {}, f"{place}/{name}")

        self.tools = {name: referred(tool, f"tools/{name}", "function") for name, tool in self.tools.items()}
        for name, agent in self.agents.items():
            self.agents[name] = referred(agent, name, "function", "graph", "model")
            self.agents[name].tools = [
                live.refer(t, f"{self.name}/{name}/tools/{n}") for n, t in enumerate(agent.tools)
            ]
        checks(self.tasks, "tasks")
        return self
