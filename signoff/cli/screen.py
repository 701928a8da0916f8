"""The two consoles. Text from users and models is printed as text: no markup, and no escape codes."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich.console import Console
from rich.text import Text

from signoff.state.display import plain as plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)

STYLES = {
    **dict.fromkeys(["done", "checked", "confirmed"], "green"),
    **dict.fromkeys(["waiting", "partial", "interrupted", "retrying"], "yellow"),
    **dict.fromkeys(["failed", "rejected"], "red"),
    "running": "cyan",
}


def status(word: str) -> Text:
    return Text(word, STYLES.get(word, "dim"))


def complain(error: object) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), plain(error)), soft_wrap=True)


@contextmanager
def aside() -> Iterator[None]:
    """What a team's own Python prints, and the programs that it starts, go to stderr. Stdout is for the result."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(json.dumps(value, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n")
    sys.stdout.flush()


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))
