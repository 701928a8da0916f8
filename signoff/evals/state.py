"""An eval: the cases that a user writes, and what comes of running them as one agent and as a team."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from signoff.state.contract import Contract
from signoff.state.spec import Check, Names, Spec, fault
from signoff.state.teamfile import RunLimits, Team

MOST_REPEATS = 50
CODING = ("debug", "change")
"""The built-in teams whose answer is a patch."""

Arm = Literal["solo", "team"]
ARMS: dict[Arm, str] = {"solo": "one agent", "team": "team"}
Verdict = Literal["helped", "hurt", "tie", "unclear"]
Failure = Literal["specification", "misalignment", "verification", "other"]
"""MAST's three classes, and the crashes and outages that belong to none."""
Unit = Literal["share", "count", "tokens", "dollars", "seconds"]


class Case(Spec):
    """It succeeds when all that it states of the answer holds."""

    inputs: dict[str, Any] = {}
    """The team's inputs. For a built-in team, its flags, with `goal` for its argument."""
    equals: Any = None
    """The answer, whatever its letter case and spacing. An object may have further fields. `3.10` does not match the
    text `3.1`. For `research`, the answer is each subject's list of found answers."""
    contains: Names = []
    """Whole words or numbers that the answer must hold."""
    excludes: Names = []
    """Those that it must not hold."""
    matches: str | None = None
    """A regular expression."""
    check: Check = None
    """A command that reads `{case, inputs, output}` on stdin. Exit 0 passes, 1 fails, and a crash stops the eval. In
    Python, a function."""
    test: str | None = None
    """For `debug` and `change`: the command that a patch must pass. Default: that of `inputs`."""
    solution: str | None = None
    """For `debug` and `change`: a commit whose test files judge the patch, such as the real fix. Without it, the test
    files are those of `base` for `debug`, and the patch's own for `change`."""
    evidence: Names = []
    """Words, or the names of sources, that a team file's checked quotes should cover."""
    answers: dict[str, str] = {}
    """What a person would answer, by words of the question. Other questions get no answer."""
    serial: bool = False
    """Each step needs the one before, so it is a control. It is reported apart, and left out of the verdict."""

    @property
    def is_judged(self) -> bool:
        return self.equals is not None or bool(self.contains or self.excludes or self.matches or self.check)

    @model_validator(mode="after")
    def _is_well_formed(self) -> Self:
        for key in ("contains", "excludes", "evidence"):
            if not all(words.strip() for words in getattr(self, key)):
                raise fault("An empty text is part of every answer. Give some words.", key)
        try:
            re.compile(self.matches or "")
        except re.error as error:
            raise fault(f"This is not a regular expression: {error}.", "matches") from None
        return self


class Suite(Spec):
    """A team, and the cases to measure it on."""

    team: str | Team
    """A team file, or `research`, `debug` or `change`."""
    solo: str | Team | None = None
    """One of the team's agents, or a team file. Default: a model agent with every role's instructions and tools.
    Scripts that only prepare the models' work still run before it."""
    goal: str = ""
    """What the one agent is asked. Default: the goals of the team's tasks."""
    answer: str | None = None
    """The task whose output is judged, or a field of it, as in `vote.winner`. Default: the last task."""
    cases: Annotated[dict[str, Case], Field(min_length=1, max_length=1000)]
    """By name. At most 1,000."""
    check: Check = None
    """For each case that has none of its own."""
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 3
    """Runs of each case on each side. At most 50."""
    limits: RunLimits = RunLimits()
    """For each run of either side. Default: the team's."""
    margin: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The smallest difference in success that matters."""
    approve: Names = []
    """Tasks with `approve: true` that change nothing, and so may run."""
    control: bool = True
    """Add a built-in serial control, a chain of sums, to a team file with no `serial` case."""
    scripted: bool | None = None
    """Whether no real model takes part, which labels the report as a test of the mechanism. Default: as the names of
    the models that were called suggest."""

    @field_validator("cases", mode="before")
    @classmethod
    def _named(cls, cases: Any) -> Any:
        if isinstance(cases, list):
            raise fault("Each case stands under its name, as in `refund: {inputs: ..., equals: ...}`, not in a list.")
        return cases

    @model_validator(mode="after")
    def _all_are_judged(self) -> Self:
        for name, case in self.cases.items():
            if (case.test or case.solution) and self.team not in CODING:
                raise fault("`test` and `solution` are for the teams debug and change. Use `check`.", "cases", name)
            if not (case.is_judged or self.check or self.team in CODING):
                raise fault("Say how success is judged: equals, contains, excludes, matches or check.", "cases", name)
        if all(case.serial for case in self.cases.values()):
            raise fault("Every case is a `serial` control. Add one that is not.", "cases")
        return self


class Trial(Contract):
    """One run of one case. A measure is None where it cannot be known."""

    case: str
    arm: Arm
    repeat: int
    control: bool
    run: str
    started: float
    output: Any
    success: bool
    failure: Failure | None
    """A class of MAST (Cemri and others, "Why Do Multi-Agent LLM Systems Fail?", 2025). `specification`: a budget, time
    or context ran out, the last try was refused, or the case left a question open. `misalignment`: another agent held
    what the answer lacks, or handoffs went astray. `verification`: any other wrong answer. `other`: a crash or a
    refusal, which adds a warning to the verdict."""
    why: str
    evidence: float | None
    calls: int
    tokens: int
    cost: float | None
    """What commands and remote agents spend on their own models is not seen."""
    seconds: float | None
    """Waits for a person are left out."""
    coordination: int
    """The tokens spent on planning, delegating and reading other tasks' results."""
    duplicates: int
    """Repeated tool calls, assignments and attempts."""
    interventions: int
    models: list[str]


class Metric(Contract):
    label: str
    unit: Unit
    solo: float | None
    team: float | None
    difference: float | None
    """The team's, minus the one agent's."""
    interval: tuple[float, float] | None
    """Of the difference, at 95%. None when there are too few cases."""
    better: Arm | None
    """Set when the interval leaves out zero."""


class Comparison(Contract):
    name: str
    verdict: Verdict
    summary: str
    notes: list[str]
    mechanism_only: bool
    """No real model took part."""
    cases: int
    repeats: int
    seed: int
    limits: dict[str, float]
    metrics: dict[str, Metric]
    """Means per run, failed runs included, and percentiles of the time. p95 is rough below 100 runs."""
    control: dict[str, Metric]
    control_summary: str
    failures: dict[Arm, dict[Failure, int]]
    trials: list[Trial]
    folder: str
    """The data folder that holds its runs."""
    experiments: list[str] = []
    """Their names in LangSmith."""
