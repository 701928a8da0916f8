"""Give a copy of a checkout what git ignores but its tests need."""

import asyncio
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.tools.git.command import fields, git

IGNORED_FILE_LIMIT = 200_000_000


Censor = Callable[[Path], bytes | None]
"""What to write in place of a file: nothing if that is empty, the file itself if it is None."""


async def furnish(copy: Path, origin: Path, censor: Censor | None = None) -> None:
    if copy != origin:
        listing = await git(origin, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        await asyncio.to_thread(_bring, fields(listing), copy, origin, censor)
        await asyncio.to_thread(_remove_bytecode, copy)


def _remove_bytecode(copy: Path) -> None:
    """It would outlive an edit that keeps a file's size and is made within the same second."""
    for folder, folders, _ in os.walk(copy):
        if "__pycache__" in folders:
            shutil.rmtree(Path(folder, "__pycache__"), ignore_errors=True)
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "__pycache__")]


def _bring(names: list[str], copy: Path, origin: Path, censor: Censor | None) -> None:
    """Single files (generated modules, built extensions) and package metadata are copied; build folders are not."""
    for name in names:
        source, target = origin / name, copy / name
        if os.path.lexists(target) or not target.parent.is_dir() or not target.parent.resolve().is_relative_to(copy):
            continue  # a patch may have made a folder a link to anywhere
        if source.name == "node_modules":
            _link_packages(source, target)
        elif (source / "pyvenv.cfg").is_file() and (source / "bin").is_dir():
            _overlay_venv(source, target)
        elif source.is_dir() and source.suffix == ".egg-info":
            shutil.copytree(source, target)
        elif source.is_file() and source.suffix != ".pyc" and source.stat().st_size < IGNORED_FILE_LIMIT:
            if (censored := censor(source) if censor else None) is None:
                shutil.copy2(source, target)
            elif censored:
                target.write_bytes(censored)


def _overlay_venv(source: Path, target: Path) -> None:
    """For scripts that name the environment by a relative path. It sees the user's packages, and installs its own."""
    (target / "bin").mkdir(parents=True)
    (target / ".gitignore").write_text("*\n")
    shutil.copy(source / "pyvenv.cfg", target)
    for program in (source / "bin").iterdir():
        (target / "bin" / program.name).symlink_to(program)
    for packages in source.glob("lib/*/site-packages"):
        own = target / packages.relative_to(source)
        own.mkdir(parents=True)
        (own / "checkout.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")


def _link_packages(source: Path, target: Path) -> None:
    """Links stay as they are written, so that a workspace's own packages resolve inside the copy."""
    target.mkdir()
    for entry in source.iterdir():
        if entry.is_symlink():
            _link(target / entry.name, entry.readlink())
        elif entry.name.startswith("@"):
            _link_packages(entry, target / entry.name)
        elif not entry.name.startswith(".") or entry.name in (".bin", ".pnpm"):  # the rest are caches
            _link(target / entry.name, entry)


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target, target_is_directory=(link.parent / target).is_dir())
    except OSError as error:
        raise BadInput(
            f"Cannot link node_modules into the copy: {error}. On Windows, turn on Developer Mode."
        ) from None
