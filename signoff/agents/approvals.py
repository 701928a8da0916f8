"""What an approval covers besides its content: the files that it would replace or run, and any flagged secret."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from signoff.ledger.store import Ledger
from signoff.state.runs import Ask, Pause, RunRecord
from signoff.tools import secrets
from signoff.tools.files import fingerprints

Watched = Mapping[str, str | None]
"""Paths that an approval covers. A value is the file's fingerprint when the run began, where that is known."""
CHANGED = "Asked again:"


def approval(ask: Ask, watched: Watched, sent: Sequence[str] = ()) -> Ask:
    """`ask`, bound to these files as they are now, and flagged if it shows or sends what looks like a secret."""
    found = secrets.find(ask.content) or [f"{what} in what is sent" for text in sent for what in secrets.find(text)]
    notes = [*ask.notes, *(f"Looks like a secret: {what}" for what in dict.fromkeys(found))]
    return ask.model_copy(
        update={"notes": notes, "flagged": ask.flagged or bool(found), "world": fingerprints(watched)}
    )


def recheck(ledger: Ledger, run: RunRecord, pause: Pause, watched: Watched, verb: str) -> Pause:
    """The approved pause while the watched files are as it showed them, or else a new one that names the change.

    `verb` says what approving does to such a file. The caller holds the run's transaction.
    """
    now = fingerprints(watched)
    seen = pause.ask.world if pause.ask.world is not None else _seen_without_record(pause, watched, now)
    if not (changed := [path for path in watched if seen.get(path) != now.get(path)]):
        return pause
    notes = [note for note in pause.ask.notes if not note.startswith((CHANGED, *(f"{p} exists" for p in changed)))]
    for path in changed:
        what = "is gone" if path not in now else "has changed" if path in seen else "has appeared"
        notes.append(f"{CHANGED} {path} {what} since this was shown." + f" Approving {verb}." * (path in now))
    world = {path: mark for path, mark in seen.items() if path not in watched} | now
    return ledger.pauses.renew(run, pause, pause.ask.model_copy(update={"notes": notes, "world": world}))


def _seen_without_record(pause: Pause, watched: Watched, now: Mapping[str, str]) -> dict[str, str]:
    """Release 1.0.0 stored no fingerprints with a pause. A file counts as seen if it is older than the pause."""
    seen = {}
    for path, mark in now.items():
        with suppress(OSError):
            if (known := watched[path]) is None:
                seen[path] = mark if Path(path).lstat().st_mtime <= pause.created else "older"
            elif known:
                seen[path] = known
    return seen
