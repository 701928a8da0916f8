"""What every member of the team works with: the request, the scratch copy, and what is known so far."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from signoff.agents.coding_env import CodingEnv, private_environment
from signoff.agents.context import RunAccess
from signoff.nodes.repository import SCRATCH, coding_env
from signoff.state.tasks import TaskRecord
from signoff.state.testing import Triage
from signoff.teams.debug.localization.ranking import rank
from signoff.teams.debug.request import Request
from signoff.teams.debug.state import Findings, Patch, Suspect, Tried
from signoff.tools.git import Scratch
from signoff.tools.source import Sources
from signoff.tools.testing.outcomes import SuiteRun
from signoff.tools.testing.run import Suite

SPECIALISTS = ("tracebacks", "coverage", "history", "search", "cases", "experiments")
SUSPECTS = 10


class Investigation:
    """A view of the ledger at one moment."""

    def __init__(self, access: RunAccess) -> None:
        self.access = access
        self.request = access.request(Request)
        self.repo = Path(self.request.repo)
        self.scratch = Scratch(access.run_folder / SCRATCH)
        self.tasks = access.tasks()

    @cached_property
    def coding(self) -> CodingEnv:
        return coding_env(self.access, self.request, self.base)

    @property
    def base(self) -> str:
        """The commit under test: HEAD with the uncommitted work."""
        return str(self.tasks["triage"].task.inputs["base"])

    @property
    def head(self) -> str:
        return str(self.tasks["triage"].task.inputs["head"])

    @property
    def subject(self) -> str:
        """The failure in one line, for a commit or a case."""
        failure = next(iter(self.triage.failures), None)
        if self.request.symptom or not failure or not (failure.tests or failure.detail):
            return self.access.stage.title
        names = [test.rpartition("::")[2].partition(" (")[0] for test in failure.tests[:1]]
        return ": ".join([*names, failure.error]).partition("\n")[0][:120]

    def committed(self, commit: str | None) -> bool:
        """The commit of uncommitted work exists only in the scratch copy."""
        return bool(commit) and (commit != self.base or self.base == self.head)

    async def title(self, commit: str) -> str:
        if not self.committed(commit):
            return "the uncommitted work"
        return (await self.scratch.git("log", "-1", "--format=%h (%s)", commit)).decode(errors="replace").strip()

    def verified(self, task: str) -> bool:
        return task in self.tasks and self.tasks[task].status == "verified"

    def output(self, task: str) -> object:
        return self.access.output(self.tasks[task])

    @cached_property
    def triage(self) -> Triage:
        return Triage.model_validate(self.output("triage"))

    @cached_property
    def first_run(self) -> SuiteRun | None:
        return SuiteRun.model_validate(self.access.ledger.artifacts.json(self.triage.run)) if self.triage.run else None

    @cached_property
    def findings(self) -> Findings:
        """The specialists' and the investigator's reports, as one."""
        reporters = (id for id, record in self.tasks.items() if record.task.agent in (*SPECIALISTS, "investigator"))
        reports = [Findings.model_validate(self.output(id)) for id in reporters if self.verified(id)]
        return Findings(
            clues=[clue for report in reports for clue in report.clues],
            notes=[note for report in reports for note in report.notes],
            tried=[tried for report in reports for tried in report.tried],
            similar_cases=[case for report in reports for case in report.similar_cases],
            culprit=next((report.culprit for report in reports if report.culprit), None),
            spectra=next((report.spectra for report in reports if report.spectra), None),
        )

    @cached_property
    def suspects(self) -> list[Suspect]:
        return rank(self.findings.clues)[:SUSPECTS]

    @property
    def confirmed(self) -> Tried | None:
        return next((tried for tried in self.findings.tried if tried.verdict == "confirmed"), None)

    @property
    def ruled_out(self) -> list[str]:
        return [str(tried) for tried in self.findings.tried if tried.verdict == "ruled out"]

    @property
    def authors(self) -> list[str]:
        """The tasks that propose a patch, in order."""
        return [id for id, record in self.tasks.items() if record.task.agent in ("fixer", "reverter")]

    def steps(self, author: str) -> list[TaskRecord]:
        """The author's task, then those that judge its patch."""
        return [record for record in self.tasks.values() if author in (record.id, *record.task.needs[:1])]

    def setback(self, author: str) -> str | None:
        """Why an author's patch did not get through."""
        stopped = next((record for record in self.steps(author) if record.status != "verified"), None)
        return (stopped.error or f"{stopped.id} is {stopped.status}.") if stopped else None

    def refused(self, author: str) -> bool:
        """Whether its patch was judged and found wanting, as against a task that broke down."""
        return any(record.cause == "refused" for record in self.steps(author))

    @property
    def accepted(self) -> str | None:
        """The author of a patch that passed its tests and that no reviewer refused."""
        passed = (id for id in self.authors if self.verified(f"test[{id}]"))
        return next((id for id in passed if not self.refused(id)), None)

    async def diff(self, author: str) -> str:
        """What an author proposed. Empty if nothing."""
        return await self.changes(Patch.model_validate(self.output(author))) if self.verified(author) else ""

    async def changes(self, patch: Patch, *, binary: bool = True) -> str:
        return (await self.scratch.diff(self.base, patch.commit, binary=binary)).decode(errors="replace")

    async def run_failing(self, commit: str, *, users_own: bool = False) -> SuiteRun:
        """Only the failing tests, if the runner can select them and they fail without the others."""
        only = [] if self.triage.order_dependent else self.triage.failing
        return await self.coding.run_tests(commit, only=only, thorough=True, users_own=users_own)

    @asynccontextmanager
    async def suite(self, label: str, *, confined: bool = False) -> AsyncIterator[Suite]:
        """The tests, ready to be probed in a copy that is thrown away afterwards."""
        assert self.request.test
        async with self.scratch.worktree(self.base, label) as copy:
            with private_environment(copy) as env:
                sandbox = self.coding.sandbox(copy, disposable=True) if confined or self.request.start else None
                yield Suite(self.request.test, copy.path, self.repo, self.request.folder, env, sandbox)

    @asynccontextmanager
    async def sources(self, label: str) -> AsyncIterator[Sources]:
        """The files under test, in a copy that is thrown away afterwards."""
        async with self.scratch.worktree(self.base, label) as worktree:
            yield Sources(worktree.path)
