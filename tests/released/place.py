"""The one fixed place of an archive's project, since approvals bind to the paths that they write to."""

import asyncio
import os
import shutil
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from signoff.api.client import Client
from tests.support.model_server import ModelServer

HERE = Path(__file__).parent
PLACE = Path("/tmp/signoff-released")
PROJECT = PLACE / "project"
PORT = 23917


@contextmanager
def emptied_place():
    with FileLock(PLACE.with_suffix(".lock"), mode=0o666):
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir(mode=0o700)
        try:
            yield
        finally:
            shutil.rmtree(PLACE)


@contextmanager
def model_server(script=()):
    """At a fixed address too, since a run keeps its model's. The place's lock covers it."""
    settings = {"OPENAI_BASE_URL": f"http://127.0.0.1:{PORT}/v1", "OPENAI_API_KEY": "unused"}
    with ModelServer(script, PORT) as server, patch.dict(os.environ, settings):
        yield server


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
