"""Graph state. Checkpoints hold plain JSON, and a node validates what it reads."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, Studio can make no schema from typing's

from signoff.state.contract import Contract


class TestCommand(Contract):
    command: str
    folder: str
    timeout: float


class Commit(Contract):
    """Work on a repository that is not yet on any branch of it."""

    stage: str
    repo: str
    head: str
    """The user's commit beneath it."""
    commit: str
    scratch: str
    """The folder of the scratch repository that holds it."""
    branch: str
    named: bool
    """The user chose the branch's name."""
    tests: list[TestCommand]
    tested: bool
    fixed: list[str] = []
    """The tests that it turned green."""
    follows: str = ""
    """The ref that stood at `head`. Empty if the work was not begun on a branch."""
    seen: str = ""
    """Where that ref has moved, if the work could not follow."""
    pr: bool = False
    notes: list[str] = []
    """Those of its delivery that hold only on this base."""

    @property
    def base_name(self) -> str:
        return self.follows.split("/", 2)[-1]


class Artifacts(Contract):
    """What a stage leaves for later ones to use, as references."""

    result: str | None = None
    """An artifact of the ledger: the team's `result`."""
    commits: list[Commit] = []
    quotes: list[str] = []
    """Artifacts of the ledger, each a list of `Evidence` that was checked against its source."""


class Handoff(Contract):
    """Control passes with what the receiver needs, and not with the whole conversation."""

    sender: str = ""
    to: str
    goal: str
    established: list[str] = []
    ruled_out: list[str] = []
    remaining: dict[str, float] = {}
    """The budget that is left. The runtime fills it in."""
    artifacts: Artifacts | None = None
    """Only between stages."""


class RunState(TypedDict):
    """What a team's graph is entered with. A team's state adds its own keys."""

    run: str
    revision: int
    stage: NotRequired[str]
    """Absent or empty for the run's own."""
    handoff: NotRequired[dict[str, Any] | None]
    """The last `Handoff`: to the team while it works, and from it once it has delivered."""
    signals: NotRequired[int]
    """How many changes from outside the last node had seen. While there are no more, `wait` pauses."""


class StageSummary(TypedDict):
    id: str
    team: str
    status: str
    why: str


class SupervisorState(RunState):
    goal: NotRequired[str]
    stages: NotRequired[list[StageSummary]]
    remaining: NotRequired[dict[str, float]]
    """Of each resource that has a limit."""
    active: NotRequired[str]
    """The stage that was last given the work."""
    offered: NotRequired[bool]
    """The result has gone to the sign-off, so a verdict on it ends the run."""
