"""A line in a notebook's cell, for as long as a run keeps that cell busy."""

import sys
import time
from typing import Any

from signoff.state.display import plain
from signoff.state.runs import Event

QUIET_SECONDS = 1
"""A run that pauses or ends sooner shows nothing."""


class Progress:
    """Outside a Jupyter kernel it does nothing."""

    def __init__(self, run: str) -> None:
        self.run, self.began = run, time.monotonic()
        self.completed, self.latest = 0, ""
        self.line: Any = None

    def tell(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "verified":
                self.completed += 1
            elif event.kind == "asked":  # this kernel is busy, and the other tasks go on
                self.latest = f"{event.task or 'The result'} waits for you: signoff show {self.run}"
            elif event.kind == "note":
                self.latest = event.data["text"]
        if (seconds := time.monotonic() - self.began) > QUIET_SECONDS:
            self._show(f"Run {self.run} is working: {seconds:.0f} s, {self.completed} completed. {self.latest}")

    def close(self) -> None:
        if self.line:
            self.line.update({}, raw=True)

    def _show(self, text: str) -> None:
        ipython, data = sys.modules.get("IPython"), {"text/plain": plain(text)}
        if self.line:
            self.line.update(data, raw=True)
        elif ipython and hasattr(ipython.get_ipython(), "kernel"):
            self.line = ipython.display.display(data, raw=True, display_id=True)
