"""Whom to blame when a task fails alone, and still fails with the tasks that need it.

The first half of a refactor breaks the tests by design, so its failing alone shows nothing against it.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence

from signoff.state.display import mentions
from signoff.teams.change.search import Tasks
from signoff.tools.testing.compare import UNNAMED, Comparison

MOST_TRIED = 8
"""Each task that is tried costs a test run."""


async def suspects(
    heads: Sequence[str],
    files: Mapping[str, Sequence[str]],
    without: Callable[[Sequence[str]], Tasks],
    compare: Callable[[Tasks], Awaitable[Comparison]],
) -> list[list[str]]:
    """Groups of tasks to send back, the likeliest first. `files` has all of the chain's tasks, and `heads` fail alone.

    A later task is suspected if the failure names its files, or reads differently without it.
    """
    whole, later = await compare(without([])), [id for id in files if id not in heads]
    said = _failures(whole, whole)

    def named(ids: Sequence[str]) -> list[str]:
        return [id for id in ids if mentions(said, files[id])]

    if suspected := named(later):
        return [suspected, named(heads)]
    if _failures(await compare(without(later)), whole) == said:  # the later tasks make no difference
        return [later, list(heads)] if UNNAMED in whole.broken and not named(heads) else [list(heads), later]
    if 1 < len(later) <= MOST_TRIED:
        suspected = [id for id in later if _failures(await compare(without([id])), whole) != said]
    return [suspected or later, list(heads)]


def _failures(run: Comparison, whole: Comparison) -> str:
    """What the tests that fail with the whole chain say in `run`, less what differs from one run to the next."""
    if UNNAMED in whole.broken:
        text = f"{run.after.code}\n{run.after.output[-4000:]}"
    else:
        outcomes = (run.after.outcomes.get(id) for id in sorted(whole.broken))
        text = "\n".join(
            " ".join([each.status, each.message or each.detail, *(frame.file for frame in each.frames)]) if each else ""
            for each in outcomes
        )
    return re.sub(r"0x[0-9a-f]+|\d+\.\d+ ?m?s?|-[0-9a-f]{8}\b", "", text)
