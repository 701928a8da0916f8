"""`signoff mcp` in a process of its own, with the official SDK's client."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from signoff.api.client import Client as Signoff
from signoff.serve.grants import Grants
from signoff.serve.mcp.audit import RateLimit
from signoff.serve.mcp.scope import Scope
from signoff.state.errors import BadInput
from tests.support.cli import Receiver, spawn
from tests.support.forks import Fork
from tests.support.repos import make_repo
from tests.support.research import REFUND, act, save, terms
from tests.support.serving import team_file

READ = {"list_runs", "get_run", "get_trace", "read_evidence"}
READ |= {"search_similar_bugs", "list_recent_bugs", "get_bug_case", "get_bug_stats"}
WRITE = {"answer_question", "resume_run", "cancel_run", "save_bug_case", "delete_bug_case"}
APPROVE = {"approve_run", "reject_run", "reconcile_effect", "verify_bug_case"}
BUG = {"title": "Pool exhausted", "symptoms": "Requests hang", "root_cause": "A leak", "fix_suggestion": "Close it"}


class Caller:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def __call__(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error and json.loads(result.content[0].text) == result.structured_content, result
        return result.structured_content

    async def refusal(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error, result
        return result.content[0].text


def over_stdio(*flags, mode="auto"):
    """Runs the function that it decorates."""

    async def go(script):
        args = ["-m", "signoff", "mcp", *map(str, flags)]
        async with Client(
            StdioServerParameters(command=sys.executable, args=args, env=os.environ), mode=mode
        ) as client:
            await script(Caller(client))

    return lambda script: asyncio.run(go(script))


@contextmanager
def on_http(*flags):
    server = Fork("mcp", "--http", "--port", 0, *flags)
    try:
        yield server.stdout.readline().removeprefix("MCP: ").strip()
    finally:
        server.terminate()
    errors = server.communicate()[1]
    assert "Traceback" not in errors, errors


@asynccontextmanager
async def over_http(url, token, mode):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=100) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield Caller(client)


def served(*flags):
    """As `over_stdio`, for tests of the tools alone: a forked server starts much sooner."""

    async def go(script):
        with on_http(*flags) as url:
            async with over_http(url, (Signoff().home / "tokens/mcp").read_text(), "auto") as call:
                await script(call)

    return lambda script: asyncio.run(go(script))


def audit(home):
    return [json.loads(line) for line in (home / "mcp-audit.jsonl").read_text().splitlines()]


def test_by_default_a_caller_can_only_read_and_only_so_often(home):
    @over_stdio("--rate-limit", 4, mode="legacy")
    async def _(call):
        tools = await call.tools()
        assert set(tools) == READ and all(tool.annotations.read_only_hint for tool in tools.values())
        with pytest.raises(MCPError) as caught:
            await call.client.call_tool("save_bug_case", BUG)
        assert caught.value.code == -32602
        assert await call("list_runs") == {"total": 0, "runs": []}
        assert "no runs yet" in await call.refusal("get_run", run="last")
        assert "top_k" in await call.refusal("search_similar_bugs", query="x", top_k=0)
        assert "rate limit of 4" in await call.refusal("list_runs")

    outcomes = [(line["tool"], line["outcome"]) for line in audit(home)[1:]]
    assert outcomes[:2] == [("save_bug_case", "refused"), ("list_runs", "done")] and len(outcomes) == 5
    assert not any((home / "cases").iterdir())


def test_a_writer_starts_research_in_the_roots_and_reads_its_evidence(tmp_path):
    (root := tmp_path / "root").mkdir()
    save(root, terms_md=terms(30))
    [outside] = save(tmp_path, private_md=terms(60))
    (root / "link.md").symlink_to(outside)
    team = team_file(root, {"a": {"agent": "asks"}})
    own = act("create", "team", {"file": team})

    @served("--allow", "write", "--root", root)
    async def _(call):
        tools = await call.tools()
        assert set(tools) == READ | WRITE | {"start_do", "start_research", "start_debug"}
        assert not {"test", "worker"} & set(tools["start_debug"].input_schema["properties"])
        assert "--allow execute" in await call.refusal("start_debug", symptom="x", test="true")
        for path in (outside, "../private.md", "link.md", "."):
            assert "outside the folders" in await call.refusal("start_research", question=REFUND, sources=[path])
        assert "outside the folders" in await call.refusal("start_research", question=REFUND)  # it reads the root
        assert "--" not in json.dumps(tools["start_research"].input_schema)
        asked = {"question": REFUND, "sources": ["terms.md"]}
        assert "outside the folders" in await call.refusal("start_research", **asked, out="../report.md")
        assert "yes" in await call.refusal("start_research", **asked, limits={"yes": True})
        assert "not started over MCP" in await call.refusal("answer_question", run=own.run, text="red")

        run = await call("start_research", **asked, out="report.md", key="one", wait=100)
        assert run["status"] == "waiting" and not (root / "report.md").exists()
        assert (await call("start_research", **asked, key="one"))["run"] == run["run"]
        assert "approval" in await call.refusal("answer_question", run=run["run"], text="yes")
        [evidence, *_] = run["result"]["cells"][0]["evidence"]
        assert evidence["quote"] in (await call("read_evidence", run="last", document=evidence["document"]))["text"]
        assert "no such document" in await call.refusal("read_evidence", run=own.run, document=evidence["document"])
        first = await call("get_trace", run="last", limit=1)
        assert (await call("get_trace", run="last", after=first["next"]))["events"][0]["seq"] > first["next"]
        assert (await call("get_trace", run="last", task=run["tasks"][0]["id"]))["report"]["status"] == "completed"
        assert (await call("cancel_run", run="last"))["status"] == "cancelled"
        assert [each["run"] for each in (await call("list_runs", status="waiting"))["runs"]] == [own.run]

        assert "--allow execute" in await call.refusal("start_do", goal="rename a to b")
        run = await call("start_do", goal=f"{REFUND} terms.md", wait=100)
        [evidence, *_] = run["stages"][0]["result"]["cells"][0]["evidence"]
        assert evidence["quote"] in (await call("read_evidence", run="last", document=evidence["document"]))["text"]


def test_on_postgresql_any_machine_reads_a_quoted_source(postgres, tmp_path, home):
    run = act("create", "research", {"question": REFUND, "sources": save(tmp_path, terms_md=terms(30))})
    shutil.rmtree(home / "documents")

    @served("--root", tmp_path)
    async def _(call):
        evidence = run.result["cells"][0]["evidence"][0]
        assert evidence["quote"] in (await call("read_evidence", run="last", document=evidence["document"]))["text"]


def test_a_root_hides_the_runs_that_lie_outside_it(tmp_path, monkeypatch):
    (root := tmp_path / "root").mkdir()
    save(root, terms_md=terms(30))
    save(tmp_path, terms_md=terms(60))
    named, other = (team_file(tmp_path, {"a": {"agent": "asks"}}, name=name) for name in ("named", "other"))

    def create(folder, kind, **fields):
        monkeypatch.chdir(folder)
        return asyncio.run(Signoff().create(kind, fields))

    shown = [create(root, "research", question=REFUND, sources=["terms.md"]), create(root, "team", file=named)]
    shown.append(create(make_repo(root / "repo", {"a.py": "x = 1"}), "debug", test="false"))
    hidden = [
        create(tmp_path, "research", question=REFUND, sources=["terms.md"]),
        create(root, "research", question=REFUND, subjects={"A": ["terms.md"], "B": ["../terms.md"]}),
        create(make_repo(tmp_path / "repo", {"a.py": "x = 1"}), "debug", test="false"),
        create(root, "team", file=other),
    ]

    @served("--allow", "write,approve", "--root", root, "--team", named)
    async def _(call):
        assert [run["run"] for run in (await call("list_runs"))["runs"]] == shown[::-1]
        assert (await call("get_run", run="last"))["run"] == shown[-1]
        for run, tool in zip(hidden, ["get_run", "get_trace", "reject_run", "cancel_run"], strict=True):
            assert "not offered here" in await call.refusal(tool, run=run)
        assert "not offered here" in await call.refusal("read_evidence", run=hidden[0], document="any")


def test_http_needs_its_token_and_an_approver_takes_a_run_to_its_end(tmp_path, home):
    async def go(url, token, team, receiver):
        async with over_http(url, token, "legacy") as call:
            assert set(await call.tools()) == READ | WRITE | APPROVE | {"start_team", "start_do"}
            run = await call("start_team", file=team, wait=100)
            assert run["status"] == "waiting", run["error"]
            assert "not 'reconcile'" in await call.refusal("reconcile_effect", run="last", outcome="drop")
        async with over_http(url, token, "auto") as call:
            [item] = (await call("answer_question", run=run["run"], text="red", wait=100))["pending"]
            assert "digest" in await call.refusal("approve_run", run="last", digest="0" * 64)
            assert not receiver.received
            run = await call("approve_run", run="last", digest=item["digest"], wait=100)
            assert [item["kind"] for item in run["pending"]] == ["reconcile"]
            run = await call("reconcile_effect", run="last", outcome="arrived", wait=100)
            assert (run["status"], run["result"]["outputs"]) == ("done", {"a": "red"}) and len(receiver.received) == 1
            await call("start_team", file=team, wait=100)
            assert (await call("reject_run", run="last", why="No", wait=100))["tasks"][0]["status"] == "cancelled"

    with Receiver(None) as receiver:
        team = team_file(tmp_path, {"a": {"agent": "asks"}}, publish={"webhook": receiver.url})
        with on_http("--allow", "write,approve", "--team", team) as url:
            token = (home / "tokens/mcp").read_text()
            for headers, status in [
                ({}, 401),
                ({"Authorization": "Bearer wrong"}, 401),
                ({"Authorization": f"Bearer {token}", "Origin": "https://example.com"}, 403),
            ]:
                assert httpx.post(url, json={}, headers=headers, timeout=60).status_code == status
            asyncio.run(go(url, token, team, receiver))
    log = audit(home)
    assert [line["error"] for line in log[1:4]] == ["HTTP 401", "HTTP 401", "HTTP 403"] and token not in str(log)
    approvals = [line["outcome"] for line in log if line.get("tool") == "approve_run"]
    assert approvals == ["begun", "refused", "begun", "done"]


def test_the_case_tools(tmp_path, home):
    key = "ghp_" + "a1B2" * 9

    @served("--allow", "write", "--allow", "approve", "--cases", tmp_path / "cases")
    async def _(call):
        more = {"tags": ["db"], "environment": {"os": "linux"}, "diagnosis_steps": ["Count"], "similar_case_ids": []}
        saved = await call("save_bug_case", **BUG, **more, error_log=f"used {key}", auth_token="open-sesame")
        id = saved["case_id"]
        assert not saved["verified"] and "verified" in await call.refusal("save_bug_case", **BUG, verified=True)
        assert (await call("verify_bug_case", case_id=id, correct=True, notes="Seen"))["verified"]
        [hit] = (await call("search_similar_bugs", query="requests hang, pool exhausted", top_k=3))["cases"]
        assert (hit["id"], hit["fix"], hit["verified"]) == (id, "Close it", True)
        assert key not in (await call("get_bug_case", case_id=id))["error_log"]
        assert (await call("get_bug_stats"))["top_tags"] == [["db", 1]]
        assert await call.refusal("delete_bug_case", case_id="../cases/" + id)
        assert (await call("list_recent_bugs", limit=5))["count"] == 1
        await call("delete_bug_case", case_id=id)
        assert (await call("list_recent_bugs"))["count"] == 0
        log = (home / "mcp-audit.jsonl").read_text()
        assert key not in log and "open-sesame" not in log and id in log

        (home / "mcp-audit.jsonl").unlink()
        (home / "mcp-audit.jsonl").mkdir()
        assert "audit log" in await call.refusal("save_bug_case", **BUG)
        assert (await call("list_recent_bugs"))["count"] == 0


def test_writing_without_reading_and_a_run_that_outlasts_its_server(tmp_path):
    team = team_file(tmp_path, {"a": {"agent": "waits"}})
    flags = ("--allow", "write,execute", "--no-read", "--root", tmp_path)

    @over_stdio(*flags)
    async def _(call):
        tools = await call.tools()
        assert set(tools) == WRITE | {"start_do", "start_research", "start_debug", "start_change", "start_team"}
        assert "test" in tools["start_debug"].input_schema["properties"]
        assert (await call("start_team", file=team, wait=0.5))["status"] == "running"

    (tmp_path / "go").touch()

    @served(*flags)
    async def _(call):
        run = await call("resume_run", run="last", wait=100)
        assert run["status"] == "done" and set(run) == {"run", "status"}


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_sigterm_stops_it_while_its_input_is_still_open():
    with spawn("mcp", stdin=subprocess.PIPE) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(signal.SIGTERM)
        assert server.wait(15) == 0 and "Traceback" not in server.stderr.read()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--allow", "writ"], "Did you mean 'write'"),
        (["--allow", "execute"], "--allow write"),
        (["--no-read"], "needs"),
        (["--root", "absent"], "--root absent is not a folder"),
        (["--max-calls", "-1"], "max-calls"),
    ],
)
def test_grants_that_make_no_sense_are_refused(flags, message):
    command = Fork("mcp", *flags)
    assert message in " ".join(command.communicate()[1].split()) and command.returncode == 2


def test_the_rate_limit_slides():
    limit = RateLimit(2, iter([0, 30, 59, 60, 61]).__next__)
    for wait in (None, None, 1, None, 29):
        if wait is None:
            limit.admit()
        else:
            with pytest.raises(BadInput, match=f"in {wait} s"):
                limit.admit()


def test_without_a_root_a_caller_sees_one_project_and_no_other_servers_runs(tmp_path, monkeypatch):
    client, runs = Signoff(), {}
    for name in ("mine", "other"):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        key = Scope(client.ledger, Grants()).key + "1"
        runs[name] = asyncio.run(client.create("team", {"file": team_file(folder, {"a": {"value": 1}})}, key=key))

    def seen(folder, **grants):
        monkeypatch.chdir(folder)
        return {run.id for run in Scope(client.ledger, Grants(**grants)).runs()}

    monkeypatch.setenv("HOME", str(tmp_path))
    assert seen(tmp_path) == seen("/") == set()
    assert seen(tmp_path, all_runs=True) == set(runs.values())
    assert seen(tmp_path / "mine") == {runs["mine"]}
    for name in (runs["other"], runs["other"][:5], "absent"):
        with pytest.raises(BadInput, match=f"Run {name} is not offered"):
            Scope(client.ledger, Grants()).visible(name)
    client.close()
