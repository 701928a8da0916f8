"""The change team's speed and test runs, through the real command: python benchmarks/change_queue.py"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAIRS = [(0, 1), (0, 31), (6, 21), (15, 16), (30, 31)]


def change(tasks: int, worker: str, test: str, *flags: str) -> tuple[dict, float, int]:
    """The run at its approval, the command's wall time, and the test runs as the test command counted them."""
    with tempfile.TemporaryDirectory() as folder:
        repo, log = Path(folder, "repo"), Path(folder, "log")
        repo.mkdir()
        for number in range(tasks):
            (repo / f"{number:03}.txt").touch()
        for words in ("init -q", "add .", "-c user.name=b -c user.email=b@localhost commit -qm Start"):
            subprocess.run(["git", *words.split()], cwd=repo, check=True)
        command = [sys.executable, "-m", "signoff", "change", "Fill the files", "--each", "*.txt", "--json", *flags]
        command += ["--worker", f"sh -c '{worker}echo x > {{path}}'", "--test", f"sh -c 'echo >> {log}; {test}'"]
        started = time.monotonic()
        done = subprocess.run(command, cwd=repo, env=os.environ | {"SIGNOFF_HOME": folder}, capture_output=True)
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
        run, _, runs = change(32, "", f"test ! -s {a} -o ! -s {b}")
        assert [conflict["tasks"] for conflict in run["result"]["conflicts"]] == [[a, b]]
        print(f"Guilty pair {pair} of 32: {runs} test runs, with those of the base and of the final result")
        counts.append(runs)
    return max(counts) <= 14


if __name__ == "__main__":
    sys.exit(not all([parallel(), guilty_pairs()]))
