"""How talking to a model fails."""

from typing import Any

from signoff.state.errors import SignoffError
from signoff.state.tasks import Cause


class ModelFailed(SignoffError):
    """The model gave no usable reply. `cause` routes the task's failure."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


class Passing(ModelFailed):
    """The same request may work later: after `wait` seconds, or within a minute or so if the server `is_busy`."""

    def __init__(self, message: str, wait: float = 0, *, is_busy: bool = False) -> None:
        super().__init__(message, "transient")
        self.wait, self.is_busy = wait, is_busy


class Silent(Passing):
    """The server took the request, and did not finish a reply in time."""


class ContextFull(ModelFailed):
    """The request is longer than the model can read."""

    def __init__(self, model: object, said: str, advice: str = "Use a model or server with a larger context.") -> None:
        super().__init__(f"The request is too long for {model}: {said}. {advice}", "wrong_agent")


class StaleThinking(ModelFailed):
    """The provider will not take back the model's reasoning, as when a message before it has changed."""


class BadAnswer(ModelFailed):
    """Repairs or steps ran out. `answer` is the last well-formed answer that the check refused, if there was one."""

    def __init__(self, message: str, answer: Any = None) -> None:
        super().__init__(message, "invalid")
        self.answer = answer
