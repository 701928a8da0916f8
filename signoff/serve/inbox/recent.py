"""The documents of the grids that were shown last. A large one is tens of megabytes, and each click needs it."""

import os
import threading
from typing import NamedTuple

from signoff.serve.background import Background
from signoff.state.views import RunView

KEPT = 4


class _Kept(NamedTuple):
    view: RunView
    version: tuple[float, int]
    files: dict[str, object]
    """The state of its sources, since an item that waits names those that have changed."""


class RecentRuns:
    def __init__(self, background: Background) -> None:
        self.background, self.ledger = background, background.client.ledger
        self._kept: dict[str, _Kept] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> RunView:
        """Always what reading the run again would give."""
        run = self.ledger.runs.find(name)
        version, kept = (run.updated, self.ledger.events.last(run.id)), self._kept.get(run.id)
        is_current = kept is not None and kept.version == version and run.status != "running"
        before = {file: _state(file) for file in kept.files} if kept else {}
        if kept and is_current and before == kept.files:
            return kept.view
        view = self.background.get(run.id)
        results = [result for result in (view.result, *(stage.result for stage in view.stages)) if "cells" in result]
        if results:
            files = [source["location"] for result in results for source in result["sources"]]
            files += [file for event in self.ledger.events.of_kind(run.id, "quoted") for file, _ in event.data["files"]]
            self._keep(_Kept(view, version, {file: before.get(file) or _state(file) for file in files}))
        return view

    def _keep(self, kept: _Kept) -> None:
        with self._lock:
            others = [(id, each) for id, each in self._kept.items() if id != kept.view.run]
            self._kept = dict([*others, (kept.view.run, kept)][-KEPT:])


def _state(file: str) -> object:
    try:
        found = os.stat(file)  # noqa: PTH116 (a Path takes longer to make than the call)
    except (OSError, ValueError):
        return "absent"
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
