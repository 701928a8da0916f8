"""File tools for a model, confined to one folder. Each docstring is what the model reads about that tool."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import regex

from signoff.state import globs
from signoff.state.contract import Contract
from signoff.state.errors import BadInput, Denied
from signoff.tools.text import decode, encoding_of, read_bytes

MAX_FILE = 5_000_000
MAX_OUTPUT = 24_000
MAX_LINE = 1_000
SEARCH_SECONDS = 20
_UNLISTED = {".git", "node_modules", "__pycache__", ".venv", ".tox", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


class Edit(Contract):
    path: str
    old: str
    new: str
    everywhere: bool = False


class Workspace:
    def __init__(self, root: Path, writable: Sequence[str] = ()) -> None:
        self.root, self.writable = root.resolve(), writable
        self._editing = threading.Lock()  # a model may send several edits of one file at once

    def list_files(self, glob: str = "**") -> str:
        """List files. `glob` is a folder or a pattern such as `src/**/*.py` or `*.md`."""
        return _bounded(self._walk(glob), "Narrow the glob.") or f"No file matches {glob!r}."

    def read_file(self, path: str, start: int = 1, lines: int = 400) -> str:
        """Read up to `lines` lines of a text file from line `start`. The line numbers shown are not in the file."""
        content = _lines(self._text(path))
        start = max(start, 1)
        if start > len(content):
            return f"{path} has {len(content)} lines."
        shown, size = [], 0
        for number, line in enumerate(content[start - 1 : start - 1 + max(lines, 1)], start):
            shown.append(f"{number}\t{_clip(line)}")
            if (size := size + len(shown[-1])) > MAX_OUTPUT:
                break
        if (following := start + len(shown)) <= len(content):
            shown.append(f"[{len(content)} lines in all. Continue with start={following}.]")
        return "\n".join(shown)

    def search(self, pattern: str, glob: str = "**") -> str:
        """Find lines that match a regular expression, as `path:line: text`. Start it with `(?i)` to ignore case."""
        try:
            found = _bounded(self._grep(regex.compile(pattern), glob), "Narrow the pattern or the glob.")
        except regex.error as error:
            raise BadInput(f"The pattern is not a regular expression: {error}. Escape signs such as \\(.") from None
        except TimeoutError:
            raise BadInput(f"The search took over {SEARCH_SECONDS} s. Simplify the pattern or the glob.") from None
        return found or f"No line matches {pattern!r} in {glob!r}."

    def edit_file(self, path: str, old: str, new: str, everywhere: bool = False) -> str:
        """Replace the exact text `old`, which must occur once unless `everywhere` is set. Line ends are kept."""
        return self.edit_files([Edit(path=path, old=old, new=new, everywhere=everywhere)])

    def edit_files(self, edits: list[Edit]) -> str:
        """Make several edits in order, each as by edit_file. If one cannot be made, none is. A `path` may be a glob
        such as `src/**/*.py`, to replace every `old` in all the files that it matches."""
        edited: dict[Path, bytes] = {}
        replies = []
        with self._editing:
            for edit in edits:
                is_glob = "*" in edit.path and not self._locate(edit.path).is_file()
                for path in self._holding(edit.old, edit.path, edited) if is_glob else [edit.path]:
                    file = self._writable(path)
                    data = edited[file] if file in edited else self._bytes(path)
                    edited[file], reply = _replaced(data, path, edit.old, edit.new, edit.everywhere or is_glob)
                    replies.append(reply)
            for file, data in edited.items():
                file.write_bytes(data)
        return _bounded(iter(replies), "All the edits were made.")

    def _holding(self, text: str, glob: str, edited: Mapping[Path, bytes]) -> list[str]:
        found = {}
        for name in self._walk(glob):
            with suppress(BadInput, Denied):  # not text, or a link that leads outside
                file = self._locate(name)
                if text in decode(edited.get(file) or self._bytes(name), name).replace("\r\n", "\n"):
                    found[file] = name
        if not found:
            raise BadInput(f"`old` does not occur in any file that matches {glob}. Check with search.")
        return list(found.values())

    def write_file(self, path: str, content: str) -> str:
        """Create a file with its folders, or replace all of it, in UTF-8. To change a part, use edit_file."""
        file = self._writable(path)
        if file.is_file() and b"\r\n" in self._bytes(path):
            content = _crlf(content)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode(errors="replace"))
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
        return f"Wrote {path}."

    def move_file(self, path: str, to: str) -> str:
        """Rename or move a file, keeping its content and mode."""
        source, target = self._writable(path, follow=False), self._writable(to, follow=False)
        if os.path.lexists(target) or not (source.is_file() or source.is_symlink()):
            raise BadInput(f"To move a file, {path} must be one and {to} must not exist. Check with list_files.")
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        return f"Moved {path} to {to}."

    def delete_file(self, path: str) -> str:
        """Delete one file."""
        file = self._writable(path, follow=False)
        if not (file.is_file() or file.is_symlink()):
            raise BadInput(f"{path} is not a file. Check with list_files.")
        file.unlink()
        return f"Deleted {path}."

    def _locate(self, path: str, *, follow: bool = True) -> Path:
        """Where the path really leads. Without `follow`, a link at its end stands for itself."""
        given = self.root / path
        try:
            real = given.resolve() if follow or given.name == ".." else given.parent.resolve() / given.name
        except (OSError, RuntimeError, ValueError):
            raise BadInput(f"{path!r} is not a usable path. Check with list_files.") from None
        if not real.is_relative_to(self.root):
            raise Denied(f"{path} is outside the project. Use a path relative to its root.")
        if any(name.lower().rstrip(". ") == ".git" for name in real.relative_to(self.root).parts):
            raise Denied(f"{path} belongs to git. Work on the project's own files.")
        return real

    def _writable(self, path: str, *, follow: bool = True) -> Path:
        file = self._locate(path, follow=follow)
        name = file.relative_to(self.root).as_posix()
        if not any(globs.matches(glob, name) for glob in self.writable):
            allowed = ", ".join(self.writable) or "nothing"
            raise Denied(f"You may write {allowed}, not {name}. If it must change, say so in your report.")
        return file

    def _bytes(self, path: str) -> bytes:
        file = self._locate(path)
        if file.is_file():
            return read_bytes(file, MAX_FILE)
        if file.is_dir():
            raise BadInput(f"{path} is a folder. Use list_files.")
        close = get_close_matches(path, list(islice(self._walk("**"), 5000)), n=3)
        raise BadInput(f"There is no file {path}. " + (f"Close: {', '.join(close)}." if close else "Use list_files."))

    def _text(self, path: str) -> str:
        return decode(self._bytes(path), path)

    def _walk(self, glob: str) -> Iterator[str]:
        pattern = f"**/{glob}" if "/" not in glob and "*" in glob else glob  # `*.md` is meant at any depth
        for folder, folders, files in os.walk(self.root):
            folders[:] = sorted(set(folders) - _UNLISTED)
            for file in sorted(set(files) - _UNLISTED):
                name = Path(folder, file).relative_to(self.root).as_posix()
                if globs.matches(pattern, name):
                    yield name

    def _grep(self, pattern: "regex.Pattern[str]", glob: str) -> Iterator[str]:
        deadline = time.monotonic() + SEARCH_SECONDS
        for name in self._walk(glob):
            try:
                lines = _lines(self._text(name))
            except (BadInput, Denied):
                continue
            for number, line in enumerate(lines, 1):
                if (seconds := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if pattern.search(line, timeout=seconds):
                    yield f"{name}:{number}: {_clip(line.strip())}"


def _replaced(data: bytes, path: str, old: str, new: str, everywhere: bool) -> tuple[bytes, str]:
    """The file's new content, and what to tell the model."""
    codec = encoding_of(data) or "utf-8"
    text = data.decode(codec, "surrogateescape")  # so that a byte order mark and stray bytes stay
    old, new = _with_line_ends(text, old, new)
    count = text.count(old) if old else 0
    if not count:
        raise BadInput(f"`old` does not occur in {path}. {_closest(text, old)}")
    if count > 1 and not everywhere:
        raise BadInput(f"`old` occurs {count} times in {path}. Add lines around it, or set everywhere.")
    try:
        data = text.replace(old, new).encode(codec, "surrogateescape")
    except UnicodeEncodeError:
        raise BadInput(f"{path} is in {codec}, which cannot hold `new`. write_file makes it UTF-8.") from None
    first = text.count("\n", 0, text.index(old)) + 1
    return data, f"Edited {path}: {count} replaced, from line {first}."


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


def _with_line_ends(text: str, old: str, new: str) -> tuple[str, str]:
    """A model writes `\\n`, whatever the file has."""
    return (_crlf(old), _crlf(new)) if "\r\n" in text and _crlf(old) in text else (old, new)


def _closest(text: str, old: str) -> str:
    lines = _lines(text)
    close = get_close_matches(old.strip().partition("\n")[0][:MAX_LINE], lines, n=1)
    hint = f"Line {lines.index(close[0]) + 1} is close: {close[0]!r}. " if close else ""
    return f"{hint}Read the file again and copy the text exactly, without line numbers."


def _clip(line: str) -> str:
    return line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]} [{len(line) - MAX_LINE} more characters]"


def _bounded(rows: Iterator[str], advice: str) -> str:
    kept, size = [], 0
    for row in rows:
        if (size := size + len(row) + 1) > MAX_OUTPUT:
            kept.append(f"[There is more. {advice}]")
            break
        kept.append(row)
    return "\n".join(kept)
