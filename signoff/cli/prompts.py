"""Asking a person at the terminal."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from signoff.cli.screen import out, plain
from signoff.state.errors import BadInput
from signoff.state.runs import Verdict
from signoff.state.views import PendingView
from signoff.tools import process

EDIT_LIMIT = 20_000_000
SUFFIXES = {"markdown": ".md", "diff": ".diff", "json": ".json", "text": ".txt"}

Decision = tuple[Verdict, str | list[dict[str, Any]]]
"""With its text, or with corrections to cells."""


def forget_typing() -> None:
    """Keys that were pressed while the run worked must not decide about something that was not yet on the screen."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def decision(item: PendingView, cells: Sequence[dict[str, Any]] = (), offers_edit: bool = True) -> Decision | None:
    """None leaves it for later, as an empty line, Ctrl-C and Ctrl-D do. `cells` are those of a research."""
    try:
        return _approval(item, cells, offers_edit) if item.kind == "approval" else _answer(item)
    except (EOFError, KeyboardInterrupt):
        out.print()
        return None


def agrees(question: str) -> bool:
    """Anything but a yes is a no."""
    forget_typing()
    try:
        return input(f"{plain(question)} [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, KeyboardInterrupt):
        out.print()
        return False


def _approval(item: PendingView, cells: Sequence[dict[str, Any]], offers_edit: bool) -> Decision | None:
    edit = "[e]dit, " * offers_edit
    settle = "[u]nsure cells, " * any(cell["status"] == "unsure" for cell in cells)
    while True:
        match input(f"{settle}[a]pprove, {edit}[r]eject, [s]end back, [l]ater? ").strip().lower().removeprefix("/"):
            case "a" | "approve" | "y" | "yes":
                return "approved", ""
            case "u" | "unsure" | "settle" if settle:
                from signoff.cli import doubts

                if corrections := doubts.ask(cells):
                    return "edited", corrections
                continue
            case "e" | "edit" if edit:
                return "edited", edited(item)
            case "r" | "reject" | "n" | "no":
                return "rejected", input("Why? ")
            case "s" | "send back" | "redo":
                return "redo", input("What should change? ")
            case "" | "l" | "later" | "q":
                return None
        out.print("Type one of the letters. Enter leaves this for later, and decides nothing.", style="dim")


def _answer(item: PendingView) -> tuple[Verdict, str] | None:
    text = input(f"{plain(' / '.join(item.choices)) or 'Your answer'} (Enter for later): ")
    word = text.strip()
    is_later = word in ("", "l", "later") and word not in map(str.lower, item.choices)
    return None if is_later else ("answered", text)


def edited(item: PendingView) -> str:
    """The content after a visit to $VISUAL or $EDITOR. The draft stays on disk, so a refused edit is not lost."""
    from signoff.tools.text import read_text

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("vi" if os.name == "posix" else "notepad")
    draft = _drafts.get(item.digest)
    if draft is None:
        draft = _drafts[item.digest] = Path(tempfile.mkdtemp(prefix="signoff-"), item.id + SUFFIXES[item.format])
        draft.write_text(item.content, encoding="utf-8")
    try:
        subprocess.run([*process.split(editor), draft], check=True, env=process.environment())
    except (OSError, subprocess.CalledProcessError) as error:
        raise BadInput(f"The editor failed: {error}. Set $EDITOR, or use `signoff edit RUN --file FILE`.") from None
    text = read_text(draft, EDIT_LIMIT)
    if text.strip() == item.content.strip():
        raise BadInput("The editor made no change, so the item waits as it was.")
    out.print(f"Your draft is {draft}", style="dim", soft_wrap=True)
    return text


_drafts: dict[str, Path] = {}
