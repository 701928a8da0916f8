"""The files that hold a command's code, as far as its words and their imports tell."""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".r", ".lua", ".go", ".ps1")
INTERPRETER = re.compile(r"(python|pypy|node|ruby|perl|php|bash|zsh|sh|pwsh)[\d.]*(\.exe)?")
RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}
"""Programs that take their commands from a file that they are not given."""
MAX_FILES, MAX_READ = 500, 1_000_000
_WORD = re.compile(r"[\w./~+-]+")
_QUOTED = re.compile(r"""(?<=["'])[\w./~+ -]{1,300}+(?=["'])""")
_IMPORTED = re.compile(r"""(?:(?:require|import|from)[\s(]{0,9}["'](?=\.)|require_relative[ (]["'])([\w./@-]+)""")
_IMPLIED = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rb")
"""The suffixes that an import may leave out."""


def of_command(command: Sequence[str], folder: Path) -> list[Path]:
    """Its scripts, and those that they import or name. Data files are left out: the command may be writing them."""
    inner = [part for word in command for part in _WORD.findall(word)]  # as in `sh -c '...'` and `--script=x.py`
    return with_imports([*_named(command, folder), *_named(inner, folder)], folder)


def with_imports(files: Iterable[Path], folder: Path) -> list[Path]:
    """Those of the files that exist, and the local code that they bring in. `folder` is where they run."""
    found = list(dict.fromkeys(_existing(files)))
    for file in found:
        with suppress(OSError, SyntaxError, ValueError, RecursionError):
            with file.open("rb") as stream:
                code = stream.read(MAX_READ)
            used = _existing([] if b"\0" in code else _used(code, file, folder))
            found += [each for each in dict.fromkeys(used) if each not in found][: MAX_FILES - len(found)]
    return found


def _used(code: bytes, file: Path, folder: Path) -> Iterator[Path]:
    text, places = os.fsdecode(code), dict.fromkeys((folder, file.parent))
    if file.suffix == ".py" or re.match(r"#!.*python", text):
        yield from _imported(code, file)
        text = " ".join(_QUOTED.findall(text))  # what it may start
    elif file.suffix in ("", ".sh", ".bash", ".mk", ".json"):  # lines of commands
        for line in dict.fromkeys(text.splitlines()):
            yield from (path for at in places for path in _named(_WORD.findall(line.partition("# ")[0]), at))
    for word in dict.fromkeys(_WORD.findall(text)):
        if word.endswith((*SUFFIXES, ".mk")):
            yield from (at / word.lstrip("/") for at in places)  # the slash of "$(dirname $0)/lib.sh"
            yield folder / word
    for name in dict.fromkeys(_IMPORTED.findall(text)):
        stem = file.parent / name.removesuffix(".js")  # TypeScript imports x.ts as x.js
        yield from (Path(f"{stem}{index}{suffix}") for index in ("", "/index") for suffix in _IMPLIED)


def _named(words: Sequence[str], folder: Path) -> Iterator[Path]:
    program = ""
    for before, word in zip(["", *words], words, strict=False):
        path = folder / word
        yield from (folder / name for name in RECIPES.get(Path(word).name, ()))
        if before == "-m":
            yield from _module(folder, word, "__main__")
        elif word.lower().endswith(SUFFIXES) or INTERPRETER.fullmatch(program) or _is_script(path, word):
            yield path
        program = program if word.startswith("-") else "" if before == "-m" else Path(word).name


def _is_script(path: Path, word: str) -> bool:
    """A file that starts with `#!`, or a program of the project's own."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(2) == b"#!" or (word.startswith(".") and os.access(path, os.X_OK))
    return False


def _imported(code: bytes, file: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            roots = file.parents[level - 1 : level] if level else [_package_root(file), file.parent]
            yield from (path for root in roots for each in node.names for path in _module(root, f"{base}.{each.name}"))


def _package_root(file: Path) -> Path:
    return next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)


def _module(root: Path, name: str, *inner: str) -> Iterator[Path]:
    """The files that importing the dotted name may run."""
    for part in filter(None, [*name.split("."), *inner]):
        yield from (root / f"{part}.py", root / part / "__init__.py")
        root /= part


def _existing(paths: Iterable[Path]) -> Iterator[Path]:
    return (Path(os.path.normpath(path)) for path in paths if os.path.isfile(path))  # noqa: PTH113 (it never raises)
