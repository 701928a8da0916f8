"""A project to chat in, and a chat with its real commands, in this process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from signoff.api.client import Client
from signoff.cli.chat.opening import sit
from tests.support.repos import write

NOTICE = "What is the notice period?"
TERMS = "# Terms\n\nEither party may terminate with a notice period of {} days.\n\nThe price per seat is ${} a month.\n"
VENDORS = {"acme": (30, 12), "bolt": (60, 15), "core": (90, 9), "dune": (45, 20)}


def make_project(folder, monkeypatch):
    write(folder, {f"vendors/{name}.md": TERMS.format(*terms) for name, terms in VENDORS.items()})
    monkeypatch.chdir(folder)
    return folder


@dataclass
class Piped:
    code: int
    text: str


def pipe(*lines, thread="test", **flags):
    """As `printf ... | signoff chat THREAD`."""
    stdin, shown = io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())), io.StringIO()
    with patch.object(sys, "stdin", stdin), redirect_stdout(shown), redirect_stderr(shown):
        code = sit(thread, flags, json=False)
    return Piped(code, " ".join(shown.getvalue().split()))


def runs():
    """Newest first, with their results."""
    client = Client()
    return [client.get(run.run) for run in client.summaries()]
