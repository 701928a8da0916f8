"""A team, as a user defines it in a file or in Python. The docstrings of fields become the JSON Schema's help."""

from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from signoff.state import live
from signoff.state.mcp import McpServers
from signoff.state.numerals import Numeral
from signoff.state.spec import AnyCase, Check, Command, Names, OneOrMany, Place, Reference, Schema, Spec, fault, switch
from signoff.state.tasks import Limits

AGENT_KINDS = ("command", "instructions", "function", "graph", "team", "a2a")
MODEL_KEYS = ("model", "tools", "mcp", "skills", "subagents", "middleware", "max_steps")
STEP_KINDS = ("agent", "capability", "ask", "tasks", "vote", "value")
TYPES = {bool: "boolean", int: "integer", float: "number", Numeral: "number", list: "array", dict: "object"}


class Budget(Spec, Limits):
    """The most that may be spent, children included."""


class RunLimits(Budget):
    """Defaults for the run. Flags take their place."""

    deadline: PositiveFloat | None = None
    """Seconds, not counting waits for a person."""
    concurrency: PositiveInt | None = None
    """How many tasks run at once."""


class Input(Spec):
    """What a run is given, as with --input NAME=VALUE."""

    type: Annotated[Literal["string", "number", "integer", "boolean", "array", "object"] | None, AnyCase] = None
    """Default: the type of `default` or of the `choices`, or else string."""
    description: str = ""
    default: Any = None
    required: bool | None = None
    """Default: true when there is no `default`."""
    choices: list[Any] = []
    secret: bool = False
    """It is never stored or shown. Commands, functions and the webhook get its value, and models do not."""
    env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    """For a secret: the environment variable that holds it. Default: SIGNOFF_SECRET_ and its name in capitals."""

    @model_validator(mode="after")
    def _secret_is_text(self) -> Self:
        self.only_if(self.secret, "an input with `secret: true`", "env")
        self.only_if(not self.secret, "an input that is not secret", "default", "choices")
        self.only_if(not self.secret or self.type == "string", "an input that is not secret", "type")
        return self

    @property
    def kind(self) -> str:
        example = self.choices[0] if self.default is None and self.choices else self.default
        return self.type or TYPES.get(type(example), "string")

    @property
    def is_required(self) -> bool:
        return self.default is None if self.required is None else self.required


def _input_or_default(value: Any) -> Any:
    return value if isinstance(value, dict | Input) else {"default": value}


Declared = Annotated[
    Input, BeforeValidator(_input_or_default, json_schema_input_type=Input | str | float | bool | list[Any] | None)
]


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
    """How many calls may run at once."""
    timeout: PositiveFloat = 120
    """For a command: seconds per call."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.one_of("function", "command")
        self.only_if(self.command, "a tool with a `command`", "parameters", "timeout")
        self.only_if(self.effect, "a tool with `effect: true`", "idempotent")
        return self


Middleware = Annotated[Any, WithJsonSchema({"type": ["string", "object"]})]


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
    """Another team file, or a built-in team: `research`, `debug` or `change`."""
    a2a: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")] | None = None
    """The URL of a remote A2A agent, or of its card."""
    token_env: str | None = None
    """For `a2a`: the environment variable that holds its bearer token."""
    a2a_skill: str | None = None
    """For `a2a`: which of its skills to ask for."""
    description: str = ""
    capabilities: Names = []
    not_for: str = ""
    """What is not its job. Planners are told, and so is the agent."""
    model: Reference = None
    """PROVIDER:NAME. Default: the run's model."""
    tools: Annotated[list[Reference], OneOrMany] = []
    """Built-in tools, those under the team's `tools`, or functions as `path.py:name`."""
    mcp: Names = []
    """The MCP servers whose tools it may use, or single tools as `server/tool`."""
    skills: Names = []
    """Folders with a SKILL.md, loaded on demand."""
    subagents: Names = []
    """Agents that it may call as tools."""
    middleware: Annotated[list[Middleware], OneOrMany] = []
    """LangChain's middleware by name, as in `summarization: {trigger: [tokens, 4000]}`, or yours as `path.py:name`."""
    handoffs: Names = []
    """Agents that it may pass its task to."""
    permissions: Names | None = None
    """The permissions of the tools that it, and any agent below it, may call. Default: its parent's."""
    memory: bool = False
    """It sees the run's workspace, the verified facts and its private notes."""
    env: dict[str, str] = {}
    """For a command: variables to add to its environment."""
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
        is_model = self.kind == "instructions"
        self.only_if(is_model, "a model agent, which has `instructions`,", *MODEL_KEYS)
        self.only_if(self.a2a, "a remote agent, which has `a2a`,", "token_env", "a2a_skill")
        self.only_if(self.command, "an agent with a `command`", "env")
        self.only_if(not self.team, "the agents within a team, not the team,", "handoffs", "memory", "concurrency")
        return self


class Repeat(Spec):
    """A loop."""

    max: Annotated[int, Field(ge=1, le=100)]
    until: str | None = None
    """An expression over this round's `output`."""


class Planning(Spec):
    """Bounds on the plan that an agent proposes."""

    max_tasks: Annotated[int, Field(ge=1, le=200)] = 12
    rounds: Annotated[int, Field(ge=1, le=10)] = 2
    """How many plans it may make, when tasks of the last one failed."""
    agents: Names = []
    """Whom it may give work to. Default: every other agent."""


class Vote(Spec):
    """How outputs are tallied."""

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
    vote: Annotated[Vote | None, switch(Vote)] = None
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
    plan: Annotated[Planning | None, switch(Planning)] = None
    """The agent proposes tasks for other agents, and merges their results."""
    on_failure: Annotated[Literal["continue", "all_or_nothing", "fail_fast"] | None, AnyCase] = None
    """Default: `continue` for `for_each`, `all_or_nothing` for a group."""
    concurrency: PositiveInt | None = None
    """How many of its children run at once."""
    context: Annotated[Literal["needs", "all", "last", "none"], AnyCase] = "needs"
    """Whose outputs the agent sees: its needs, all that came before it, its last need, or none."""
    tolerant: bool = False
    """It runs even when a need failed."""
    output: Schema | None = None
    """A JSON Schema that the output must fit."""
    evidence: bool = False
    """A model is asked to back its output with quotes, which the runtime checks."""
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
    """In place of its agent's, as are `timeout` and `retries`."""
    timeout: PositiveFloat | None = None
    """Seconds per attempt. For a group or an inner team, seconds in which any of its tasks is at work."""
    retries: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.one_of(*STEP_KINDS)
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
        self.only_if(self.webhook, "a `webhook`", "idempotent")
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
    """How often one task may be handed on."""
    folder: str | None = None
    """Where commands run and paths start. Default: the team file's folder."""

    def path(self, name: str = "") -> Path:
        """A path that the team names, or its folder."""
        return Path(expanduser(self.folder or ""), expanduser(name))  # noqa: PTH111 (pathlib's raises on `~word`)

    def able(self, step: Step) -> list[str]:
        """The agents that may take the step."""
        if step.agent:
            return [step.agent]
        return [name for name, agent in self.agents.items() if step.capability in agent.capabilities]

    def inner(self, step: Step) -> "Team | None":
        """The team that does the step, once this one is loaded."""
        teams = (self.agents[name].team for name in self.able(step))
        return next((team for team in teams if isinstance(team, Team)), None)

    def built_in(self, step: Step) -> str | None:
        """The name of the built-in team that does the step, once this one is loaded."""
        teams = (self.agents[name].team for name in self.able(step))
        return next((team for team in teams if isinstance(team, str)), None)

    def steps(self) -> Iterator[tuple[Place, Step]]:
        """Every step, with its place in the file. Those of groups are included, and those of inner teams are not."""
        return walk(self.tasks)

    def teams(self) -> Iterator["Team"]:
        """This team, and every team within it."""
        yield self
        for agent in self.agents.values():
            if isinstance(agent.team, Team):
                yield from agent.team.teams()

    @model_validator(mode="after")
    def _refer_to_objects(self) -> Self:
        """A run stores its team as JSON, so each Python object gives way to a reference."""
        self.tools = {
            name: live.refer_fields(tool, f"{self.name}/tools/{name}", "function") for name, tool in self.tools.items()
        }
        self.agents = {
            name: live.refer_fields(agent, f"{self.name}/{name}", "function", "graph", "model", "tools", "middleware")
            for name, agent in self.agents.items()
        }
        self.tasks = _refer_to_checks(self.tasks, f"{self.name}/tasks")
        return self


def walk(steps: dict[str, Step], above: Place = ()) -> Iterator[tuple[Place, Step]]:
    for name, step in steps.items():
        place = (*above, "tasks", name)
        yield place, step
        yield from walk(step.tasks or {}, place)


def _refer_to_checks(steps: dict[str, Step], place: str) -> dict[str, Step]:
    referring = dict(steps)
    for name, step in steps.items():
        if step.tasks:
            referring[name] = step.model_copy(update={"tasks": _refer_to_checks(step.tasks, f"{place}/{name}")})
        if callable(step.check):
            referring[name] = live.refer_fields(referring[name], f"{place}/{name}", "check")
    return referring
