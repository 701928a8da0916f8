"""What the members of the debug team find."""

from typing import Any, Literal

from pydantic import Field

from signoff.state.contract import Contract

Verdict = Literal["confirmed", "ruled out", "open"]


class Place(Contract):
    file: str
    line: int
    function: str


class Failure(Contract):
    """Failing tests, or traces in a log, that seem to share a cause."""

    error: str
    tests: list[str] = []
    count: int = 1
    frames: list[Place] = []
    """Those in the repository, outermost first."""
    detail: str = ""
    environment: str | None = None
    """Why the machine is to blame, not the program."""


class Triage(Contract):
    verdict: Literal["program", "environment", "flaky", "hangs", "unreproduced"]
    summary: str
    failures: list[Failure] = []
    flaky: list[str] = []
    order_dependent: list[str] = []
    """Tests that fail in the whole run and pass alone."""
    run: str | None = None
    """An artifact: the first run of the test command."""

    @property
    def steady(self) -> bool:
        """Whether a run of the tests can tell if a change helps."""
        return self.verdict in ("program", "hangs")

    @property
    def faults(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.environment]

    @property
    def failing(self) -> list[str]:
        return [test for failure in self.faults for test in failure.tests]


class Clue(Place):
    """One specialist's evidence about one function."""

    signal: str
    strength: float
    note: str = ""
    """The evidence in words. Empty for what only weighs in."""


class Suspect(Place):
    evidence: list[str]
    share: float
    """Its part of the belief in all suspects."""


class Hypothesis(Contract):
    claim: str = Field(description="The cause, in one or two sentences: what the code does, and why that is wrong.")
    file: str = Field(description="The file that holds the fault, relative to the repository. Not a test.")
    old: str = Field(description="The faulty code, copied exactly. It must occur once in the file.")
    new: str = Field(description="What to put in its place, such that the failing tests pass if the claim is true.")


class Hypotheses(Contract):
    """Up to three different explanations, the likeliest first."""

    hypotheses: list[Hypothesis] = Field(max_length=3)


class Tried(Contract):
    """A hypothesis after its experiment."""

    hypothesis: Hypothesis
    place: Place
    verdict: Verdict
    result: str

    def __str__(self) -> str:
        return f"{self.hypothesis.claim} ({self.place.file}, {self.place.function}: {self.result})"


class Patch(Contract):
    commit: str
    summary: str


class Checked(Contract):
    """What the runtime saw when it tested a patch that it accepts."""

    tested: bool
    results: list[str]


class Findings(Contract):
    """A specialist's report."""

    clues: list[Clue] = []
    notes: list[str] = []
    culprit: str | None = None
    similar_cases: list[dict[str, Any]] = []
    tried: list[Tried] = []
    spectra: str | None = None
    """An artifact: what the tracer recorded."""
