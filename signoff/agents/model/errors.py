"""How talking to a model fails."""

from typing import Any

from signoff.state.errors import SignoffError
from signoff.state.tasks import Cause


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
