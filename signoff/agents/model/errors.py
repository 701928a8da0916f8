"""How talking to a model fails, and keeping keys out of what is said about it."""

import os
import re
from collections.abc import Iterable
from typing import Any

from signoff.state.errors import SignoffError
from signoff.state.tasks import Cause

_KEY_NAME = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_KEY = 12  # shorter values are placeholders such as "ollama", which also occur in ordinary text


class ModelFailed(SignoffError):
    """The model gave no usable reply. `cause` routes the task's failure."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


class ContextFull(ModelFailed):
    """The request is longer than the model can read."""


class BadAnswer(ModelFailed):
    """Repairs or steps ran out. `answer` is the last well-formed answer that the check refused, if there was one."""

    def __init__(self, message: str, answer: Any = None) -> None:
        super().__init__(message, "invalid")
        self.answer = answer


def without_keys(text: str, keys: Iterable[str] = ()) -> str:
    """`text` less the given keys and those in the environment. Servers and tools both echo them."""
    known = [os.environ[name].strip() for name in os.environ if _KEY_NAME.search(name)]
    for key in sorted([*keys, *known], key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key removed]")
    return text
