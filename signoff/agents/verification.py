"""What a reviewer is told of a change: what its tests did, which of its lines they ran, and what its hooks say."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from signoff.agents.coding_env import CodingEnv, private_environment
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.testing import Verification
from signoff.tools.git import hooks
from signoff.tools.secrets import redact
from signoff.tools.testing.compare import UNNAMED, Comparison
from signoff.tools.testing.furnish import furnish
from signoff.tools.testing.guard import is_test, lost

_CODE = re.compile(r"\.(py|pyx|[cm]?[jt]sx?|go|rs|rb|php|java|kt|c|cc|cpp|h|hpp|cs|swift|sh)$")


async def verify(
    coding: CodingEnv, base: str, commit: str, runs: Comparison | None, flaky: Collection[str] = ()
) -> Verification:
    """`runs` are the test runs of `base` and of `commit`, or None where there is no test command."""
    found = Verification(flaky=sorted(flaky))
    found.hook, found.hook_output = await _pre_commit(coding, base, commit)
    if not runs:
        return found
    before, after = runs.before, runs.after
    found.command = redact(f"`{coding.test}` in {coding.folder}/" if coding.folder else f"`{coding.test}`")
    found.failed_before = [] if before.passed else [each.id for each in before.failures] or [UNNAMED]
    if doubt := runs.doubt:
        found.doubt, found.summary = doubt, redact(after.explain(600)).rstrip()
        return found
    found.summary, found.fixed, found.lost = after.summary(), runs.fixed, lost(before, after)
    coding = replace(coding, goes_on=after.went_on)
    changed = await coding.scratch.changed(base, commit)
    if stale := sorted(set(after.stale).intersection(changed)):
        found.doubt = f"loads an installed copy of {listed(stale)}, not the changed one. Install the project with -e"
    elif not await _measure(coding, base, commit, changed, found) and not await _notices(coding, commit, changed, runs):
        found.doubt = (
            "does not notice when the changed code is broken on purpose, so it may load your checkout instead. "
            "Without --no-sandbox, the change takes the checkout's place"
        )
    found.tested = not found.doubt
    return found


def _source_files(changed: list[str]) -> list[str]:
    """The code that is no test or, if there is none, the tests."""
    code = [name for name in changed if _CODE.search(name)]
    return [name for name in code if not is_test(name)] or code


async def _measure(coding: CodingEnv, base: str, commit: str, changed: list[str], found: Verification) -> bool:
    """Note the changed lines that no test ran. Returns whether the tests were seen to run a changed file."""
    if not (added := await coding.scratch.added_lines(base, commit, _source_files(changed))):
        return False
    from signoff.tools.coverage.lines import lines_run  # its parsers are slow to import

    async with coding.suite(commit, confined=True) as suite:
        measured = await lines_run(suite, added, coding.timeout)
    found.measured = list(measured)
    found.not_measured = [name for name in added if name not in measured]
    found.not_run = {name: sorted(lines) for name, each in measured.items() if (lines := each.missed & added[name])}
    return any(each.ran for each in measured.values())


async def _notices(coding: CodingEnv, commit: str, changed: list[str], runs: Comparison) -> bool:
    """Whether the tests load the change, and not the checkout that an editable install points to.

    The sandbox sees to that. With none, the changed code is broken on purpose, and the tests must notice.
    """
    if not coding.options.no_sandbox:
        return True
    async with coding.scratch.worktree(commit, "canary") as copy:
        named = (copy.path / name for name in _source_files(changed))
        files = [file for file in named if file.is_file() and _is_inside(file, copy.path)]
        for file in files:
            file.write_text("raise SystemError('signoff_' + 'canary')\n" if file.suffix == ".py" else ") ] }\n")
        canary = await coding.scratch.commit(await copy.snapshot(), commit, "Canary")
    if not files:
        return True
    broken = await coding.run_tests(canary, thorough=not runs.after.passed)
    if all(file.suffix == ".py" for file in files):  # a linter would fail too, but not print this
        return "signoff_canary" in broken.model_dump_json()
    return bool(Comparison(runs.after, broken).broken)


def _is_inside(file: Path, root: Path) -> bool:
    return not file.is_symlink() and file.resolve().is_relative_to(root.resolve())


async def _pre_commit(coding: CodingEnv, base: str, commit: str) -> tuple[hooks.Verdict | None, str]:
    """The hook's verdict on the change, and what it printed. It may run the changed code, so it is confined."""
    if not (hook := await hooks.pre_commit(coding.origin)):
        return None, ""

    async def complaint(staged: str) -> str | None:
        async with coding.scratch.worktree(staged, "hook") as copy:
            await copy.git("reset", "--quiet", "--soft", base)
            sandbox = coding.sandbox(copy, disposable=True)
            await furnish(copy.path.resolve(), coding.origin.resolve(), sandbox.without_secrets)
            with private_environment(copy) as env:
                done = await sandbox.run(hook.command(copy), env=env, timeout=coding.timeout)
        said = redact(done.tail(1500).replace(f"{copy.path}/", ""))
        return None if done.code == 0 else said or ("It timed out." if done.code is None else "It printed nothing.")

    try:
        if (said := await complaint(commit)) is None:
            return "passed", ""
        return ("failed" if await complaint(base) is None else "broken"), said
    except BadInput as error:
        return "broken", str(error)
