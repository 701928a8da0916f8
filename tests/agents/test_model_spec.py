import subprocess
import sys

import pytest

from signoff.agents.model.client import connect
from signoff.agents.model.spec import check_model, parse_model
from signoff.state.errors import BadInput
from signoff.state.runs import Options
from signoff.state.teamfile import Agent, Step, Team
from signoff.teamfiles.loading import check_models

LOCAL = "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize(
    ("text", "provider", "name", "rates"),
    [
        (" OpenAI:gpt-5 ", "openai", "gpt-5", None),
        ("ollama:qwen3:8b@0/.5", "ollama", "qwen3:8b", (0, 0.5)),
        ("google-vertexai:model@20250101", "google_vertexai", "model@20250101", None),
        ("openai:org/model@1.25/10", "openai", "org/model", (1.25, 10)),
    ],
)
def test_a_spec_is_read(text, provider, name, rates):
    spec = parse_model(text)
    assert (spec.provider, spec.name, spec.rates) == (provider, name, rates)


@pytest.mark.parametrize(
    ("model", "base_url", "told"),
    [
        ("gpt-5", None, "PROVIDER:NAME"),
        ("openai:", None, "PROVIDER:NAME"),
        ("antropic:x", None, "Did you mean 'anthropic'"),
        ("qwen3:8b", LOCAL, "write openai:qwen3:8b"),
        ("openai:gpt-5", None, "Set OPENAI_API_KEY"),
        ("anthropic:x", None, "Set ANTHROPIC_API_KEY"),
        ("openrouter:x", None, "Set OPENROUTER_API_KEY"),
        ("google_vertexai:x", None, "pip install langchain-google-vertexai"),
        ("openai:x", "localhost:8080", "http or https"),
        ("openai:x", "http://localhost:port", "http or https"),
        ("openai:x", "http://me:hunter2@localhost/v1", "no password"),
        ("openai:x", "http://localhost/v1?key=hunter2", "no password"),
    ],
)
def test_a_model_that_cannot_work_is_refused(model, base_url, told):
    with pytest.raises(BadInput, match=told) as failure:
        check_model(model, base_url)
    assert "hunter2" not in str(failure.value)


def test_another_providers_agent_needs_its_key_before_the_run():
    team = Team(agents={"a": Agent(instructions="Go.", model="anthropic:x")}, tasks={"t": Step(agent="a")})
    with pytest.raises(BadInput, match="ANTHROPIC_API_KEY"):
        check_models(team, Options(model="openai:x", base_url=LOCAL))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    with pytest.raises(BadInput, match=r"\.\[anthropic\]"):
        check_model("anthropic:x")


def test_a_cost_limit_needs_a_price():
    with pytest.raises(BadInput, match="--max-tokens"):
        check_model("openai:homemade", LOCAL, priced=True)
    assert check_model("openai:homemade@2/10", LOCAL, priced=True).cost(1_000_000, 100_000) == 3


def test_cached_tokens_have_their_own_prices():
    spec = parse_model("anthropic:claude-sonnet-4-5")
    assert spec.cost(1000, 0, cache_read=1000) < spec.cost(1000, 0) < spec.cost(1000, 0, cache_written=1000)


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_a_bad_timeout_is_refused(monkeypatch, value):
    monkeypatch.setenv("SIGNOFF_MODEL_TIMEOUT", value)
    with pytest.raises(BadInput, match="SIGNOFF_MODEL_TIMEOUT"):
        check_model("ollama:x")


def test_the_check_imports_no_client():
    code = "import sys; from signoff.agents.model.spec import *; check_model('ollama:x'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"langchain_core", "openai", "genai_prices"} & set(loaded)


@pytest.mark.parametrize(
    ("base_url", "responses"), [(None, True), ("https://api.openai.com/v1", True), ("http://127.0.0.1:1/v1", False)]
)
def test_only_openais_own_address_is_taken_to_have_the_responses_api(monkeypatch, base_url, responses):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert connect("openai:gpt-5", base_url).model.use_responses_api is responses
