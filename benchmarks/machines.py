"""Workers on a throwaway PostgreSQL: how throughput scales, what survives chaos, and where the ceiling is.

    python -m benchmarks.machines [scaling] [chaos] [ceiling]

It exits with 1 when scaling is under 90% of linear, or when chaos loses or repeats anything.
"""

import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from signoff.api.client import Client
from signoff.runtime.machines.queue import Queue
from tests.support.cli import COMMAND, Receiver, until
from tests.support.model_server import ModelServer, call
from tests.support.postgres import Server

TASKS = 1000


class Cluster:
    def __init__(self, server, folder):
        self.server, self.folder, self.processes = server, folder, []
        self.client = Client()
        self.queue = Queue(self.client.ledger.db)
        self.queue.install()

    def spawn(self, *args):
        with (self.folder / "log").open("a") as log:
            command = [*COMMAND, *map(str, args)]
            self.processes.append(
                subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )
        return self.processes[-1]

    def workers(self, count, concurrency=1):
        expected = len(self.queue.offers()) + count
        workers = [self.spawn("worker", "--concurrency", concurrency) for _ in range(count)]
        until(lambda: len(self.queue.offers()) == expected)
        return workers

    def run(self, team, *flags):
        (self.folder / "team.yaml").write_text(json.dumps({"name": "benchmark"} | team))
        return self.spawn("run", "team.yaml", "--yes", *flags)

    def rate(self):
        """Tasks a second in the last run, from its first attempt's start to its last one's end."""
        assert self.client.get("last").status == "done", (self.folder / "log").read_text()[-2000:]
        attempts = [attempt for task in self.client.trace("last").tasks for attempt in task.history]
        return len(attempts) / (max(a.ended for a in attempts) - min(a.started for a in attempts))


@contextmanager
def new_cluster():
    with Server(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        os.environ.update(SIGNOFF_DB=server.url, SIGNOFF_HOME=f"{folder}/home")
        cluster = Cluster(server, Path(folder))
        try:
            yield cluster
        finally:
            for process in cluster.processes:
                process.kill()
                process.wait()
            cluster.client.close()


def commands(count, *command):
    return {"agents": {"agent": {"command": command}}, "tasks": {f"t{n}": {"agent": "agent"} for n in range(count)}}


def scaling():
    """Each worker takes one task at a time, and the run allows 8, so at 8 workers nothing waits in the queue."""
    rates = {}
    with new_cluster() as cluster:
        for count in (1, 2, 4, 8):
            cluster.workers(count - max(rates, default=0))
            cluster.run(commands(12 * count, "sleep", "1")).wait()
            rates[count] = cluster.rate()
            print(f"{count} workers: {rates[count]:.2f} tasks/s, {rates[count] / count / rates[1]:.1%} of linear")
    return all(rate >= 0.9 * count * rates[1] for count, rate in rates.items())


def chaos(seed=7, gap=40):
    """Every fifth task is a scripted model that calls a tool with an effect. The others are commands.

    A blow falls after every `gap` tasks or so, and so a slow machine gets as many as a fast one.
    """
    chance, blows = random.Random(seed), Counter()
    team = commands(TASKS, "sleep", "1")
    effectful = [f"t{n}" for n in range(0, TASKS, 5)]
    team["tasks"] |= {id: {"agent": "sender", "goal": f"Send parcel-{id}."} for id in effectful}
    team["agents"]["sender"] = {"instructions": "Send the parcel.", "tools": ["send"]}
    deliver = ["sh", "-c", 'sleep 0.3; echo "$1 $SIGNOFF_IDEMPOTENCY_KEY" >> deliveries', "sh", "{{ args.id }}"]
    team["tools"] = {
        "send": {"command": deliver, "parameters": {"id": {"type": "string"}}, "effect": True, "idempotent": True}
    }

    def script(request):
        return "Sent." if request.step else call("send", id=re.search(r"parcel-(t\d+)", request.prompt)[1])

    with new_cluster() as cluster, ModelServer(script) as model, Receiver() as hook:
        workers, frozen, began = cluster.workers(6, 4), {}, time.monotonic()
        driver = cluster.run(team | {"publish": {"webhook": hook.url}}, "--concurrency", 32, *model.flags)
        ledger, due = cluster.client.ledger, TASKS - gap
        run = until(ledger.runs.all)[0].id
        until(lambda: ledger.tasks.unfinished(run))
        while ledger.runs.get(run).status == "running" and time.monotonic() - began < 1200:
            time.sleep(chance.uniform(0, 0.5))
            for worker in [worker for worker, thaw in frozen.items() if thaw < time.monotonic()]:
                worker.send_signal(signal.SIGCONT)
                del frozen[worker]
            if not 0 < (left := len(ledger.tasks.unfinished(run))) <= due:
                continue
            due, victim = left - chance.randrange(2 * gap), chance.choice(workers)
            if left < TASKS * 0.6 and not blows["database crashes"]:
                cluster.server.stop()
                time.sleep(2)
                cluster.server.start()
                blows["database crashes"] += 1
            elif left < TASKS * 0.3 and not blows["drivers killed"]:
                driver.kill()
                blows["drivers killed"] += 1
            elif blows["workers killed"] < blows["workers frozen"]:
                victim.kill()
                workers[workers.index(victim)] = cluster.spawn("worker", "--concurrency", 4)
                blows["workers killed"] += 1
            else:
                victim.send_signal(signal.SIGSTOP)
                frozen[victim] = time.monotonic() + chance.uniform(0.5, 2) * cluster.queue.db.stall
                blows["workers frozen"] += 1
        print(f"{time.monotonic() - began:.0f} s: {dict(blows)}")
        return audit(cluster, effectful, hook) and len(blows) == 4


def audit(cluster, effectful, hook):
    run, trace = cluster.client.get("last"), cluster.client.trace("last")
    events = Counter(event.kind for event in trace.events)
    verified = Counter(event.task for event in trace.events if event.kind == "verified")
    confirmed = Counter(event.data["key"] for event in trace.events if event.data.get("state") == "confirmed")
    deliveries, keys = (cluster.folder / "deliveries").read_text().splitlines(), defaultdict(set)
    for id, key in map(str.split, deliveries):
        keys[id].add(key)
    print(f"{events['lost']} attempts lost, {events['dropped']} fenced out after waking")
    print(f"{len(deliveries)} deliveries for {len(effectful)} tool effects; any beyond those repeat a key")
    checks = {
        f"the run is done (it is {run.status})": run.status == "done",
        "every task was verified once": verified == Counter(f"t{n}" for n in range(TASKS)),
        "every tool effect was made under one key": Counter(id for id in keys for _ in keys[id]) == Counter(effectful),
        "every effect was confirmed once": list(confirmed.values()) == [1] * (len(effectful) + 1),
        "the webhook, which honours no key, was sent once": len(hook.received) == 1,
        "no process printed a traceback": "Traceback" not in (cluster.folder / "log").read_text(),
    }
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    if not all(checks.values()):
        print(*(line for line in (cluster.folder / "log").read_text().splitlines() if "verified" not in line), sep="\n")
    return all(checks.values())


def ceiling():
    """Tasks that do nothing, so that all of the time is the runtime's."""
    with new_cluster() as cluster:
        groups = {"workers": cluster.workers(4, 4), "database": [cluster.server.process]}
        groups["driver"] = [driver := cluster.run(commands(TASKS, "true"), "--concurrency", 32)]
        ledger, waits = cluster.client.ledger, []
        run = until(ledger.runs.all)[0].id
        left = len(until(lambda: ledger.tasks.unfinished(run)))
        before = {name: cpu(group) for name, group in groups.items()}
        while (now := len(ledger.tasks.unfinished(run))) > 50:
            rows = ledger.db.all("SELECT granted FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            waits.append(len(rows))
            time.sleep(0.1)
        spent = {name: (cpu(group) - before[name]) / (left - now) for name, group in groups.items()}
        driver.wait()
        print(f"{cluster.rate():.0f} tasks/s on {os.cpu_count()} cores")
        print("CPU ms a task:", ", ".join(f"{name} {seconds * 1000:.1f}" for name, seconds in spent.items()))
        print(f"Someone waited for the run's turn to write in {sum(map(bool, waits)) / len(waits):.0%} of samples")
    return True


def cpu(processes):
    """Seconds used by these processes and their children, living or ended."""
    total = 0
    for parent in (psutil.Process(process.pid) for process in processes):
        for process in (parent, *parent.children()):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
    return total


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, chaos, ceiling)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part '{unknown.pop()}'. Choose from: {', '.join(parts)}.")
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(results))
