"""A member of a team that is another process, on the A2A SDK's own server."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from signoff.agents.remote_links import links, save
from signoff.api.client import Client
from signoff.state.errors import BadInput
from tests.support.cli import until
from tests.support.forks import Fork
from tests.support.serving import Server, team_file


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    folder = tmp_path_factory.mktemp("painter")
    command = [sys.executable, "-m", "tests.support.a2a_agent", folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        process.url, process.folder = process.stdout.readline().strip(), folder
        yield process
        process.kill()


class Painter:
    def __init__(self, process, folder):
        self.url, self.folder, self.log, self.client = process.url, folder, process.folder / "heard.jsonl", Client()
        self.there = process.folder
        self.log.write_text("")

    def team(self, goal, agent=None, **task):
        task = {"goal": goal} | ({} if "capability" in task else {"agent": "painter"}) | task
        return team_file(self.folder, {"job": task}, {"painter": {"a2a": self.url} | (agent or {})})

    def run(self, goal, agent=None, **task):
        return self.drive(asyncio.run(self.client.create("team", {"file": self.team(goal, agent, **task)})))

    def drive(self, id):
        asyncio.run(self.client.drive(id))
        return self.client.get(id)

    def answer(self, run, text):
        return self.drive(asyncio.run(self.client.decide(run.run, "answered", text)))

    def heard(self, what="text"):
        return [entry[what] for entry in map(json.loads, self.log.read_text().splitlines()) if what in entry]

    def under_way(self, goal):
        """A `signoff run` whose task the agent has taken."""
        driver = Fork("run", self.team(goal))
        id = until(self.client.summaries)[0].run
        until(lambda: any(link.remote for link in links(self.client.ledger, id).values()))
        return driver, id


@pytest.fixture
def painter(process, tmp_path):
    return Painter(process, tmp_path)


def test_its_card_gives_it_capabilities_and_data_keeps_its_types(painter):
    run = painter.run("paint", capability="decorating", inputs={"coats": 2, "litres": 1.5})
    assert json.dumps(run.result["outputs"]["job"]) == '{"coats": 2, "litres": 1.5}'
    with pytest.raises(BadInput, match="Did you mean 'decorating'"):
        painter.run("paint", capability="decorate")


@pytest.mark.parametrize(("goal", "output"), [("paint", "done"), ("chat", "hello"), ("say", "It is dry.")])
def test_a_streamed_artifact_a_bare_message_and_last_words_are_results(painter, goal, output):
    assert painter.run(goal).result["outputs"] == {"job": output}


def test_its_result_is_verified_and_sent_back_with_the_complaint(painter):
    run = painter.run("paint", output={"type": "object"}, retries=1)
    assert (run.tasks[0].status, run.result.get("outputs", {})) == ("failed", {})
    assert "does not fit its schema" in painter.heard()[1]


def test_its_failure_is_named(painter):
    assert "Out of paint." in painter.run("fail").tasks[0].error


def test_its_question_goes_to_a_person(painter):
    run = painter.run("ask")
    assert [(item.kind, item.summary) for item in run.pending] == [("question", "Which colour?")]
    assert painter.answer(run, "teal").result["outputs"] == {"job": "painted teal"}
    assert painter.heard() == ["ask", "teal"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_after_a_crash_we_attach_again(painter, stop):
    driver, id = painter.under_way(f"wait {stop.name}")
    driver.send_signal(stop)
    driver.communicate()
    (painter.there / stop.name).touch()
    assert painter.drive(id).result["outputs"] == {"job": "done"}
    assert (painter.heard(), painter.heard("cancelled")) == ([f"wait {stop.name}"], [])


def test_a_crash_before_the_task_id_was_stored_finds_the_task(painter):
    run = painter.run("ask")
    [link] = links(painter.client.ledger, run.run).values()
    save(painter.client.ledger, run.run, link.model_copy(update={"state": "sending", "remote": ""}))
    assert painter.answer(run, "teal").status == "done"
    assert painter.heard() == ["ask", "teal"]


def test_a_lost_reply_is_looked_up_or_else_a_person_decides(painter):
    assert painter.run("paint mute").result["outputs"] == {"job": "done"}
    assert painter.heard() == ["paint mute"]
    (painter.there / "muted").unlink()
    run = painter.run("chat mute")  # a bare message leaves no task to find
    assert ([item.kind for item in run.pending], painter.heard().count("chat mute")) == (["reconcile"], 1)
    assert painter.answer(run, "resend").result["outputs"] == {"job": "hello"}


def test_an_agent_on_version_0_3_works_but_has_no_list_to_look_in(painter):
    (painter.there / "muted").unlink(missing_ok=True)
    run = painter.run("paint mute", {"a2a": f"{painter.url}/older.json"})
    assert [item.kind for item in run.pending] == ["reconcile"]
    assert painter.answer(run, "resend").result["outputs"] == {"job": "done"}


def test_a_task_that_the_agent_forgot_is_sent_again_only_on_request(painter):
    (painter.there / "forget").touch()
    run = painter.run("ask")
    while run.pending[0].kind == "question":
        run = painter.answer(run, "teal")
    assert (run.pending[0].kind, painter.heard()) == ("reconcile", ["ask"])
    assert "no longer knows the task" in run.pending[0].notes[0]
    assert painter.answer(painter.answer(run, "resend"), "red").result["outputs"] == {"job": "painted red"}


def test_a_reply_has_a_size_limit(painter, monkeypatch):
    monkeypatch.setattr("signoff.tools.a2a.client.REPLY_LIMIT", 3000)
    run = painter.run("paint " + "walls " * 1000, retries=2)
    assert "larger than the limit of 0.003 MB" in run.tasks[0].error and len(painter.heard()) == 1


def test_a_worker_that_was_fenced_out_leaves_the_task_to_its_successor(painter):
    async def replaced():
        id, ledger = await painter.client.create("team", {"file": painter.team("wait again")}), painter.client.ledger
        driver = asyncio.create_task(painter.client.drive(id))
        while not any(link.remote for link in links(ledger, id).values()):
            await asyncio.sleep(0.02)
        ledger.attempts.revoke(id, "job", "Its worker fell silent.")
        driver.cancel()
        await asyncio.wait([driver])
        return id

    id = asyncio.run(replaced())
    (painter.there / "again").touch()
    assert painter.drive(id).result["outputs"] == {"job": "done"}
    assert (painter.heard(), painter.heard("cancelled")) == (["wait again"], [])


def test_cancel_reaches_it_when_no_driver_is_left(painter):
    driver, id = painter.under_way("wait forever")
    driver.kill()
    driver.communicate()
    asyncio.run(painter.client.cancel(id))
    assert painter.heard("cancelled") == ["wait forever"]


def test_a_timeout_and_a_rejected_question_cancel_it(painter):
    assert "timeout" in painter.run("wait forever", timeout=3).tasks[0].error
    painter.drive(asyncio.run(painter.client.decide(painter.run("ask").run, "rejected")))
    assert painter.heard("cancelled") == ["wait forever", "ask"]


def test_a_bad_member_is_refused_before_the_run(painter):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for agent, complaint in [
            ({"a2a": f"http://127.0.0.1:{silent.getsockname()[1]}"}, "Cannot reach"),
            ({"a2a": f"{painter.url}/elsewhere"}, "404"),
            ({"a2a": "painter"}, "a2a"),
            ({"a2a_skill": "pain"}, "Did you mean 'paint'"),
            ({"token_env": "PAINTER_TOKEN"}, "Set PAINTER_TOKEN"),
        ]:
            with pytest.raises(BadInput, match=complaint):
                painter.run("paint", agent)
    assert painter.client.summaries() == []


def test_another_signoff_is_a_member_and_its_token_is_never_stored(painter, tmp_path, home, monkeypatch):
    (far := tmp_path / "far").mkdir()
    tasks = {"a": {"agent": "asks"}, "b": {"value": "{{ inputs.wall }}"}}
    team = team_file(far, tasks, inputs={"wall": {}}, publish={"file": "out.json"})
    monkeypatch.setenv("SIGNOFF_A2A_TOKEN", "a-token-for-this-test")
    monkeypatch.setenv("SIGNOFF_HOME", str(far / "home"))
    with Server("--team", team) as server:
        run = painter.run("north", {"a2a": server.url, "token_env": "SIGNOFF_A2A_TOKEN", "a2a_skill": "crew"})
        run = painter.answer(painter.answer(run, "teal"), "approve")
        assert "--allow approve" in run.pending[0].notes[1]
        asyncio.run((theirs := Client()).decide("last", "approved"))
        asyncio.run(theirs.drive("last"))
        assert painter.answer(run, "go on").result["outputs"] == {"job": {"outputs": {"a": "teal", "b": "north"}}}
    assert not any(b"a-token-for-this-test" in file.read_bytes() for file in home.glob("*.db*"))


def test_a_card_cannot_send_the_token_to_another_host(painter, monkeypatch):
    monkeypatch.setenv("PAINTER_TOKEN", "secret")
    with Server("--public-url", "https://box.example") as server:
        team = painter.team("paint", {"a2a": server.url, "token_env": "PAINTER_TOKEN"})
        with pytest.raises(BadInput, match="would send the token to https://box"):
            asyncio.run(painter.client.create("team", {"file": team}))
