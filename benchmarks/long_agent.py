"""How a model agent's disk and CPU grow with its turns: 200 against 20, each with a tool result of 1 kB.

    python -m benchmarks.long_agent

Each run is a process of its own, with a real provider client. The scripted server stays in this one, and is not
counted. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.model_server import ModelServer, call

TURNS = (20, 200)
TARGET = 12


def page(number: int) -> str:
    """One page of the book."""
    return os.urandom(500).hex()


def work(turns, url):
    import signoff

    def run(steps):
        agent = signoff.Agent(instructions="Read the book.", tools=[page], max_steps=steps + 1)
        team = signoff.Team(agents={"reader": agent}, tasks={"read": signoff.Step(agent="reader", goal=str(steps))})
        assert signoff.run(team, model="openai:scripted", base_url=url).status == "done"

    def used():
        return time.process_time(), sum(path.stat().st_size for path in home.rglob("*") if path.is_file())

    home = Path(os.environ["SIGNOFF_HOME"])
    run(1)  # the imports, and the empty databases
    before = used()
    run(turns)
    (cpu, disk) = used()
    print(json.dumps({"process CPU s": cpu, "run CPU s": cpu - before[0], "disk MB": (disk - before[1]) / 1e6}))


def measure(turns, server):
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "benchmarks.long_agent", str(turns), server.url]
        return json.loads(subprocess.check_output(command, env=os.environ | {"SIGNOFF_HOME": home}))


def reply(request):
    return call("page", number=request.step) if request.step + 1 < int(request.prompt) else "Read."


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(work(int(sys.argv[1]), sys.argv[2]))
    with ModelServer(reply) as server:
        short, long = (measure(turns, server) for turns in TURNS)
    for name in short:
        print(f"{name:14} {short[name]:7.2f} {long[name]:7.2f} {long[name] / short[name]:6.1f} times")
    sys.exit(any(long[name] > TARGET * short[name] for name in short))
