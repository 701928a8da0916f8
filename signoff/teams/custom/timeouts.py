"""The timeout of a group or an inner team. Its clock runs while any of its tasks is at work.

So a wait for a person costs it nothing, and neither does the time between a crash and `resume`.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from signoff.agents.job import Job
from signoff.state.errors import OverBudget
from signoff.teams.custom.scope import StepContext


@asynccontextmanager
async def of_groups(job: Job, step_ctx: StepContext) -> AsyncIterator[None]:
    """Cut the block off when a group above the task has no time left."""
    if job.task.control or not step_ctx.scope.timeouts:
        yield
        return
    left = {group: seconds - _used(job, group) for group, seconds in step_ctx.scope.timeouts.items()}
    group = min(left, key=left.__getitem__)
    over = OverBudget(
        f"'{group}' has used its timeout of {step_ctx.scope.timeouts[group]:g} s. Raise it, then `signoff revise`."
    )
    if left[group] <= 0:
        raise over
    deadline = time.time() + left[group]
    job.deadline = min(job.deadline or deadline, deadline)
    try:
        async with asyncio.timeout(left[group]) as limit:
            yield
    except TimeoutError:
        if limit.expired():
            raise over from None
        raise


def _used(job: Job, group: str) -> float:
    """Seconds in which any attempt below the group was at work, this one included."""
    total = counted_to = 0.0
    for started, ended in job.ledger.attempts.spans_below(job.lease, job.stage.prefix + group):
        total += max(0, ended - max(started, counted_to))
        counted_to = max(counted_to, ended)
    return total
