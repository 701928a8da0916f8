"""What test runs show: of a failure, and of a change."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from signoff.state.contract import Contract
from signoff.state.display import listed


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
    def program_failures(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.environment]

    @property
    def failing(self) -> list[str]:
        return [test for failure in self.program_failures for test in failure.tests]


class Verification(Contract):
    """What the checks of a change showed. Tests are named by id, and `*` stands for a command that names none."""

    tested: bool = False
    command: str = ""
    """As it is shown. Empty where there is none."""
    summary: str = ""
    doubt: str = ""
    """Why the command does not vouch for the change."""
    failed_before: list[str] = []
    fixed: list[str] = []
    flaky: list[str] = []
    lost: list[str] = []
    measured: list[str] = []
    not_measured: list[str] = []
    not_run: dict[str, list[int]] = {}
    """By file, the changed lines that no test ran."""
    hook: Literal["passed", "failed", "broken"] | None = None
    """The pre-commit hook. It is `broken` if it cannot start, or fails with nothing staged too."""
    hook_output: str = ""

    def notes(self) -> Iterator[str]:
        if self.tested:
            yield f"Tested together: {self.command} gave {self.summary}."
        elif not self.command:
            yield "Not tested, because no --test command was given."
        if self.fixed:
            yield f"From red to green ({len(self.fixed)}): {listed(self.fixed)}."
        if self.failed_before == ["*"]:
            yield "The test command failed before the change."
        elif old := [test for test in self.failed_before if test not in self.fixed]:
            yield f"Failed before the change ({len(old)}): {listed(old)}."
        if self.flaky:
            tests = ["the test command" if test == "*" else test for test in self.flaky]
            yield f"Flaky, as it both failed and passed on the same code: {listed(tests)}."
        yield from self.lost
        if self.not_run:
            places = [f"{file}:{_spans(lines)}" for file, lines in self.not_run.items()]
            yield f"Changed lines that no test ran: {listed(places, 20)}."
        elif self.measured:
            yield f"The tests ran every changed line of code in {listed(self.measured, 5)}."
        if self.not_measured:
            yield f"Which changed lines the tests ran could not be measured in {listed(self.not_measured, 5)}."
        if self.hook == "passed":
            yield "The pre-commit hook passes."
        elif self.hook == "broken":
            yield f"Not checked by the pre-commit hook, which fails here with no change too: {self.hook_output[-300:]}"

    def gaps(self) -> Iterator[str]:
        if self.doubt:
            yield (
                f"Not tested: {self.command} {self.doubt}. As they are, the tests show nothing. "
                f"To keep the work and test it again: signoff revise RUN --test CMD\n{self.summary}"
            )
        if self.hook == "failed":
            yield f"The pre-commit hook refuses the change.\n{self.hook_output}"


def _spans(lines: list[int]) -> str:
    """Such as "3-5,9"."""
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda each: each[1] - each[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
