"""What the members of the debug team find."""

from typing import Any, Literal

from pydantic import ConfigDict

from signoff.state.contract import Contract
from signoff.state.testing import Place, Triage, Verification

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
    """Its weight among the suspects. It is not calibrated, so a person is never shown it as a percentage."""


class Hypothesis(Contract):
    model_config = ConfigDict(extra="ignore")  # release 1.0.0 stored one edit in place of the diff

    claim: str
    diff: str = ""
    """The edit that tested it. Empty for a probe."""

    @property
    def edits(self) -> set[str]:
        return {line for line in self.diff.splitlines() if line.startswith(("+", "-"))}


class Tried(Contract):
    """A hypothesis after its experiment."""

    hypothesis: Hypothesis
    place: Place | None = None
    elsewhere: list[Place] = []
    """The further functions that its edit changed."""
    verdict: Verdict
    result: str
    commit: str | None = None

    @property
    def places(self) -> list[Place]:
        return [self.place, *self.elsewhere] if self.place else []

    def __str__(self) -> str:
        where = "; ".join(f"{place.file}, {place.function}" for place in self.places[:5])
        return f"{self.hypothesis.claim} ({': '.join(filter(None, [where, self.result]))})"


class Reproduction(Contract):
    """A test that an agent wrote for a report, and how it fails."""

    commit: str
    files: list[str]
    test: str
    """The user's command, or else the one that the model chose."""
    triage: Triage
    conversation: str | None = None


class Patch(Contract):
    commit: str
    summary: str
    cause: str = ""
    """As its author states it."""
    conversation: str | None = None
    """An artifact: the model's messages so far."""


class Checked(Contract):
    """What the runtime saw when it tested a patch that it accepts."""

    tested: bool
    results: list[str]
    verification: Verification | None = None


class Findings(Contract):
    """A specialist's report."""

    clues: list[Clue] = []
    notes: list[str] = []
    culprit: str | None = None
    broke_later: list[str] = []
    """Failing tests that do not fail at the culprit."""
    similar_cases: list[dict[str, Any]] = []
    tried: list[Tried] = []
    conversation: str | None = None
    spectra: str | None = None
    """An artifact: what the tracer recorded."""
