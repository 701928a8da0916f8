"""How long the reading commands take, and `run` to its first task, beside importing LangGraph.

    python benchmarks/startup.py

Medians of 9 runs, with 20 runs in the ledger.
"""

import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from signoff.api.client import Client

SIGNOFF = Path(sys.executable).with_name("signoff")
CLOCKS = 'print("CLOCKS", time.time(), time.process_time())'


def seconds(*command):
    def once():
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(9))


def to_the_first_task(folder):
    """Wall and CPU seconds of `signoff run`, and of a process that only imports LangGraph. They take turns."""
    Path(folder, "clock.py").write_text(f"import time\n\ndef read(task):\n    {CLOCKS}\n")
    team = {"agents": {"clock": {"function": "clock.py:read"}}, "tasks": {"a": {"agent": "clock"}}}
    (file := Path(folder, "team.yaml")).write_text(f"# not read as JSON\n{json.dumps(team)}")

    def once(*command):
        started = time.time()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        wall, cpu = re.search(r"CLOCKS (\S+) (\S+)", done.stdout + done.stderr).groups()
        return float(wall) - started, float(cpu)

    langgraph = (sys.executable, "-c", f"import time, langgraph.graph; {CLOCKS}")
    rounds = [(*once(SIGNOFF, "run", file), *once(*langgraph)) for _ in range(9)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


async def fill(client):
    for _ in range(20):
        await client.drive(await client.create("team", {"team": {"tasks": {"ask": {"ask": "Go on?"}}}}))


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["SIGNOFF_HOME"] = home
        asyncio.run(fill(Client()))
        langgraph = seconds(sys.executable, "-c", "import langgraph.graph")
        ours = {words: seconds(SIGNOFF, *words.split()) for words in ("--help", "list", "list --json")}
        wall, cpu, its_wall, its_cpu = to_the_first_task(home)
    print(f"to the first task       {wall:.2f} s  {wall / its_wall:.2f} of the import (at most 1.15)")
    print(f"the same in CPU time    {cpu:.2f} s  {cpu / its_cpu:.2f} of the import")
    print(f"import langgraph.graph  {langgraph:.2f} s")
    for words, taken in ours.items():
        print(f"signoff {words:15} {taken:.2f} s  {taken / langgraph:.2f} of it (at most 0.5)")
    return max(ours.values()) > langgraph / 2 or wall > 1.15 * its_wall


if __name__ == "__main__":
    sys.exit(main())
