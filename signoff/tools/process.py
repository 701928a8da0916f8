"""Commands with a time limit and bounded output, whose children never outlive them."""

import asyncio
import errno
import os
import re
import secrets
import shutil
import signal
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import psutil

from signoff.state.commands import shell_words
from signoff.state.errors import BadInput

OUTPUT_LIMIT = 8_000_000
_MARK = "SIGNOFF_OWNER_"
_OWN_SECRET = re.compile(r"SIGNOFF_(DB|\w*TOKEN)")
_WAYS_OUT: dict[int | None, str] = {
    errno.EACCES: "Make it executable, or name its interpreter first.",
    errno.ENOEXEC: "Give the script a #! line, or name its interpreter first.",
    errno.E2BIG: "Pass long text on stdin or in a file.",
    errno.EMFILE: "Lower --concurrency, or raise `ulimit -n`.",
}

owner: ContextVar[str] = ContextVar("owner", default="")
"""Marks the environment of each command started here, so that `reap` finds it after its starter was killed."""


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None when the time ran out."""
    stdout: bytes
    stderr: bytes
    seconds: float
    overflowed: bool
    """Standard output passed the limit, and only its end was kept."""

    def tail(self, characters: int = 2000) -> str:
        """The end of both streams, for messages."""
        ends = (stream[-characters:].decode(errors="replace").strip() for stream in (self.stdout, self.stderr))
        return "\n".join(filter(None, ends))


def environment() -> dict[str, str]:
    """What a child inherits: this process's variables, less the database's URL and the servers' tokens."""
    return {name: value for name, value in os.environ.items() if not _OWN_SECRET.fullmatch(name)}


def split(command: str | Sequence[str]) -> list[str]:
    """Arguments from a list, or from a string split as a shell would. No shell runs."""
    try:
        words = shell_words(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise BadInput(f"Cannot split the command {command!r}: {error}. Check its quotes.") from None
    if not words:
        raise BadInput("The command is empty. Name a program to run.")
    return words


class _Capture(asyncio.SubprocessProtocol):
    def __init__(self, limit: int, stop_on_overflow: bool) -> None:
        self.limit, self.stop_on_overflow = limit, stop_on_overflow
        self.streams = {1: bytearray(), 2: bytearray()}
        self.overflowed = False
        self.ended, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        stream = self.streams[fd]
        stream += data
        if len(stream) > self.limit:
            del stream[: -self.limit]
            self.overflowed |= fd == 1
            if self.overflowed and self.stop_on_overflow:
                self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run(
    command: str | Sequence[str],
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: bytes | Callable[[], Awaitable[bytes]] = b"",
    timeout: float | None = None,
    limit: int = OUTPUT_LIMIT,
    stop_on_overflow: bool = False,
) -> Finished:
    """Run a command to its end. `env` is added to `environment()` (None unsets). Cancelling kills it."""
    words, mark = split(command), f"{owner.get()}_{secrets.token_hex(4)}"
    variables = {**environment(), **(env or {}), _MARK + mark: "1"}
    if os.name == "nt":  # Windows itself looks only for .exe files, and in this process's PATH
        words[0] = shutil.which(words[0], path=variables.get("PATH")) or words[0]
    started = time.monotonic()
    try:
        if any("\0" in str(word) for word in words):
            raise ValueError("embedded null byte")  # uvloop would cut the argument short
        transport, capture = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Capture(limit, stop_on_overflow),
            *words,
            cwd=cwd,
            env={name: value for name, value in variables.items() if value is not None},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot run '{words[0]}': {_why_not(error, cwd)}") from None
    except NotImplementedError:
        raise BadInput("This event loop cannot start commands. On Windows, use asyncio's ProactorEventLoop.") from None
    pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))  # uvloop's, as in Studio, is no subclass
    try:
        data = await stdin() if callable(stdin) else stdin  # made while the command starts up
        if not pipe.is_closing():
            pipe.write(data)
        pipe.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(capture.ended.wait(), timeout)
    finally:
        code = transport.get_returncode()
        _kill_group(transport.get_pid())
        if code is None or os.name != "posix":  # without process groups, children are found by their mark
            reap(mark)
        try:
            await asyncio.wait_for(capture.drained.wait(), 1)
        except TimeoutError:  # a child in a session of its own still holds the pipes
            reap(mark)
        finally:
            transport.close()
    stdout, stderr = map(bytes, capture.streams.values())
    return Finished(code, stdout, stderr, time.monotonic() - started, capture.overflowed)


def _why_not(error: OSError | ValueError, cwd: Path | str | None) -> str:
    if cwd and not Path(cwd).is_dir():
        return f"its folder, {cwd}, is gone. Put it back."
    if not isinstance(error, OSError):
        return f"{error}. Check its arguments."
    return f"{error.strerror}. {_WAYS_OUT.get(error.errno, 'Check that it is installed and on PATH.')}"


@contextmanager
def marked() -> Iterator[dict[str, str]]:
    """Variables for a process that a library starts. Whatever still has them at the end is killed."""
    mark = f"{owner.get()}_{secrets.token_hex(4)}"
    try:
        yield {_MARK + mark: "1"}
    finally:
        reap(mark)


def reap(mark: str) -> None:
    """Kill what is left of the commands whose `owner` starts with `mark`, and their children."""
    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid not in spared and any(name.startswith(_MARK + mark) for name in process.environ()):
                family = [process, *process.children(recursive=True)]
                _kill_group(process.pid)
                for member in family:
                    with suppress(psutil.Error):
                        member.kill()


def _kill_group(leader: int) -> None:
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
