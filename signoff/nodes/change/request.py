"""What the change team is asked."""

from pydantic import NonNegativeInt, PositiveFloat

from signoff.state.change import Step
from signoff.state.contract import Contract


class Request(Contract):
    goal: str = ""
    repo: str = "."
    test: str | None = None
    plan: str | None = None
    each: str | None = None
    worker: str | None = None
    branch: str | None = None
    retries: NonNegativeInt = 2
    timeout: PositiveFloat = 1800
    """Seconds for one attempt at a task, and for one run of the test command."""

    base: str = ""
    """This and what follows are pinned when the request is resolved."""
    dirty: bool = False
    steps: list[Step] = []
    """Empty when a model makes the plan."""
