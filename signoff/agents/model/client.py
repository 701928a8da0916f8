"""A provider's client, set up so that one call is one request."""

import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from pydantic import SecretStr, ValidationError

from signoff.agents.model.spec import PROVIDERS, ModelSpec, check_model, own_options, request_timeout
from signoff.state.errors import BadInput
from signoff.tools.secrets import without_keys

LONGEST_REPLY = 32_768
USUAL_REPLY = 16_384  # for a model whose own maximum is unknown
_REASONING = re.compile(r"(gpt-[5-9]|o\d)(?!.*-chat)")  # OpenAI's, which reason between tool calls only over Responses
_STREAMS = {
    "stream_usage": True,
    "require_finish_signal": True,
    "stream_chunk_timeout": None,  # a model may think in silence for longer than LangChain's two minutes
}


@dataclass
class Client:
    model: BaseChatModel
    spec: ModelSpec

    def __post_init__(self) -> None:
        fields = type(self.model).model_fields
        self._cap_field = next((name for name in ("max_tokens", "max_output_tokens") if name in fields), "")
        known = getattr(self.model, self._cap_field, None) or (self.model.profile or {}).get("max_output_tokens")
        self.longest_reply: int = min(known or USUAL_REPLY, LONGEST_REPLY)

    @property
    def keys(self) -> list[str]:
        return [value.get_secret_value() for value in vars(self.model).values() if isinstance(value, SecretStr)]

    async def send(self, messages: Sequence[AnyMessage], tools: Sequence[dict[str, Any]], cap: int | None) -> AIMessage:
        """One request, for at most `cap` tokens of output."""
        model = self.model.bind_tools(tools) if tools else self.model
        options: dict[str, Any] = {self._cap_field: cap} if cap and self._cap_field else {}
        return await model.ainvoke(messages, **options)


def adopt(model: BaseChatModel) -> Client:
    """A model that the user built."""
    params = model._get_ls_params()
    name = params.get("ls_model_name") or type(model).__name__
    return Client(_without_retries(model), ModelSpec(params.get("ls_provider", "python"), name))


def connect(model: str, base_url: str | None) -> Client:
    spec = check_model(model, base_url)
    provider = "openai" if PROVIDERS[spec.provider].address else spec.provider
    build = {"openai": _openai, "anthropic": _anthropic}.get(provider, _other)
    try:
        return Client(build(spec, _options(spec)), spec)
    except ValidationError as error:  # its text quotes the input, with a part of the key
        problem = " ".join(f"{'.'.join(map(str, each['loc']))} {each['msg']}".strip() for each in error.errors())
    except Exception as error:  # each provider's package has its own types for a missing setting
        problem = str(error)
    raise BadInput(f"Cannot set up {spec}: {without_keys(problem)}")


def _options(spec: ModelSpec) -> dict[str, Any]:
    options: dict[str, Any] = {"timeout": math.ceil(request_timeout())}  # some take only whole seconds
    if spec.base_url:
        options["base_url"] = spec.base_url
    if variable := PROVIDERS[spec.provider].key:
        options["api_key"] = os.environ.get(variable, "").strip() or "none"
    return options | own_options() | {"max_retries": 0}


def _openai(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    from signoff.agents.model.compatible import ChatCompatible

    options = {"model": spec.name, "api_key": "none"} | _STREAMS | _past_the_proxy(spec) | options
    reasons = spec.provider == "openai" and bool(_REASONING.match(spec.name))
    is_openai = not spec.base_url or urlsplit(spec.base_url).hostname == "api.openai.com"
    if options.pop("use_responses_api", reasons and is_openai):  # many compatible servers have no /responses
        # OpenAI stores nothing, so the reasoning travels with the conversation, sealed.
        stateless: dict[str, Any] = {"store": False, "include": ["reasoning.encrypted_content"]}
        return ChatOpenAI(use_responses_api=True, **stateless | options)
    if not spec.base_url:
        return ChatOpenAI(**options)
    return (ChatOpenAI if reasons else ChatCompatible)(use_responses_api=False, **options)


def _past_the_proxy(spec: ModelSpec) -> dict[str, Any]:
    """The client would send even a request for this machine to the system's proxy."""
    from openai import DefaultAsyncHttpxClient

    if not (spec.is_local and getproxies()):
        return {}
    server = urlsplit(spec.base_url or "").netloc
    return {"http_async_client": DefaultAsyncHttpxClient(mounts={f"all://{server}": None})}


def _anthropic(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    from langchain_anthropic import ChatAnthropic

    if spec.base_url:
        options["base_url"] = spec.base_url.rstrip("/").removesuffix("/v1")  # this client adds it
    else:
        options.setdefault("model_kwargs", {"cache_control": {"type": "ephemeral"}})  # each turn repeats the earlier
    model = ChatAnthropic(model=spec.name, **_STREAMS | options)
    if "max_tokens" not in options and not (model.profile or {}).get("max_output_tokens"):
        model.max_tokens = USUAL_REPLY  # LangChain's 4,096 would cut off a file of a few hundred lines
    return model


def _other(spec: ModelSpec, options: dict[str, Any]) -> BaseChatModel:
    if spec.provider == "google_genai":
        options["max_retries"] = 1  # it counts attempts, and may take 0 for its default
        logging.getLogger("langchain_google_genai._function_utils").setLevel(logging.ERROR)  # warns at every request
    model: BaseChatModel = init_chat_model(spec.name, model_provider=spec.provider, **options)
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
