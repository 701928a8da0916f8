"""What `--model PROVIDER:NAME` and `--base-url` mean, checked without importing any provider's client."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from signoff.state.contract import digest
from signoff.state.errors import BadInput, nearest, needs_extra
from signoff.state.runs import Endpoint, Options
from signoff.tools.plain_http import is_this_machine, require_private
from signoff.tools.urls import is_web_address

NO_MODEL = "none"
"""In place of a model's name, to work without one although a default is set."""
DEFAULT_TIMEOUT = 300.0
PREMIUM = 2  # times the standard price, for a faster tier whose own price is not in the table
_SPEC = re.compile(r"(?P<provider>[\w-]+):(?P<name>\S+?)(?:@(?P<read>\d*\.?\d+)/(?P<write>\d*\.?\d+))?")


class Provider(NamedTuple):
    key: str | None = None
    """The environment variable that must be set, where there is no other way to sign in."""
    address: str | None = None
    """Its own, where that is fixed."""
    package: str = "langchain_openai"
    variables: tuple[str, ...] = ()
    """The environment variables from which its client would take another address."""
    argument: str | None = None
    """Its LangChain class's own name for the address."""


COMPATIBLE = {
    "ollama": Provider(address="http://localhost:11434/v1"),
    "deepseek": Provider("DEEPSEEK_API_KEY", "https://api.deepseek.com/v1"),
    "fireworks": Provider("FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1"),
    "groq": Provider("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "openrouter": Provider("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "together": Provider("TOGETHER_API_KEY", "https://api.together.xyz/v1"),
    "xai": Provider("XAI_API_KEY", "https://api.x.ai/v1"),
}
"""Called at their OpenAI-compatible address, which needs no package of their own."""
PROVIDERS = COMPATIBLE | {
    "openai": Provider(
        "OPENAI_API_KEY",
        "https://api.openai.com/v1",
        variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        argument="openai_api_base",
    ),
    "anthropic": Provider(
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com",
        package="langchain_anthropic",
        variables=("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
        argument="anthropic_api_url",
    ),
    "azure_openai": Provider(variables=("AZURE_OPENAI_ENDPOINT",), argument="azure_endpoint"),
    "bedrock_converse": Provider(
        package="langchain_aws",
        variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        argument="endpoint_url",
    ),
    "google_genai": Provider(package="langchain_google_genai", variables=("GOOGLE_GEMINI_BASE_URL",)),
    "google_vertexai": Provider(package="langchain_google_vertexai"),
    "mistralai": Provider(
        "MISTRAL_API_KEY",
        "https://api.mistral.ai/v1",
        package="langchain_mistralai",
        variables=("MISTRAL_BASE_URL",),
        argument="endpoint",
    ),
}
UNSTORABLE = "unstorable"
"""In place of an address from the environment that holds a password or a query, or is no address."""


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str
    base_url: str | None = None
    rates: tuple[float, float] | None = None  # dollars per million tokens read and written, as the user gave them
    tier: dict[str, str] = field(default_factory=dict, compare=False)
    """The request's fields that change its price, such as `service_tier`."""
    keyless: bool = False

    @property
    def is_local(self) -> bool:
        return is_this_machine(self.base_url or "")

    @property
    def is_at_home(self) -> bool:
        """Whether it is called at its provider's own host."""
        return urlsplit(self.base_url or "").hostname == urlsplit(PROVIDERS[self.provider].address or "").hostname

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
        places: list[dict[str, Any]] = [{"provider_api_url": self.base_url}] if self.base_url else []
        for place in [*places, {"provider_id": self.provider}]:
            with suppress(LookupError):
                price = calc_price(usage, self.name, price_context=self.tier, **place).total_price
                is_premium = not {"priority", "fast", "ultrafast"}.isdisjoint(self.tier.values())
                is_unlisted = is_premium and price == calc_price(usage, self.name, **place).total_price
                return float(price) * (PREMIUM if is_unlisted else 1)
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
    """Refuse a model that cannot work, before a run starts. `priced` says that the run has a cost limit.

    An empty `base_url` means the provider's own address, and None means whatever the environment says.
    """
    provider = parse_model(model).provider
    base_url = from_environment(provider) if base_url is None else base_url
    variables = " or ".join(PROVIDERS[provider].variables or ["SIGNOFF_MODEL_OPTIONS"])
    if base_url == UNSTORABLE:
        raise BadInput(
            f"The address in {variables} is stored with the run, so it must be an http or https address with no "
            "password and no query. Put the key in the provider's variable."
        )
    spec = parse_model(model, base_url)
    if not spec.base_url and from_environment(provider):  # its client would follow the variable
        raise BadInput(f"This run was started at {provider}'s own address. Unset {variables} to go on with it.")
    key, package = PROVIDERS[spec.provider].key, spec.package
    if spec.provider == "anthropic" and not find_spec(package):
        with needs_extra("anthropic"):
            raise ImportError(name=package)
    if not find_spec(package):
        raise BadInput(f"{spec} needs its LangChain package. Run: pip install {package.replace('_', '-')}")
    if key and not base_url and not os.environ.get(key, "").strip():
        raise BadInput(f"{spec} needs a key. Set {key}, or add --base-url for a server of your own.")
    if sent := next(_credentials(spec), None):
        require_private(spec.base_url or "", sent)
    if priced:
        spec.require_price()
    request_timeout()  # each of these refuses a bad value of its variable
    own_options()
    return spec


def _credentials(spec: ModelSpec) -> Iterator[str]:
    """Names for the secrets that its requests would carry."""
    provider = PROVIDERS[spec.provider]
    if not provider.key and not provider.address:  # its client finds them in many places
        yield f"the credentials for {spec.provider}"
    variables = [provider.key or "", f"{spec.provider.upper()}_CUSTOM_HEADERS"]
    yield from (name for name in variables if os.environ.get(name, "").strip())
    if any(name.endswith(("key", "_token", "headers")) for name in own_options()):
        yield "the key in SIGNOFF_MODEL_OPTIONS"


def base_url_for(model: str, run: Options) -> str | None:
    """Where the run calls this model, in the terms of `check_model`. `--base-url` serves one provider only."""
    provider = parse_model(model).provider
    base_url = run.base_url if run.endpoints is not None else run.base_url or own_options().get("base_url")
    if base_url and (not run.model or parse_model(run.model).provider == provider):
        return base_url
    return None if run.endpoints is None else run.endpoints.get(provider, Endpoint()).url


def has_foreign_key(model: str, run: Options) -> bool:
    """Whether this shell has both another address and another key than the run began with: that address's key."""
    provider = parse_model(model).provider
    if not (then := (run.endpoints or {}).get(provider)):
        return False
    now = _endpoint(provider)
    return now.url not in ("", then.url, base_url_for(model, run)) and now.key_mark not in ("", then.key_mark)


def check_owner(models: Iterable[str], run: Options) -> None:
    """With no `--model`, `--base-url` belongs to the provider that the agents name, so they must all name the same.

    A default model counts as one of them.
    """
    if run.base_url and (not run.model or run.model_is_default):
        examples = {parse_model(model).provider: model for model in (*models, run.model) if model}
        if len(examples) > 1:
            choices = " or ".join(f"--model {model}" for model in examples.values())
            raise BadInput(
                f"--base-url is one provider's address, but the agents use {' and '.join(examples)}, and each would "
                f"send its key there. Say whose it is: add {choices}."
            )


def settled(old: Options, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `base_url` and `endpoints` of a run whose options change by `given`.

    The environment is read once, when the run starts, and again only for a provider that the run is moved to.
    """
    base_url, endpoints = old.base_url, old.endpoints
    if endpoints is None:
        base_url = base_url or own_options().get("base_url")
        endpoints = {name: _endpoint(name) for name in PROVIDERS if PROVIDERS[name].variables}
    endpoints = dict(given.get("endpoints", endpoints))
    before, after = (parse_model(model).provider if model else None for model in (old.model, given.get("model")))
    if after and after != before and "endpoints" not in given:
        if (found := _endpoint(after)).url:
            endpoints[after] = found
        if before and old.base_url:  # it stays with the agents that name that provider
            endpoints[before], base_url = _endpoint(before).model_copy(update={"url": old.base_url}), None
        elif old.base_url and not given.get("base_url"):
            raise BadInput(
                f"The address {old.base_url} was given without a model, so it may not be {after}'s. "
                "Give --base-url together with --model."
            )
    if base_url := given.get("base_url") or base_url:
        _check_url(base_url)
    is_default = given.get("model_is_default", old.model_is_default and "model" not in given)
    return {"base_url": base_url, "endpoints": endpoints, "model_is_default": is_default}


def _endpoint(provider: str) -> Endpoint:
    key = os.environ.get(PROVIDERS[provider].key or "", "").strip()
    return Endpoint(url=from_environment(provider), key_mark=key and digest(key)[:3])


def from_environment(provider: str) -> str:
    known = PROVIDERS[provider]
    named = [own_options().get(known.argument or ""), *map(os.environ.get, known.variables)]
    url = str(next(filter(None, named), "")).strip()
    try:
        _check_url(url)
    except BadInput:
        return url and UNSTORABLE
    return url


def own_options() -> dict[str, Any]:
    """The user's further arguments for the provider's LangChain class."""
    with suppress(ValueError):
        if isinstance(options := json.loads(os.environ.get("SIGNOFF_MODEL_OPTIONS") or "{}"), dict):
            return options
    raise BadInput('SIGNOFF_MODEL_OPTIONS is not a JSON object. Write it as {"reasoning_effort": "low"}.')


def request_timeout() -> float:
    """Seconds for which a model may send nothing."""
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
