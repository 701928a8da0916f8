"""Kill a reference run just before and just after each ledger commit, resume it, and print how each one ended.

Every driver is a fork of this process, which has paid for the imports once.
"""

import asyncio
import gc
import json
import os
import signal
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock  # noqa: F401
import httpx  # noqa: F401

import signoff.graphs.supervisor
import signoff.runtime.driver
import signoff.teams.custom.graph
import signoff.teams.custom.team  # noqa: F401
from signoff.api.client import Client
from signoff.ledger.sqlite import SQLite
from signoff.tools import publish

WORK = {"command": ["sh", "-c", "echo $0 >> calls; echo $0", "{{ inputs.name }}"]}
TEAM = {
    "agents": {"w": WORK},
    "tasks": {
        "a": {"agent": "w", "inputs": {"name": "a"}},
        "each": {"agent": "w", "needs": "a", "for_each": ["x", "y"], "inputs": {"name": "{{ item }}"}},
        "gated": {"agent": "w", "needs": "each", "approve": True, "inputs": {"name": "gated"}},
    },
    "publish": {"file": "out.json", "webhook": "http://127.0.0.1:9/never-contacted"},
}


def lines(path):
    return path.read_text().split() if path.exists() else []


def count_effects(folder):
    """The webhook's receiver is a file, so that the count outlasts every kill."""
    write_file = publish.write_file

    async def post(url, body, key):
        with (folder / "effects").open("a") as log:
            print("webhook", file=log)

    async def counted_write(path, data):
        await write_file(path, data)
        with (folder / "effects").open("a") as log:
            print("file", file=log)

    publish.post, publish.write_file = post, counted_write


def die_at(point):
    atomic, points = SQLite._atomic, count()

    @contextmanager
    def fatal(self, scope):
        changes = self.connection.total_changes
        with atomic(self, scope):
            yield
            wrote = self.connection.total_changes > changes
            if wrote and next(points) == point:
                os.kill(os.getpid(), signal.SIGKILL)
        if wrote and next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    SQLite._atomic = fatal


async def finish(folder):
    client = Client(folder / "home")
    id = await client.create("team", {"file": str(folder / "team.json")}, key="reference")
    verified = {
        task.id.removeprefix("each[").removesuffix("]") for task in client.get(id).tasks if task.status == "verified"
    }
    before = len(lines(folder / "calls"))
    while await client.drive(id) and (pending := client.get(id).pending):
        arrived = "arrived" if "webhook" in lines(folder / "effects") else "resend"
        await client.decide(id, *(("answered", arrived) if pending[0].kind == "reconcile" else ("approved",)))
    run = client.get(id)
    return {
        "status": run.status,
        "result": run.result,
        "file": (folder / "out.json").read_text(),
        "effects": lines(folder / "effects"),
        "approvals": sum(pause.state == "approved" for pause in client.ledger.pauses.all(id)),
        "redone": sorted(verified & set(lines(folder / "calls")[before:])),
    }


def drive(folder, point=None, label=None):
    """Whether the driver lived to the end."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL), f"the driver failed at {label or point}"
        return code == 0
    count_effects(folder)
    die_at(point)
    ending = asyncio.run(finish(folder))
    if point is None:
        print(json.dumps(ending | {"at": label}), flush=True)
    os._exit(0)


def prepare(name):
    (folder := Path(sys.argv[1], str(name))).mkdir()
    (folder / "team.json").write_text(json.dumps(TEAM))
    return folder


if __name__ == "__main__":
    gc.disable()  # no fork lives long enough to need it
    drive(prepare("reference"))
    for point in count():
        if drive(folder := prepare(point), point):
            break
        drive(folder, label=point)
