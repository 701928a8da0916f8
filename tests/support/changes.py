"""A repository, a scriptable worker and a test command for runs of the change team."""

import asyncio
import json
import shlex
import sys

from signoff.api.client import Client
from tests.support.repos import git, make_repo, write

PYTHON = [sys.executable, "-S"]
WORKER = """import json, sys, time
from pathlib import Path
task, side = json.load(sys.stdin), Path(__file__).parent
with open(side / "worked", "a") as log:
    print(task["task_id"], file=log)
def put(name, text="x"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
exec(task["inputs"].get("do", "put(task['paths'][0])"))
"""
CHECK = """import sys, time
from pathlib import Path
side = Path(__file__).parent
with open(side / "tested", "a") as log:
    print(*sorted(path.name for path in Path().glob("[!.]*")), file=log)
has = lambda *names: all(Path(name).exists() for name in names)
"""


class Project:
    def __init__(self, folder, files=None):
        self.side, self.repo = folder, make_repo(folder / "repo", files or {"README": "start\n"})
        self.client = Client()
        (folder / "tested").touch()

    def fields(self, tasks, check="pass", **more):
        """A task is its paths, or its whole entry. Its `do` is Python; by default it writes its first path."""
        plan = {"agents": {"w": {"command": [*PYTHON, "worker.py"]}}, "tasks": {}}
        for id, task in tasks.items():
            task = dict(task) if isinstance(task, dict) else {"paths": [task]}
            plan["tasks"][id] = {"agent": "w", "inputs": {"do": task.pop("do")} if "do" in task else {}, **task}
        write(self.side, {"worker.py": WORKER, "check.py": CHECK + check, "plan.json": json.dumps(plan)})
        test = shlex.join([*PYTHON, str(self.side / "check.py")])
        base = {"goal": "Change it", "repo": str(self.repo), "plan": str(self.side / "plan.json"), "branch": "work"}
        return base | {"test": test} | more

    def start(self, fields, **options):
        return self.then(self.client.create("change", fields, {"allow_write": [self.side / "tested"]} | options))

    def decide(self, verdict, text=""):
        return self.then(self.client.decide("last", verdict, text))

    def then(self, change):
        async def drive():
            await self.client.drive(id := await change)
            return self.client.get(id)

        return asyncio.run(drive())

    def lines(self, log):
        return (self.side / log).read_text().splitlines() if (self.side / log).exists() else []

    def files(self, branch="work"):
        return git(self.repo, "ls-tree", "-r", "--name-only", branch).splitlines()


def statuses(run):
    return {change["task"]: change["status"] for change in run.result["changes"]}


def conflicts(run):
    return [(conflict["kind"], conflict["tasks"], conflict["resolved"]) for conflict in run.result["conflicts"]]
