"""The worker command."""

import os
import signal
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.state.errors import BadInput

if TYPE_CHECKING:
    from signoff.api.client import Client
    from signoff.runtime.machines.queue import Offer


def worker(
    folder: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Take the tasks of team files under this folder. Repeatable. Default: here."),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Take only this agent's tasks. Repeatable.")
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", min=1, help="Tasks at once.")] = 1,
    list_: Annotated[bool, typer.Option("--list", help="Show the live workers and what each takes.")] = False,
    json: Annotated[bool, typer.Option("--json", help="With --list: print JSON.")] = False,
) -> None:
    """Take tasks from the PostgreSQL database in SIGNOFF_DB, and runs whose driver has died.

    Ctrl-C lets it finish its tasks, and a second Ctrl-C gives them back at once. It holds two connections, and one more
    for each run that it takes over (8 at most). Any other command holds one.
    """
    import asyncio

    from signoff.api.client import Client

    if not os.environ.get("SIGNOFF_DB"):
        raise BadInput(
            "A worker needs a shared database: set SIGNOFF_DB to a PostgreSQL URL. "
            "On one machine none is needed, because `signoff run` does the tasks itself."
        )
    if missing := [path for path in folder or () if not path.is_dir()]:
        raise BadInput(f"--folder {missing[0]} is not a folder. Name one that holds team files.")
    client = Client()
    if list_:
        return _list(client, json)
    from signoff.runtime.machines.queue import Offer

    folders = [str(path.resolve()) for path in folder or [Path.cwd()]]
    name = f"{socket.gethostname()}:{os.getpid()}"
    return asyncio.run(_work(client, Offer(name=name, folders=folders, agents=agent or [], concurrency=concurrency)))


async def _work(client: "Client", offer: "Offer") -> None:
    import asyncio

    worker, loop = client.worker(offer, _say), asyncio.get_running_loop()
    working = asyncio.create_task(worker.run())

    def stop(*_: object) -> None:
        """A signal handler, so it must wake the loop. After the second signal, a third kills the process."""
        if worker.draining:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(working.cancel)
        else:
            worker.draining = True
            loop.call_soon_threadsafe(worker.wake.set)
            if worker.flying:
                loop.call_soon_threadsafe(_say, "Finishing the tasks in hand. Ctrl-C again gives them back.")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    _say(f"Worker {_describe(offer)}")
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()


def _list(client: "Client", json: bool) -> None:
    from signoff.cli import screen
    from signoff.runtime.machines.queue import Queue

    queue = Queue(client.ledger.db)
    queue.install()
    offers = queue.offers()
    if json:
        return screen.print_json([offer.plain() for offer in offers])
    lines = [screen.plain(_describe(offer)) for offer in offers]
    return screen.out.print("\n".join(lines) or "No worker is alive. `signoff worker` starts one.", soft_wrap=True)


def _describe(offer: "Offer") -> str:
    whose = f" for {', '.join(offer.agents)}" if offer.agents else ""
    return f"{offer.name} takes tasks{whose}, {offer.concurrency} at a time, under {', '.join(offer.folders)}"


def _say(text: str) -> None:
    from signoff.cli.screen import err, plain

    err.print(plain(text), soft_wrap=True)
