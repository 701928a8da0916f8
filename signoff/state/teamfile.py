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
    """What a run is given, as with --input NAME=VALUE.

    `since: v1.2` declares an input by its default. Give arrays and objects as JSON. `--input` with a name that only
    tasks use replaces those tasks' input of that name.
    """

    type: Annotated[Literal["string", "number", "integer", "boolean", "array", "object"] | None, AnyCase] = None
    """Default: the type of `default` or of the `choices`, or else string. A number that would not print as it was typed
    (`3.10`, `007`, `1e-4`) reaches a worker as a JSON string, unless the type is `number` or `integer`. Templates can
    calculate with either."""
    description: str = ""
    default: Any = None
    required: bool | None = None
    """Default: true when there is no `default`."""
    choices: list[Any] = []
    """The only values that it takes."""
    secret: bool = False
    """The value is never stored or shown, and is removed if a worker echoes it. It is put back only in a command's
    arguments and `env`, a `check` command, the `inputs` of a command or function, and `publish.webhook`. It is text of
    at least 4 characters, with no default. A template can insert it, but not filter or test it. Any input that holds a
    key from the environment, of 12 characters or more, is treated as secret too."""
    env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    """For a secret: the environment variable that holds it. Default: SIGNOFF_SECRET_ and its name in capitals.
    `--input` also works, for that process only. A chat refuses that, because a chat is stored."""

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
    """A Python function, as `path.py:name`."""
    command: Command | None = None
    """Gets the arguments as JSON on stdin, and as `{{ args.NAME }}`."""
    description: str = ""
    parameters: dict[str, Schema] = {}
    """For a command: the JSON Schema of each argument."""
    effect: bool = False
    """It changes the outside world, so a person approves each call, and no crash repeats one."""
    idempotent: bool = False
    """Running the effect again under the same key is safe, so one that a crash left in doubt is run again without
    asking. A command gets the key as `SIGNOFF_IDEMPOTENCY_KEY`."""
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
    """Whatever can take a task.

    It has exactly one of `command`, `instructions`, `function`, `graph`, `team` and `a2a`.
    """

    command: Command | None = None
    """A list, or a string that is split as a shell would. It runs in the team's folder, with no shell. It reads the
    assignment as JSON on stdin, and prints a report or any other text, in UTF-8. Log lines may come before a report
    that starts on a line of its own and ends the output. A report with no `output` has its other fields as the output.
    For a task with an `output` schema, bare JSON is read in the same way. A non-zero exit fails the attempt."""
    instructions: str | None = None
    """Makes it a model agent. It answers with text, or with a value that fits the task's `output`."""
    function: Reference = None
    """`path.py:name`. It takes the assignment and returns its output, or a report. In Python, give the function. One
    from a notebook or the main script exists only in that process, so elsewhere its task waits until you define the
    team again and call `resume()`."""
    graph: Reference = None
    """A compiled LangGraph graph, as `path.py:name`. It gets the inputs and needs that its state names, and the prompt
    in `messages`. An `@entrypoint` gets them all. Its output is its `output`, its `structured_response`, its last
    message or else its state. It keeps its own `recursion_limit`."""
    team: "str | Team | None" = None
    """Another team file, or a built-in team: `research`, `debug` or `change`. A team file gets the task's inputs, and
    those of its needs and `goal` that it declares as inputs. It gives the output of each of its tasks. Its `limits`
    hold where the agent sets none, with `deadline` as a `timeout`. Only the outermost team publishes."""
    a2a: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")] | None = None
    """The URL of a remote A2A agent, or of its card. The goal and the outputs of needs are sent as text, and inputs as
    a data part if the card accepts JSON. The output is its artifacts' data, or else their text, or else its last
    message. Files and binary parts are not kept. A submission counts as one tool call."""
    token_env: str | None = None
    """For `a2a`: the environment variable that holds its bearer token. The token is never stored, and is sent only to
    that host."""
    a2a_skill: str | None = None
    """For `a2a`: which of its skills to ask for. It is sent as the metadata `skill`."""
    description: str = ""
    """What a model that delegates, plans or hands off is told of it, beside its `capabilities`, `not_for` and tools.
    Default: the start of its instructions, its function's docstring, its graph's steps or its team's description."""
    capabilities: Names = []
    """What a task's `capability` may ask for. A remote agent also has the ids and tags of the skills on its card, which
    is read when the run starts. If the card cannot be reached then, this key is required."""
    not_for: str = ""
    """What is not its job. Planners are told, and so is the agent."""
    model: Reference = None
    """PROVIDER:NAME, or in Python a LangChain chat model. Default: the run's model."""
    tools: Annotated[list[Reference], OneOrMany] = []
    """Built-in tools, those under the team's `tools`, or functions as `path.py:name`. The built-in `list_files`,
    `read_file` and `search` stay within the team's folder. `write_file` and `edit_file` stay within the task's
    `writes`, and each call is approved. `fetch_url` reaches public addresses. `ask_person` asks a question."""
    mcp: Names = []
    """The MCP servers whose tools it may use, or single tools as `server/tool`. The model sees a tool as
    `server__tool`, and each call counts against the limit on tools."""
    skills: Names = []
    """Folders with a SKILL.md, loaded on demand. Hidden files, and links that leave the folder, are refused."""
    subagents: Names = []
    """Agents that it may call as tools. It also gets `write_todos`, `write_scratch` and `read_scratch`. A subagent gets
    the scratch files that it is handed as the input `files`. Scratch files belong to one task, need no approval, and
    are kept until `prune`. Those of a failed attempt are not passed on."""
    middleware: Annotated[list[Middleware], OneOrMany] = []
    """A class of `langchain.agents.middleware` in snake case, with its options, as in `summarization: {trigger:
    [tokens, 4000]}`. A `model` that it needs is the agent's, unless you name one. `path.py:name` is your own
    middleware, or a class or function that makes it. In Python, give the objects. The first is outermost. If one stops
    the agent before an answer, the attempt fails."""
    handoffs: Names = []
    """Agents that it may pass its task to. A handoff that repeats an earlier one ends the task."""
    permissions: Names | None = None
    """The permissions of the tools that it, and any agent below it, may call. Default: its parent's."""
    memory: bool = False
    """It sees the run's `workspace`, the `verified` facts and its `private` notes. Each entry is `{value, version}`. A
    model gets the tools `recall` and `remember`. A change to memory does not reopen the tasks that read it."""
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
    """A loop. It stops early when a round changes nothing, and is `partial` if `until` never held."""

    max: Annotated[int, Field(ge=1, le=100)]
    """The most rounds, up to 100."""
    until: str | None = None
    """An expression over this round's `output`."""


class Planning(Spec):
    """Bounds on the plan that an agent proposes."""

    max_tasks: Annotated[int, Field(ge=1, le=200)] = 12
    """The most tasks in a plan, up to 200."""
    rounds: Annotated[int, Field(ge=1, le=10)] = 2
    """How many plans it may make, when tasks of the last one failed. After that it tries the rest alone."""
    agents: Names = []
    """Whom it may give work to. Default: every other agent."""


class Vote(Spec):
    """How outputs are tallied. A choice with a checked quote beats any without.

    The output holds `winner`, `decided_by`, `contested`, `support` and `dissent`.
    """

    field: str | None = None
    """The field of each output that holds the choice. Default: the whole output."""
    weights: dict[str, NonNegativeFloat] = {}
    """By task. Default: 1."""


class Step(Spec):
    """A task of a team.

    It has exactly one of `agent`, `capability`, `ask`, `tasks`, `vote` and `value`.
    """

    agent: str | None = None
    capability: str | None = None
    """Any free agent with this capability claims it, and another takes over when one fails."""
    ask: str | None = None
    """A question for a person. The answer is the output. An answer that fails `output` or `check` is asked for again,
    and so is every answer in a fork."""
    tasks: "dict[str, Step] | None" = None
    """A group. Its output holds each task's."""
    vote: Annotated[Vote | None, switch(Vote)] = None
    """Tally the outputs of its needs. Evidence outranks votes."""
    value: Any = None
    """The output itself, from templates."""
    goal: str = ""
    inputs: dict[str, Any] = {}
    needs: Names = []
    """The tasks that must end before it starts."""
    criteria: str = ""
    """What a good result looks like."""
    choices: Names = []
    """For `ask`."""
    when: str | bool = True
    """An expression. If it is false, the task is `not_needed`, and so is a task whose needs all are. Text is false when
    it is empty, `false`, `no`, `0`, `null`, `none`, `[]` or `{}`."""
    for_each: str | list[Any] | None = None
    """A list, or an expression that gives a list or lines of text. Each instance gets its `item`, as it was typed:
    `[3.9, 3.10]` runs 3.9 and 3.10. The output lists those of the verified instances, in order."""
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
    """A JSON Schema that the output must fit. In Python, also any type that pydantic knows."""
    evidence: bool = False
    """A model is asked to back its output with quotes, which the runtime checks."""
    check: Check = None
    """A command that reads the result on stdin. Exit 0 verifies it. In Python, a function of the output: `None` or
    `True` passes, and any other value or a failed `assert` is the complaint. A complaint goes back to the agent, within
    `retries`. A group or an inner team is checked as a whole, and a loop in each round."""
    approve: bool = False
    """Ask a person before it starts. An edit may change its goal, inputs and needs, and its command is filled in from
    those. `reject --redo` reopens the tasks whose work it was given."""
    reads: Names = []
    """Globs. When these files change, `revise` and `fork` do the task again. They already watch the file of a
    `function` or a `graph`, a `SKILL.md`, and a command's script. That is its first word with a suffix such as `.py`,
    `.sh` or `.js`, or else a program given by a relative path. List here what that code imports."""
    writes: Names = []
    """Globs that the built-in tools may write. Two tasks that write the same files need an order. In a `for_each`, use
    `{{ item }}`."""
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
    """What happens after a person has approved the result.

    If the last task failed, what came before it is offered, with the gap named. If no last task was needed, as after a
    "no" at a gate, nothing is published unless `content` is set.
    """

    file: str | None = None
    """A text file gets the last task's text. A `.json` file gets `{"outputs": …}`, and so does any file that follows
    several last tasks."""
    webhook: str | None = None
    """It is sent `{run, team, result}` with an `Idempotency-Key`. `result` is what was approved: `{"outputs": …}` by
    default with no `file`, and `{"content": …}` for text. The URL is shown only as its host and a fingerprint, unless
    an agent wrote it into the result. It is stored with the run, unless it comes from a secret input."""
    idempotent: bool = False
    """The webhook's receiver honours Idempotency-Key."""
    content: str | None = None
    """A template for what is published, in place of those defaults."""

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if not (self.file or self.webhook):
            raise fault("Give a `file` or a `webhook` to publish to.")
        self.only_if(self.webhook, "a `webhook`", "idempotent")
        return self


class Team(Spec):
    """Agents, and the tasks that they do.

    The file is YAML or JSON, in UTF-8, UTF-16 or GBK, with no tabs as indentation. Keys may be in any letter case, and
    the names that you give are exact. An unknown key is an error, and so is one that would do nothing where it stands.
    """

    name: str = "team"
    description: str = ""
    inputs: dict[str, Declared] = {}
    tools: dict[str, ToolSpec] = {}
    mcpServers: McpServers = {}
    """By name, or the path of a JSON file of them. Default: those of the run's --mcp file. Editors' files work as they
    are, comments included, except for `${input:…}`. Their `autoApprove` is ignored. They may say `servers`,
    `serverUrl`, `httpUrl`, `includeTools`, `excludeTools` and `${workspaceFolder}`. `revise` does a task again when its
    entry here has changed, but not when the --mcp file has."""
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
