"""Writing a file whole or not at all, and posting to a webhook while knowing whether it may have arrived."""

import asyncio
import os
from pathlib import Path

from signoff.state.contract import digest
from signoff.state.display import address
from signoff.state.errors import BadInput, NotSent, SignoffError
from signoff.tools.files import write_whole
from signoff.tools.urls import is_web_address

TIMEOUT = 30


def check_file(path: Path) -> Path:
    """The absolute path, refused now if it could not be written later."""
    path = Path(os.path.realpath(path.expanduser()))
    try:
        folder = next((parent for parent in path.parents if parent.exists()), path)
        is_special = path.exists() and not path.is_file()
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    if is_special:
        raise BadInput(f"{path} is not a regular file. Name a file to write.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInput(f"Cannot write {path}: {folder} is not a folder that you may write to. Choose another path.")
    return path


def check_url(url: str) -> str:
    if is_web_address(url):
        return url
    raise BadInput("That is not a webhook address. Give one that starts with http:// or https://, and then a host.")


async def write_file(path: Path, data: bytes) -> None:
    try:
        write_whole(path, data, sole_writer=True, private=False)
    except OSError as error:
        raise NotSent(f"Cannot write {path}: {error.strerror}.") from None


async def keep_copy(path: Path, folder: Path) -> Path:
    """A copy in `folder` of a file that is about to be replaced, on disk before this returns."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise NotSent(f"Cannot keep a copy of {path}, so it was not replaced: {error.strerror}.") from None
    await write_file(copy := folder / digest(data)[:8] / path.name, data)
    return copy


async def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


async def post(url: str, body: bytes, key: str) -> int:
    """The status code. Raises NotSent only when the receiver certainly did not act."""
    import httpx

    headers = {"Content-Type": "application/json", "Idempotency-Key": key}
    try:
        async with (
            asyncio.timeout(2 * TIMEOUT),  # the client's limit is for each read, so a trickle would pass it
            httpx.AsyncClient(timeout=TIMEOUT) as client,
            client.stream("POST", url, content=body, headers=headers) as reply,
        ):
            code = reply.status_code
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise NotSent(f"Cannot reach {address(url)}: {error}.", passing=True) from None
    except (httpx.HTTPError, TimeoutError) as error:
        raise SignoffError(
            f"The request to {address(url)} went out, but no reply came ({type(error).__name__})."
        ) from None
    if code >= 500 or code in (302, 303, 409):  # each can follow a request that was acted on
        raise SignoffError(f"{address(url)} answered {code}, which does not say whether it acted.")
    if code >= 300:
        raise NotSent(f"{address(url)} refused the request with status {code}.", passing=code in (408, 429))
    return code
