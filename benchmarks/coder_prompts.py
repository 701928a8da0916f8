"""The characters that a fixed debug job and a fixed change job send to a model, and how many a provider could cache.

The model is scripted, so this measures the prompts and not any model's skill. A request is counted as providers
cache it: tools, then instructions, then messages.
"""

import asyncio
import json
import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from signoff.api.client import Client
from tests.support.model_server import ModelServer, call
from tests.support.repos import make_repo

TARGET = 0.8
TEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
FILLER = "".join(f"\n\ndef discount_{n}(amount):\n    return round(amount * {100 - n} / 100, 2)\n" for n in range(40))
SHOP = "from limits import FREE\n\n\ndef shipping(amount):\n    return 0 if amount > FREE else 5\n" + FILLER
TESTS = "from shop import shipping\n\n\ndef test_small():\n    assert shipping(10) == 5\n"
BOUNDARY = "\n\ndef test_boundary():\n    assert shipping(50) == 0\n"


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def read(*paths):
    first, *others = (call("read_file", path=path) for path in paths)
    return sum(others, first)


DEBUG = [  # a report with no test, a fault in two files, one wrong idea, and one objection
    read("shop.py", "test_shop.py"),
    call("write_file", path="test_shop.py", content=TESTS + BOUNDARY) + call("run_tests"),
    {"summary": "Test the boundary."},
    read("limits.py") + call("shell", command="git log --oneline"),
    edit("shop.py", "> FREE", ">= FREE") + call("experiment", claim="The limit is excluded."),
    edit("shop.py", "> FREE", ">= FREE") + edit("limits.py", "60", "49") + call("experiment", claim="And too high."),
    {"summary": "Found it."},
    {"summary": "Lower the limit, and include it.", "cause": "The limit is too high, and excluded."},
    read("limits.py"),
    {"objections": [{"task": "fix", "problem": "The limit is 50, not 49."}]},
    edit("limits.py", "49", "50") + call("run_tests"),
    {"summary": "Ship free from 50.", "cause": "The limit is too high, and excluded."},
    read("limits.py"),
    {"objections": []},
]
PLAN = [
    {"id": "limit", "goal": "Rename FREE to FREE_FROM", "paths": ["limits.py", "shop.py"]},
    {"id": "tests", "goal": "Test a large order", "paths": ["test_shop.py"], "needs": ["limit"]},
]
CHANGE = [  # a plan of two tasks, and a review
    call("search", pattern="FREE") + read("shop.py"),
    {"tasks": PLAN},
    read("limits.py", "shop.py"),
    call("edit_files", edits=[{"path": "*.py", "old": "FREE", "new": "FREE_FROM"}]),
    call("shell", command="git diff") + call("run_tests"),
    {"summary": "Rename the limit."},
    read("test_shop.py"),
    call("write_file", path="test_shop.py", content=TESTS + "\n\ndef test_large():\n    assert shipping(70) == 0\n"),
    call("run_tests"),
    {"summary": "Test a large order."},
    read("shop.py"),
    {"objections": []},
]


def requests_of(team, script, **fields):
    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as server:
        os.environ["SIGNOFF_HOME"] = f"{folder}/home"
        repo = make_repo(Path(folder, "repo"), {"shop.py": SHOP, "limits.py": "FREE = 60\n", "test_shop.py": TESTS})
        client, options = Client(), {"model": server.model, "base_url": server.url, "yes": True}
        id = asyncio.run(client.create(team, {"repo": str(repo), "test": TEST, **fields}, options))
        asyncio.run(client.drive(id))
        assert client.get(id).result["tested"] and len(server.requests) == len(script), client.get(id)
    return server.requests


def measure(team, script, **fields):
    agents = {}
    for request in requests_of(team, script, **fields):
        sent = json.dumps([request.body["tools"], request.messages], ensure_ascii=False)
        agents.setdefault((request.system, request.prompt), []).append(sent)
        assert not any(result.startswith('"') for result in request.results), "a result was encoded twice"
    pairs = [pair for texts in agents.values() for pair in pairwise(texts)]
    repeated = sum(len(os.path.commonprefix(pair)) for pair in pairs)  # noqa: RUF071
    total, later = sum(len(text) for texts in agents.values() for text in texts), sum(len(text) for _, text in pairs)
    print(
        f"{team}: {len(script)} requests by {len(agents)} agents, {total:,} characters. A repeat of the previous "
        f"request's beginning: {repeated / later:.0%} after an agent's first request, {repeated / total:.0%} of all."
    )
    return repeated / later


if __name__ == "__main__":
    shares = [
        measure("debug", DEBUG, symptom="An order of 50 is charged for shipping", no_experiments=True),
        measure("change", CHANGE, goal="Name the limit better, and test a large order"),
    ]
    sys.exit(min(shares) < TARGET)
