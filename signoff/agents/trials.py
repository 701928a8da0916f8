"""Test runs of changed code against those of its base. Each is kept on disk by content, so a crash repeats none."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from signoff.agents.coding_env import CodingEnv
from signoff.state.contract import map_text
from signoff.tools.publish import write_file
from signoff.tools.secrets import redact
from signoff.tools.testing.compare import Comparison, steadied
from signoff.tools.testing.outcomes import SuiteRun

RERUNS = 2
"""How often a new failure must come back before anyone is blamed for it."""


@dataclass
class Trials:
    coding: CodingEnv
    folder: Path
    base: str
    say: Callable[[str], object] = str
    round: str = ""
    """Reruns are made afresh in each round."""
    used: dict[str, SuiteRun] = field(default_factory=dict)
    flaky: set[str] = field(default_factory=set)

    async def before(self) -> SuiteRun:
        """The tests with no change. If they fail, they run once more: a flake there would excuse a real failure."""
        first = await self._run("base", self.base, "the base", thorough=False)
        if first.passed or first.code is None:
            return first
        runs = [first, await self._run("base-2", self.base, "the base, again", thorough=True)]
        if runs[1].complete and not first.complete:  # the first stopped at a failure
            runs.append(await self._run("base-3", self.base, "the base, again", thorough=True))
        return self._steadied(runs)

    async def compare(self, tree: str, label: str, *, again: bool = False) -> Comparison:
        """With `again` there is one more run. A test that passed in any run of this tree counts as passed."""
        before = await self.before()
        first = await self._run(tree, tree, label, thorough=not before.passed)
        if again:
            number = sum(name.startswith(f"{tree}-{self.round}-") for name in self.used)
            await self._run(f"{tree}-{self.round}-{number}", tree, f"{label}, again", thorough=not before.passed)
        earlier = (file.name for file in sorted(self.folder.glob(f"{tree}-*")))
        reruns = [name for name in earlier if name in self.used or not name.startswith(f"{tree}-{self.round}-")]
        return Comparison(before, self._steadied([first, *[await self._run(name, tree, "", True) for name in reruns]]))

    async def confirm(self, tree: str, label: str) -> Comparison:
        """As `compare`, with reruns for as long as something newly fails."""
        found = await self.compare(tree, label)
        for _ in range(RERUNS):
            if found.broken:
                found = await self.compare(tree, label, again=True)
        return found

    def _steadied(self, runs: list[SuiteRun]) -> SuiteRun:
        run, flaky = steadied(runs)
        self.flaky |= flaky
        return run

    async def _run(self, name: str, content: str, label: str, thorough: bool) -> SuiteRun:
        """`content` is the base or a tree."""
        if name in self.used:
            return self.used[name]
        if not (file := self.folder / name).exists():
            commit = content if content == self.base else await self.coding.scratch.commit(content, self.base, "Trial")
            is_rerun = name.startswith(f"{content}-")
            run = await replace(self.coding, goes_on=thorough or is_rerun).run_tests(commit, thorough=thorough)
            await write_file(file, json.dumps(map_text(run.model_dump(), redact)).encode())
            self.say(f"Tested {label}: {run.summary()}")
        self.used[name] = SuiteRun.model_validate_json(file.read_bytes())
        return self.used[name]
