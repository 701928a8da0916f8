"""`signoff serve` as a process of its own."""

import json
import signal
import sys

import httpx

from tests.support.forks import Fork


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
