"""Named coding agents, against an agent that is built on the protocol's SDK."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from signoff.api.client import Client
from signoff.state.errors import BadInput
from tests.support.repos import git, make_repo, write

AGENT = Path(__file__).parents[1] / "support/acp_agent.py"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"limit": "5\n", "test.sh": "grep -q 50 limit", ".gemini/settings.json": "{}"})


@pytest.fixture
def agent(tmp_path, monkeypatch):
    """Takes the steps of each turn, and returns a function that gives what the agent saw under a key."""
    write(tmp_path, {"bin/gemini": f'#!/bin/sh\nexec {sys.executable} {AGENT} "$@"\n'})
    (tmp_path / "bin/gemini").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AGENT_SCRIPT", str(tmp_path / "script.json"))

    def scripted(*turns):
        write(tmp_path, {"script.json": json.dumps(turns)})
        log = tmp_path / "script.log"
        return lambda key: [each[key] for each in map(json.loads, log.read_text().splitlines()) if key in each]

    return scripted


def start(team, options=None, **fields):
    client = Client()
    id = asyncio.run(client.create(team, fields, options))
    asyncio.run(client.drive(id))
    return client.get(id)


def decide(run, verdict, text=""):
    client = Client()
    asyncio.run(client.decide(run.run, verdict, text))
    asyncio.run(client.drive(run.run))
    return client.get(run.run)


def test_it_edits_freely_runs_commands_confined_and_asks_a_person_for_the_rest(repo, agent, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-commands")
    seen = agent(
        [["write", "limit", "50\n"], ["spend", 0.25, 100], ["execute", "make deploy"]],
        [["execute", "make deploy"], ["spend", 0.75, 300], ["execute", "make deploy"]],
        [["shell", f'cat limit; echo "<$SHOP_TOKEN>"; touch {tmp_path}/out'], ["say", "Raise the limit."]],
    )
    run = start("debug", {"yes": True}, repo=str(repo), test="sh test.sh", worker="gemini", branch="fix")
    [asked] = run.pending
    assert asked.kind == "approval" and "make deploy" in asked.content and "outside the sandbox" in asked.notes[0]
    run = decide(run, "approved")
    assert run.pending[0].id != asked.id, "an approval is good for one call"
    run = decide(run, "rejected", "Not twice.")

    assert (run.status, run.result["summary"], git(repo, "show", "fix:limit")) == ("done", "Raise the limit.", "50")
    assert seen("got") == ["allow_once", "cancelled", "allow_once", "cancelled"]
    assert seen("loaded") == seen("new") * 2 and "Not twice." in seen("prompt")[2]
    assert seen("shell")[0].startswith("50\n<>") and not (tmp_path / "out").exists()
    assert "--admin-policy" in seen("words")[0] and ".gemini" not in seen("files")[0]
    assert git(repo, "diff", "--name-only", "main", "fix") == "limit"
    assert (run.budget["cost"].used, run.budget["tokens"].used) == (0.75, 300)
    assert any("Write limit" in each.data.get("text", "") for each in Client().ledger.events.since(run.run))


def test_a_write_outside_its_paths_is_refused_or_caught_and_a_crash_is_explained(repo, agent):
    seen = agent([["write", "other", "x"]], [["write_unasked", "other", "x"]], [["crash"]])
    run = start(
        "change", repo=str(repo), goal="Raise it", each="limit", worker=f"acp:{sys.executable} {AGENT}", retries=1
    )
    assert seen("got") == ["reject_once"] and [each["kind"] for each in run.result["conflicts"]] == ["scope"]
    assert "Only that call was refused" in seen("prompt")[1]
    assert "Out of memory" in run.tasks[0].error


def test_it_is_stopped_when_its_cost_passes_the_limit(repo, agent):
    seen = agent([["spend", 2, 1], ["shell", "true"], ["write", "limit", "50"]])
    run = start("change", {"max_cost": 1}, repo=str(repo), goal="Raise it", each="limit", worker="gemini")
    assert "--max-cost" in run.tasks[0].error and seen("shell") == []


def test_an_agent_that_is_missing_or_logged_out_says_what_to_do(repo, agent, monkeypatch):
    monkeypatch.setenv("AGENT_LOGGED_OUT", "1")
    run = start("change", repo=str(repo), goal="Raise it", each="limit", worker="gemini")
    assert "Run `gemini` once and log in" in run.tasks[0].error and run.tasks[0].attempts == 1
    monkeypatch.setattr("signoff.agents.acp.launch.shutil.which", lambda *_, **__: None)
    with pytest.raises(BadInput, match="npm install -g @agentclientprotocol/codex-acp"):
        start("change", repo=str(repo), goal="Raise it", worker="codex")
