"""The one fixed place of an archive's project, since approvals bind to the paths that they write to."""

import asyncio
import shutil
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from signoff.api.client import Client

HERE = Path(__file__).parent
PLACE = Path("/tmp/signoff-released")
PROJECT = PLACE / "project"


@contextmanager
def emptied_place():
    with FileLock(PLACE.with_suffix(".lock"), mode=0o666):
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir(mode=0o700)
        try:
            yield
        finally:
            shutil.rmtree(PLACE)


def model_settings(server):
    """A run would remember a --base-url, and the server's port is another each time."""
    return {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}


def start(kind, fields, **options):
    with closing(Client()) as client:
        id = asyncio.run(client.create(kind, fields, options))
        asyncio.run(client.drive(id))
        assert client.get(id).status == "waiting", client.get(id)


@contextmanager
def unpacked(archive, home):
    with emptied_place(), tarfile.open(archive) as tar:
        tar.extractall(PLACE, filter="tar")  # a killed run leaves worktrees, with absolute links
        shutil.move(PLACE / "home", home)
        yield
