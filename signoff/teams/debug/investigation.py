"""What every member of the team works with: the request, the scratch copy, and what is known so far."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.agents.coding_env import CodingEnv, private_environment
from signoff.agents.context import RunAccess
from signoff.nodes.repository import SCRATCH, coding_env
from signoff.state.tasks import TaskRecord
from signoff.state.testing import Place, Triage
from signoff.teams.debug.localization.ranking import rank
from signoff.teams.debug.request import Request
from signoff.teams.debug.state import Findings, Patch, Reproduction, Suspect, Tried
from signoff.tools.git import GitError, Scratch
from signoff.tools.source import Sources
from signoff.tools.testing.guard import is_test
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
        self.reproduction = (
            Reproduction.model_validate(self.output("reproduce")) if self.verified("reproduce") else None
        )
        self.given_test = self.request.test
        """The user's own command."""
        if self.reproduction and not self.given_test:
            self.request = self.request.model_copy(update={"test": self.reproduction.test})

    @cached_property
    def coding(self) -> CodingEnv:
        return self.coding_for(self.request.test)

    def coding_for(self, test: str | None) -> CodingEnv:
        """A command that a model chose never runs outside the sandbox, even on the user's own code."""
        own = coding_env(self.access, self.request, self.start)
        return own if test == self.given_test else replace(own, test=test, handed_over=True)

    @property
    def start(self) -> str:
        """The commit that was reported on: HEAD with the uncommitted work."""
        return str(self.tasks["triage"].task.inputs["base"])

    @property
    def base(self) -> str:
        """The commit under test: `start`, with the test that an agent wrote if no other failed."""
        return self.reproduction.commit if self.reproduction else self.start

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
        return bool(commit) and (commit == self.head or commit not in (self.start, self.base))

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
        return self.reproduction.triage if self.reproduction else Triage.model_validate(self.output("triage"))

    @cached_property
    def first_run(self) -> SuiteRun | None:
        return SuiteRun.model_validate(self.access.ledger.artifacts.json(self.triage.run)) if self.triage.run else None

    @cached_property
    def findings(self) -> Findings:
        """The specialists' and the investigator's reports, as one."""
        reporters = (id for id, record in self.tasks.items() if record.task.agent in (*SPECIALISTS, "investigator"))
        reports = [Findings.model_validate(self.output(id)) for id in reporters if self.verified(id)]
        new_test = self.reproduction and self.reproduction.commit
        return Findings(
            clues=[clue for report in reports for clue in report.clues],
            notes=[note for report in reports for note in report.notes],
            tried=[tried for report in reports for tried in report.tried],
            similar_cases=[case for report in reports for case in report.similar_cases],
            culprit=next((report.culprit for report in reports if report.culprit not in (None, new_test)), None),
            broke_later=[test for report in reports for test in report.broke_later],
            conversation=next((report.conversation for report in reports if report.conversation), None),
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
        """An edit that changed nothing alone is not ruled out if it is a part of the one that was confirmed."""
        right = self.confirmed.hypothesis.edits if self.confirmed else set()
        wrong = (tried for tried in self.findings.tried if tried.verdict == "ruled out")
        return [str(tried) for tried in wrong if not (tried.hypothesis.edits and tried.hypothesis.edits <= right)]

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
        if not self.verified(author):
            return ""
        commit = Patch.model_validate(self.output(author)).commit
        return (await self.scratch.diff(self.base, commit)).decode(errors="replace")

    async def changes(self, patch: Patch, *, binary: bool = True) -> str:
        """All that would be delivered: the patch, and the test that was written for it."""
        return (await self.scratch.diff(self.start, patch.commit, binary=binary)).decode(errors="replace")

    async def places(self, commit: str) -> list[Place]:
        """The functions outside the tests that a commit on the base changes."""
        found: dict[tuple[str, str], Place] = {}
        files = [file for file in await self.scratch.changed(self.base, commit) if not is_test(file)]
        with TemporaryDirectory() as folder:
            for number, file in enumerate(files[:SUSPECTS]):
                copy = Path(folder, f"{number}{Path(file).suffix}")
                with suppress(GitError):  # it is new
                    copy.write_bytes(await self.scratch.git("cat-file", "blob", f"{self.base}:{file}"))
                hunks = await self.scratch.git("diff-tree", "-p", "-U0", self.base, commit, "--", file)
                sources = Sources(Path(folder))
                for line in re.findall(rb"(?m)^@@ -(\d+)", hunks) or [1]:
                    place = sources.place(copy.name, max(int(line), 1))
                    found.setdefault((file, place.function), place.model_copy(update={"file": file}))
        return list(found.values())

    async def run_failing(self, commit: str, *, users_own: bool = False) -> SuiteRun:
        """Only the failing tests, if the runner can select them and they fail without the others."""
        only = [] if self.triage.order_dependent else self.triage.failing
        users_own = users_own and not self.reproduction
        return await self.coding.run_tests(commit, only=only, thorough=True, users_own=users_own)

    @asynccontextmanager
    async def suite(self, label: str, *, confined: bool = False) -> AsyncIterator[Suite]:
        """The tests, ready to be probed in a copy that is thrown away afterwards."""
        assert self.request.test
        async with self.scratch.worktree(self.base, label) as copy:
            with private_environment(copy) as env:
                by_agents = confined or self.request.start or self.reproduction
                sandbox = self.coding.sandbox(copy, disposable=True) if by_agents else None
                yield Suite(self.request.test, copy.path, self.repo, self.request.folder, env, sandbox)

    @asynccontextmanager
    async def sources(self, label: str) -> AsyncIterator[Sources]:
        """The files under test, in a copy that is thrown away afterwards."""
        async with self.scratch.worktree(self.base, label) as worktree:
            yield Sources(worktree.path)
