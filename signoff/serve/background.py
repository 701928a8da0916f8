"""Driving runs while a server goes on answering."""

import asyncio
import logging
import threading
from importlib import import_module

from signoff.api.client import Client
from signoff.graphs import registry
from signoff.state.errors import describe
from signoff.state.runs import RunRecord, RunStatus
from signoff.state.views import RunView
from signoff.tools.concurrency import in_thread, wind_up
from signoff.tools.secrets import redact

RETRY_SECONDS = 1

log = logging.getLogger("signoff")
_importing = threading.Lock()
"""Two threads that enter a cycle of imports at different modules can fail, or get a module that is half loaded."""


class Background:
    """Leaving the `async with` stops the work. Its runs are then `interrupted`, and can be resumed."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._drivers: dict[asyncio.Task[None], str] = {}
        self.errors: dict[str, str] = {}
        """Why a run's last driver gave up, for whoever waits on the run."""

    async def __aenter__(self) -> "Background":
        return self

    async def __aexit__(self, *_: object) -> None:
        await wind_up(*self._drivers)

    def drive(self, run: str, *, patient: bool = False) -> asyncio.Task[None]:
        """Returns at once. Harmless when the run has nothing to do, or has a driver, whom `patient` waits out."""
        self.errors.pop(run, None)
        driver = asyncio.create_task(self._drive(run, patient))
        self._drivers[driver] = run
        driver.add_done_callback(self._drivers.pop)
        return driver

    def status(self, run: RunRecord) -> RunStatus:
        """`running` from the call of `drive` on, when the ledger may still say `interrupted`."""
        status = self.client.ledger.runs.status(run)
        return "running" if status == "interrupted" and self._is_driving(run.id) else status

    def get(self, run: str) -> RunView:
        """The run, with what only this server knows: that its driver is starting, or why it gave up."""
        view = self.client.get(run)
        if view.status != "interrupted":
            return view
        known = {"status": "running"} if self._is_driving(view.run) else {"error": self.errors.get(view.run, "")}
        return view.model_copy(update=known)

    def _is_driving(self, run: str) -> bool:
        return run in list(self._drivers.values())

    async def _drive(self, run: str, patient: bool) -> None:
        try:
            await load_team(self.client.ledger.runs.get(run).kind)
            while not await self.client.drive(run) and patient:
                await asyncio.sleep(RETRY_SECONDS)
        except Exception as error:
            self.errors[run] = redact(describe(error))
            log.warning("Run %s stopped: %s", run, self.errors[run])


async def load_team(kind: str, *modules: str) -> None:
    """The first import of the graphs takes seconds, which a server spends in a thread."""

    def load() -> None:
        with _importing:
            for module in ("signoff.runtime.driver", "signoff.graphs.supervisor", *modules):
                import_module(module)
            registry.team(kind)
            for each in registry.TEAMS.keys() - {kind} if kind == registry.ROUTED else [kind]:
                registry.team(each)
                registry.graph(each)

    await in_thread(load)
