"""How long the inbox takes to list 1,000 runs, over HTTP from a real `signoff serve`.

python benchmarks/inbox.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import httpx

from signoff.api.client import Client
from signoff.state.runs import Ask, Options
from signoff.teams.research.request import Request

RUNS, REPEATS, TARGET_MS = 1000, 30, 200


def fill(home: str) -> None:
    """Nine in ten wait for approval of a 20 kB report. The rest are done, or have lost their driver."""
    ledger = Client(home).ledger
    with ledger.transaction("benchmark"):
        for number in range(RUNS):
            run = ledger.runs.create(
                "research", "research", f"What do the terms of vendor {number} say?", Request(), Options()
            )
            ledger.runs.claim(run.id)
            if number % 10:
                report = f"Finding {number}. " * 1500
                ledger.pauses.ask(run, Ask(kind="approval", slot="result", summary="Write report.md", content=report))
                ledger.runs.park(run.id)
            elif number % 50:
                ledger.runs.end(run.id, "done")


def measure(link: str) -> list[float]:
    times = []
    with httpx.Client(timeout=60) as http:
        http.get(link.replace("/?", "/static/icon.svg?"))  # waits until the server answers
        for _ in range(REPEATS):
            start = time.perf_counter()
            page = http.get(link).text
            times.append((time.perf_counter() - start) * 1000)
            assert page.count('href="/runs/') == RUNS
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        fill(home)
        command = [sys.executable, "-m", "signoff", "serve", "--port", "0"]
        with subprocess.Popen(
            command, env=os.environ | {"SIGNOFF_HOME": home}, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                times = measure(server.stdout.readline().split()[1])
            finally:
                server.terminate()
    median = statistics.median(times)
    print(f"{RUNS} runs: first {times[0]:.0f} ms, median {median:.0f} ms, slowest {max(times):.0f} ms")
    sys.exit(median >= TARGET_MS)


if __name__ == "__main__":
    main()
