"""The change team's speed and test runs: python -m benchmarks.change_queue [parallel] [pairs] [large]"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from signoff.tools import git

PAIRS = [(0, 1), (0, 31), (6, 21), (15, 16), (30, 31)]


def commit_all(repo: Path) -> None:
    for words in ("init -q", "add .", "-c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -qm Start"):
        subprocess.run(["git", *words.split()], cwd=repo, check=True)


def change(tasks: int, worker: str, test: str, *flags: str) -> tuple[dict, float, int]:
    """The run at its approval, the command's wall time, and the test runs as the test command counted them."""
    with tempfile.TemporaryDirectory() as folder:
        repo, log = Path(folder, "repo"), Path(folder, "log")
        repo.mkdir()
        for number in range(tasks):
            (repo / f"{number:03}.txt").touch()
        commit_all(repo)
        log.touch()
        command = [sys.executable, "-m", "signoff", "change", "Fill the files", "--each", "*.txt", "--json", *flags]
        command += ["--worker", f"sh -c '{worker}echo x > {{path}}'", "--test", f"sh -c 'echo >> {log}; {test}'"]
        command += ["--allow-write", str(log)]
        env, started = os.environ | {"SIGNOFF_HOME": f"{folder}/home"}, time.monotonic()
        done = subprocess.run(command, cwd=repo, env=env, capture_output=True)
        seconds = time.monotonic() - started
        run = json.loads(done.stdout)
        assert done.returncode == 3 and run["result"]["tested"], done.stderr.decode()
        return run, seconds, len(log.read_text().splitlines())


def parallel() -> bool:
    """Whether 16 tasks took at most 1.5 times the 5 s of one, start-up included."""
    times = {}
    for tasks in (1, 16):
        samples = [change(tasks, "sleep 5; ", "true", "--concurrency", "16") for _ in range(3)]
        _, times[tasks], runs = sorted(samples, key=lambda sample: sample[1])[1]
        print(f"{tasks:2} tasks of 5 s: {times[tasks]:.2f} s from start to exit (median of 3), {runs} test runs")
    print(f"16 tasks take {times[16] / 5:.2f} times one task's 5 s, and {times[16] / times[1]:.2f} times a run of one")
    return times[16] <= 1.5 * 5


def guilty_pairs() -> bool:
    """Whether each was found in at most 14 test runs."""
    counts = []
    for pair in PAIRS:
        a, b = (f"{number:03}.txt" for number in pair)
        run, _, runs = change(32, "", f"test ! -s {a} -o ! -s {b}", "--retries", "0")
        runs -= 1  # one shows that the sandbox is not why they fail
        assert [conflict["tasks"] for conflict in run["result"]["conflicts"]] == [[a, b]]
        print(f"Guilty pair {pair} of 32: {runs} test runs, with those of the base and of the final result")
        counts.append(runs)
    return max(counts) <= 14


def clocks() -> tuple[float, float]:
    """Wall time, and the CPU time of this process and its children."""
    return time.monotonic(), sum(os.times()[:4])


def since(start: tuple[float, float]) -> list[float]:
    return [now - then for now, then in zip(clocks(), start, strict=True)]


async def large_repository(files: int = 20_000) -> bool:
    """Whether an attempt that follows another starts in a fifth of the time of a full checkout."""
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder, "repo")
        for number in range(files):
            (file := repo / f"{number // 50}/{number}.py").parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"value_{line} = {number * line}\n" for line in range(100)))
        commit_all(repo)
        scratch = await git.Scratch.create(repo, Path(folder, "scratch"))
        await scratch.start_from(base := await git.resolve(repo))
        times: dict[str, list[list[float]]] = {"full": [], "first": [], "later": [], "put aside": []}
        for number in range(3):
            start = clocks()
            subprocess.run(["git", "worktree", "add", "-q", "--detach", f"../full{number}"], cwd=repo, check=True)
            times["full"].append(since(start))
            scratch.clean()
            for attempt in ("first", "later", "later"):
                start = clocks()
                async with scratch.worktree(base) as worktree:
                    times[attempt].append(since(start))
                    (worktree.path / "0/0.py").write_text("changed")
                    start = clocks()
                times["put aside"].append(since(start))
    medians = {name: [*map(statistics.median, zip(*samples, strict=True))] for name, samples in times.items()}
    for name, (wall, cpu) in medians.items():
        shares = f"{wall / medians['full'][0]:.2f} and {cpu / medians['full'][1]:.2f} of `git worktree add`"
        print(f"{files} files, {name}: {wall:.2f} s, {cpu:.2f} CPU s; {shares}")
    return medians["later"][0] <= medians["full"][0] / 5


if __name__ == "__main__":
    parts = {"parallel": parallel, "pairs": guilty_pairs, "large": lambda: asyncio.run(large_repository())}
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))  # noqa: C419
