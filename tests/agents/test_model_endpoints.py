"""Where requests and keys go."""

import json
from pathlib import Path

import pytest

from signoff.agents.model.client import connect
from signoff.agents.model.conversation import converse
from signoff.agents.model.spec import base_url_for, check_model
from signoff.api.client import Client, options_from
from signoff.state.errors import BadInput
from signoff.state.mcp import McpServer
from signoff.state.runs import Options
from signoff.tools import mcp_config
from signoff.tools.a2a import client as a2a
from signoff.tools.plain_http import require_private
from tests.support.jobs import serving
from tests.support.model_server import ModelServer

pytestmark = pytest.mark.anyio
LOCAL, REMOTE = "http://127.0.0.1:8080/v1", "http://models.invalid:8000/v1"  # only checked, never called


def team(tmp_path, *models):
    agents = {f"a{n}": {"instructions": "Go.", "model": model} for n, model in enumerate(models)}
    tasks = {name: {"agent": name, "goal": "Greet.", "approve": True} for name in agents}
    (tmp_path / "team.yaml").write_text(json.dumps({"agents": agents, "tasks": tasks}))
    return {"file": str(tmp_path / "team.yaml")}


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("openai:x", "OPENAI_BASE_URL"),
        ("openai:x", "OPENAI_API_BASE"),
        ("anthropic:x", "ANTHROPIC_BASE_URL"),
        ("openai:x", "SIGNOFF_MODEL_OPTIONS"),
    ],
)
@pytest.mark.parametrize("later_key", ["first-key", "second-key"])
async def test_a_run_keeps_its_endpoint_and_sends_it_no_other_endpoints_key(
    home, tmp_path, monkeypatch, model, variable, later_key
):
    def shell(server, key):
        is_json = variable == "SIGNOFF_MODEL_OPTIONS"
        monkeypatch.setenv(variable, json.dumps({"openai_api_base": server.url}) if is_json else server.url)
        monkeypatch.setenv(f"{model.partition(':')[0].upper()}_API_KEY", key)

    client = Client()
    with ModelServer(["Hello."]) as first, ModelServer() as second:
        shell(first, "first-key")
        run = await client.create("team", team(tmp_path, model), {"yes": True})
        shell(second, later_key)
        await client.drive(run)
    [request] = first.requests
    assert not second.requests and "second-key" not in str(request.headers)
    assert ("first-key" in str(request.headers)) == (later_key == "first-key")


def test_a_run_that_began_at_the_providers_own_address_stays_there(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    run = options_from(Options(), {"model": "openai:x"})
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert connect("openai:x", base_url_for("openai:x", run)).model.root_async_client.base_url.host == "api.openai.com"
    assert check_model("openai:x", base_url_for("openai:x", Options(model="openai:x"))).base_url == LOCAL  # from 1.0.0


def test_an_address_with_a_password_is_never_stored_and_stops_only_its_provider(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://me:hunter2@models.invalid")
    run = options_from(Options(), {"model": "ollama:x"})
    assert "hunter2" not in run.model_dump_json()
    with pytest.raises(BadInput, match="ANTHROPIC_BASE_URL"):
        options_from(run, {"model": "anthropic:x"})


async def test_an_address_goes_to_no_other_provider_by_a_default_or_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.chdir(tmp_path)
    Path(team(tmp_path, "anthropic:x")["file"]).rename("other.yaml")
    Path(team(tmp_path, "ollama:x")["file"]).rename("local.yaml")
    local = {"file": "local.yaml"}
    with pytest.raises(BadInput, match="whose it is"):
        await Client().create("do", {"goal": "Run other", "teams": [local["file"], "other.yaml"]}, {"base_url": LOCAL})
    (tmp_path / "signoff.toml").write_text('model = "anthropic:x"')
    with pytest.raises(BadInput, match="whose it is"):
        await Client().create("team", local, {"base_url": LOCAL})
    assert await Client().create("team", local, {"base_url": LOCAL, "model": "ollama:x"})
    assert await Client().create("team", team(tmp_path, "anthropic:y"), {"base_url": LOCAL})


async def test_an_address_belongs_to_one_provider(home, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    with pytest.raises(BadInput, match="add --model ollama:x or --model anthropic:x"):
        await Client().create("team", team(tmp_path, "ollama:x", "anthropic:x"), {"base_url": LOCAL})
    moved = options_from(options_from(Options(), {"model": "ollama:x", "base_url": LOCAL}), {"model": "anthropic:x"})
    assert (base_url_for("anthropic:x", moved), base_url_for("ollama:y", moved)) == ("", LOCAL)
    with pytest.raises(BadInput, match="together with --model"):
        options_from(options_from(Options(), {"base_url": LOCAL}), {"model": "anthropic:x"})


@pytest.mark.parametrize("provider", ["openai", "ollama", "groq", "azure_openai"])
async def test_openais_account_goes_to_openai_alone(home, monkeypatch, provider):
    account = {"ORG_ID": "ours-1", "PROJECT_ID": "ours-2", "CUSTOM_HEADERS": "X-Team: ours-3\nauthorization: ours-4"}
    for name, value in (account | {"API_VERSION": "2024-10-21"}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own")
    async with serving(home, ["Hello."], model=f"{provider}:x") as (server, desk):
        await converse(desk.job(), name="clerk", instructions="", prompt="Hello?")
    headers = str(server.requests[0].headers)
    assert headers.count("ours-") == (4 if provider == "openai" else 0)
    assert provider in ("openai", "ollama") or "its-own" in headers


@pytest.mark.parametrize(
    ("model", "variable"),
    [("openai:x", "OPENAI_API_KEY"), ("openai:x", "OPENAI_CUSTOM_HEADERS"), ("anthropic:x", "ANTHROPIC_API_KEY")],
)
def test_no_key_goes_over_plain_http_unless_the_host_is_named(monkeypatch, model, variable):
    check_model(model, REMOTE)
    monkeypatch.setenv(variable, "a-key")
    monkeypatch.setenv("SIGNOFF_ALLOW_HTTP", "other.invalid")
    for safe in (LOCAL, "http://[::1]:8080", "https://models.invalid"):
        check_model(model, safe)
    with pytest.raises(BadInput, match=f"{variable}.*SIGNOFF_ALLOW_HTTP=models.invalid"):
        check_model(model, REMOTE)
    monkeypatch.setenv("SIGNOFF_ALLOW_HTTP", "other.invalid, Models.invalid")
    check_model(model, REMOTE)


@pytest.mark.parametrize("host", ["localhost.models.invalid", "127.0.0.1.invalid", "localhost@models.invalid"])
def test_a_name_that_only_looks_local_is_another_machine(host):
    with pytest.raises(BadInput, match="plain HTTP"):
        require_private(f"http://{host}/", "a key")


async def test_no_agents_or_servers_token_goes_over_plain_http(monkeypatch):
    monkeypatch.setenv("PEER_TOKEN", "a-token-0123456789")
    with pytest.raises(BadInput, match="PEER_TOKEN over plain HTTP"):
        a2a._token(REMOTE, "PEER_TOKEN")
    with pytest.raises(BadInput, match="Authorization over plain HTTP"):
        mcp_config.filled("peer", McpServer(url=REMOTE, headers={"Authorization": "Bearer ${PEER_TOKEN}"}))
    assert mcp_config.filled("peer", McpServer(url=REMOTE, headers={"X-Region": "eu"})).url == REMOTE
