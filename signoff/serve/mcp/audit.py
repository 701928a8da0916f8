"""What the MCP server keeps of its callers: how often they call, and what they asked."""

import json
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from signoff.state.display import address
from signoff.state.errors import BadInput
from signoff.tools import secrets
from signoff.tools.mcp_config import KEY_NAME

WINDOW = 60
MAX_TEXT, MAX_ITEMS, MAX_DEPTH = 500, 50, 4

log = logging.getLogger("signoff")


@dataclass
class RateLimit:
    """At most `calls` in any minute. A refused call does not count."""

    calls: int
    clock: Callable[[], float] = time.monotonic
    _times: deque[float] = field(default_factory=deque)

    def admit(self) -> None:
        now = self.clock()
        while self._times and self._times[0] <= now - WINDOW:
            self._times.popleft()
        if len(self._times) >= self.calls:
            wait = math.ceil(self._times[0] + WINDOW - now)
            raise BadInput(f"The rate limit of {self.calls} calls a minute is reached. Try again in {wait} s.")
        self._times.append(now)


@dataclass(frozen=True)
class Audit:
    """One JSON object a line. The file is opened for each, so it can be rotated while the server runs."""

    path: Path

    def record(self, **entry: Any) -> None:
        line = json.dumps({"at": datetime.now(UTC).isoformat(timespec="milliseconds")} | _safe(entry))
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            with self.path.open("ab", buffering=0) as file:
                file.write(f"{line}\n".encode())
        except OSError as error:
            raise BadInput(f"Cannot write the audit log {self.path}: {error.strerror}. Check --audit.") from None

    def note(self, **entry: Any) -> None:
        """For what has already happened, which the caller is told even if the log cannot take it."""
        try:
            self.record(**entry)
        except BadInput as error:
            log.warning("%s", error)


def _safe(value: Any, depth: int = 0) -> Any:
    """Bounded, and without secrets."""
    if isinstance(value, str):
        return secrets.redact(value[: 20 * MAX_TEXT])[:MAX_TEXT]
    if isinstance(value, dict | list) and depth == MAX_DEPTH:
        return "…"
    if isinstance(value, list):
        return [_safe(item, depth + 1) for item in value[:MAX_ITEMS]]
    if isinstance(value, dict):
        items = list(value.items())[:MAX_ITEMS]
        return {_safe(name): _safe(_shown(name, item), depth + 1) for name, item in items}
    return value


def _shown(name: str, value: Any) -> Any:
    if name == "webhook":
        return address(str(value))
    if name == "inputs" and isinstance(value, dict):  # a call is logged before it is known which of them are secret
        return dict.fromkeys(value, secrets.HIDDEN)
    return secrets.HIDDEN if KEY_NAME.search(name) and name != "key" else value  # that one only tells a repeated call
