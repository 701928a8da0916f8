"""SIGNOFF_NOTIFY."""

import asyncio
import json
import shlex
import sys

import pytest

from signoff.api.client import Client
from tests.support.cli import Receiver
from tests.support.serving import team_file

GATED = {"a": {"agent": "echoes", "approve": True}}


def run(file, **options):
    async def main():
        await client.drive(id := await client.create("team", {"file": file}, options))
        return id

    client = Client()
    return client, asyncio.run(main())


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_each_item_is_announced_once_however_often_the_run_is_driven(tmp_path, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("SIGNOFF_NOTIFY", receiver.url)
        client, id = run(team_file(tmp_path, GATED | {"b": {"agent": "asks"}, "c": {"agent": "asks", "needs": ["a"]}}))
        first = client.get(id).pending
        asyncio.run(client.decide(id, "approved"))
        asyncio.run(client.drive(id))
    told = [item["digest"] for notice in receiver.received for item in notice["body"]["pending"]]
    assert len(told) == 3
    assert set(told) == {item.digest for item in first + client.get(id).pending}
    assert id in receiver.received[0]["body"]["text"]


def test_a_command_hears_of_an_item_while_a_sibling_still_runs(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "SIGNOFF_NOTIFY", python(f"import sys; open({str(tmp_path / 'go')!r}, 'a').write(sys.stdin.read())")
    )
    client, id = run(team_file(tmp_path, GATED | {"slow": {"agent": "waits"}}))  # which ends only once it is told
    assert json.loads((tmp_path / "go").read_text())["run"] == id
    assert [task.status for task in client.get(id).tasks] == ["waiting", "verified"]


def test_an_approval_by_policy_is_not_announced(tmp_path, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("SIGNOFF_NOTIFY", receiver.url)
        client, id = run(team_file(tmp_path, GATED), yes=True)
    assert (client.get(id).status, receiver.received) == ("done", [])


@pytest.mark.parametrize(
    "target", ["no-such-program", "'", python("exit(3)"), python("import time; time.sleep(99)"), 500]
)
def test_a_failing_notifier_is_logged_and_harms_nothing(tmp_path, monkeypatch, target):
    monkeypatch.setattr("signoff.runtime.notify.TIMEOUT", 1)
    with Receiver(500) as receiver:
        monkeypatch.setenv("SIGNOFF_NOTIFY", receiver.url if target == 500 else target)
        client, id = run(team_file(tmp_path, GATED))
    [event] = client.ledger.events.of_kind(id, "notified")
    assert event.data["error"] and receiver.url not in event.data["error"]
    assert client.get(id).status == "waiting"
