"""Tasks, what a worker says of one, and what the runtime knows of one."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from signoff.state.contract import Contract
from signoff.state.graph import Handoff

TaskStatus = Literal[
    "pending", "running", "waiting", "verified", "partial", "failed", "skipped", "not_needed", "cancelled"
]
UNFINISHED = ("pending", "running", "waiting")
GAPS = ("partial", "failed", "skipped", "cancelled")

Resource = Literal["calls", "tokens", "cost", "tools", "tasks"]

Check = Literal["schema", "command", "quotes", "tests", "review", "person"]
"""What the runtime can hold a task to. A verified task that passed none has only completed."""

Cause = Literal["transient", "invalid", "wrong_agent", "bad_plan", "budget", "permanent", "refused", "nothing_to_do"]
"""Why an attempt failed. `runtime.failures` routes each."""


class Limits(Contract):
    """The most that a run, or a task with all of its children, may spend."""

    model_config = ConfigDict(frozen=True)  # so that it is not copied wherever it is a default

    calls: NonNegativeInt | None = Field(None, description="Model requests, retries included.")
    tokens: NonNegativeInt | None = None
    cost: NonNegativeFloat | None = Field(None, description="US dollars.")
    tools: NonNegativeInt | None = Field(None, description="Tool calls.")
    tasks: NonNegativeInt | None = Field(None, description="Tasks that other tasks spawn.")


class Task(Contract):
    id: str
    agent: str
    peers: list[str] = []
    """Other agents that may take it: when `agent` is busy, or has failed at it."""
    goal: str = ""
    inputs: dict[str, Any] = {}
    needs: list[str] = []
    criteria: str = ""
    retries: NonNegativeInt = 0
    timeout: PositiveFloat | None = None
    """Seconds per attempt."""
    budget: Limits = Limits()
    writes: list[str] = []
    """Globs. Tasks that could run side by side may not overlap here."""
    approve: bool = False
    """A person is asked before it starts."""
    tolerant: bool = False
    """It runs even when a need failed."""
    final: bool = False
    """It may spend the reserve that is kept for the final merge."""
    control: bool = False
    """It only steers its children: it is never reused, and may still gather their work after the deadline."""
    width: PositiveInt | None = None
    """How many of its children may run at once."""
    fail_fast: bool = False
    """One failed child cancels the others."""
    portable: bool = False
    """It needs nothing of the driver's machine, so a worker elsewhere may take it."""
    config: dict[str, Any] = {}
    """The team's own settings. As with any field, a change here means that old work is not reused."""


class Evidence(Contract):
    source: str = Field(description="A file that you read, or the id of a task whose output you were given.")
    quote: str = Field(description="The exact words from that source.")


class Claim(Contract):
    """A hypothesis. Only the runtime's check of its evidence makes it a fact."""

    text: str
    evidence: list[Evidence] = []


class Write(Contract):
    """A compare-and-set on the run's memory."""

    key: str
    value: Any = None
    version: NonNegativeInt | None = None
    """The version that the writer saw (0 for a new entry), or None to overwrite whatever is there."""
    private: bool = False


class Report(Contract):
    """The worker's opinion of its attempt."""

    status: Literal["completed", "partial", "blocked", "failed"] = "completed"
    """`partial` work is kept, but not built on. `blocked` asks a person the `questions`."""
    output: Any = None
    claims: list[Claim] = []
    """Each is `{text, evidence: [{source, quote}]}`. A source is a need, or a file in the team's folder. A quote that
    is not there fails the attempt."""
    assumptions: list[str] = []
    uncertainties: list[str] = []
    questions: list[str] = []
    """When blocked, what a person is asked."""
    writes: list[Write] = []
    """To memory, each `{key, value, version, private}`. `version` is the one that was seen, or 0 for a new entry. They
    commit with the report. If another writer came first, the task runs again and uses no retry."""
    handoff: Handoff | None = None
    """Another agent should take the task from here: `{to, goal, established, ruled_out}`."""
    error: str = ""
    cause: Cause = "transient"
    """What follows a failure, within `retries`. `transient`, the default: the same agent tries again after a backoff,
    and a peer gets the last try. `invalid`: the same at once, with the complaint. `wrong_agent` or `permanent`: another
    agent with the capability, if there is one. `bad_plan`: the task fails, and its orchestrator plans again. `budget`,
    `refused` or `nothing_to_do`: the task fails."""

    @classmethod
    def failure(cls, error: object, cause: Cause = "transient") -> "Report":
        return cls(status="failed", error=str(error), cause=cause)


class TaskRecord(Contract):
    task: Task
    stage: str = ""
    parent: str | None
    status: TaskStatus
    agent: str
    """Who took it last."""
    attempts: int
    failures: int
    """Attempts that count against `retries`: those cut off by a crash do not."""
    epoch: int
    """Rises whenever the work must start afresh, and so names its checkpoint threads."""
    fence: int
    avoid: list[str]
    feedback: list[str]
    """Why earlier attempts were sent back, by a check or by a person."""
    basis: str | None
    """Digest of all that the verified report was made from."""
    report: str | None
    """An artifact."""
    error: str
    cause: Cause | Literal["", "left_out"] = ""
    """Of the error, for code to branch on. `left_out`: the work was sound in itself, and its team did not use it."""
    not_before: float

    @property
    def id(self) -> str:
        return self.task.id


class Lease(Contract):
    """The right of one attempt to record anything."""

    run: str
    task: str
    fence: int
    revision: int
