"""The parsing process and the handle on it.

It is a plain child, started with `-m`: multiprocessing would import the caller's script again.
"""

import asyncio
import faulthandler
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from signoff.state.documents import Format
from signoff.state.errors import BadInput
from signoff.tools.documents import ocr
from signoff.tools.documents.parse import parse
from signoff.tools.process import environment

TIME_LIMIT = 300.0
MEMORY_LIMIT = 2_000_000_000
_OUT_OF_MEMORY = 86


class Parser:
    """Parses one file at a time in a child process, which starts on demand and is replaced when it dies."""

    def __init__(self) -> None:
        self.child: asyncio.subprocess.Process | None = None

    async def parse(self, data: bytes, name: str, format: Format, progress: Callable[[int, int], None]) -> bytes:
        """The document as JSON. Each page of OCR is told to `progress`, and starts the time limit afresh."""
        child = self.child = self.child or await _start()
        assert child.stdin and child.stdout
        header = json.dumps({"name": name, "format": format, "size": len(data)})
        child.stdin.write(f"{header}\n".encode() + data)
        try:
            while (reply := await asyncio.wait_for(child.stdout.readline(), TIME_LIMIT)).startswith(b"["):
                progress(*json.loads(reply))
        except TimeoutError:
            await self.aclose()
            raise BadInput(
                f"{name} was still being parsed after {TIME_LIMIT:g} s. Split it, or save it again."
            ) from None
        if not reply.endswith(b"\n"):
            self.child = None
            if await child.wait() == _OUT_OF_MEMORY:
                raise BadInput(f"{name} is oversized: parsing it takes over {MEMORY_LIMIT / 1e9:g} GB. Split it.")
            raise BadInput(f"{name} crashed the parser, so it is probably corrupt. Get or save a fresh copy.")
        if reply.startswith(b'"'):
            raise BadInput(json.loads(reply))
        return reply

    async def aclose(self) -> None:
        if child := self.child:
            self.child = None
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()


async def _start() -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, str(os.getpid())),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={**environment(), "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
        limit=MEMORY_LIMIT,
    )


def _serve() -> None:
    """A request is a line of JSON and the file's bytes. A reply is a line: the document, or an error string.

    Lines of `[done, total]` come before it while OCR is at work.
    """
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not reach the replies

    def report(done: int, total: int) -> None:
        faulthandler.dump_traceback_later(TIME_LIMIT * 2, exit=True)
        os.write(replies.fileno(), f"[{done}, {total}]\n".encode())

    ocr.progress.set(report)
    while line := requests.readline():
        header = json.loads(line)
        faulthandler.dump_traceback_later(TIME_LIMIT * 2, exit=True)  # ends an orphan that hangs holding the GIL
        try:
            reply = parse(requests.read(header["size"]), header["name"], header["format"]).model_dump_json()
        except BadInput as error:
            reply = json.dumps(str(error))
        faulthandler.cancel_dump_traceback_later()
        replies.write(reply.encode() + b"\n")
        replies.flush()


def _watch(parent: psutil.Process) -> None:
    """End this process when its parent is gone or its memory passes the limit."""
    with suppress(psutil.Error):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            if psutil.Process().memory_info().rss > MEMORY_LIMIT:
                os._exit(_OUT_OF_MEMORY)
            time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_watch, args=[psutil.Process(int(sys.argv[1]))], daemon=True).start()
    _serve()
