"""The one writer: it stacks the changes, tests them together, and puts out those that do not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from signoff.agents.coding_env import CodingEnv
from signoff.agents.job import Job
from signoff.agents.trials import RERUNS, Trials
from signoff.agents.verification import verify
from signoff.nodes.repository import work_base
from signoff.runtime.context import TeamContext
from signoff.state.contract import Contract, digest
from signoff.state.display import listed
from signoff.state.errors import SignoffError
from signoff.state.tasks import Report, Task
from signoff.state.testing import Verification
from signoff.teams.change import chains
from signoff.teams.change.request import Request
from signoff.teams.change.search import Failures, Guilt, Search, Tasks
from signoff.teams.change.stacking import Stack, Stacker
from signoff.teams.change.state import Chain, Conflict, Entry, Integration, Queue
from signoff.tools import git
from signoff.tools.publish import write_file
from signoff.tools.secrets import redact
from signoff.tools.testing.compare import UNNAMED, Comparison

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
        base=work_base(ctx, request),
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
    folder = job.run_folder / "test-runs" / digest([job.run.id, batch.base, batch.test, batch.revision])[:12]
    trials = Trials(coding, folder, batch.base, lambda text: job.log("note", text=text), digest(job.task.id)[:6])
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
            await self._sift()
        await self._sum_up()
        self.found.commits, self.found.tree = self.stack.commits, self.stack.tree
        return self.found

    def _refuse_misfits(self) -> None:
        for id, reason in self.stack.misfits.items():
            why = f"It no longer applies on top of the other changes. {reason}"
            self.found.refused[id] = why
            self.found.conflicts.append(Conflict(kind="file", tasks=[id], detail=why))

    async def _sift(self) -> None:
        """Put out the changes that break the tests."""
        while True:
            new = [id for id in self.stacker.changing(self.stack.commits) if id not in self.batch.settled]
            search = Search({id: self.stacker.built_on[id].intersection(new) for id in new}, self._trial)
            kept = await search.sift()
            alone = [guilt.loser for guilt in search.guilty if not guilt.rivals]
            linked = {head: chain for head in alone if (chain := self._chain(head, search))}
            if not (
                sound := [chain for chain in dict.fromkeys(linked.values()) if not await self._keeps_failing(chain)]
            ):
                break
            self.batch.settled += sound[0]  # its first task only broke what the later ones mend
        for chain in dict.fromkeys(linked.values()):
            await self._refuse_chain(chain, [head for head in chain if head in alone], search)
        for loser in dict.fromkeys(guilt.loser for guilt in search.guilty if guilt.loser not in linked):
            await self._refuse(loser, [guilt for guilt in search.guilty if guilt.loser == loser])
        if len(kept) < len(new):
            self.stack = await self.stacker.stack(self._with_settled(kept))
            self._refuse_misfits()

    async def _keeps_failing(self, tasks: Tasks) -> bool:
        for again in [False, *[True] * RERUNS]:
            if not await self._trial(tasks, again=again):
                return False
        return True

    def _chain(self, head: str, search: Search) -> Tasks:
        """The task, those that declare a need for it, and all that they build on. Empty if none needs it."""
        needing = {head}
        for id in self.stack.commits:
            needing |= {id} if needing.intersection(self.stacker.entries[id].needs) else set()
        needing.intersection_update(search.needs)
        return search.with_needs(needing) if len(needing) > 1 else ()

    async def _refuse_chain(self, chain: Tasks, heads: list[str], search: Search) -> None:
        apart = search.without(chain, heads)
        tasks = [id for id in chain if id not in apart]
        files = {id: self.stacker.entries[id].files for id in tasks}
        groups = await chains.suspects(heads, files, lambda ids: search.without(chain, ids), self._compare)
        found = await self._compare(chain)
        reason = f"With {listed(tasks)} together, {_fail(found.broken)}. Later ones build on {listed(heads)}."
        why = redact(f"{reason}\n\n{_evidence(found)}").rstrip()
        self.found.chains.append(Chain(tasks=tasks, suspects=[group for group in groups if group], why=why))

    async def _sum_up(self) -> None:
        base, coding, ids = self.batch.base, self.trials.coding, tuple(self.stack.commits)
        if self.stacker.changing(ids):
            runs = await self._compare(ids) if self.batch.test else None
            if not (kept := self.trials.folder / f"verified-{self.stack.tree}").exists():
                commit = await coding.scratch.commit(self.stack.tree, base, "Trial")
                await write_file(kept, (await verify(coding, base, commit, runs)).model_dump_json().encode())
            self.found.verification = Verification.model_validate_json(kept.read_bytes())
            self.found.verification.flaky = sorted(self.trials.flaky)
        self.found.runs = list(self.trials.used)

    async def _trial(self, tasks: Tasks, *, again: bool = False) -> Failures:
        return (await self._compare(tasks, again)).broken

    async def _compare(self, tasks: Tasks, again: bool = False) -> Comparison:
        ids = self._with_settled(tasks)
        if not self.stacker.changing(ids):
            return Comparison(await self.trials.before(), await self.trials.before())
        tree = self.stack.tree if ids == list(self.stack.commits) else await self.stacker.tree(ids)
        return await self.trials.compare(tree, self._label(ids), again=again)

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
            found = await self._compare(guilt.together)
            fails = _fail(found.broken)
            reasons.append(self._reason(guilt, fails))
            evidence.append(_evidence(found))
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


def _fail(tests: Failures) -> str:
    names = listed(["the test command" if name == UNNAMED else name for name in sorted(tests)], 5)
    return f"{names} {'fails' if len(tests) == 1 else 'fail'}"


def _evidence(found: Comparison) -> str:
    """The new failures, without the old."""
    outcomes = {id: outcome for id, outcome in found.after.outcomes.items() if id in found.broken}
    return found.after.model_copy(update={"outcomes": outcomes, "unnamed": 0}).explain()
