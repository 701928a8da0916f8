import json
import os
import subprocess
import sys

import pytest
from langchain_core.tracers.langchain import wait_for_all_tracers
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langsmith import run_trees
from langsmith.utils import get_env_var

import signoff
from signoff import Agent, Step, Team
from signoff.api.python.embed import Output
from tests.support.cli import until
from tests.support.langsmith_server import LangSmithServer
from tests.support.model_server import ModelServer, call, error

KEY = "lsv2-test-0f3a9c71b2"


@pytest.fixture
def smith(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with LangSmithServer() as server:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
        yield server
    get_env_var.cache_clear()


@pytest.fixture
def traced(smith, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
    get_env_var.cache_clear()
    return smith


def look_up(word: str) -> str:
    """Look a word up."""
    return f"{word} {os.environ.get('BILLING_TOKEN')}"


def flaky(task):
    if task.attempt == 1:
        raise RuntimeError(f"refused {os.environ.get('BILLING_TOKEN')}")
    return {"password": "hunter2-x91"}


def team():
    return Team(
        name="desk",
        inputs={"word": {"default": "one"}},
        agents={"f": Agent(function=flaky, retries=1), "m": Agent(instructions="Write.", tools=[look_up])},
        tasks={"fetch": Step(agent="f"), "write": Step(agent="m", needs=["fetch"], goal="{{ inputs.word }}")},
        publish={"file": "out.md"},
    )


def script(request):
    return "written" if request.results else call("look_up", word="x")


def metadata(span, *names):
    return [span["extra"]["metadata"].get(name) for name in names]


def test_a_run_is_one_nested_trace_across_revisions_and_processes(traced):
    with ModelServer(script) as model:
        run = signoff.run(team(), model=model.model, base_url=model.url).revise(inputs={"word": "two"})
    subprocess.run([sys.executable, "-m", "signoff", "approve", run.id], check=True, capture_output=True)

    (root,) = traced.named("signoff desk")
    assert {span["trace_id"] for span in traced.spans.values()} == {root["id"]}
    assert traced.projects == {root["session_name"]}
    assert {traced.path(span)[0] for span in traced.spans.values()} == {"signoff desk"}
    assert {metadata(span, "run")[0] for span in traced.spans.values()} == {run.id}
    assert len(traced.posts) == len(set(traced.posts))
    assert all(span.get("end_time") for span in traced.spans.values())
    assert root["outputs"] == {"status": "done", "content": "written"}
    assert len(traced.named("apply")) == 1

    facts = ("run", "task", "attempt", "revision")
    first, second = traced.named("fetch")
    assert [metadata(first, *facts), metadata(second, *facts)] == [[run.id, "fetch", 1, 1], [run.id, "fetch", 2, 1]]
    assert "refused" in first["error"] and not second.get("error")
    calls = [span for span in traced.spans.values() if span["run_type"] == "llm"]
    assert sorted(metadata(span, "task", "revision") for span in calls) == [["write", 1]] * 2 + [["write", 2]] * 2
    assert all(traced.path(span)[4:6] == ["dispatch", "write"] for span in [*calls, *traced.named("look_up")])
    assert [span["inputs"] for span in traced.named("look_up")] == [{"word": "x"}] * 2


def test_keys_never_reach_a_trace(traced, monkeypatch):
    secrets = {"BILLING_TOKEN": "b7c1e0aa-billing-4417", "OPENAI_API_KEY": "model-key-93ab41cc"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    replies = [error(400, f"bad key {secrets['OPENAI_API_KEY']}"), call("look_up", word="x"), "written"]
    with ModelServer(replies) as model:
        signoff.run(team(), {"word": KEY}, model=model.model, base_url=model.url).revise(yes=True)
    sent = b"".join(traced.bodies).decode()
    assert "bad key" in sent and "refused [REDACTED]" in sent
    assert not [secret for secret in [*secrets.values(), KEY, "hunter2-x91"] if secret in sent]


@pytest.mark.parametrize("setting", [("LANGSMITH_TRACING", "true"), ("LANGSMITH_API_KEY", KEY)])
def test_nothing_is_sent_without_both_the_switch_and_a_key(smith, setting, monkeypatch):
    monkeypatch.setenv(*setting)
    monkeypatch.setattr(run_trees, "_CLIENT", None)
    with ModelServer(script) as model:
        assert signoff.run(team(), model=model.model, base_url=model.url).approve().status == "done"
    wait_for_all_tracers()
    assert smith.requests == []


def test_a_chat_with_no_key_sends_nothing_and_says_so(smith, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    with ModelServer(["hello"]) as model:
        chat = [sys.executable, "-m", "signoff", "chat", *model.flags]
        done = subprocess.run(chat, input="hi\n", text=True, capture_output=True)
    assert "hello" in done.stdout and "nothing is sent" in done.stderr
    assert smith.requests == []


def test_a_workers_attempt_joins_the_drivers_trace(traced, postgres, tmp_path):
    agents = {"a": {"command": [sys.executable, "-c", "print(1)"]}}
    (tmp_path / "far.json").write_text(json.dumps({"agents": agents, "tasks": {"there": {"agent": "a"}}}))
    with subprocess.Popen([sys.executable, "-m", "signoff", "worker"], stderr=subprocess.DEVNULL) as worker:
        try:
            assert signoff.run("far.json").status == "done"
        finally:
            worker.terminate()
    (span,) = traced.named("there")
    assert traced.path(span) == ["signoff far", "there"]
    assert metadata(span, "task", "attempt", "revision") == ["there", 1, 1]


def test_an_embedded_run_nests_in_the_hosts_trace_and_is_still_redacted(traced, monkeypatch):
    monkeypatch.setenv("BILLING_TOKEN", "b7c1e0aa-billing-4417")
    monkeypatch.setattr(run_trees, "_CLIENT", None)
    with ModelServer(script) as model:
        host = StateGraph(Output).add_node("desk", signoff.graph(team(), model=model.model, base_url=model.url))
        graph = host.add_edge(START, "desk").compile(InMemorySaver(), name="host")
        graph.invoke({}, {"configurable": {"thread_id": "1"}})
    wait_for_all_tracers()
    assert traced.path(traced.named("write")[0])[0] == "host"
    assert b"billing-4417" not in b"".join(traced.bodies)


def test_a_service_that_is_down_does_not_fail_the_run(traced, monkeypatch):
    monkeypatch.setattr("signoff.agents.tracing.FLUSH_SECONDS", 0.1)
    traced.status = 403
    assert signoff.run(Team(tasks={"t": Step(value="x")})).status == "done"
    assert until(lambda: traced.posts)


def test_the_hub_gets_no_telemetry(smith, tmp_path):
    settings = {"HF_ENDPOINT": smith.url, "HF_HOME": str(tmp_path / "hub"), "SIGNOFF_ENCODER": ""}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "ORT_"))}
    code = "from signoff.tools.retrieval.encoder import load_encoder; load_encoder()"
    subprocess.run([sys.executable, "-c", code], env=inherited | settings, check=True)
    assert smith.requests and all("/resolve/" in path for path in smith.requests)
