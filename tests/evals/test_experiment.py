import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

import signoff

SECRET = "ghp_" + "a1B2" * 9
NOW = "2030-01-01T00:00:00Z"


class Handler(BaseHTTPRequestHandler):
    """As much of LangSmith as its client needs to make an experiment."""

    def do_GET(self):
        posted = self.server.posted
        found = [dataset | {"example_count": len(posted["bulk"])} for dataset in posted["datasets"]]
        self.reply(200, found if self.path.startswith("/datasets") else {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if isinstance(body, dict):
            body = {"id": str(uuid4()), "created_at": NOW, "tenant_id": str(uuid4())} | body
        self.server.posted[self.path.partition("?")[0].rpartition("/")[2]].append(body)
        self.reply(self.server.status, body)

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posted, server.status = defaultdict(list), 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("LANGSMITH_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("LANGSMITH_API_KEY", "key")
        yield server
        server.shutdown()


def suite():
    team = signoff.Team(
        inputs={"token": {}},
        agents={"w": signoff.Agent(function=lambda task: "right")},
        tasks={"t": signoff.Step(agent="w")},
    )
    cases = {word: {"inputs": {"token": SECRET}, "equals": word} for word in ("right", "wrong")}
    return {"team": team, "solo": "w", "cases": cases, "repeats": 1, "control": False}


def test_each_side_is_an_experiment_on_one_dataset(server):
    result, posted = signoff.evaluate(suite(), langsmith=True), server.posted
    [dataset], [examples] = posted["datasets"], posted["bulk"]
    assert [(s["name"], s["reference_dataset_id"]) for s in posted["sessions"]] == [
        (name, dataset["id"]) for name in result.experiments
    ]
    cases = {example["id"]: example["metadata"]["case"] for example in examples}
    scores = {item["run_id"]: item["score"] for item in posted["feedback"] if item["key"] == "success"}
    assert {(run["session_name"], cases[run["reference_example_id"]], scores[run["id"]]) for run in posted["runs"]} == {
        (name, case, case == "right") for name in result.experiments for case in ("right", "wrong")
    }
    assert SECRET not in json.dumps(posted)
    signoff.evaluate(suite(), langsmith=True)
    assert [len(posted[kind]) for kind in ("datasets", "bulk", "sessions")] == [1, 1, 4]


def test_a_refusal_and_a_missing_key_are_explained(server, monkeypatch):
    server.status = 401
    with pytest.raises(signoff.SignoffError, match="LangSmith did not take"):
        signoff.evaluate(suite(), langsmith=True)
    monkeypatch.delenv("LANGSMITH_API_KEY")
    with pytest.raises(signoff.BadInput, match="LANGSMITH_API_KEY"):
        signoff.evaluate(suite(), langsmith=True)
