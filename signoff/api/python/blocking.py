"""One async implementation, called either way: `verb(...)` blocks, and `await verb.aio(...)` does not.

Blocking calls share an event loop on a thread of its own, so they work where a loop already runs, as in Jupyter.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from functools import cache, update_wrapper
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from signoff.state.errors import BadInput
from signoff.tools.concurrency import wind_up

P = ParamSpec("P")
Q = ParamSpec("Q")
T = TypeVar("T")

THREAD = "signoff"
STOP_SECONDS = 10
_starting = threading.Lock()
_tasks: set[asyncio.Task[Any]] = set()


class Verb(Generic[P, T]):
    """Decorates an async function or method."""

    def __init__(self, aio: Callable[P, Coroutine[Any, Any, T]]) -> None:
        self.aio = aio
        update_wrapper(self, aio)

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> T:
        if threading.current_thread().name == THREAD:
            raise BadInput("An async agent or tool cannot make a blocking call. Use its `.aio` form, and await it.")
        return block(self.aio(*args, **keywords))

    def __get__(self: "Verb[Concatenate[Any, Q], T]", instance: object, owner: type) -> "Verb[Q, T]":
        bound: Any = self if instance is None else Verb(MethodType(self.aio, instance))
        return bound  # type: ignore[no-any-return]


class Stream(Generic[T]):
    """For `for` and `async for` alike."""

    def __init__(self, source: AsyncIterator[T]) -> None:
        self._source = source

    def __aiter__(self) -> AsyncIterator[T]:
        return self._source

    def __iter__(self) -> Iterator[T]:
        while (item := Verb(self._next)()) is not None:
            yield item

    async def _next(self) -> T | None:
        return await anext(self._source, None)


def block(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C, or a kernel's interrupt, cancels the work and lets it tidy up before it is raised here."""
    ended, cancel = detach(work)
    try:
        while not wait([ended], timeout=0.2).done:  # on Windows, an endless wait cannot be interrupted
            pass
    except KeyboardInterrupt as interrupt:
        cancel()
        for note in getattr(ended.exception(), "__notes__", ()):
            interrupt.add_note(note)
        raise interrupt.with_traceback(None) from None
    return ended.result()


def detach(work: Coroutine[Any, Any, T]) -> tuple[Future[T], Callable[[], object]]:
    """Start the work on the shared loop: its outcome, and a way to cancel it.

    The future of `run_coroutine_threadsafe` would not do: once cancelled, it does not wait for the work to tidy up.
    """
    ended = Future[T]()
    task: asyncio.Task[T]

    def start() -> None:
        nonlocal task
        task = loop.create_task(work)
        _tasks.add(task)
        task.add_done_callback(finish)

    def finish(task: asyncio.Task[T]) -> None:
        _tasks.discard(task)
        try:
            ended.set_result(task.result())
        except BaseException as error:
            ended.set_exception(error)

    def cancel() -> None:
        loop.call_soon_threadsafe(lambda: task.cancel())

    with _starting:
        loop = _loop()
    loop.call_soon_threadsafe(start)
    return ended, cancel


@cache
def _loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":  # a Jupyter kernel makes the selector loop the default, which cannot start a process
        loop = asyncio.ProactorEventLoop()
    else:
        loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD, daemon=True).start()
    atexit.register(_interrupt_all, loop)
    return loop


if hasattr(os, "register_at_fork"):  # a forked child, as in multiprocessing, has the loop but not its thread
    os.register_at_fork(after_in_child=_loop.cache_clear)
    os.register_at_fork(after_in_child=_tasks.clear)


def _interrupt_all(loop: asyncio.AbstractEventLoop) -> None:
    """What still runs when the program ends is interrupted, and leaves no child process behind."""

    async def cancel() -> None:
        await wind_up(*_tasks)

    if _tasks:
        wait([asyncio.run_coroutine_threadsafe(cancel(), loop)], STOP_SECONDS)
