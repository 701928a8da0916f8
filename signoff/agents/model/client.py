"""A provider's client, set up so that one call is one request."""

import asyncio
import json
import logging
import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast
from urllib.parse import urlsplit

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, InvalidToolCall, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from pydantic import SecretStr, ValidationError

from signoff.agents.model.spec import (
    COMPATIBLE,
    PROVIDERS,
    ModelSpec,
    check_model,
    from_environment,
    own_options,
    request_timeout,
)
from signoff.state.errors import BadInput
from signoff.tools.plain_http import past_the_proxy
from signoff.tools.secrets import without_keys

LONGEST_REPLY = 32_768
USUAL_REPLY = 16_384  # for a model whose own maximum is unknown
SHORTEST_REPLY = 256
SLOWEST_REPLY = 12  # a reply that keeps coming may take this many times the limit on silence
_REASONING = re.compile(r"(gpt-[5-9]|o\d)(?!.*-chat)")  # OpenAI's, which reason between tool calls only over Responses
_STREAMS = {
    "stream_usage": True,
    "require_finish_signal": True,
    "stream_chunk_timeout": None,  # a model may think in silence for longer than LangChain's two minutes
}


@dataclass
class Arrival:
    """What has come of a reply so far, and when."""

    chunks: list[AIMessage] = field(default_factory=list)
    last: float = 0


@dataclass
class Client:
    model: BaseChatModel
    spec: ModelSpec
    streams: bool = True

    def __post_init__(self) -> None:
        fields = type(self.model).model_fields
        self.cap_field = next((name for name in ("max_tokens", "max_output_tokens") if name in fields), "")
        known = getattr(self.model, self.cap_field, None) or (self.model.profile or {}).get("max_output_tokens")
        thinking = _thinking_budget(self.model)
        self.longest_reply: int = min(known or USUAL_REPLY + thinking, LONGEST_REPLY + thinking)
        self.shortest_reply = min(SHORTEST_REPLY + thinking, self.longest_reply)
        tier = {
            name: value for name in ("service_tier", "speed") if isinstance(value := _setting(self.model, name), str)
        }
        self.spec = replace(self.spec, tier=tier)

    def billed_as(self, reply: AIMessage) -> ModelSpec:
        """The model at the tier that served this reply. An account can have a dearer default, which then is kept."""
        if not isinstance(tier := reply.response_metadata.get("service_tier"), str):
            return self.spec
        served = replace(self.spec, tier={**self.spec.tier, "service_tier": tier})
        if served.tier != self.spec.tier and (served.cost(1000, 1000) or 0) > (self.spec.cost(1000, 1000) or 0):
            self.spec = served
        return served

    def stop_streaming(self) -> None:
        self.streams = False
        self.model = self.model.model_copy(update={"disable_streaming": True})

    @property
    def keys(self) -> list[str]:
        return [value.get_secret_value() for value in vars(self.model).values() if isinstance(value, SecretStr)]

    async def send(
        self, messages: Sequence[AnyMessage], tools: Sequence[dict[str, Any]], cap: int | None, arrival: Arrival
    ) -> AIMessage:
        """One request, for at most `cap` tokens of output. It is streamed, so that silence can be told from work."""
        model = self.model.bind_tools(tools) if tools else self.model
        options: dict[str, Any] = {self.cap_field: cap} if cap and self.cap_field else {}
        patience, began = request_timeout(), time.monotonic()
        async with asyncio.timeout(patience) as silence:
            if not self.streams:
                return await model.ainvoke(messages, **options)
            async for chunk in model.astream(messages, **options):
                arrival.chunks.append(chunk)
                arrival.last = time.monotonic()
                if arrival.last - began > SLOWEST_REPLY * patience:
                    raise TimeoutError(f"was still writing after {SLOWEST_REPLY} times {patience:g} s")
                silence.reschedule(asyncio.get_running_loop().time() + patience)
        return _assembled(arrival.chunks)


def _assembled(chunks: list[AIMessage]) -> AIMessage:
    """The whole reply. LangChain would complete a call's broken JSON, and so run it with a part of its arguments."""
    pieces = [chunk for chunk in chunks if isinstance(chunk, AIMessageChunk)]
    if not pieces:  # a model that cannot stream gives its reply in one
        return chunks[0]
    whole = add_ai_message_chunks(*pieces)
    whole.tool_calls, whole.invalid_tool_calls = [], []
    for call in whole.tool_call_chunks:
        try:
            arguments = json.loads(call["args"] or "{}", strict=False)
        except (ValueError, RecursionError):
            arguments = None
        if isinstance(arguments, dict):
            whole.tool_calls.append({"name": call["name"] or "", "args": arguments, "id": call["id"]})
        else:
            whole.invalid_tool_calls.append(
                InvalidToolCall(
                    type="invalid_tool_call", name=call["name"], args=call["args"], id=call["id"], error=None
                )
            )
    return cast(AIMessage, message_chunk_to_message(whole))


def _setting(model: BaseChatModel, name: str) -> Any:
    """A field of the request, in whichever of its three places the user put it."""
    places = vars(model), getattr(model, "model_kwargs", None), getattr(model, "extra_body", None)
    return next((place[name] for place in places if place and place.get(name)), None)


def _thinking_budget(model: BaseChatModel) -> int:
    """Claude refuses a cap on the reply that is not above this."""
    thinking = _setting(model, "thinking")
    return int(thinking.get("budget_tokens") or 0) if isinstance(thinking, dict) else 0


def adopt(model: BaseChatModel) -> Client:
    """A model that the user built. It streams if the user said so, and Claude always, for its long replies."""
    params = model._get_ls_params()
    spec = ModelSpec(params.get("ls_provider", "python"), params.get("ls_model_name") or type(model).__name__)
    return Client(_without_retries(model), spec, spec.provider == "anthropic" or bool(_setting(model, "streaming")))


def connect(model: str, base_url: str | None, *, keyless: bool = False) -> Client:
    """`keyless` holds back the key in the environment: see `has_foreign_key`."""
    spec = replace(check_model(model, base_url), keyless=keyless)
    provider = "openai" if spec.provider in COMPATIBLE else spec.provider
    build = {"openai": _openai, "anthropic": _anthropic}.get(provider, _other)
    try:
        return Client(build(spec, _options(spec)), spec)
    except ValidationError as error:  # its text quotes the input, with a part of the key
        problem = " ".join(f"{'.'.join(map(str, each['loc']))} {each['msg']}".strip() for each in error.errors())
    except Exception as error:  # each provider's package has its own types for a missing setting
        problem = str(error)
    raise BadInput(f"Cannot set up {spec}: {without_keys(problem)}")


def _options(spec: ModelSpec) -> dict[str, Any]:
    options: dict[str, Any] = {"timeout": math.ceil(SLOWEST_REPLY * request_timeout())}  # some take only whole seconds
    if spec.base_url:
        options["base_url"] = spec.base_url
    if variable := PROVIDERS[spec.provider].key:
        options["api_key"] = "none" if spec.keyless else os.environ.get(variable, "").strip() or "none"
    addresses = {"base_url", *(provider.argument for provider in PROVIDERS.values())}  # the run has stored these
    own = {name: value for name, value in own_options().items() if name not in addresses}
    return options | own | {"max_retries": 0}


def _openai(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    from langchain_openai import ChatOpenAI
    from openai import DefaultAsyncHttpxClient

    from signoff.agents.model.compatible import ChatCompatible, WholeOrStreamed

    options = {"model": spec.name, "api_key": "none"} | _STREAMS | options
    if mounts := past_the_proxy(spec.base_url or ""):
        options |= {"http_async_client": DefaultAsyncHttpxClient(mounts=mounts), "openai_proxy": None}
    reasons = spec.provider == "openai" and bool(_REASONING.match(spec.name))
    is_openai = spec.provider == "openai" and spec.is_at_home
    if options.pop("use_responses_api", reasons and is_openai):  # many compatible servers have no /responses
        # OpenAI stores nothing, so the reasoning travels with the conversation, sealed.
        stateless: dict[str, Any] = {"store": False, "include": ["reasoning.encrypted_content"]}
        model = ChatOpenAI(use_responses_api=True, **stateless | options)
    elif is_openai:
        model = ChatOpenAI(**options)
    else:
        model = (ChatOpenAI if reasons else ChatCompatible)(use_responses_api=False, **options)
    if spec.provider != "openai" or spec.keyless:
        _leave_out_openais_account(model)
    model.async_client = WholeOrStreamed(model.async_client)
    return model


def _leave_out_openais_account(model: Any) -> None:
    """OpenAI's client reads an organisation, a project and headers from the environment, whoever it is to call."""
    from openai import omit

    client, own = model.root_async_client, {name.lower() for name in model.default_headers or {}}
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name and name.lower() not in own]
    headers = {name: f"Bearer {client.api_key}" if name.lower() == "authorization" else omit for name in names}
    model.root_async_client = client.with_options(default_headers=headers)
    model.async_client = model.root_async_client.chat.completions


def _anthropic(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    from anthropic import DefaultAsyncHttpxClient
    from langchain_anthropic import ChatAnthropic

    options["base_url"] = options["base_url"].rstrip("/").removesuffix("/v1")  # this client adds it
    if spec.is_at_home or spec.base_url == from_environment("anthropic"):
        options.setdefault("model_kwargs", {"cache_control": {"type": "ephemeral"}})  # each turn repeats the earlier
    has_proxy = options.get("anthropic_proxy") or os.environ.get("ANTHROPIC_PROXY")
    if spec.is_local or not (spec.is_at_home or has_proxy):
        # A redirect would take the key along, since only a header named Authorization is dropped on the way.
        http = DefaultAsyncHttpxClient(mounts=past_the_proxy(options["base_url"]), follow_redirects=False)
        options |= {"http_async_client": http, "anthropic_proxy": None}
    model = ChatAnthropic(model=spec.name, **_STREAMS | options)
    if "max_tokens" not in options and not (model.profile or {}).get("max_output_tokens"):
        model.max_tokens = USUAL_REPLY + _thinking_budget(model)  # LangChain's 4,096 would cut off a longer file
    return model


def _other(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    if spec.provider == "azure_openai":
        options = _STREAMS | options
        if "/openai" not in urlsplit(options.get("base_url", "/openai")).path:  # a resource, and not a path in one
            options["azure_endpoint"] = options.pop("base_url")
        options = {"base_url": None, "azure_endpoint": None} | options
    if spec.provider == "google_genai":
        options["max_retries"] = 1  # it counts attempts, and may take 0 for its default
        logging.getLogger("langchain_google_genai._function_utils").setLevel(logging.ERROR)  # warns at every request
    model: BaseChatModel = init_chat_model(spec.name, model_provider=spec.provider, **options)
    if spec.provider == "azure_openai":
        _leave_out_openais_account(model)
    return model


def _without_retries(model: BaseChatModel) -> BaseChatModel:
    """A copy of the user's model whose client sends nothing that the ledger has not counted."""
    fields = type(model).model_fields
    if "max_retries" not in fields:
        return model
    changes: dict[str, Any] = {"max_retries": 0}
    if openai := getattr(model, "root_async_client", None):
        openai = openai.with_options(max_retries=0)
        changes |= {"root_async_client": openai, "async_client": openai.chat.completions}
    elif (anthropic := getattr(model, "async_client", None)) and hasattr(anthropic, "with_options"):
        changes["async_client"] = anthropic.with_options(max_retries=0)
    copy = model.model_copy(update=changes)
    for cached in vars(copy).keys() - fields.keys():  # Anthropic's client is built on first use, and kept
        del vars(copy)[cached]
    return copy
