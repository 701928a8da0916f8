"""A small package with a bug, workers that mend and change it, and a router that follows a script."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

from signoff.runtime.team import Router
from signoff.state.request import Flag, TeamRequest
from signoff.state.stages import ROUTED, SIGN_OFF, Route
from tests.support.repos import make_repo

FILES = {
    "calc.py": "def total(a, b):\n    return a - b\n",
    "shop.py": "import calc\n\nPRICE = calc.total(2, 3)\n",
    "check.py": "import shop\n\nassert shop.PRICE == 5, shop.PRICE\n",
}
EDITOR = """
import json, os, sys, time
from pathlib import Path
desk, name, *pairs = sys.argv[1:]
with open(Path(desk, "edits.log"), "a") as log:
    print(json.dumps({"name": name, "calc": Path("calc.py").read_text(), "task": sys.stdin.read()}), file=log)
while Path(desk, f"hold-{name}").exists():
    time.sleep(0.02)
for file in map(Path, ("calc.py", "shop.py")):
    for old, new in zip(pairs[::2], pairs[1::2]):
        file.write_text(file.read_text().replace(old, new))
"""
TEST = f"{sys.executable} -S check.py"


class Shop:
    """The repository, in `folder`/repo, and the inputs of stages that work on it."""

    def __init__(self, folder):
        self.folder, self.repo = folder, make_repo(folder / "repo", FILES)
        (folder / "editor.py").write_text(EDITOR)

    def worker(self, name, *pairs):
        return " ".join([sys.executable, "-S", "editor.py", str(self.folder), name, *(f"'{word}'" for word in pairs)])

    def fix(self, **more):
        return {"repo": "repo", "test": TEST, "worker": self.worker("fix", "a - b", "a + b")} | more

    def edit(self, name="rename", *pairs, **more):
        return {"goal": name, "repo": "repo", "worker": self.worker(name, *pairs or ("total", "add"))} | more

    def edits(self, key="name"):
        log = self.folder / "edits.log"
        lines = log.read_text().splitlines(keepends=True) if log.exists() else []
        return [json.loads(line)[key] for line in lines if line.endswith("\n")]


class Request(TeamRequest):
    script: Annotated[str, Flag("FILE", "Routes, as JSON.", positional=True, names="path")]


class Scripted(Router):
    """Proposes the routes of a file in turn, and logs what it was shown each time."""

    async def resolve(self, request, options):
        return request

    def title(self, request):
        return "Follow the script"

    async def route(self, ctx, history):
        script = Path(ctx.request(ctx.context.teams.request(ROUTED)).script)
        with script.with_suffix(".log").open("a") as log:
            seen = [each.decision.refused or each.answer or each.stage.status for each in history]
            print(json.dumps(seen), file=log)
        routes = [*json.loads(script.read_text()), {"to": SIGN_OFF, "text": "All done."}]
        return Route(why="The script says so.", folder=str(script.parent), **routes[min(len(history), len(routes) - 1)])

    async def work(self, job):
        raise NotImplementedError


def install(set_item=dict.__setitem__):
    set_item(sys.modules, f"signoff.teams.{ROUTED}.request", SimpleNamespace(Request=Request))
    set_item(sys.modules, f"signoff.teams.{ROUTED}.team", SimpleNamespace(TEAM=Scripted()))
