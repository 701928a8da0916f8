"""`signoff serve` as a process of its own, and its inbox in this one."""

import json
import signal
import sys

import httpx
from starlette.testclient import TestClient

from signoff.api.people import People
from signoff.api.uploads import Uploads
from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.serve.guard import Guard
from signoff.serve.inbox.access import Access
from signoff.serve.inbox.app import inbox
from signoff.serve.inbox.web import Site
from tests.support.forks import Fork


def inbox_of(client, **grants):
    """An HTTP client of the inbox in this process, as its owner."""
    access, url = Access(client.user, "t" * 20, People(client.home)), "http://127.0.0.1"
    site = Site(Background(client), Grants(**grants), access, Uploads(client.home), url)
    app = Guard(inbox(site), access.identify, uploads="/uploads/")
    return TestClient(app, url, headers={"Authorization": f"Bearer {access.owner.token}"})


class Server:
    def __init__(self, *flags, port=0, start=Fork):
        self.process = start("serve", "--port", port, *flags)
        line = self.process.stdout.readline()
        assert line.startswith("Inbox: http://127.0.0.1:"), self.process.communicate()
        self.link = line.split()[1]
        self.url, _, self.token = self.link.partition("/?token=")
        self.port = httpx.URL(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        errors = self.process.communicate(timeout=60)[1]
        assert "Traceback" not in errors, errors

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | options.pop("headers", {})
        return httpx.request(method, self.url + path, headers=headers, timeout=60, **options)


AGENTS = {
    "echoes": "print(json.dumps({'status': 'completed', 'output': [task['inputs'], task['needs']]}))",
    "asks": "told = task.get('answers')\n"
    "print(told[0]['answer'] if told else json.dumps({'status': 'blocked', 'questions': ['Which colour?']}))",
    "waits": "while not os.path.exists('go'): time.sleep(0.02)\nprint('went')",
}


def team_file(folder, tasks, agents=None, name="crew", **more):
    """A team whose tasks may name any of `AGENTS`. `waits` ends when the file `go` appears in the folder."""
    head = "import json, os, sys, time\ntask = json.load(sys.stdin)\n"
    commands = {agent: {"command": [sys.executable, "-c", head + code]} for agent, code in AGENTS.items()}
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps({"name": name, "agents": commands | (agents or {}), "tasks": tasks, **more}))
    return str(path)
