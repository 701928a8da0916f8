"""Our coding tools as an MCP server for one agent. The agent starts a relay, and the calls run in this process."""

import asyncio
import hmac
import secrets
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from acp import RequestError
from acp.connection import Connection

from signoff.agents.acp.launch import SERVER
from signoff.agents.toolbox import Toolbox
from signoff.tools.publish import write_file

LONGEST_MESSAGE = 50_000_000
MCP_VERSION = "2025-06-18"
_RELAY = """\
import os, socket, sys, threading
port, token = open(sys.argv[1]).read().split()
server = socket.create_connection(("127.0.0.1", int(port)))
server.sendall(token.encode())
def down():
    while data := server.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    os._exit(0)
threading.Thread(target=down, daemon=True).start()
while data := sys.stdin.buffer.read1(65536):
    server.sendall(data)
"""


@asynccontextmanager
async def serve(toolbox: Toolbox, stop: Callable[[Exception], None]) -> AsyncIterator[list[str]]:
    """Yields the relay's command. `stop` gets an error that is not for the agent, such as a spent budget."""
    token = secrets.token_hex(16)

    async def handle(method: str, params: Any, is_notification: bool) -> Any:
        if method == "initialize":
            about = {"name": SERVER, "version": "1"}
            return {"protocolVersion": MCP_VERSION, "capabilities": {"tools": {}}, "serverInfo": about}
        if method == "tools/list":
            offered = (each["function"] for each in toolbox.offered())
            return {"tools": [{"inputSchema": each.pop("parameters"), **each} for each in offered]}
        if method == "tools/call":
            try:
                result = await toolbox.call(params["name"], params.get("arguments") or {}, position=time.time_ns())
            except Exception as error:
                stop(error)
                raise RequestError.internal_error() from None
            return {"content": [{"type": "text", "text": result.text}], "isError": result.failed}
        if is_notification or method == "ping":
            return {}
        raise RequestError.method_not_found(method)

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        opened.callback(writer.close)
        with suppress(EOFError, OSError):
            if hmac.compare_digest(await reader.readexactly(len(token)), token.encode()):
                opened.push_async_callback(Connection(handle, writer, reader).close)
                return
        writer.close()

    async with AsyncExitStack() as opened:
        server = await asyncio.start_server(connected, "127.0.0.1", 0, limit=LONGEST_MESSAGE)
        opened.callback(server.close)
        address = toolbox.job.folder / "tools"  # a file, because other users can read a command line
        opened.callback(address.unlink, missing_ok=True)
        await write_file(address, f"{server.sockets[0].getsockname()[1]} {token}".encode())
        yield [sys.executable, "-I", "-S", "-c", _RELAY, str(address)]
