"""Commit messages."""

import textwrap

WIDTH = 72


def message(title: str, *paragraphs: str, trailer: str = "") -> str:
    """A subject from the first line of `title`, and a wrapped body. What does not fit the subject opens the body."""
    first, _, rest = title.strip().partition("\n")
    first = " ".join(first.split())
    subject = first.rstrip(".")
    if len(subject) > WIDTH:
        shortened = textwrap.shorten(subject, WIDTH, placeholder="…")
        subject, rest = shortened if len(shortened) > WIDTH // 2 else subject[: WIDTH - 1] + "…", f"{first}\n{rest}"
    body = dict.fromkeys(text.strip() for text in (rest, *paragraphs) if text.strip().rstrip(".") != subject)
    return "\n\n".join(filter(None, [subject, *map(_wrapped, body), trailer]))


def _wrapped(text: str) -> str:
    """Indented lines are code or output, and stay as they are."""
    wrap = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False).fill
    return "\n".join(line if line[:1].isspace() else wrap(line) for line in text.splitlines())
