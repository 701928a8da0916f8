"""The one writer: it stacks the changes, tests them together, and puts out those that do not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.runtime.context import TeamContext
from signoff.state.contract import Contract, digest
from signoff.state.display import listed
from signoff.state.errors import SignoffError
from signoff.state.tasks import Report, Task
from signoff.teams.change.request import Request
from signoff.teams.change.search import UNNAMED, Failures, Guilt, Search, Tasks
from signoff.teams.change.stacking import Stack, Stacker
from signoff.teams.change.state import Conflict, Entry, Integration, Queue
from signoff.teams.change.trials import Trials, is_telling, regressions, vouches
from signoff.tools import git
from signoff.tools.secrets import redact
from signoff.tools.testing.guard import lost
from signoff.tools.testing.outcomes import SuiteRun

RIVALS_SHOWN = 3
RIVAL_BYTES = 4000
"""A task that is sent back is shown this much of each rival's patch."""


class Batch(Contract):
    """The integration task's `config`."""

    base: str
    test: str | None
    revision: int
    entries: list[Entry]
    settled: list[str]
    """Those that already passed together. The rest are tried on top of them."""


def task(ctx: TeamContext, queue: Queue) -> Task:
    request = ctx.request(Request)
    batch = Batch(
        base=request.base,
        test=request.test,
        revision=ctx.run.revision,
        entries=[change.entry(request.goal) for change in queue.having("verified", "queued")],
        settled=[change.step.id for change in queue.having("verified")],
    )
    return Task(id=_id(queue), agent="integrator", final=True, config={"role": "integrate", "batch": batch.plain()})


def take_in(ctx: TeamContext, queue: Queue) -> None:
    record = ctx.task_record(_id(queue))
    if record.status != "verified":
        raise SignoffError(f"The finished work is kept, but it was not integrated. {record.error}")
    queue.merge(Integration.model_validate(ctx.output(record)))


def _id(queue: Queue) -> str:
    return f"@integrate#{queue.round}"


async def integrate(job: Job, coding: CodingEnv) -> Report:
    batch = Batch.model_validate(job.task.config["batch"])
    patches = await git.patches(coding.scratch, [entry.commit for entry in batch.entries])
    stacker = Stacker(coding.scratch, batch.base, batch.entries, patches)
    folder = job.run_folder / "trials" / digest([job.run.id, batch.test, batch.revision])[:12]
    trials = Trials(coding, folder, batch.base, lambda text: job.log("note", text=text))
    integrator = Integrator(batch, stacker, trials, await stacker.stack(stacker.entries))
    return Report(output=(await integrator.run()).plain())


@dataclass
class Integrator:
    batch: Batch
    stacker: Stacker
    trials: Trials
    stack: Stack
    """The changes that are still in."""
    found: Integration = field(default_factory=Integration)

    async def run(self) -> Integration:
        self._refuse_misfits()
        if self.batch.test and self.stacker.changing(self.stack.commits):
            before = await self.trials.before()
            if is_telling(before):
                await self._sift()
            await self._sum_up(before)
        self.found.commits, self.found.tree = self.stack.commits, self.stack.tree
        return self.found

    def _refuse_misfits(self) -> None:
        for id, reason in self.stack.misfits.items():
            why = f"It no longer applies on top of the other changes. {reason}"
            self.found.refused[id] = why
            self.found.conflicts.append(Conflict(kind="file", tasks=[id], detail=why))

    async def _sift(self) -> None:
        """Put out the changes that break the tests."""
        new = [id for id in self.stacker.changing(self.stack.commits) if id not in self.batch.settled]
        search = Search({id: self.stacker.built_on[id].intersection(new) for id in new}, self._trial)
        kept = await search.sift()
        for loser in dict.fromkeys(guilt.loser for guilt in search.guilty):
            await self._refuse(loser, [guilt for guilt in search.guilty if guilt.loser == loser])
        if len(kept) < len(new):
            self.stack = await self.stacker.stack(self._with_settled(kept))
            self._refuse_misfits()

    async def _seen(self, run: SuiteRun) -> bool:
        coding = self.trials.coding
        return await coding.tests_see(await coding.scratch.commit(self.stack.tree, self.batch.base, "Trial"), run)

    async def _sum_up(self, before: SuiteRun) -> None:
        found = self.found
        if self.stacker.changing(self.stack.commits):
            after = await self._run(tuple(self.stack.commits))
            found.tested = vouches(before, after)
            found.summary = after.summary() if found.tested else redact(after.explain(600)).rstrip()
            found.notes = lost(before, after) if found.tested else []
            if found.tested and not await self._seen(after):
                found.tested, found.unseen = False, True
        if before.failures or not before.passed:
            found.failed_before = [failure.id for failure in before.failures] or [UNNAMED]
        if self.trials.flaky:
            found.notes.append(f"Flaky, as it failed and then passed: {_tests(self.trials.flaky)}.")
        found.runs = list(self.trials.used)

    async def _trial(self, tasks: Tasks, *, again: bool = False) -> Failures:
        return regressions(await self.trials.before(), await self._run(tasks, again))

    async def _run(self, tasks: Tasks, again: bool = False) -> SuiteRun:
        ids = self._with_settled(tasks)
        if not self.stacker.changing(ids):
            return await self.trials.before()
        tree = self.stack.tree if ids == list(self.stack.commits) else await self.stacker.tree(ids)
        return await self.trials.after(tree, self._label(ids), again=again)

    def _label(self, ids: Sequence[str]) -> str:
        """What a test run is called in the run's log."""
        tested = self.stacker.changing(ids)
        others = [id for id in self.stacker.changing(self.stacker.entries) if id not in tested]
        if len(tested) <= 3:
            return ", ".join(tested)
        if not others:
            return f"all {len(tested)} changes"
        return f"all but {', '.join(others)}" if len(others) <= 2 else f"{len(tested)} changes"

    def _with_settled(self, tasks: Tasks) -> list[str]:
        """These tasks, the settled ones and those that change nothing, in order."""
        wanted = {*tasks, *self.batch.settled}
        return [id for id in self.stack.commits if id in wanted or not self.stacker.patches[id]]

    async def _refuse(self, loser: str, guilts: Sequence[Guilt]) -> None:
        """Note its conflicts, and all that a redo needs to know: the failures, and what its rivals changed."""
        reasons, evidence = [], []
        for guilt in guilts:
            run = await self._run(guilt.together)
            broken = regressions(await self.trials.before(), run)
            fails = f"{_tests(broken)} {'fails' if len(broken) == 1 else 'fail'}"
            reasons.append(self._reason(guilt, fails))
            outcomes = {id: outcome for id, outcome in run.outcomes.items() if id in broken}
            evidence.append(run.model_copy(update={"outcomes": outcomes}).explain())
            if guilt.rivals:
                detail = f"They pass alone. Together, {fails}."
                self.found.conflicts.append(Conflict(kind="semantic", tasks=list(guilt.tasks), detail=detail))
        for rival in [rival for guilt in guilts for rival in guilt.rivals][:RIVALS_SHOWN]:
            patch = self.stacker.patches[rival][:RIVAL_BYTES].decode(errors="replace")
            evidence.append(f"What '{rival}' changed:\n{patch}")
        self.found.refused[loser] = redact("\n\n".join([" ".join(reasons), *evidence])).rstrip()

    def _reason(self, guilt: Guilt, fails: str) -> str:
        if guilt.rivals:
            return f"It passes alone, but together with {listed(guilt.rivals)}, {fails}."
        if self.stacker.changing(self.batch.settled):
            return f"With it on top of the integrated work, {fails}."
        return f"With it, {fails}."


def _tests(names: Failures) -> str:
    return listed(["the test command" if name == UNNAMED else name for name in sorted(names)], 5)
