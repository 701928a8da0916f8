"""Importing the chat's graph and its model's client, which takes seconds, while the first message is being typed."""

import threading
from contextlib import suppress
from importlib import import_module


class Loader:
    def __init__(self, model: str | None) -> None:
        self._thread = threading.Thread(target=_load, args=[model], daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def wait(self) -> None:
        """For a load that has begun."""
        if self._thread.is_alive():
            self._thread.join()


def _load(model: str | None) -> None:
    from signoff.agents.model.spec import parse_model

    modules = ["signoff.cli.chat.session", "signoff.runtime.checkpoints", "signoff.chat.graph"]
    if model:
        modules += ["signoff.agents.model.conversation", parse_model(model).package]
    with suppress(ImportError):  # whoever needs the module says so
        for module in modules:
            import_module(module)
