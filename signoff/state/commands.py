"""A command line as words. No shell runs, so a value can never become a second command."""

import os
import re
import shlex
from collections.abc import Iterable

_PIECE = (
    r'"((?:[^"\\]|\\.)*)"'  # in double quotes, with escapes
    r"|(?<!\w)'(.*?)'(?!\w)"  # in single quotes that are no apostrophes
    r"|\\( )|(\S)"  # an escaped space, or any other character
)
_WORD = re.compile(f"(?:{_PIECE})+", re.DOTALL)


def shell_words(line: str) -> list[str]:
    """Split as a shell would. On Windows a backslash is part of a path, not an escape. Raises ValueError."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if os.name == "nt" else "\\"
    return list(lexer)


def split(text: str) -> list[str]:
    """Words as a shell would split them, but the apostrophe of "what's" and the backslashes of a path are text."""
    return [re.sub(_PIECE, _unquoted, word[0], flags=re.DOTALL) for word in _WORD.finditer(text)]


def _unquoted(piece: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', r"\1", piece[1]) if piece[1] is not None else piece[2] or piece[3] or piece[4] or ""


def join(words: Iterable[str]) -> str:
    """The text that `split` turns back into these words."""
    return " ".join(word if re.fullmatch(r"""[^\s"'\\]+""", word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'
