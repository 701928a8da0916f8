"""Whole runs whose agents use a real MCP server. The model is scripted."""

import asyncio
import json
import re
import sys

import pytest

from signoff.agents.mcp import tool_name
from signoff.api.client import Client
from signoff.state.errors import BadInput
from tests.support import mcp_server as desk
from tests.support.changes import Project
from tests.support.cli import until
from tests.support.forks import Fork
from tests.support.model_server import ModelServer, call, error
from tests.support.repos import make_repo
from tests.support.research import REFUND, act, save, terms


def model(*turns):
    """Makes these calls, one a turn, and then answers with their results."""
    return ModelServer(lambda request: turns[request.step] if request.step < len(turns) else "|".join(request.results))


def options(server, **more):
    return {"model": server.model, "base_url": server.url, **more}


def team(folder, servers, tasks=("a",), **agent):
    agents = {"clerk": {"instructions": "Work.", "mcp": ["desk"], "retries": 0} | agent}
    spec = {"mcpServers": servers, "agents": agents, "tasks": {id: {"agent": "clerk", "goal": id} for id in tasks}}
    (file := folder / "team.yaml").write_text(json.dumps(spec))
    return {"file": str(file)}


def config(folder, **settings):
    (file := folder / "mcp.json").write_text(json.dumps({"mcpServers": {"desk": desk.stdio(folder, **settings)}}))
    return str(file)


def stored(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_tool_waits_for_approval_whatever_its_server_claims(tmp_path):
    with model(call("desk__look", text="draft")) as llm:
        run = act("create", "team", team(tmp_path, {"desk": desk.stdio(tmp_path)}), options(llm))
        assert [item.summary for item in run.pending] == ["Let clerk call desk__look"]
        assert not desk.lines(tmp_path, "calls") and not desk.alive(tmp_path)
        act("decide", run.run, "edited", '{"text": "final"}')
        run = act("decide", run.run, "approved")
    assert run.result["outputs"]["a"].endswith("look got final") and desk.lines(tmp_path, "calls") == ["look final"]
    assert [effect.state for effect in run.effects] == ["confirmed"] and not desk.alive(tmp_path)


def test_agents_share_a_server_and_every_name_suits_a_provider(tmp_path):
    names = [tool_name("desk", name) for name in ("files.read", "files_read", desk.LONG)]
    with model(*map(call, names)) as llm:
        fields = team(tmp_path, {"desk": desk.stdio(tmp_path, "stdio", readOnly=True)}, tasks="abc")
        run = act("create", "team", fields, options(llm))
    assert run.result["outputs"] == dict.fromkeys("abc", f"files.read got |files_read got |{desk.LONG} got")
    offered = llm.requests[0].tools
    assert len(offered) == len(desk.NAMES) - 1 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in offered)
    assert len(desk.lines(tmp_path, "pids")) == 1 and not desk.alive(tmp_path) and run.budget["tools"].used == 9


def test_names_never_collide():
    pairs = [("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b"), ("a", "b"), ("1 查", "x"), ("1 找", "x")]
    names = [tool_name(*pair) for pair in pairs] + [tool_name("a", "b", taken={"a__b"})]
    assert len(set(names)) == len(names) and all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", n, re.ASCII) for n in names)


def test_the_agents_list_its_permissions_and_the_budget_hold_over_http(tmp_path, monkeypatch, home):
    monkeypatch.setenv("DESK_TOKEN", desk.TOKEN)
    with desk.http(tmp_path) as server, model(call("desk__send"), call("desk__look"), call("desk__look")) as llm:
        servers = {"desk": server | {"readOnly": ["look", "media"]}}
        fields = team(tmp_path, servers, mcp=["desk/look", "desk/send"], permissions=["read"])
        run = act("create", "team", fields, options(llm, max_tools=1))
        assert list(llm.requests[0].tools) == ["desk__look"] and "permission 'write'" in llm.requests[1].results[0]
        assert desk.lines(tmp_path, "calls") == ["look"] and "--max-tools" in run.tasks[0].error
        run = act("create", "team", team(tmp_path, servers, mcp=["desk/lok"]), options(llm))
        assert "no tool 'lok'. Did you mean 'look'?" in run.tasks[0].error
    assert desk.TOKEN.encode() not in stored(home) and b"${DESK_TOKEN}" in stored(home)


def test_a_death_mid_call_is_reconciled_and_resent_only_on_request(tmp_path):
    with model(call("desk__crash")) as llm:
        run = act("create", "team", team(tmp_path, {"desk": desk.stdio(tmp_path)}), options(llm, yes=True))
        assert [item.kind for item in run.pending] == ["reconcile"] and "out of memory" in run.pending[0].notes[0]
        assert desk.lines(tmp_path, "calls") == ["crash"]
        run = act("decide", run.run, "answered", "resend")
    assert run.result["outputs"] == {"a": "crash got"} and desk.lines(tmp_path, "calls") == ["crash"] * 2


def test_a_doubt_can_be_settled_while_the_server_is_still_down(tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_TOKEN", desk.TOKEN)
    with desk.http(tmp_path) as server, model(call("desk__crash")) as llm:
        run = act("create", "team", team(tmp_path, {"desk": server}), options(llm, yes=True))
        assert [item.kind for item in run.pending] == ["reconcile"]
        run = act("decide", run.run, "answered", "arrived")
    assert "a person confirmed" in run.result["outputs"]["a"] and desk.lines(tmp_path, "calls") == ["crash"]


def test_after_kill_9_mid_call_nothing_is_sent_again_and_the_orphans_are_stopped(tmp_path):
    fields = team(tmp_path, {"desk": desk.stdio(tmp_path, "stubborn")})
    with model(call("desk__stall")) as llm:
        driver = Fork("run", fields["file"], "--yes", *llm.flags)
        until(lambda: desk.lines(tmp_path, "calls"))
        driver.kill()
        driver.wait()
        assert len(desk.alive(tmp_path)) == 2
        client = Client()
        asyncio.run(client.drive("last"))
        run = client.get("last")
    assert [item.kind for item in run.pending] == ["reconcile"] and desk.lines(tmp_path, "calls") == ["stall"]
    assert not desk.alive(tmp_path)


@pytest.mark.parametrize("where", ["inline", "json", "flag"])
def test_a_key_that_is_written_out_reaches_the_server_but_not_the_ledger(where, tmp_path, home):
    settings = {"env": {"DESK_KEY": desk.TOKEN}, "readOnly": True}
    file = config(tmp_path, **settings)
    servers = {"inline": {"desk": desk.stdio(tmp_path, **settings)}, "json": "mcp.json", "flag": {}}[where]
    with model(call("desk__leak")) as llm:
        run = act("create", "team", team(tmp_path, servers), options(llm, mcp=file if where == "flag" else None))
    assert '"DESK_KEY": "[key removed]"' in run.result["outputs"]["a"] and desk.TOKEN.encode() not in stored(home)


def test_revise_does_a_task_again_only_when_its_server_has_changed(tmp_path):
    config(tmp_path, readOnly=True)
    with model("Done") as llm:
        run = act("create", "team", team(tmp_path, "mcp.json"), options(llm))
        assert act("revise", run.run, {}).status == "done" and len(llm.requests) == 1
        config(tmp_path, readOnly=True, tools=["look"])
        act("revise", run.run, {})
    assert [list(request.tools) for request in llm.requests[1:]] == [["desk__look"]]


def test_bad_configuration_is_refused_before_a_run_exists(tmp_path):
    usable = {"desk": desk.stdio(tmp_path)}
    with model() as llm:
        for servers, agent, message in [
            (usable, {"mcp": ["dsk/look"]}, r"team.yaml:1: agents.clerk.mcp: .* Did you mean 'desk'"),
            (usable, {"tools": ["desk/look"]}, "under the agent's `mcp`"),
            ({}, {}, "add --mcp FILE"),
            ("absent.json", {}, "absent.json"),
            ({"desk": {"command": "x", "trusted": True}}, {}, "Unknown key 'trusted'"),
            ({"desk": desk.stdio(tmp_path, env={"A": "${NOT_SET_HERE}"})}, {}, "NOT_SET_HERE"),
        ]:
            with pytest.raises(BadInput, match=message):
                act("create", "team", team(tmp_path, servers, **agent), options(llm))
    sources = save(tmp_path, terms_md=terms(30))
    with pytest.raises(BadInput, match="Only a model"):
        act("create", "research", {"asks": [REFUND], "sources": sources}, {"mcp": config(tmp_path)})
    assert not Client().runs() and not desk.lines(tmp_path, "pids")


def test_the_research_reader_gets_the_tools_of_the_mcp_flag(tmp_path):
    [source] = save(tmp_path, terms_md=terms(30))
    config(tmp_path, readOnly="hinted", tools=["look"])
    with ModelServer(lambda request: {"status": "not_found"} if request.step else call("desk__look")) as llm:
        flags = ["--ask", REFUND, "--subject", f"A={source}", "--rounds", 1, "--mcp", "mcp.json", *llm.flags]
        assert Fork("research", *flags, "--json", cwd=tmp_path).wait() == 3
    assert [name for name in llm.requests[0].tools if "__" in name] == ["desk__look"]
    assert llm.requests[1].results == ["look got "] and not desk.alive(tmp_path)


def test_a_coder_gets_the_tools_that_its_plan_lists(tmp_path):
    def script(request):
        turns = [call("desk__look") + call("write_file", path="a.txt", content="a"), {"summary": "Done"}]
        return turns[request.step] if "write_file" in request.tools else {"summary": "Fine", "objections": []}

    agent = {"instructions": "Be brief.", "mcp": ["desk/look"]}
    plan = {"agents": {"m": agent}, "tasks": {"a": {"agent": "m", "goal": "Add", "paths": "a.txt"}}}
    (file := tmp_path / "plan.json").write_text(json.dumps(plan))
    project = Project(tmp_path)
    with ModelServer(script) as llm:
        fields = {"goal": "Add", "repo": str(project.repo), "plan": str(file)}
        run = project.start(fields, **options(llm, mcp=config(tmp_path, readOnly=True)))
    assert [name for name in llm.requests[0].tools if "__" in name] == ["desk__look"]
    assert "a.txt" in run.result["diff"] and desk.lines(tmp_path, "calls") == ["look"]


def test_the_debug_investigator_gets_them_too(tmp_path):
    repo = make_repo(tmp_path / "repo", {"calc.py": "def half(n):\n    return n / 0\n"})
    trace = 'Traceback (most recent call last):\n  File "calc.py", line 2, in half\nZeroDivisionError: by zero'
    test = f"{sys.executable} -S -c 'import calc; calc.half(1)'"
    with ModelServer(lambda request: error(400)) as llm:
        fields = {"symptom": trace, "repo": str(repo), "test": test, "rounds": 1}
        act("create", "debug", fields, options(llm, mcp=config(tmp_path)))
    assert "root cause" in llm.requests[0].text and "desk__look" in llm.requests[0].tools
