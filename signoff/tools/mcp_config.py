"""Reading MCP servers from a user's file, filling in their variables, and keeping their keys out of what is stored."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, field_validator

from signoff.state.contract import digest, map_text
from signoff.state.errors import BadInput, nearest, needs_extra
from signoff.state.mcp import OTHER_NAMES, McpServer
from signoff.state.runs import Options
from signoff.tools import secrets
from signoff.tools.plain_http import require_private
from signoff.tools.templates import strings
from signoff.tools.text import read_text
from signoff.tools.urls import is_web_address
from signoff.tools.yamlfile import YamlFile

Servers = Mapping[str, McpServer]

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_ONLY_VARIABLE = re.compile(r"((Bearer|Basic|Token) )?\$\{(env:)?\w+\}", re.IGNORECASE)
KEY_NAME = re.compile(r"(key|token|secret|password|passwd|auth|authorization|cookie|credentials?|[_-]pat)$", re.I)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[a-z])[\w+=.~-]{16,}", re.IGNORECASE)
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[ -~]*")
_JSON_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|://)|//[^\n]*|(?<![^\s,{\[])/\*(?s:.*?)(?:\*/|\Z)""")
_SHORTEST_KEY = 6
MAX_ENV_FILE = 1_000_000
EDITOR_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo", ".kiro")
"""A file in one of these belongs to the project above it."""


class _File(BaseModel):
    servers: dict[str, McpServer] = Field(validation_alias=AliasChoices("mcpServers", "servers"))

    @field_validator("servers", mode="before")
    @classmethod
    def _ours(cls, servers: Any) -> Any:
        """Other programs share the file, and add keys of their own."""
        return {name: _known(entry) for name, entry in servers.items()} if isinstance(servers, dict) else servers


def _known(entry: Any) -> Any:
    """The keys that mean something here. Where an entry has one under two names, nothing is switched back on."""
    if not isinstance(entry, dict):
        return entry
    names = {key.lower(): key for key in McpServer.model_fields if key not in ("file", "digest")} | OTHER_NAMES
    known: dict[str, Any] = {}
    for key, value in sorted(entry.items(), key=lambda pair: pair[0].lower() == "httpurl"):  # it outranks `url`
        if value is not None and (name := names.get(key.lower())):
            both = name == "disabledTools" and name in known
            known[name] = [*strings(known[name]), *strings(value)] if both else value
    if "url" in known and "command" not in known:
        known = {name: value for name, value in known.items() if name not in ("args", "env", "envFile")}
    return known | ({"disabled": True} if entry.get("enabled") is False else {})


def read(file: str | Path) -> dict[str, McpServer]:
    parsed = YamlFile(Path(file))
    if parsed.text.lstrip().startswith(("{", "/")):  # editors allow comments. Lines keep their numbers
        parsed.text = _JSON_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), parsed.text)
    servers = parsed.load(_File).servers
    return {name: _at(Path(file).parent, server) for name, server in servers.items()}


def of_run(options: Options) -> dict[str, McpServer]:
    return read(options.mcp) if options.mcp else {}


def storable(servers: Servers, folder: Path, source: Path | None) -> dict[str, McpServer]:
    """The servers of the team file `source`, each with a key in it replaced by a pointer to the file that has it."""
    stored: dict[str, McpServer] = {}
    for name, server in servers.items():
        literals, key_in_address = _literals(server), _has_key_in_address(server)
        if server.file:
            file = folder / Path(server.file).expanduser()
            found = read(file)
            names = list(found) if name == "*" else [name]
            stored |= {each: _pointer(file, _named(found, each)) for each in names}
        elif source and (literals or key_in_address):
            stored[name] = _pointer(source, _at(folder, server))
        elif key_in_address or any(_is_key(*pair) for pair in literals.items()):
            raise BadInput(f"MCP server '{name}' holds a key, which the run would store. Write ${{VARIABLE}} there.")
        else:
            stored[name] = _at(folder, server)
    return stored


def pick(servers: Servers, wanted: Iterable[str]) -> dict[str, list[str]]:
    """The patterns of tools by server, from entries that are `server` or `server/tool`."""
    picked: dict[str, list[str]] = {}
    for entry in wanted:
        name, tool = (entry, "") if entry in servers or "/" not in entry else entry.rsplit("/", 1)
        _named(servers, name)
        picked.setdefault(name, []).append(tool or "*")
    return picked


def current(name: str, server: McpServer) -> McpServer:
    """The server itself, if this is a pointer to it."""
    return _named(read(server.file), name) if server.file else server


def check(servers: Servers, names: Iterable[str]) -> None:
    """Raise BadInput if one of these could not be started, as far as that shows without starting it."""
    for name in names:
        with needs_extra("mcp"):
            import mcp  # noqa: F401

        if not (server := current(name, servers[name])).disabled:
            filled(name, server)


def filled(name: str, server: McpServer) -> McpServer:
    """With its variables' values, and known to be usable. Never store or show the result."""

    def value(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1]) or found[2]) is None:
            raise BadInput(f"MCP server '{name}' needs the environment variable {found[1]}. Set it.")
        return text

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    if prompted := re.search(r"\$\{input:[^}]*\}", server.model_dump_json()):
        raise BadInput(f"MCP server '{name}' holds {prompted[0]}, which only an editor asks for. Write ${{VARIABLE}}.")
    from_file = _env_file(name, fill(server.envFile)) if server.envFile else {}
    ready = server.model_copy(
        update={
            "command": server.command and fill(server.command),
            "url": server.url and fill(server.url),
            "cwd": server.cwd and fill(server.cwd),
            "args": [fill(text) for text in server.args],
            "env": from_file | {key: fill(text) for key, text in server.env.items()},
            "headers": {key: fill(text).strip() for key, text in server.headers.items()},
        }
    )
    problem = _http_problem(ready) if server.url else _program_problem(ready, server.command)
    if problem:
        raise BadInput(f"MCP server '{name}' {problem}")
    return ready


def keys(server: McpServer) -> list[str]:
    """What must not come back in the server's replies and errors, longest first."""
    ready = filled("", server)
    variables = [(name, os.environ.get(name, "")) for name, _ in _VARIABLE.findall(server.model_dump_json())]
    found = set()
    for name, value in [*ready.env.items(), *ready.headers.items(), *variables]:
        if _is_key(name, value):
            found |= {value, value.rpartition(" ")[2]}  # with and without a scheme, such as Bearer
    return sorted((key for key in found if len(key) >= _SHORTEST_KEY), key=len, reverse=True)


def _http_problem(server: McpServer) -> str | None:
    if server.type == "sse":
        return "uses the retired SSE transport. Give its streamable HTTP `url`, and remove `type`."
    if not is_web_address(server.url or ""):
        return "needs a `url` such as https://example.com/mcp."
    for name, value in server.headers.items():
        if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
            return f"cannot send the header '{name}'. Use ASCII, on one line."
        if _is_key(name, value):
            require_private(server.url or "", f"the MCP server's header {name}")
    return None


def _program_problem(server: McpServer, written: str | None) -> str | None:
    program, folder = server.command or "", Path(server.cwd or "")
    if not folder.is_dir():
        return f"would run in {folder}, which is not a folder. Check its `cwd`."
    if not shutil.which(program if Path(program).name == program else folder / program, path=server.env.get("PATH")):
        advice = "Put its arguments in `args`." if " " in program else "Check that it is installed and on PATH."
        return f"cannot run '{(written or '').partition(' ')[0]}'. {advice}"
    return None


def _named(servers: Servers, name: str) -> McpServer:
    if name not in servers:
        advice = nearest(name, servers) if servers else "Define it under `mcpServers`, or add --mcp FILE."
        raise BadInput(f"There is no MCP server '{name}'. {advice}")
    return servers[name]


def _at(folder: Path, server: McpServer) -> McpServer:
    """With an editor's variables filled in, and its paths counted from this folder."""
    folder = folder.absolute()
    workspace = folder.parent if folder.name in EDITOR_FOLDERS else folder
    editors = {"workspaceFolder": workspace, "workspaceFolderBasename": workspace.name, "userHome": Path.home()}
    editors |= dict.fromkeys(("pathSeparator", "/"), os.sep)

    def fill(text: str) -> str:
        return re.sub(r"\$\{([\w/]+)\}", lambda found: str(editors.get(found[1], found[0])), text)

    def placed(path: str, start: Path) -> str:
        return path if path.startswith("$") else str(start / Path(path).expanduser())

    server = server.model_copy(update=map_text(dict(server), fill))
    env_file = server.envFile and placed(server.envFile, workspace)
    return server.model_copy(update={"cwd": placed(server.cwd or "", folder), "envFile": env_file})


def _env_file(name: str, path: str) -> dict[str, str]:
    with needs_extra("mcp"):
        from dotenv import dotenv_values

    try:
        text = read_text(Path(path), MAX_ENV_FILE)
    except BadInput as error:
        raise BadInput(f"MCP server '{name}' cannot read its `envFile`. {error}") from None
    return {
        key: value
        for key, value in dotenv_values(stream=StringIO(text), interpolate=False).items()
        if value is not None
    }


def _pointer(file: Path, server: McpServer) -> McpServer:
    return McpServer(file=str(file), digest=digest(server.plain()))


def _literals(server: McpServer) -> dict[str, str]:
    """The variables and headers whose values are written out."""
    return {name: value for name, value in (server.env | server.headers).items() if not _ONLY_VARIABLE.fullmatch(value)}


def _has_key_in_address(server: McpServer) -> bool:
    """Of a variable, only its default is written out."""
    return bool(secrets.find(_VARIABLE.sub(r"\2", " ".join([server.url or "", *server.args]))))


def _is_key(name: str, value: str) -> bool:
    return bool(KEY_NAME.search(name) or _OPAQUE.fullmatch(value.rpartition(" ")[2]) or secrets.find(value))
