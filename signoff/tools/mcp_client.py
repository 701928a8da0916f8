"""One MCP server, reached through the official SDK. It is started when first needed, and again if it has died.

A call that fails says what is known: `NotSent` if the server never had it, `BadInput` if the server answered with an
error, and `NoReply` if it may have taken effect.
"""

import asyncio
import json
import logging
import os
import tempfile
from contextlib import suppress
from importlib.metadata import version
from typing import IO, Any

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from signoff.state.errors import BadInput, NotSent, SignoffError
from signoff.state.mcp import McpServer
from signoff.tools import mcp_config, secrets
from signoff.tools.mcp_transport import HttpFailure, transport

START_SECONDS = 60
"""A server has this long to start, or its `timeout` if that is longer: the first `npx` or `uvx` downloads it."""
MAX_PAGES = 200
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

for _logger in ("mcp", "client"):  # the SDK would print a traceback for each stray line that a server writes
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class NoReply(SignoffError):
    """The server may or may not have acted."""


class Connection:
    def __init__(self, name: str, server: McpServer) -> None:
        self.name = name
        self._server, self._keys = mcp_config.filled(name, server), mcp_config.keys(server)
        self._patience = max(START_SECONDS, server.timeout)
        self._lock, self._stop = asyncio.Lock(), asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._tools: list[types.Tool] = []
        self._stderr: IO[bytes] | None = None

    async def tools(self) -> list[dict[str, Any]]:
        await self._open()
        return [
            {
                "name": tool.name,
                "description": self._scrub(tool.description or tool.title or ""),
                "schema": json.loads(self._scrub(json.dumps(tool.input_schema))),
                "hinted": bool(tool.annotations and tool.annotations.read_only_hint),
            }
            for tool in self._tools
        ]

    async def call(self, tool: str, arguments: dict[str, Any], *, effect: bool) -> str:
        client = await (self._responsive() if effect else self._open())
        try:
            try:
                result = await client.call_tool(tool, arguments, self._server.timeout)
            except MCPError as error:
                # An expired session took no call. After a death, only a read is safe to repeat.
                if not (isinstance(error, SessionNotFoundError) or (_is_death(error) and not effect)):
                    raise
                client = await self._open(dead=client)
                result = await client.call_tool(tool, arguments, self._server.timeout)
        except NotSent:
            raise
        except Exception as error:
            raise self._failure(tool, error) from None
        text = self._scrub(_text(result))
        if result.is_error:
            raise BadInput(text or "The tool failed, and gave no reason.")
        try:
            await client.session.validate_tool_result(tool, result)
        except (RuntimeError, MCPError):
            return f"The tool ran, but this result does not fit the schema that it promised:\n{text}"
        return text

    async def close(self) -> None:
        """A cancellation does not cut this short, so no process is left."""
        keeper, self._keeper = self._keeper, None
        self._stop.set()
        if keeper and not self._client:
            keeper.cancel()
        self._client = None
        if keeper:
            try:
                await asyncio.wait([keeper])
            except asyncio.CancelledError:
                await asyncio.wait([keeper])
                raise

    async def _responsive(self) -> Client:
        """A server that answers right now. One that died while idle must not put the next effect in doubt."""
        client = await self._open()
        try:
            await client.list_tools()
        except Exception as error:
            if isinstance(error, RequestTimeoutError) or isinstance(error.__cause__, HttpFailure):
                raise NotSent(self._explain("is not taking calls", error), passing=_may_pass(error)) from None
            return await self._open(dead=client)
        return client

    async def _open(self, dead: Client | None = None) -> Client:
        """The current client, or a new one if there is none or it is the `dead` one."""
        async with self._lock:
            if self._client and self._client is not dead and self._keeper and not self._keeper.done():
                return self._client
            await self.close()
            ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
            self._stop = asyncio.Event()
            self._keeper = asyncio.create_task(self._keep(ready, self._stop))
            await asyncio.wait([ready], timeout=self._patience)
            if not ready.done():
                await self.close()
                raise NotSent(f"MCP server '{self.name}' was not ready within {self._patience:g} s. Try it by hand.")
            self._client = ready.result()
            return self._client

    async def _keep(self, ready: "asyncio.Future[Client]", stop: asyncio.Event) -> None:
        """The SDK's client must be left by the task that entered it, and its failures must not cancel a caller."""
        with tempfile.TemporaryFile() as self._stderr:
            try:
                async with Client(
                    transport(self._server, self._stderr),
                    client_info=types.Implementation(name="signoff", version=version("signoff")),
                    cache=None,
                    validate_tool_results=False,
                    read_timeout_seconds=self._patience,
                ) as client:
                    self._tools = await _listed(client)
                    ready.set_result(client)
                    await stop.wait()
            except Exception as error:
                if not ready.done():
                    ready.set_exception(NotSent(self._explain("cannot be used", error), passing=_may_pass(error)))

    def _failure(self, tool: str, error: Exception) -> SignoffError:
        if isinstance(error.__cause__, HttpFailure) and error.__cause__.refused:
            return NotSent(self._explain("turned the call away", error), passing=error.__cause__.passing)
        if isinstance(error, MCPError) and error.code in _REFUSALS:
            return BadInput(self._explain("refused the call", error))
        return NoReply(self._explain(f"gave no result for {tool}", error))

    def _explain(self, what: str, error: BaseException) -> str:
        error = _first(error)
        cause = str(error.__cause__ or error).rstrip(".") or type(error).__name__
        if isinstance(error, RequestTimeoutError):
            cause = f"no reply within its `timeout` of {self._server.timeout:g} s"
        text = self._scrub(f"MCP server '{self.name}' {what}: {cause}.")
        if isinstance(error, ConnectionClosedError) and (said := self._last_words()):
            text += f" It last wrote: {said}"
        return secrets.redact(text)

    def _last_words(self) -> str:
        if not self._stderr or self._stderr.closed:
            return ""
        size = self._stderr.seek(0, os.SEEK_END)
        self._stderr.seek(max(0, size - 10_000))  # more than is shown, so that no key is cut in two before it is found
        return self._scrub(self._stderr.read().decode(errors="replace")).strip()[-600:]

    def _scrub(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, "[key removed]").replace(json.dumps(key)[1:-1], "[key removed]")
        return text


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_death(error: MCPError) -> bool:
    return isinstance(error, ConnectionClosedError) and not isinstance(error.__cause__, HttpFailure)


def _may_pass(error: BaseException) -> bool:
    """Whether the network or a busy server was at fault. The SDK gives a cause only for trouble with HTTP."""
    cause = _first(error).__cause__
    return cause.passing if isinstance(cause, HttpFailure) else cause is not None


async def _listed(client: Client) -> list[types.Tool]:
    """Only a missing cursor ends the list. An empty one does not."""
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if (cursor := page.next_cursor) is None:
            return list(tools.values())
    raise SignoffError(f"its list of tools did not end within {MAX_PAGES} pages")


def _text(result: types.CallToolResult) -> str:
    parts = [_block(block) for block in result.content]
    if (data := result.structured_content) is not None and not any(_repeats(part, data) for part in parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts)


def _repeats(text: str, data: Any) -> bool:
    """Whether the text already says all that the data does. SDKs wrap a value that is no object in `result`."""
    with suppress(ValueError, RecursionError):
        return data == {"result": text} or data in (value := json.loads(text), {"result": value})
    return False


def _block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{block.resource.uri}, which is not text and is left out]"
    return f"[{block.mime_type}, which is not text and is left out]"
