"""What the history says: the functions that changed lately, and the commit that broke the tests."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from signoff.state.testing import Place
from signoff.teams.debug.state import Clue
from signoff.tools.concurrency import in_thread
from signoff.tools.git import GitError, Scratch
from signoff.tools.source import SOURCE_LIMIT, Source, Sources, is_code
from signoff.tools.testing.guard import is_test

RECENT = 20
MOST_SKIPPED = 10
SWEEPING = 40
"""A commit that touches more files than this says little about any of them."""

Judge = Callable[[str], Awaitable[bool | None]]
"""Whether a commit is good; None if the tests cannot tell."""


class Hunk(NamedTuple):
    old_start: int
    old_size: int
    start: int
    size: int

    def is_above(self, old_line: int) -> bool:
        return self.old_start + max(self.old_size, 1) <= old_line


async def recent(scratch: Scratch, base: str) -> list[str]:
    """The latest commits, newest first. The first commit of all changed nothing in particular."""
    return (await scratch.git("rev-list", "--no-merges", "--min-parents=1", f"-{RECENT}", base)).decode().split()


async def ancestors(scratch: Scratch, base: str) -> list[str]:
    """The commits 1, 2, 4, 8… steps back along first parents, and the oldest one."""
    line = (await scratch.git("rev-list", "--first-parent", base)).decode().split()
    return [each for n, each in enumerate(line) if n and (n.bit_count() == 1 or each == line[-1])]


async def touched(
    scratch: Scratch, commit: str, base: str, sources: Sources, signal: str, weight: float, note: str
) -> list[Clue]:
    """The places that a commit changed, as they lie in `base`. They share the weight."""
    files = [file for file in await scratch.changed(f"{commit}^", commit) if not is_test(file)]
    if signal != "culprit" or any(map(is_code, files)):  # a changelog changes with everything
        files = list(filter(is_code, files))
    if len(files) > SWEEPING:
        return []
    places: dict[tuple[str, str], Place] = {}
    for file in files:
        for line in await _surviving(scratch, commit, base, file):
            place = sources.place(file, line)
            places.setdefault((file, place.function), place)
    strength = weight / max(len(places), 1) ** 0.5
    return [Clue(**place.plain(), signal=signal, strength=strength, note=note) for place in places.values()]


async def _surviving(scratch: Scratch, commit: str, base: str, file: str) -> list[int]:
    """Where the lines are now at which the commit changed more than comments and layout."""
    new = await _source(scratch, commit, file)
    if new.root and new.text:
        lines = await in_thread(new.changed_since, await _source(scratch, f"{commit}^", file))
    else:
        lines = [max(hunk.start, 1) for hunk in await _hunks(scratch, f"{commit}^", commit, file, "-w")]
    since = await _hunks(scratch, commit, base, file) if lines and commit != base else []
    return [line + sum(hunk.size - hunk.old_size for hunk in since if hunk.is_above(line)) for line in lines]


async def _source(scratch: Scratch, commit: str, file: str) -> Source:
    """Empty if the commit has no such file, or a very long one."""
    content = await scratch.git("cat-file", "--batch", stdin=f"{commit}:{file}\n".encode())
    text = content.partition(b"\n")[2].decode(errors="replace").replace("\r\n", "\n")
    return Source(file, text if len(text) < SOURCE_LIMIT else "")


async def _hunks(scratch: Scratch, old: str, new: str, file: str, *flags: str) -> list[Hunk]:
    diff = await scratch.git("diff-tree", "-p", "-U0", *flags, "--diff-filter=d", old, new, "--", file)
    heads = re.findall(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", diff)
    return [Hunk(*(int(number or 1) for number in head)) for head in heads]


async def bisect(scratch: Scratch, good: str, bad: str, judge: Judge) -> list[str]:
    """The first bad commit; or, if commits that cannot be judged hide it, all that it could be."""
    goods = [good]
    skipped: set[str] = set()
    while True:
        listing = await scratch.git("rev-list", "--bisect-all", bad, "--not", *goods)
        candidates = [row.split()[0] for row in listing.decode().splitlines()]  # the best halvings first
        commit = next((each for each in candidates if each != bad and each not in skipped), None)
        if commit is None or len(skipped) > MOST_SKIPPED:
            return candidates
        verdict = await judge(commit)
        if verdict is None:
            skipped.add(commit)
        elif verdict:
            goods.append(commit)
        else:
            bad = commit


async def graft(scratch: Scratch, files: list[str], source: str, onto: str) -> str:
    """The tree of `onto`, with these files as they are in `source`."""
    return await scratch.apply(await _patch(scratch, onto, source, files), onto)


async def revert(scratch: Scratch, commit: str, base: str) -> str | None:
    """The tree of `base` without what the commit did outside the tests. None if later work is in the way."""
    files = [file for file in await scratch.changed(f"{commit}^", commit) if not is_test(file)]
    try:
        return await scratch.apply(await _patch(scratch, commit, f"{commit}^", files), base) if files else None
    except GitError:
        return None


async def _patch(scratch: Scratch, old: str, new: str, files: list[str]) -> bytes:
    return await scratch.git("diff-tree", "-r", "-p", "--binary", old, new, "--", *files) if files else b""
