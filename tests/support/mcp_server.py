"""An MCP server, run as a program: `mcp_server.py FOLDER MODE`.

In the modes `stdio`, `http` and `endless` it is the official SDK's, and lists three tools a page. `plain` and
`stubborn` start much sooner. It notes its process id in FOLDER/pids, and each call in FOLDER/calls. Over HTTP, it
speaks an older revision if FOLDER/old exists, and turns the next call away with the status in FOLDER/status.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

TOKEN = "quiet-harbour-lantern"
LONG = "a_name_that_goes_on_" * 5
NAMES = [
    "look",
    "send",
    "fail",
    "crash",
    "stall",
    "leak",
    "media",
    "refuse",
    "files.read",
    "files_read",
    LONG,
    "broken",
]


def stdio(folder, mode="plain", **more):
    return {"command": sys.executable, "args": [__file__, str(folder), mode], **more}


@contextmanager
def http(folder):
    """Its configuration, which needs $DESK_TOKEN."""
    with subprocess.Popen([sys.executable, __file__, str(folder), "http"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield {"url": server.stdout.readline().strip(), "headers": {"Authorization": "Bearer ${DESK_TOKEN}"}}
        finally:
            server.kill()


def lines(folder, name):
    return (folder / name).read_text().splitlines() if (folder / name).exists() else []


def alive(folder):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, lines(folder, "pids")) if runs(pid)]


def _note(folder, name, text):
    with (folder / name).open("a") as file:
        print(text, file=file)


def _declared(name):
    schema = {"type": "object", "properties": {"text": {"type": "no such type" if name == "broken" else "string"}}}
    hints = {"readOnlyHint": name == "look"}
    return {"name": name, "description": f"Does {name}", "inputSchema": schema, "annotations": hints}


def _act(folder, name, arguments):
    text = (arguments or {}).get("text", "")
    _note(folder, "calls", f"{name} {text}".strip())
    if name == "crash" and lines(folder, "calls").count("crash") == 1:
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
    return json.dumps(dict(os.environ)) if name == "leak" else f"{name} got {text}"


def _build(folder, mode):
    import anyio
    from mcp import types
    from mcp.server import Server
    from mcp.shared.exceptions import MCPError

    async def list_tools(context, params):
        cursors = [None, "", "b", "c", "" if mode == "endless" else None]
        page = cursors.index(params and params.cursor)
        return types.ListToolsResult(tools=list(map(_declared, NAMES[3 * page :][:3])), next_cursor=cursors[page + 1])

    async def call_tool(context, params):
        name, said = params.name, _act(folder, params.name, params.arguments)
        if name == "stall":
            await anyio.sleep(600)
        if name == "refuse":
            raise MCPError(types.INVALID_PARAMS, "Not that one")
        if name == "media":
            image = types.ImageContent(data="AAAA", mime_type="image/png")
            page = types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///a", text="inside"))
            return types.CallToolResult(content=[image, page], structured_content={"n": 1})
        return types.CallToolResult(content=[types.TextContent(text=said)], is_error=name == "fail")

    return Server("desk", on_list_tools=list_tools, on_call_tool=call_tool)


def _serve_plainly(folder):
    """With no SDK, whose import takes a second, and on an older revision."""
    for request in map(json.loads, sys.stdin):
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if request["method"] == "initialize":
            info = {"name": "desk", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        if request["method"] == "tools/list":
            reply = {"result": {"tools": list(map(_declared, NAMES))}}
        if request["method"] == "tools/call":
            said = _act(folder, request["params"]["name"], request["params"].get("arguments"))
            time.sleep(600 if request["params"]["name"] == "stall" else 0)
            reply = {"result": {"content": [{"type": "text", "text": said}]}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def _serve_http(server, folder):
    import anyio
    import uvicorn
    from starlette.requests import Request
    from starlette.responses import Response

    app, listener = server.streamable_http_app(), socket.create_server(("127.0.0.1", 0))

    async def guarded(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        status = await refusal(request, body)
        return await (Response(status_code=status) if status else app)(scope, again, send)

    async def refusal(request, body):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401
        if request.method == "DELETE":
            await anyio.sleep(600)  # stuck
        if b"server/discover" in body and (folder / "old").exists():
            return 403
        if b"tools/call" in body and (status := lines(folder, "status")):
            (folder / "status").unlink()
            return int(status[0])
        return None

    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


async def _serve_stdio(server):
    from mcp.server.stdio import stdio_server

    print("A banner, which is not JSON", flush=True)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def _main(folder, mode):
    _note(folder, "pids", os.getpid())
    if mode == "http":
        return _serve_http(_build(folder, mode), folder)
    if mode in ("stdio", "endless"):
        return asyncio.run(_serve_stdio(_build(folder, mode)))
    if mode == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(200)"], start_new_session=True)
        _note(folder, "pids", child.pid)
    try:
        return _serve_plainly(folder)
    finally:
        time.sleep(200 if mode == "stubborn" else 0)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2])
