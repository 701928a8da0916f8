"""Making a scratch repository that has the user's objects, ignore rules and name, and none of their other settings."""

import codecs
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.tools.git.command import NOWHERE, UNCONFIGURED, fields, git, line, submodules
from signoff.tools.git.repo import git_path, settings

LITTER = (
    "__pycache__/",
    "*.pyc",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    ".coverage",
    ".DS_Store",
)
"""Left by tools that a worker runs. Ignored even where the project does not say so."""

_CONFIG = """\
[core]
autocrlf = {autocrlf}
attributesFile = {nowhere}
excludesFile = {nowhere}
hooksPath = {nowhere}
longpaths = true
[commit]
gpgSign = false
[gc]
auto = 0
[extensions]
preciousObjects = true # no ref holds the tasks' commits, so a worker's `git gc` would remove them
[user]
name = {name}
email = {email}
"""
_NO_FILTER = "[filter {name}]\nclean =\nsmudge =\nprocess =\nrequired = false\n"
"""A worker's own git reads the user's settings. With LFS on, its commit would keep a pointer and lose the content."""


async def borrow(repo: Path, git_dir: Path) -> None:
    """`repo` is the root of the user's checkout, and `git_dir` an empty folder."""
    theirs = await settings(repo)
    await _refuse_missing_files(repo, theirs)
    layout = line(await git(repo, "rev-parse", "--show-object-format", "--git-path", "objects"))
    hashes, _, objects = layout.partition("\n")
    await git(git_dir, "init", "--quiet", "--bare", "--template=", f"--object-format={hashes}", env=UNCONFIGURED)
    for folder in ("info", "refs/bases"):
        (git_dir / folder).mkdir()

    common = (repo / objects).parent  # the user's git folder, also from a linked worktree
    stores = [repo / objects, *await _submodule_stores(repo)]
    (git_dir / "objects/info/alternates").write_bytes(b"".join(os.fsencode(store) + b"\n" for store in stores))
    (git_dir / "info/attributes").write_bytes(await _unnormalised(repo))
    (git_dir / "info/exclude").write_bytes(_ignore_rules(repo, common, theirs))
    with suppress(FileNotFoundError):
        shutil.copyfile(common / "shallow", git_dir / "shallow")
    with (git_dir / "config").open("ab") as config:
        config.write(os.fsencode(_config(theirs)))


def _config(theirs: Mapping[str, str]) -> str:
    # On Windows, tools write CRLF unasked, and people count on git to take it out again.
    converts = os.name == "nt" and theirs.get("core.autocrlf", "").lower() in ("true", "input")
    config = _CONFIG.format(
        autocrlf="input" if converts else "false",
        nowhere=NOWHERE,
        name=_quoted(theirs.get("user.name") or "signoff"),
        email=_quoted(theirs.get("user.email") or os.getenv("EMAIL") or "signoff@localhost"),
    )
    filters = {name.removeprefix("filter.").rpartition(".")[0] for name in theirs if name.startswith("filter.")}
    return config + "".join(_NO_FILTER.format(name=_quoted(name)) for name in sorted(filters))


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'


def _ignore_rules(repo: Path, common: Path, theirs: Mapping[str, str]) -> bytes:
    personal = theirs.get("core.excludesfile") or f"{os.getenv('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
    files = (repo / Path(personal).expanduser(), common / "info/exclude")
    rules = [file.read_bytes().removeprefix(codecs.BOM_UTF8) for file in files if file.is_file()]
    return b"\n".join([*map(str.encode, LITTER), *rules])


async def _refuse_missing_files(repo: Path, theirs: Mapping[str, str]) -> None:
    """A partial clone fetches files as it needs them, which the scratch repository cannot do."""
    if not any(name.endswith((".promisor", ".partialclone")) for name in theirs):
        return
    if b"\n?" in await git(repo, "rev-list", "--objects", "--missing=print", "--no-walk", "HEAD", "--"):
        raise BadInput(
            f"{repo} is a partial clone that has not fetched all the files of HEAD, and a worker gets all of them. "
            "Fetch them once with `git sparse-checkout disable`."
        )


async def _submodule_stores(repo: Path) -> list[Path]:
    if not (repo / ".gitmodules").is_file():
        return []
    paths = submodules(await git(repo, "ls-files", "--stage", "-z"))
    return [await git_path(repo / path, "objects") for path in paths if (repo / path / ".git").exists()]


async def _unnormalised(repo: Path) -> bytes:
    """Attributes for files that were committed with CRLF against their rule, which git would report as changed."""
    ruled = (":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)")
    listing = fields(await git(repo, "ls-files", "--eol", "-z", "--", *ruled))
    names = (entry.partition("\t")[2] for entry in listing if entry.startswith(("i/crlf", "i/mixed")))
    patterns = (re.sub(r"[\s\\*\[]", "?", name) for name in names)
    return b"".join(os.fsencode(f"/{pattern} -text\n") for pattern in patterns)
