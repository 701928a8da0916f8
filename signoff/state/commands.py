"""A command line as words. No shell runs, so a value can never become a second command."""

import os
import shlex


def shell_words(line: str) -> list[str]:
    """Split as a shell would. On Windows a backslash is part of a path, not an escape. Raises ValueError."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if os.name == "nt" else "\\"
    return list(lexer)
