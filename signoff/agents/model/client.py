"""A provider's client, set up so that one call is one request, and what its failures mean."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from pydantic import SecretStr

from signoff.agents.model.errors import ContextFull, ModelFailed
from signoff.agents.model.spec import PROVIDERS, ModelSpec, check_model, request_timeout
from signoff.state.errors import BadInput
from signoff.tools.secrets import without_keys

# LangChain recognises the hosted providers' wording. llama.cpp, vLLM and others have their own.
_OVERFLOW = re.compile(r"context[ _](length|size|window)|too many tokens|prompt is too long", re.IGNORECASE)
_ADVICE = {
    401: "Check the key.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and --base-url, which usually ends in /v1.",
    429: "Wait, lower --concurrency, or check the account's quota.",
}


@dataclass(frozen=True)
class Client:
    model: BaseChatModel
    spec: ModelSpec

    @property
    def longest_reply(self) -> int | None:
        """The most tokens that the model can write, or that its owner allows."""
        own = getattr(self.model, self._cap_field, None) if self._cap_field else None
        return own or (self.model.profile or {}).get("max_output_tokens")

    async def send(self, messages: Sequence[AnyMessage], tools: Sequence[dict[str, Any]], cap: int | None) -> AIMessage:
        """One request, for at most `cap` tokens of output."""
        model = self.model.bind_tools(tools) if tools else self.model
        return await model.ainvoke(messages, **self._capped(cap))

    def _capped(self, cap: int | None) -> dict[str, Any]:
        if cap is None or not self._cap_field:
            return {}
        if self.spec.provider in ("openai", "ollama") and self.spec.base_url and not self.model.profile:
            # The client would send max_completion_tokens, which compatible servers may silently ignore.
            return {"extra_body": {"max_tokens": cap}}
        return {self._cap_field: cap}

    def explain(self, error: Exception) -> ModelFailed:
        """A client's exception as a sentence with no key in it."""
        keys = [value.get_secret_value() for value in vars(self.model).values() if isinstance(value, SecretStr)]
        said = " ".join(without_keys(_message(error), keys).split())[:400].rstrip(".")
        code = status(error)
        if isinstance(error, ContextOverflowError) or (code != 429 and _OVERFLOW.search(said)):
            message = f"The request is too long for {self.spec}: {said}. Use a model or server with a larger context."
            return ContextFull(message, "wrong_agent")
        if code:
            transient = (code >= 500 or code in (408, 409, 429)) and "insufficient_quota" not in str(vars(error))
            message = f"{self.spec} answered with HTTP {code}: {said}. {_ADVICE.get(code, '')}"
            return ModelFailed(message.strip(), "transient" if transient else "permanent")
        if isinstance(error, TimeoutError) or "Timeout" in type(error).__name__:
            message = f"{self.spec} did not answer in {request_timeout():g} s. SIGNOFF_MODEL_TIMEOUT sets that limit."
            return ModelFailed(message, "transient")
        if never_connected(error):
            where = f"at {self.spec.base_url}. Is the server running?" if self.spec.base_url else "over the network."
            return ModelFailed(f"Cannot reach {self.spec} {where}", "transient")
        transient = error.is_retryable if isinstance(error, ModelError) else not isinstance(error, NotImplementedError)
        message = f"{self.spec} gave no usable reply ({type(error).__name__}: {said})."
        return ModelFailed(message, "transient" if transient else "permanent")

    @property
    def _cap_field(self) -> str | None:
        fields = type(self.model).model_fields
        return next((name for name in ("max_tokens", "max_output_tokens") if name in fields), None)


def connect(model: str | BaseChatModel, base_url: str | None = None) -> Client:
    if isinstance(model, BaseChatModel):
        params = model._get_ls_params()
        name = params.get("ls_model_name") or type(model).__name__
        return Client(_without_retries(model), ModelSpec(params.get("ls_provider", "python"), name))
    spec = check_model(model, base_url)
    provider = "openai" if spec.provider == "ollama" else spec.provider
    try:
        return Client(init_chat_model(spec.name, model_provider=provider, **_options(spec)), spec)
    except Exception as error:  # each provider's package has its own types for a missing setting
        raise BadInput(f"Cannot set up {spec}: {_setup_problem(error)}") from None


def status(error: Exception) -> int | None:
    """The HTTP status with which the server refused a request."""
    code = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    return code if isinstance(code, int) and code >= 400 else None


def never_connected(error: BaseException | None) -> bool:
    """Whether the request failed before it was sent. Providers use several HTTP libraries, hence the names."""
    while error and type(error).__name__ not in ("ConnectError", "ConnectionRefusedError"):
        error = error.__cause__
    return error is not None


def retry_after(error: Exception) -> float:
    """The seconds for which the server asked to be left alone."""
    value = (getattr(getattr(error, "response", None), "headers", None) or {}).get("retry-after", "0").strip()
    try:
        return float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0


def _options(spec: ModelSpec) -> dict[str, Any]:
    options: dict[str, Any] = {"max_retries": 0, "timeout": request_timeout()}
    if spec.base_url:
        options["base_url"] = spec.base_url
    if variable := PROVIDERS[spec.provider].key:
        options["api_key"] = os.environ.get(variable, "").strip() or "none"
    if spec.provider == "ollama":
        options["api_key"] = "none"
    if spec.provider in ("openai", "ollama") and spec.base_url:
        options |= {"use_responses_api": False, "stream_usage": True, "require_finish_signal": True}
    if spec.provider == "anthropic" and not spec.base_url:
        options["model_kwargs"] = {"cache_control": {"type": "ephemeral"}}  # each turn repeats all the earlier ones
    return options


def _without_retries(model: BaseChatModel) -> BaseChatModel:
    """A copy of the user's model whose client sends nothing that the ledger has not counted."""
    fields = type(model).model_fields
    if "max_retries" not in fields:
        return model
    changes: dict[str, Any] = {"max_retries": 0}
    if built := getattr(model, "root_async_client", None):
        built = built.with_options(max_retries=0)
        changes |= {"root_async_client": built, "async_client": built.chat.completions}
    copy = model.model_copy(update=changes)
    for cached in vars(copy).keys() - fields.keys():
        del vars(copy)[cached]
    return copy


def _message(error: Exception) -> str:
    body = getattr(error, "body", None)
    if isinstance(body, dict):
        body = body.get("error", body)
    return str(body["message"]) if isinstance(body, dict) and body.get("message") else str(error)


def _setup_problem(error: Exception) -> str:
    """Pydantic quotes the input, a part of the key included, so only its verdicts are shown."""
    details = error.errors() if hasattr(error, "errors") else [{"msg": str(error)}]
    return without_keys(" ".join(each["msg"] for each in details))
