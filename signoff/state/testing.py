"""What a failing test run shows."""

from typing import Literal

from signoff.state.contract import Contract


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
