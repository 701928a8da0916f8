"""What a client's exception means. Each provider has its own types and wordings, so they are read by their shape."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import ContextOverflowError, ModelError

from signoff.agents.model.client import Client
from signoff.agents.model.errors import ContextFull, ModelFailed, Passing, Silent, StaleThinking
from signoff.agents.model.spec import request_timeout
from signoff.tools.secrets import without_keys

_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input)( is)? too long|(prompt|input|model) length"
    r"|input token count|model token limit|reduce the length|too many tokens(?!, please wait)",
    re.IGNORECASE,
)
_CAP = re.compile(r"max_(new_|completion_|output_)?tokens|in the (completion|output)|output tokens")
_CAP_TOO_LOW = re.compile(r"budget_tokens|must be (greater|at least)|below minimum")
_SPENT = {"insufficient_quota", "exceeded_current_quota_error"}
"""The codes of a 429 that no wait will cure."""
_THROTTLED = re.compile(r"aliyun|alibabacloud|allocated quota exceeded", re.IGNORECASE)
"""DashScope, which gives its limit by the minute the code that others give a spent balance."""
_THINKING = re.compile(r"thinking\W{1,3}block|encrypted[ _]content|reasoning(_content|_details)?\b", re.IGNORECASE)
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) (\d+(?:\.\d+)?) ?s")
_ADVICE = {
    401: "Check the key.",
    402: "Check the account's credit.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and any --base-url, which usually ends in /v1.",
    429: "Wait, lower --concurrency, or check the account's quota.",
}


class Fault:
    def __init__(self, error: Exception, client: Client) -> None:
        self.error, self.spec = error, client.spec
        self.body = _body(error)
        self.said = " ".join(without_keys(_message(error, self.body), client.keys).split())[:400].rstrip(".")
        self.http_status, self.headers = _response(error)
        self.status = self.http_status or _error_code(self.body.get("code"))  # a gateway may put it inside a 200

    def explained(self) -> ModelFailed:
        """As a sentence with no key in it."""
        if self._overflowed:
            return ContextFull(self.spec, self.said)
        if self.status == 400 and _THINKING.search(self.said):
            return StaleThinking(self._sentence(), "permanent")
        if self._timed_out:
            waited = f"did not answer in {request_timeout():g} s"
            said = self.said if type(self.error) is TimeoutError and self.said else waited
            return Silent(f"{self.spec} {said}. SIGNOFF_MODEL_TIMEOUT sets that limit.")
        if self._may_pass:
            return Passing(self._sentence(), self._wait, is_busy=self.status in (429, 503, 529))
        return ModelFailed(self._sentence(), "permanent")

    @property
    def cost_nothing(self) -> bool:
        return bool(self.http_status) or self._never_connected

    @property
    def blames_cap(self) -> bool:
        """The request asked for a longer reply than the model can write, or than its context has room for."""
        return self.status in (400, 422) and bool(_CAP.search(self.said)) and not _CAP_TOO_LOW.search(self.said)

    @property
    def blames_stream(self) -> bool:
        """The server will not stream this model, or not with tools, or not for this account."""
        return self.status in (400, 422) and bool(re.search(r"\bstream", self.said, re.IGNORECASE))

    @property
    def _timed_out(self) -> bool:
        return not self.status and not self._never_connected and "Timeout" in type(self.error).__name__

    @property
    def _wait(self) -> float:
        """The seconds for which the server asked to be left alone."""
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0, float(self.headers["retry-after"]))
        with suppress(KeyError, ValueError):
            return max(0, parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time())
        return float(found[1]) if (found := _WAIT.search(str(self.body or self.error))) else 0

    @property
    def _overflowed(self) -> bool:
        if self.status == 429:  # this one request is more than the account may send in a minute
            return self.said.startswith("Request too large")
        return isinstance(self.error, ContextOverflowError) or self.status == 413 or bool(_OVERFLOW.search(self.said))

    @property
    def _may_pass(self) -> bool:
        if _SPENT & {str(self.body.get("code")), str(self.body.get("type"))}:
            is_free_quota = "free allocated quota" in self.said.lower()
            return bool(_THROTTLED.search(f"{self.said} {self.spec.base_url}")) and not is_free_quota
        if self.body.get("code") == "tool_use_failed":  # the server could not parse what the model wrote
            return True
        if self.status:
            return self.status >= 500 or self.status in (408, 409, 429) or self._wait > 0
        if isinstance(self.error, ModelError):
            return self.error.is_retryable
        return not isinstance(self.error, NotImplementedError) and "unexpected keyword argument" not in self.said

    @property
    def _never_connected(self) -> bool:
        names = {type(cause).__name__ for cause in _causes(self.error)}
        return bool(names & {"ConnectError", "ConnectTimeout", "ConnectionRefusedError", "ProxyError"})

    def _sentence(self) -> str:
        spec, kind = self.spec, type(self.error).__name__
        if self.status == 404 and spec.provider == "ollama" and spec.name in self.said:
            return f"Ollama does not have the model. Run: ollama pull {spec.name}"
        if self.status in (401, 403) and spec.keyless:
            return (
                f"{spec} needs its key for {spec.base_url}, where this run was started. The key in this shell was not "
                "sent, because the shell names another address. Set the first address and its key again."
            )
        if self.status:
            return f"{spec} answered with HTTP {self.status}: {self.said}. {_ADVICE.get(self.status, '')}".strip()
        if self._never_connected:
            *_, root = _causes(self.error)
            reason = without_keys(str(root)) or type(root).__name__
            where = f" at {spec.base_url}" if spec.base_url else ""
            advice = "Is the server running?" if spec.is_local else "Check the network, HTTPS_PROXY and SSL_CERT_FILE."
            return f"Cannot reach {spec}{where} ({reason}). {advice}"
        return f"{spec} gave no usable reply ({kind}: {self.said})."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _response(error: Exception) -> tuple[int | None, Mapping[str, str]]:
    """The status and headers of the server's refusal, wherever the client keeps them."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict):  # boto's
            facts = response.get("ResponseMetadata", {})
            return _error_code(facts.get("HTTPStatusCode")), facts.get("HTTPHeaders", {})
        if status := _error_code(getattr(response, "status_code", None)) or _error_code(getattr(cause, "code", None)):
            return status, getattr(response, "headers", None) or {}
    return None, {}


def _error_code(code: object) -> int | None:
    return code if isinstance(code, int) and 400 <= code < 600 else None


def _body(error: Exception) -> dict[str, Any]:
    """The server's error object. Google puts it in a list, and LangChain raises one from a 200 as a ValueError."""
    body = getattr(error, "body", None) or next(iter(error.args), None)
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error", body)
    return body if isinstance(body, dict) else {}


def _message(error: Exception, body: dict[str, Any]) -> str:
    """With the words of the provider behind a gateway, which OpenRouter sends apart."""
    metadata = body.get("metadata")
    behind = metadata.get("raw", "") if isinstance(metadata, dict) else ""
    return f"{body.get('message') or error} {behind}"
