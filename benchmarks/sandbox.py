"""What the sandbox adds to a command: `true`, confined and not, in a worktree of this repository. Medians of 31.

It fails above 50 ms.

python benchmarks/sandbox.py
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from signoff.state.sandbox import SandboxOptions
from signoff.tools.git import Scratch, resolve
from signoff.tools.sandbox import Sandbox

REPO = Path(__file__).resolve().parents[1]
TARGET_MS, RUNS = 50, 31


async def milliseconds(sandbox):
    """By the clock, and of processor time, children included."""
    times, before = [], sum(os.times()[:4])
    for _ in range(RUNS):
        started = time.perf_counter()
        assert (await sandbox.run("true")).code == 0
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times), 1000 * (sum(os.times()[:4]) - before) / RUNS


async def main():
    with tempfile.TemporaryDirectory() as data:
        scratch = await Scratch.create(REPO, Path(data, "scratch"))
        async with scratch.worktree(await resolve(REPO)) as worktree:
            plain = await milliseconds(Sandbox(worktree, REPO, Path(data), SandboxOptions(no_sandbox=True)))
            confined = await milliseconds(Sandbox(worktree, REPO, Path(data), SandboxOptions()))
    clock, processor = (inside - outside for inside, outside in zip(confined, plain, strict=True))
    print(f"The sandbox adds {clock:.0f} ms (at most {TARGET_MS}), and {processor:.0f} ms of processor time")
    return clock > TARGET_MS


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
