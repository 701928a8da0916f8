"""The merge queue's search: which changes break the tests, found in few test runs. No I/O of its own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from signoff.agents.trials import RERUNS
from signoff.tools.testing.compare import UNNAMED

SHORT = 16
"""In a queue of up to this many tasks, a test run is spent to see whether a task has a second rival. In a longer one
the search is costly already, so that run is made only if some failure is still unexplained."""
MOST_FLAKES = 5

Tasks = tuple[str, ...]
Failures = frozenset[str]


class Trial(Protocol):
    async def __call__(self, tasks: Tasks, *, again: bool = False) -> Failures:
        """The tests that newly fail with just these changes, in every run so far. `again` makes one more run."""


@dataclass(frozen=True)
class Guilt:
    tasks: Tasks
    """They fail together, with what they need, and no longer if one is taken away. The last is put out."""
    together: Tasks
    """The same with what they need: a set that was seen to fail."""

    @property
    def loser(self) -> str:
        return self.tasks[-1]

    @property
    def rivals(self) -> Tasks:
        return self.tasks[:-1]


@dataclass
class Search:
    needs: Mapping[str, Collection[str]]
    """Every task in the queue's order, with the earlier tasks that it cannot be tested without."""
    trial: Trial
    guilty: list[Guilt] = field(default_factory=list)
    passing: set[Tasks] = field(default_factory=set)
    failing: set[Tasks] = field(default_factory=set)
    """Parts of the queue that showed the failure which is being traced."""

    async def sift(self) -> Tasks:
        """The tasks that pass together. One that is neither among them nor put out needs one that was."""
        kept, flakes = tuple(self.needs), 0
        while kept and flakes < MOST_FLAKES and (failures := await self.trial(kept)):
            self.failing = {kept}
            loser = await self._first_to_fail(kept, failures)
            if guilt := await self._with_rivals(loser, kept[: kept.index(loser)], failures):
                self.guilty.append(guilt)
                kept = self.without(kept, [loser])
            elif await self.trial(kept):
                flakes += 1
                await self.trial(kept, again=True)
        if len(self.needs) <= SHORT or await self._is_unexplained():
            for guilt in tuple(self.guilty):
                await self._find_more_rivals(guilt, kept)
        return kept

    async def _first_to_fail(self, tasks: Tasks, failures: Failures) -> str:
        """The task with which the failures begin, when the tasks are added in order."""
        cleared = max((size for size in range(len(tasks)) if tasks[:size] in self.passing), default=0)
        size = await self._shortest(tasks, (), failures, at_least=cleared + 1)
        return tasks[size - 1]

    async def _with_rivals(self, loser: str, suspects: Tasks, failures: Failures) -> Guilt | None:
        """One bisection for each rival, the latest first. None if the failure does not come back."""
        guilty: Tasks = (loser,)
        whole = self.with_needs([*suspects, loser])
        while suspects := self._apart_from(suspects, guilty):
            has_rival = len(guilty) > 1
            if has_rival and await self._fails(guilty, failures):
                break
            if len(guilty) == 2 and not await self.trial(whole, again=True):
                return None  # a flaky failure would make every task look guilty
            size = await self._shortest(suspects, guilty, failures, at_least=1 if has_rival else 0)
            if not size:
                break
            guilty, suspects = (suspects[size - 1], *guilty), suspects[: size - 1]
        together = self.with_needs(guilty)
        seen = sum({*together} <= {*tasks} for tasks in self.failing) if len(self.needs) > SHORT else 0
        for _ in range(min(RERUNS, RERUNS + 1 - seen)):  # in a long queue, the bisection may have repeated it
            if not await self._fails(together, failures, again=True):
                return None
        return Guilt(guilty, together)

    async def _is_unexplained(self) -> bool:
        """Whether a test failed with all the tasks, and with none of the guilty sets."""
        failures = await self.trial(tuple(self.needs))
        for guilt in self.guilty:
            failures -= await self.trial(guilt.together)
        return bool(failures)

    async def _find_more_rivals(self, guilt: Guilt, kept: Tasks) -> None:
        """Try the loser with the kept tasks that are not yet its rivals, until it passes."""
        if not set(self.with_needs([guilt.loser])) <= {*kept, guilt.loser}:
            return
        while not set(guilt.rivals).isdisjoint(kept):
            kept = self.without(kept, guilt.rivals)
            whole = self.with_needs([*kept, guilt.loser])
            if not self._apart_from(kept, [guilt.loser]) or not (failures := await self.trial(whole)):
                return
            if await self.trial(kept):  # the others cannot do without the rival
                return
            found = await self._with_rivals(guilt.loser, kept, failures)
            if not (found and found.rivals):
                return
            self.guilty.append(found)
            guilt = found

    async def _shortest(self, suspects: Tasks, guilty: Tasks, failures: Failures, at_least: int) -> int:
        """How few of the first suspects fail with the guilty. All of them are known to."""
        low, high = at_least, len(suspects)
        many_fail_alone = sum(not guilt.rivals for guilt in self.guilty) > 1
        middle = low if many_fail_alone else (low + high) // 2  # where many fail alone, so may the very next
        while low < high:
            if await self._fails(suspects[:middle] + guilty, failures):
                high = middle
            else:
                low = middle + 1
            middle = (low + high) // 2
        return high

    async def _fails(self, tasks: Tasks, failures: Failures, *, again: bool = False) -> bool:
        """Only these failures count: half of a refactor may break other tests, which its other half mends."""
        tasks = self.with_needs(tasks)
        if not (found := await self.trial(tasks, again=again)):
            self.passing.add(tasks)
            return False
        if fails := UNNAMED in found | failures or not found.isdisjoint(failures):
            self.failing.add(tasks)
        return fails

    def with_needs(self, tasks: Iterable[str]) -> Tasks:
        wanted = set(tasks)
        for task in reversed(list(self.needs)):
            if task in wanted:
                wanted.update(self.needs[task])
        return tuple(task for task in self.needs if task in wanted)

    def _apart_from(self, tasks: Tasks, others: Iterable[str]) -> Tasks:
        """The tasks that are neither among the others nor needed by them."""
        taken = set(self.with_needs(others))
        return tuple(task for task in tasks if task not in taken)

    def without(self, tasks: Tasks, others: Iterable[str]) -> Tasks:
        """The tasks that are neither among the others nor need them."""
        gone = set(others)
        for task, needs in self.needs.items():
            if not gone.isdisjoint(needs):
                gone.add(task)
        return tuple(task for task in tasks if task not in gone)
