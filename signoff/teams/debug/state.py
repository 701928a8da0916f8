"""What the members of the debug team find."""

from typing import Any, Literal

from pydantic import Field

from signoff.state.contract import Contract
from signoff.state.testing import Place

Verdict = Literal["confirmed", "ruled out", "open"]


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
