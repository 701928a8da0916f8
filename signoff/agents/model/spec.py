"""What `--model PROVIDER:NAME` and `--base-url` mean, checked without importing any provider's client."""

import json
import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from signoff.state.errors import BadInput, nearest, needs_extra
from signoff.state.runs import Options
from signoff.tools.urls import is_web_address

DEFAULT_TIMEOUT = 600.0
_SPEC = re.compile(r"(?P<provider>[\w-]+):(?P<name>\S+?)(?:@(?P<read>\d*\.?\d+)/(?P<write>\d*\.?\d+))?")


class Provider(NamedTuple):
    key: str | None = None
    """The environment variable that must be set, where there is no other way to sign in."""
    address: str | None = None
    """Of its OpenAI-compatible API, which needs no package of its own."""
    package: str = "langchain_openai"


PROVIDERS = {
    "openai": Provider("OPENAI_API_KEY"),
    "anthropic": Provider("ANTHROPIC_API_KEY", package="langchain_anthropic"),
    "ollama": Provider(address="http://localhost:11434/v1"),
    "deepseek": Provider("DEEPSEEK_API_KEY", "https://api.deepseek.com/v1"),
    "fireworks": Provider("FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1"),
    "groq": Provider("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "openrouter": Provider("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "together": Provider("TOGETHER_API_KEY", "https://api.together.xyz/v1"),
    "xai": Provider("XAI_API_KEY", "https://api.x.ai/v1"),
    "azure_openai": Provider(),
    "bedrock_converse": Provider(package="langchain_aws"),
    "google_genai": Provider(package="langchain_google_genai"),
    "google_vertexai": Provider(package="langchain_google_vertexai"),
    "mistralai": Provider("MISTRAL_API_KEY", package="langchain_mistralai"),
}


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str
    base_url: str | None = None
    rates: tuple[float, float] | None = None  # dollars per million tokens read and written, as the user gave them

    @property
    def is_local(self) -> bool:
        return urlsplit(self.base_url or "").hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def package(self) -> str:
        return PROVIDERS[self.provider].package

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"

    def cost(self, read: int, written: int, *, cache_read: int = 0, cache_written: int = 0) -> float | None:
        """Dollars for a request, or None if the price is unknown. `read` includes the cached tokens."""
        if self.rates:
            return (read * self.rates[0] + written * self.rates[1]) / 1e6
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=read, output_tokens=written, cache_read_tokens=cache_read, cache_write_tokens=cache_written
        )
        if self.base_url:
            with suppress(LookupError):
                return float(calc_price(usage, self.name, provider_api_url=self.base_url).total_price)
        with suppress(LookupError):
            return float(calc_price(usage, self.name, provider_id=self.provider).total_price)
        return None

    def require_price(self) -> None:
        if self.cost(1, 1) is None:
            raise BadInput(
                f"--max-cost needs a price, and none is known for {self}. Add dollars per million input and output "
                f"tokens, as in --model {self}@0.50/1.50, or limit the run with --max-tokens instead."
            )


def parse_model(model: str, base_url: str | None = None) -> ModelSpec:
    match = _SPEC.fullmatch(model.strip())
    if not match:
        raise BadInput(
            f"'{model}' is not a model. Write PROVIDER:NAME, such as openai:gpt-5, anthropic:claude-sonnet-4-6 or "
            "ollama:qwen3. For any OpenAI-compatible server, write openai:NAME and add --base-url."
        )
    provider = match["provider"].lower().replace("-", "_")
    if provider not in PROVIDERS:
        raise BadInput(
            f"'{match['provider']}' is not a model provider. {nearest(provider, PROVIDERS)} "
            f"For an OpenAI-compatible server, write openai:{model} and add --base-url."
        )
    if base_url:
        _check_url(base_url)
    rates = (float(match["read"]), float(match["write"])) if match["read"] else None
    return ModelSpec(provider, match["name"], base_url or PROVIDERS[provider].address, rates)


def check_model(model: str, base_url: str | None = None, *, priced: bool = False) -> ModelSpec:
    """Refuse a model that cannot work, before a run starts. `priced` says that the run has a cost limit."""
    if not base_url and parse_model(model).provider == "openai":
        base_url = os.environ.get("OPENAI_BASE_URL")
    spec = parse_model(model, base_url)
    key, package = PROVIDERS[spec.provider].key, spec.package
    if spec.provider == "anthropic" and not find_spec(package):
        with needs_extra("anthropic"):
            raise ImportError(name=package)
    if not find_spec(package):
        raise BadInput(f"{spec} needs its LangChain package. Run: pip install {package.replace('_', '-')}")
    if key and not base_url and not os.environ.get(key, "").strip():
        raise BadInput(f"{spec} needs a key. Set {key}, or add --base-url for a server of your own.")
    if priced:
        spec.require_price()
    request_timeout()  # each of these refuses a bad value of its variable
    own_options()
    return spec


def base_url_for(model: str, run: Options) -> str | None:
    """The run's base URL also serves an agent's own model, unless that is another provider's."""
    is_foreign = run.model and parse_model(model).provider != parse_model(run.model).provider
    return None if is_foreign else run.base_url


def own_options() -> dict[str, Any]:
    """The user's further arguments for the provider's LangChain class."""
    with suppress(ValueError):
        if isinstance(options := json.loads(os.environ.get("SIGNOFF_MODEL_OPTIONS") or "{}"), dict):
            return options
    raise BadInput('SIGNOFF_MODEL_OPTIONS is not a JSON object. Write it as {"reasoning_effort": "low"}.')


def request_timeout() -> float:
    """Seconds that one request may take, from its first byte to its last."""
    value = os.environ.get("SIGNOFF_MODEL_TIMEOUT") or DEFAULT_TIMEOUT
    with suppress(ValueError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise BadInput(f"SIGNOFF_MODEL_TIMEOUT is '{value}'. Set it to a number of seconds above zero.")


def _check_url(url: str) -> None:
    if not is_web_address(url):
        raise BadInput("--base-url must be an http or https address, such as http://localhost:8080/v1.")
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise BadInput(
            "--base-url is stored with the run, so it may hold no password and no query. "
            "Put the key in the provider's variable, such as OPENAI_API_KEY."
        )
