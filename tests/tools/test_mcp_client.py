"""Against the official SDK's server, in a process of its own."""

import asyncio
import json
import os
import signal
import sys
from contextlib import asynccontextmanager, nullcontext

import pytest
from mcp import types

from signoff.state.errors import BadInput, NotSent
from signoff.state.mcp import McpServer
from signoff.tools.mcp_client import Connection, NoReply, _text
from tests.support import mcp_server as desk


@asynccontextmanager
async def connected(config):
    connection = Connection("desk", McpServer(**config))
    try:
        yield connection
    finally:
        await connection.close()


def failure(config):
    async def go():
        async with connected(config) as connection:
            await connection.tools()

    with pytest.raises(NotSent) as caught:
        asyncio.run(go())
    return str(caught.value)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_pages_replies_errors_a_timeout_and_a_death(transport, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("DESK_TOKEN", desk.TOKEN)

    async def go(config):
        async with connected(config | {"timeout": 2}) as server:
            assert [tool["name"] for tool in await server.tools()] == desk.NAMES
            assert await server.call("send", {"text": "héllo\n世界"}, effect=True) == "send got héllo\n世界"
            media = await server.call("media", {}, effect=False)
            assert media == '[image/png, which is not text and is left out]\n[file:///a]\ninside\n{"n": 1}'
            with pytest.raises(BadInput, match="fail got"):
                await server.call("fail", {}, effect=True)
            with pytest.raises(BadInput, match="refused the call: Not that one"):
                await server.call("refuse", {}, effect=True)
            with pytest.raises(NoReply, match="`timeout` of 2 s"):
                await server.call("stall", {}, effect=True)
            assert await server.call("look", {}, effect=False) == "look got "
            with pytest.raises(NoReply, match="out of memory" if transport == "stdio" else "no result for crash"):
                await server.call("crash", {}, effect=True)
            if transport == "http":
                with pytest.raises(NotSent, match="cannot be used"):
                    await server.call("send", {}, effect=True)

    with desk.http(tmp_path) if transport == "http" else nullcontext(desk.stdio(tmp_path, "stdio")) as config:
        asyncio.run(go(config))
        assert desk.lines(tmp_path, "calls")[-2:] == ["look", "crash"]
    assert not desk.alive(tmp_path) and "Traceback" not in capfd.readouterr().err


def test_a_dead_server_is_started_again_for_a_read_and_before_an_effect(tmp_path):
    async def go():
        async with connected(desk.stdio(tmp_path)) as server:
            assert await server.call("crash", {}, effect=False) == "crash got "
            os.kill(*desk.alive(tmp_path), signal.SIGKILL)
            assert await server.call("send", {}, effect=True) == "send got "

    asyncio.run(go())
    assert desk.lines(tmp_path, "calls") == ["crash", "crash", "send"] and len(desk.lines(tmp_path, "pids")) == 3


def test_a_cancelled_caller_leaves_no_process_even_of_a_server_that_will_not_stop(tmp_path):
    async def work():
        async with connected(desk.stdio(tmp_path, "stubborn")) as server:
            await server.call("stall", {}, effect=False)

    async def go():
        task = asyncio.create_task(work())
        while not desk.lines(tmp_path, "calls"):
            await asyncio.sleep(0.05)
        assert len(desk.alive(tmp_path)) == 2
        for _ in range(2):
            task.cancel()
            await asyncio.sleep(0.2)
        await asyncio.wait([task])
        await asyncio.sleep(0.2)
        assert task.cancelled() and not desk.alive(tmp_path)

    asyncio.run(go())


def test_a_server_gets_only_its_own_keys_and_cannot_echo_them(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for servers")
    monkeypatch.setenv("MINE", desk.TOKEN)

    async def go():
        env = {"DESK_KEY": "${MINE}", "REGION": "${UNSET:-northern-europe}"}
        async with connected(desk.stdio(tmp_path, env=env)) as server:
            return json.loads(await server.call("leak", {}, effect=False))

    seen = asyncio.run(go())
    assert (seen["DESK_KEY"], seen["REGION"]) == ("[key removed]", "northern-europe") and "OPENAI_API_KEY" not in seen


def test_a_server_that_cannot_be_used_says_why(tmp_path):
    program = {"command": sys.executable, "args": ["-S", "-c", "raise SystemExit('no licence file')"]}
    assert "no licence file" in failure(program)
    assert "did not end within 200 pages" in failure(desk.stdio(tmp_path, "endless"))


def test_http_statuses_and_sessions_on_an_older_revision(tmp_path, monkeypatch):
    monkeypatch.setattr("signoff.tools.mcp_transport.GOODBYE_SECONDS", 0.1)  # the server never ends a session
    (tmp_path / "old").touch()

    async def send(server, status):
        (tmp_path / "status").write_text(str(status))
        return await server.call("send", {"text": str(status)}, effect=True)

    async def go(config):
        async with connected(config) as server:
            for status, passing in [(429, True), (403, False)]:
                with pytest.raises(NotSent, match=f"HTTP {status}") as caught:
                    await send(server, status)
                assert caught.value.passing == passing
            with pytest.raises(NoReply, match="HTTP 504"):
                await send(server, 504)
            assert await send(server, 404) == "send got 404"  # its session had expired

    with desk.http(tmp_path) as config:
        monkeypatch.setenv("DESK_TOKEN", "the-wrong-token")
        assert "HTTP 401. Check its `headers`" in failure(config)
        monkeypatch.setenv("DESK_TOKEN", desk.TOKEN)
        assert "HTTP 404. Check its `url`" in failure(config | {"url": config["url"] + "/elsewhere"})
        asyncio.run(go(config))
    assert desk.lines(tmp_path, "calls") == ["send 404"]


def test_a_server_that_never_answers_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("signoff.tools.mcp_client.START_SECONDS", 1)
    code = "import os, time; print(os.getpid(), file=open('pids', 'w'), flush=True); time.sleep(200)"
    config = {"command": sys.executable, "args": ["-S", "-c", code], "cwd": str(tmp_path), "timeout": 1}
    assert "not ready within 1 s" in failure(config)
    assert desk.lines(tmp_path, "pids") and not desk.alive(tmp_path)


@pytest.mark.parametrize(
    ("text", "data", "reply"),
    [
        ("Found 1 row.", {"rows": [7]}, 'Found 1 row.\n{"rows": [7]}'),
        ('{ "n": 1 }', {"n": 1}, '{ "n": 1 }'),
        ("hello", {"result": "hello"}, "hello"),
        ("7", {"result": 7}, "7"),
    ],
)
def test_structured_content_is_kept_unless_the_text_repeats_it(text, data, reply):
    assert _text(types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)) == reply
