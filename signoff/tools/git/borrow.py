"""Making a scratch repository that has the user's objects, ignore rules and name, and none of their other settings."""

import codecs
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from signoff.state.errors import BadInput
from signoff.tools.files import write_whole
from signoff.tools.git import lfs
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
USERS_REFS = "users-refs"
_SEAL = "sealed-at"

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
"""A worker's own git reads the user's settings. With such a filter on, its commit could lose the content."""


async def borrow(repo: Path, git_dir: Path, final: Path) -> None:
    """`repo` is the root of the user's checkout, and `git_dir` an empty folder that will be renamed to `final`."""
    theirs = await settings(repo)
    await _refuse_missing_files(repo, theirs)
    layout = line(await git(repo, "rev-parse", "--show-object-format", "--git-path", "objects"))
    hashes, _, objects = layout.partition("\n")
    await git(git_dir, "init", "--quiet", "--bare", "--template=", f"--object-format={hashes}", env=UNCONFIGURED)
    for folder in ("info", "refs/bases", lfs.STORE):
        (git_dir / folder).mkdir()

    common = (repo / objects).parent  # the user's git folder, also from a linked worktree
    stores = [repo / objects, *await _submodule_stores(repo)]
    (git_dir / "objects/info/alternates").write_bytes(b"".join(os.fsencode(store) + b"\n" for store in stores))
    (git_dir / "info/attributes").write_bytes(await _unnormalised(repo))
    (git_dir / "info/exclude").write_bytes(_ignore_rules(repo, common, theirs))
    with suppress(FileNotFoundError):
        shutil.copyfile(common / "shallow", git_dir / "shallow")
    with (git_dir / "config").open("ab") as config:
        config.write(os.fsencode(_config(theirs, final)))


async def copy_refs(repo: Path, git_dir: Path) -> None:
    """Note the user's tags and branches for each worktree to start with. `git describe` and versions need them."""
    shape = "--format=%(objectname) %(refname)"
    earlier = [f"--merged={sealed.read_text()}"] if (sealed := git_dir / _SEAL).exists() else []
    refs = await git(repo, "for-each-ref", shape, *earlier, "refs/tags", "refs/heads", "refs/remotes")
    write_whole(git_dir / USERS_REFS, refs)


async def seal(repo: Path, git_dir: Path, commit: str) -> None:
    """Copy `commit` with its history and tags, and stop borrowing, so that nothing later can be found."""
    tags = await git(repo, "for-each-ref", "--format=%(objectname)", f"--merged={commit}", "refs/tags")
    pack = ("pack-objects", "--revs", "--window=0", "--missing=allow-any", "-q", str(git_dir / "objects/pack/pack"))
    await git(git_dir, *pack, env={**UNCONFIGURED, "GIT_DIR": str(git_dir)}, stdin=f"{commit}\n".encode() + tags)
    stores = git_dir / "objects/info/alternates"
    stores.write_bytes(stores.read_bytes().partition(b"\n")[2])  # those of submodules stay
    (git_dir / _SEAL).write_text(commit)


def _config(theirs: Mapping[str, str], git_dir: Path) -> str:
    # On Windows, tools write CRLF unasked, and people count on git to take it out again.
    converts = os.name == "nt" and theirs.get("core.autocrlf", "").lower() in ("true", "input")
    config = _CONFIG.format(
        autocrlf="input" if converts else "false",
        nowhere=NOWHERE,
        name=_quoted(theirs.get("user.name") or "signoff"),
        email=_quoted(theirs.get("user.email") or os.getenv("EMAIL") or "signoff@localhost"),
    )
    filters = {name.removeprefix("filter.").rpartition(".")[0] for name in theirs if name.startswith("filter.")}
    if lfs.is_used(theirs):
        filters.remove("lfs")
        config += lfs.FILTER.format(
            storage=_quoted(str(git_dir / lfs.STORE)), nowhere=_quoted((git_dir / "none").as_uri())
        )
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
    present = [repo / path for path in paths if (repo / path / ".git").exists()]
    return [store for each in present for store in [await git_path(each, "objects"), *await _submodule_stores(each)]]


async def _unnormalised(repo: Path) -> bytes:
    """Attributes for files that were committed with CRLF against their rule, which git would report as changed."""
    ruled = (":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)")
    listing = fields(await git(repo, "ls-files", "--eol", "-z", "--", *ruled))
    names = (entry.partition("\t")[2] for entry in listing if entry.startswith(("i/crlf", "i/mixed")))
    patterns = (re.sub(r"[\s\\*\[]", "?", name) for name in names)
    return b"".join(os.fsencode(f"/{pattern} -text\n") for pattern in patterns)
