"""Kill a run just before and just after each ledger commit, resume it, and compare its end with an unbroken run's.

    python -m tests.api.crash_sweep [CASE ...] [--database sqlite|postgres] [--sample N] [--seed N]

Every driver is a fork of this process, which has paid for the imports once. Exits 1 if any end differs.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import signal
import sys
import tempfile
import traceback
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock  # noqa: F401
import httpx  # noqa: F401

import signoff.runtime.driver
import signoff.runtime.machines.executor  # noqa: F401
from signoff.api.client import Client
from signoff.graphs import registry, supervisor
from signoff.ledger.database import Database
from signoff.tools import publish
from tests.support.postgres import Server
from tests.support.repos import git
from tests.support.stages import TEST, Shop

HOOK = "http://127.0.0.1:9/never-contacted"
CHEAP = {"team": 20}
"""So many times more points are sampled of these cases."""


def team(folder):
    tasks = {
        "a": {"agent": "w", "inputs": {"name": "a"}},
        "each": {"agent": "w", "needs": "a", "for_each": ["x", "y"], "inputs": {"name": "{{ item }}"}},
        "gated": {"agent": "w", "needs": "each", "approve": True, "inputs": {"name": "gated"}},
    }
    return team_file(folder, {"w": {"command": ["echo", "{{ inputs.name }}"]}}, tasks)


def research(folder):
    (folder / "terms.txt").write_text("The notice period is 30 days.\n")
    asks = ["What is the notice period?", "What is the price?"]
    return "research", {"sources": ["terms.txt"], "asks": asks, "out": "cells.csv", "webhook": HOOK}


def debug(folder):
    return "debug", Shop(folder).fix(branch="out")


def change(folder):
    return "change", Shop(folder).edit("mend", "a - b", "a + b", test=TEST, branch="out")


def stages(folder):
    shop = Shop(folder)
    (folder / "terms.txt").write_text("The notice period is 30 days.\n")
    tasks = {
        "find": {"agent": "debug", "inputs": shop.fix()},
        "tidy": {"agent": "change", "needs": "find", "inputs": shop.edit(branch="out")},
        "read": {"agent": "research", "needs": "tidy", "inputs": {"source": "terms.txt", "ask": "What notice?"}},
        "note": {"needs": ["find", "tidy", "read"], "value": "{{ needs.find.tested }} {{ needs.tidy.tested }}"},
    }
    return team_file(folder, {name: {"team": name} for name in ("debug", "change", "research")}, tasks)


def team_file(folder, agents, tasks):
    spec = {"agents": agents, "tasks": tasks, "publish": {"file": "out.md", "webhook": HOOK}}
    (folder / "team.json").write_text(json.dumps(spec))
    return "team", {"file": "team.json"}


CASES = {case.__name__: case for case in (team, research, debug, change, stages)}
NEEDS_A_WORKER = {("team", "postgres")}
"""There a driver leaves commands to workers, whose crashes test_machines.py covers."""


def lines(name):
    return Path(name).read_text().split() if Path(name).exists() else []


def count_effects():
    """The webhook's receiver is a file, so that the count outlasts every kill."""
    write_file = publish.write_file

    async def post(url, body, key):
        with Path("effects").open("a") as log:
            print("webhook", file=log)

    async def counted_write(path, data):
        await write_file(path, data)
        with Path("effects").open("a") as log:
            print("file", file=log)

    publish.post, publish.write_file = post, counted_write


def die_at(point):
    """Returns the list of the points passed: one before and one after each commit that wrote something."""
    transaction, query, passed, wrote = Database.transaction, Database.all, [], []

    def reach():
        if len(passed) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        passed.append(None)

    def noting(self, sql, *values):
        wrote.extend([True] * sql.startswith(("INSERT", "UPDATE", "DELETE")))
        return query(self, sql, *values)

    @contextmanager
    def fatal(self, scope):
        with self._mutex:
            outermost = not self._in_transaction
            with transaction(self, scope):
                before = len(wrote)
                yield
                if counts := outermost and len(wrote) > before:
                    reach()
            if counts:
                reach()

    Database.transaction, Database.all = fatal, noting
    return passed


async def finish(kind, fields):
    client = Client("home")
    id = await client.create(kind, fields, key="reference")
    verified = {task.id: task.attempts for task in client.get(id).tasks if task.status == "verified"}
    while (run := client.get(id)).status in ("running", "interrupted", "waiting"):
        if run.status == "waiting":
            item, arrived = run.pending[0], "arrived" if "webhook" in lines("effects") else "resend"
            await client.decide(id, *(("answered", arrived) if item.kind == "reconcile" else ("approved",)))
        await client.drive(id)
    return {
        "status": [run.status, run.error, run.gaps],
        "tasks": {task.id: [task.status, task.checks] for task in run.tasks},
        "stages": [[stage.id, stage.status, stage.result.get("tested")] for stage in run.stages],
        "files": [path.read_text().replace(str(Path.cwd()), "") for path in map(Path, FILES) if path.exists()],
        "branch": Path("repo").exists() and [git("repo", *words.split()) for words in BRANCH],
        "effects": [lines("effects"), [effect.state for effect in run.effects]],
        "approvals": sum(pause.state == "approved" for pause in client.ledger.pauses.all(id)),
        "redone": [task.id for task in run.tasks if task.attempts != verified.get(task.id, task.attempts)],
    }


FILES = ("out.md", "cells.csv")
BRANCH = ("log --format=%T out", "reflog --format=%T out", "branch --list", "status --porcelain")
"""Its commits' trees, how often it was written, the other branches, and the user's checkout."""


def drive(folder, request, point=None):
    """How the run ended and how many points it passed, or None if its driver was killed."""
    if pid := os.fork():
        killed = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
        return None if killed else json.loads((folder / "end.json").read_text())
    os.chdir(folder)
    count_effects()
    passed = die_at(point)
    try:
        end = asyncio.run(asyncio.wait_for(finish(*request), 300))
    except BaseException:
        end = {"error": traceback.format_exc()}
    Path("end.json").write_text(json.dumps([end, len(passed)]))
    os._exit(0)


def run_case(case, server, point=None):
    os.environ.pop("SIGNOFF_DB", None)
    if server:
        server.empty()
        os.environ["SIGNOFF_DB"] = server.url
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        request = CASES[case](folder := Path(name).resolve())
        return drive(folder, request, point) or drive(folder, request)


def sweep(case, servers, sample, seed):
    reference, count = run_case(case, None)
    assert reference.get("status") == ["done", "", []], reference
    differed = 0
    for database, server in servers.items():
        if (case, database) in NEEDS_A_WORKER:
            continue
        most = min(count, sample * CHEAP.get(case, 1)) if sample else count
        points = sorted(random.Random(f"{seed} {case} {database}").sample(range(count), most))
        wrong = 0
        for point in points:
            if (end := run_case(case, server, point)[0]) != reference:
                wrong += 1
                print(f"{case}, {database}, point {point}:", {k: v for k, v in end.items() if v != reference.get(k)})
        print(f"{case} on {database}: killed at {len(points)} of {count} points, {wrong} differed", flush=True)
        differed += wrong
    return differed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    parser.add_argument("--sample", type=int, help="points for each case and database, in place of all")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    os.environ |= {"SIGNOFF_ENCODER": "off", "SIGNOFF_MODEL": "none"}
    supervisor.build()
    for kind in registry.TEAMS:
        registry.team(kind)
    gc.freeze()
    with ExitStack() as stack:
        names = [given.database] if given.database else ["sqlite", "postgres"]
        servers = {name: stack.enter_context(Server()) if name == "postgres" else None for name in names}
        return sum(sweep(case, servers, given.sample, given.seed) for case in given.cases or CASES) > 0


if __name__ == "__main__":
    sys.exit(main())
