"""What the debug team is asked."""

from typing import Annotated

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from signoff.state.request import CodeRequest, Flag
from signoff.state.testing import Failure


class Request(CodeRequest):
    examples = ('signoff debug --test "pytest -q" --good v1.4', "signoff debug --log server.log")

    symptom: Annotated[str, Flag("SYMPTOM", "What goes wrong, in words or as a stack trace.", positional=True)] = ""
    test: Annotated[str | None, Flag("CMD", "A command that fails. It runs in a copy.", needs="execute")] = None
    log: Annotated[str | None, Flag("FILE", "A log with stack traces, or one of a test run.", names="path")] = None
    good: Annotated[str | None, Flag("REV", "A commit that passed, to bisect from.")] = None
    step_back: Annotated[
        NonNegativeFloat, Flag("SECONDS", "Without --good, how long to look for a commit that passes. 0: do not look.")
    ] = 60
    worker: Annotated[
        str | None, Flag("CMD", "Writes the patch: claude, codex, gemini or a command.", needs="execute")
    ] = None
    cases: Annotated[str | None, Flag("DIR", "Past cases. Default: those in the data folder.", names="path")] = None
    branch: Annotated[str | None, Flag("NAME", "The branch that approval creates. Default: signoff/fix-RUN.")] = None
    rounds: Annotated[PositiveInt, Flag("N", "Patches to try.")] = 3
    timeout: Annotated[PositiveFloat, Flag("SECONDS", "For one run of the tests.")] = 300
    no_experiments: Annotated[bool, Flag("", "Never run mutated code.")] = False
    dirty: Annotated[bool, Flag("", "Take your uncommitted work along, as is done anyway without --base.")] = False

    traces: list[Failure] = []
    """Those of the log and the symptom, so that a run never reads its log twice."""

    @property
    def takes_uncommitted(self) -> bool:
        return (self.dirty or not self.base) and not self.start
