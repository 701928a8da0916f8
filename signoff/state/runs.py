"""Runs, and what they deliver, ask and do."""

from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from signoff.state.contract import Contract, digest
from signoff.state.display import address
from signoff.state.graph import Commit
from signoff.state.sandbox import SandboxOptions
from signoff.state.tasks import Limits, Task

RunStatus = Literal["running", "waiting", "interrupted", "done", "partial", "failed", "rejected", "cancelled"]
LIVE = ("running", "waiting", "interrupted")
RESERVE = 0.1
"""The share of calls, tokens, cost and time that is kept for the final merge, in runs that have one."""
ALLOWANCE: dict[str, float] = {"calls": 500, "cost": 10}
"""What a run with no limit on calls, tokens or cost may spend before it asks whether to go on, and again after."""
LIMIT_SLOT = "limit@"
"""With the revision, the slot of that question."""
POLICY = "policy (--yes)"
PauseKind = Literal["approval", "question", "reconcile"]
Verdict = Literal["approved", "rejected", "redo", "edited", "answered"]
EffectKind = Literal["file", "webhook", "branch", "pull_request", "tool"]
EffectState = Literal["intended", "approved", "submitted", "confirmed", "dropped"]
Format = Literal["markdown", "diff", "json", "text"]


class Endpoint(Contract):
    """Where a run calls one provider."""

    url: str = ""
    """Empty for the provider's own address."""
    key_mark: str = ""
    """Twelve bits of a hash of the key that was set beside it: enough to notice another, too few to find this one."""


class Options(SandboxOptions):
    """How a run goes, whatever its team. Never holds a key."""

    model: str | None = None
    base_url: str | None = None
    model_is_default: bool = False
    """`--base-url` was given without `--model`, so it may be meant for another provider than the model's."""
    endpoints: dict[str, Endpoint] | None = None
    """By provider, what the environment said when the run started. Runs stored by 1.0.0 have none, and read it anew."""
    limits: Limits = Limits()
    deadline: PositiveFloat | None = None
    """Seconds of driving. Time spent waiting for a person does not count."""
    concurrency: PositiveInt = 8
    yes: bool = False
    mcp: str | None = None
    """The path of a JSON file of MCP servers."""
    granted: dict[str, list[str]] | None = None
    """For a run that a remote caller started: the `Permissions` that each of its stages is held to."""
    approver: list[str] = []
    """If any are named, only one of them may approve."""
    other_approver: bool = False
    """Whoever started the run may not approve it."""
    started_by: str | None = None
    """None in runs stored by 1.0.0."""

    @property
    def approver_rule(self) -> str:
        """Who may approve, as a sentence. Empty if anyone may."""
        if self.approver:
            return f"Only {' or '.join(filter(self.may_approve, self.approver))} can approve this."
        return f"Someone other than {self.started_by}, who started it, must approve this." * self.other_approver

    def may_approve(self, person: str) -> bool:
        name = person.casefold()
        if self.other_approver and name == (self.started_by or "").casefold():
            return False
        return not self.approver or name in map(str.casefold, self.approver)


class RunRecord(Contract):
    id: str
    kind: str
    """Its team's name in the registry."""
    team: str
    title: str
    status: RunStatus
    revision: int
    graph_version: int
    generation: int
    """Rises when the graph must be entered from its start, and so names the run's thread."""
    request: str
    """An artifact, as is `delivery`."""
    delivery: str | None
    options: Options
    keeps_reserve: bool
    signals: int
    """How often someone changed it from outside. A driver may park it only when it has `seen` them all."""
    seen: int
    seconds: float
    expires: float | None
    error: str
    host: str
    home: str
    """With `host`: the data folder of its first driver, when machines share the ledger."""
    stopped: bool
    """Its driver was told to stop, so no worker takes it over."""
    parent: str | None
    chat: str | None = None
    """The chat that started it, whose limits it shares."""
    created: float
    updated: float

    @property
    def thread(self) -> str:
        return self.id if self.generation == 1 else f"{self.id}@{self.generation}"

    def cutoff(self, task: Task) -> float | None:
        """When the run's deadline stops this task, in seconds since the epoch."""
        if self.expires is None or self.options.deadline is None or task.control:
            return None
        return self.expires - (self.options.deadline * RESERVE if self.keeps_reserve and not task.final else 0)


class Action(Contract):
    """One change to the outside world."""

    kind: EffectKind
    target: str
    """An absolute path, a URL, a branch name or a tool's name."""
    content: str
    """An artifact: the file's bytes, the request's body, the commits or the arguments."""
    params: dict[str, Any] = {}
    idempotent: bool = False
    """The receiver honours the key, so sending again is safe."""

    @property
    def digest(self) -> str:
        return digest(self.plain())

    @property
    def shown(self) -> str:
        """The target, for any text that is shown or logged."""
        return str(self.params.get("address") or address(self.target)) if self.kind == "webhook" else self.target


class Delivery(Contract):
    """What a team hands back."""

    result: dict[str, Any]
    """The run document's `result`."""
    content: str
    """What the person reads, and may edit."""
    format: Format = "markdown"
    notes: list[str] = []
    """Shown beside the content."""
    gaps: list[str] = []
    """Each makes the run `partial`."""
    actions: list[Action] = []
    commits: list[Commit] = []
    """The tip of each branch among the actions."""
    approve: bool = False
    """Ask even when there is no action."""
    authors: list[str] = []
    """Tasks that `reject --redo` reopens."""
    flagged: bool = False
    """Only a person may approve it, never `--yes`."""
    lasting: dict[str, Any] = {}
    """From an edit: what the team must find again, in `ctx.lasting()`, whenever it makes its result anew."""


class Ask(Contract):
    """Something for a person to settle."""

    kind: PauseKind
    slot: str
    """Names the question within its run, so that a node that runs twice asks once."""
    task: str | None = None
    summary: str
    content: str = ""
    format: Format = "text"
    notes: list[str] = []
    choices: list[str] = []
    authors: list[str] = []
    binds: Any = None
    """Whatever else the digest covers: the action and its target."""
    world: dict[str, str] | None = None
    """Fingerprints of the existing files that approving would replace or run. None in what 1.0.0 stored."""
    flagged: bool = False
    """Only a person may approve it, never `--yes`."""
    answer_schema: dict[str, Any] | None = None
    """The answer is a JSON value that fits this. With it an approval, too, can be settled by an answer."""
    edit_schema: dict[str, Any] | bool = True
    """What an edit of a task's item must fit. False allows none."""

    @property
    def origin(self) -> str:
        """A digest of what is asked, whatever the state of the files."""
        return digest([self.kind, self.task, self.content or self.summary, self.choices, self.binds])

    @property
    def digest(self) -> str:
        return digest([self.origin, self.world]) if self.world else self.origin


class Pause(Contract):
    id: str
    ask: Ask
    origin: str
    """That of its ask, before any edits."""
    revision: int
    state: Literal["open", "void"] | Verdict
    text: str
    """The answer, the reason, or the edited content."""
    decider: str
    created: float


class Effect(Contract):
    key: str
    action: Action
    state: EffectState
    revision: int
    sends: int
    receipt: Any


class Event(Contract):
    seq: int
    at: float
    task: str | None
    kind: str
    data: dict[str, Any]

    @property
    def word(self) -> str:
        """Its kind as a person is told it. A task is `verified` even if it had no check to pass."""
        return "completed" if self.kind == "verified" else self.kind
