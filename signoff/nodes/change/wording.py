"""Phrases that several roles put before a person or a model."""

from collections.abc import Sequence

from signoff.state.coding import Notes


def listed(names: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def told(notes: Notes) -> str:
    """A worker's report in prose."""
    lists = {"Found": notes.findings, "Assumes": notes.assumptions, "Open": notes.open_issues}
    lines = [notes.summary, *(f"{label}: {item}" for label, items in lists.items() for item in items)]
    return "\n".join(filter(None, lines))
