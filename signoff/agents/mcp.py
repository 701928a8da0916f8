"""MCP servers' tools as `Tool`s, so that they pass the same gate as any other."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from signoff.agents.job import Job
from signoff.agents.toolbox import Tool, clip, tool
from signoff.state.contract import digest
from signoff.state.errors import BadInput, nearest, needs_extra
from signoff.state.mcp import McpServer
from signoff.tools import mcp_config, process

if TYPE_CHECKING:
    from signoff.tools.mcp_client import Connection

MAX_DESCRIPTION = 4_000
_ACCEPTED = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")

_connections: dict[str, "Connection"] = {}
_users = Counter[str]()


@asynccontextmanager
async def mcp_tools(
    job: Job, wanted: Sequence[str] | bool, servers: Mapping[str, McpServer], taken: Collection[str]
) -> AsyncIterator[list[Tool]]:
    """The tools that `wanted` names, or with True all. Without `servers`, they come from the run's --mcp file."""
    if wanted and not servers:
        servers = mcp_config.of_run(job.options)
    names = list(servers) if wanted is True else wanted or ()
    async with AsyncExitStack() as stack:
        tools: list[Tool] = []
        for name, patterns in mcp_config.pick(servers, names).items():
            if not (server := mcp_config.current(name, servers[name])).disabled:
                connection = await stack.enter_async_context(_shared(job, name, server))
                for listed in _chosen(name, server, await _listing(job, connection, server), patterns):
                    try:
                        tools.append(_as_tool(connection, server, listed, taken))
                    except BadInput as error:
                        job.log("note", text=f"A tool of MCP server '{name}' was left out. {error}")
        yield tools


def tool_name(server: str, name: str, taken: Collection[str] = ()) -> str:
    """`server__name`, or else a form that every provider accepts. It never depends on the other servers' tools."""
    plain = f"{server}__{name}"
    if _ACCEPTED.fullmatch(plain) and plain.index("__") == len(server) and plain not in taken:
        return plain
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server[:16]}__{name}")
    if not readable[0].isalpha():
        readable = f"mcp_{readable}"
    return f"{readable[:55]}_{digest([server, name])[:8]}"


@asynccontextmanager
async def _shared(job: Job, name: str, server: McpServer) -> AsyncIterator["Connection"]:
    """A run's agents that work at the same time share one process. The last to leave stops it."""
    with needs_extra("mcp"):
        from signoff.tools.mcp_client import Connection

    key = digest([job.run.id, process.owner.get(), name, server.plain()])
    if key not in _connections:
        _connections[key] = Connection(name, server)
    _users[key] += 1
    try:
        yield _connections[key]
    finally:
        _users[key] -= 1
        if not _users[key]:
            del _users[key]
            await _connections.pop(key).close()


async def _listing(job: Job, connection: "Connection", server: McpServer) -> list[dict[str, Any]]:
    """A run keeps the first list that it got. So a tool cannot change between its approval and its call, a wait can be
    settled while the server is down, and an agent that calls none of its tools does not start it."""
    key = digest([job.run.generation, connection.name, server.plain()])
    for event in job.ledger.events.of_kind(job.run.id, "mcp"):
        if event.data["key"] == key:
            return list(job.ledger.artifacts.json(event.data["digest"]))
    tools = await connection.tools()
    listed = {"server": connection.name, "tools": len(tools), "key": key, "digest": job.put(tools)}
    job.ledger.events.add(job.run.id, "mcp", job.lease.task, **listed)
    return tools


def _chosen(name: str, server: McpServer, listing: list[dict[str, Any]], patterns: list[str]) -> list[dict[str, Any]]:
    offered = {each["name"]: each for each in listing if server.offers(each["name"])}
    for pattern in patterns:
        if pattern != "*" and not any(fnmatchcase(each, pattern) for each in offered):
            raise BadInput(f"MCP server '{name}' offers no tool '{pattern}'. {nearest(pattern, offered)}")
    return [each for each in offered.values() if any(fnmatchcase(each["name"], pattern) for pattern in patterns)]


def _as_tool(connection: "Connection", server: McpServer, listed: dict[str, Any], taken: Collection[str]) -> Tool:
    name = listed["name"]
    effect = not server.trusts(name, listed["hinted"])

    async def run(arguments: dict[str, Any], key: str) -> str:
        return await connection.call(name, arguments, effect=effect)

    description = clip(listed["description"] or name, MAX_DESCRIPTION)
    return tool(Tool(tool_name(connection.name, name, taken), description, listed["schema"], run), effect=effect)
