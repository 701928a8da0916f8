"""The gate on stdio or on streamable HTTP."""

import os
from collections.abc import AsyncIterator, Callable
from typing import Any, cast
from urllib.parse import urlsplit

from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.api.client import Client
from signoff.serve import loopback
from signoff.serve.background import Background
from signoff.serve.guard import Guard, load_token
from signoff.serve.mcp.audit import Audit
from signoff.serve.mcp.gate import Gate, Settings
from signoff.tools.concurrency import in_thread


async def serve_stdio(client: Client, settings: Settings) -> None:
    """Until the caller closes our standard input."""
    async with Background(client) as background:
        server = Gate(settings, background).server
        settings.audit.record(serving="stdio", rights=sorted(settings.grants.rights))
        async with stdio_server(stdin=cast(Any, _lines())) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


async def _lines() -> AsyncIterator[str]:
    """Standard input. The SDK's own reader cannot be cancelled, so it would hold up Ctrl-C and SIGTERM."""
    stream = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)  # or a Python agent, or a program that it starts, could read the caller's requests
    os.close(nothing)
    while line := await in_thread(stream.readline):
        yield line
    stream.close()


async def serve_http(
    client: Client, settings: Settings, port: int, public_url: str | None, say: Callable[[str], None]
) -> None:
    token = load_token(client.home, "mcp")
    hosts = [urlsplit(public_url).netloc] if public_url else []
    async with Background(client) as background:
        server = Gate(settings, background).server
        left_to_the_guard = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        app = server.streamable_http_app(stateless_http=True, transport_security=left_to_the_guard)
        listener, url = loopback.listen(port)
        with listener:
            settings.audit.record(serving=url, rights=sorted(settings.grants.rights))
            place = "$SIGNOFF_MCP_TOKEN" if os.environ.get("SIGNOFF_MCP_TOKEN") else client.home / "tokens" / "mcp"
            say(f"MCP: {url}/mcp\nIts bearer token is in {place}")
            await loopback.serve(_noting_refusals(Guard(app, token, hosts=hosts), settings.audit), listener)


def _noting_refusals(app: ASGIApp, audit: Audit) -> ASGIApp:
    async def noting(scope: Scope, receive: Receive, send: Send) -> None:
        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] in (401, 403):
                audit.note(outcome="refused", error=f"HTTP {message['status']}")
            await send(message)

        await app(scope, receive, watch)

    return noting
