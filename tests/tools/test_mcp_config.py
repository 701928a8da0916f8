import json

import pytest

from signoff.state.errors import BadInput
from signoff.state.mcp import McpServer
from signoff.tools import mcp_config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("top", ["mcpServers", "servers"])
def test_a_file_that_other_programs_share(tmp_path, encoding, top):
    entry = {"command": "x", "Args": [1], "env": {"DEBUG": True}, "autoApprove": ["send"], "file": "elsewhere"}
    (file := tmp_path / "mcp.json").write_text(json.dumps({"theme": "dark", top: {"a": entry}}), encoding=encoding)
    assert mcp_config.read(file) == {"a": McpServer(command="x", args=["1"], env={"DEBUG": "true"}, cwd=str(tmp_path))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}", "'mcpServers' is missing"),
        ('{"mcpServers": {\n"a": {}}}', r"json:2: mcpServers.a: Give exactly one of command, url"),
        ('{"mcpServers": {"a": 3}}', "must be a mapping"),
        ('{"mcpServers": {', "mcp.json:1"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    (file := tmp_path / "mcp.json").write_text(text)
    with pytest.raises(BadInput, match=message):
        mcp_config.read(file)


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"command": "no-such-program"}, "installed and on PATH"),
        ({"command": "no-such-program --key hunter2"}, "Put its arguments in `args`"),
        ({"command": "x", "env": {"A": "${NOT_SET_HERE}"}}, "needs the environment variable NOT_SET_HERE"),
        ({"command": "x", "env": {"A": "${input:api-key}"}}, "only an editor asks for"),
        ({"command": "x", "cwd": "no/such/folder"}, "not a folder"),
        ({"url": "example.com/hunter2"}, "needs a `url` such as"),
        ({"url": "https://example.com", "type": "sse"}, "retired SSE"),
        ({"url": "https://example.com", "headers": {"A": "hunter2\r\nB: c"}}, "cannot send the header 'A'"),
    ],
)
def test_what_cannot_work_is_refused_without_showing_a_key(server, message):
    with pytest.raises(BadInput, match=message) as caught:
        mcp_config.check({"a": McpServer(**server)}, ["a"])
    assert "hunter2" not in str(caught.value)


def test_only_the_user_can_trust_a_tool():
    def trusted(setting):
        server = McpServer(command="x", readOnly=setting)
        return [server.trusts("get_a", False), server.trusts("put", True)]

    assert list(map(trusted, [False, True, "hinted", "get_*"])) == [[0, 0], [1, 1], [0, 1], [1, 0]]


def test_a_python_team_has_no_file_to_keep_a_key_in(tmp_path):
    named = McpServer(command="x", env={"API_KEY": "${MY_KEY}", "MODE": "fast"})
    assert mcp_config.storable({"a": named}, tmp_path, None)["a"].env == named.env
    with pytest.raises(BadInput, match="holds a key"):
        mcp_config.storable({"a": McpServer(command="x", env={"API_KEY": "hunter2"})}, tmp_path, None)


def shared(tmp_path, **servers):
    (file := tmp_path / ".vscode" / "mcp.json").parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"servers": servers}))
    return mcp_config.read(file)


@pytest.mark.parametrize(
    "keys",
    [
        {"disabledTools": ["drop", "wipe"]},
        {"excludeTools": ["drop", "wipe"], "includeTools": ["read", "drop"]},
        {"excludeTools": ["drop"], "disabledTools": ["wipe"]},
        {"includeTools": ["read"]},
    ],
)
def test_a_tool_that_was_switched_off_is_not_offered(tmp_path, keys):
    server = shared(tmp_path, a={"command": "x"} | keys)["a"]
    assert [tool for tool in ("read", "drop", "wipe") if server.offers(tool)] == ["read"]


def test_other_programs_names_for_an_address(tmp_path):
    url = "https://example.com/mcp"
    servers = shared(tmp_path, a={"serverUrl": url, "env": {"A": "1"}}, b={"httpUrl": url, "url": url + "/sse"})
    assert [server.url for server in servers.values()] == [url, url]
    assert not servers["a"].plain().keys() & {"envFile", "disabledTools"}  # or stored digests would change


def test_an_editors_folder_and_env_file(tmp_path):
    entry = {"command": "sh", "args": ["${workspaceFolder}${/}a"], "envFile": "${workspaceFolder}/.env"}
    server = shared(tmp_path, a=entry | {"env": {"MODE": "own"}})["a"]
    with pytest.raises(BadInput, match="envFile"):
        mcp_config.filled("a", server)
    (tmp_path / ".env").write_text('# keys\nexport SHOP_TOKEN="open sesame"\nMODE=file\n', encoding="utf-8-sig")
    ready = mcp_config.filled("a", server)
    assert (ready.args, ready.env) == ([str(tmp_path / "a")], {"SHOP_TOKEN": "open sesame", "MODE": "own"})
    assert "open sesame" in mcp_config.keys(server) and "sesame" not in server.model_dump_json()


def test_an_editors_file_may_have_comments_and_trailing_commas(tmp_path):
    entry = '"a": {"command": "sh", /* the\nshell */ "args": ["//x", "src/*/y", "\\"//z"],}, // it\'s "ours\n'
    (tmp_path / "mcp.json").write_text('// See https://example.com\n{"servers": {' + entry + "}}")
    assert mcp_config.read(tmp_path / "mcp.json")["a"].args == ["//x", "src/*/y", '"//z']
