"""Work beside the caller that can be cancelled cleanly."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


async def wind_up(*tasks: asyncio.Future[Any]) -> None:
    """Cancel them, and wait until they have cleaned up. How they ended is ignored."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def in_thread(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """As `asyncio.to_thread`, but the process can exit while the function still runs, so a cancel never waits."""
    future: Future[T] = Future()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*args, **keywords))
            except Exception as error:
                future.set_exception(error)
            except SystemExit as error:
                future.set_exception(RuntimeError(f"It called exit({error.code})."))

    threading.Thread(target=copy_context().run, args=(call,), daemon=True).start()
    return await asyncio.wrap_future(future)
