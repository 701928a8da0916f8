"""What the debug team is asked."""

from pydantic import PositiveFloat, PositiveInt

from signoff.state.contract import Contract
from signoff.state.debug import Failure


class Request(Contract):
    symptom: str = ""
    repo: str = "."
    test: str | None = None
    log: str | None = None
    good: str | None = None
    cases: str | None = None
    branch: str | None = None
    worker: str | None = None
    rounds: PositiveInt = 3
    timeout: PositiveFloat = 300
    """Seconds for one run of the test command."""
    no_experiments: bool = False
    traces: list[Failure] = []
    """Those of the log and the symptom. The team fills this in, so that a run never reads its log twice."""
