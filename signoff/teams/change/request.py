"""What the change team is asked."""

from typing import Annotated, Any

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from signoff.state.request import CodeRequest, Flag
from signoff.teams.change.state import PlanStep

TEST = Flag("CMD", "The command that the changes must pass together.", needs="execute")
PLAN = Flag("FILE", "Tasks and their paths, in YAML.", names="path", needs="execute")
WORKER = Flag("CMD", "claude, codex, gemini, or a command with {path}, {goal} or {prompt}.", needs="execute")


class Request(CodeRequest):
    examples = (
        'signoff change "Use new syntax" --each "src/**/*.py" --worker "ruff check --fix {path}" --test pytest',
        'signoff change "Split the payment module" --model openai:gpt-5 --test pytest',
    )
    needs = "execute"

    goal: Annotated[str, Flag("GOAL", "What should change.", positional=True)] = ""
    test: Annotated[str | None, TEST] = None
    plan: Annotated[str | None, PLAN] = None
    each: Annotated[str | None, Flag("GLOB", "A task for each matching file or folder.")] = None
    worker: Annotated[str | None, WORKER] = None
    branch: Annotated[str | None, Flag("NAME", "The branch that approval creates.")] = None
    retries: Annotated[NonNegativeInt, Flag("N", "How often a task may be done again.")] = 2
    timeout: Annotated[PositiveFloat, Flag("SECONDS", "For one attempt or test run.")] = 1800

    steps: list[PlanStep] = []
    """Empty when a model makes the plan."""

    @model_validator(mode="before")
    @classmethod
    def _from_release_1(cls, stored: Any) -> Any:
        """It stored the pinned commit as `base`, and whether the checkout had uncommitted work as `dirty`."""
        if isinstance(stored, dict) and "steps" in stored and "head" not in stored:
            return stored | {"head": stored["base"], "base": None, "dirty": False}
        return stored
