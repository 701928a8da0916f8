"""The file system as confined code sees it: read-only, but for the mounts that are planned here."""

# It runs before every confined command, and pathlib would take several times as long.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH114, PTH116, PTH119, PTH120, PTH208
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from signoff.tools.git import Worktree
from signoff.tools.git.command import fields, git
from signoff.tools.sandbox.variables import SECRET_NAME, holds_a_secret

Kind = Literal["read", "write", "overlay", "only", "blank"]
Mount = tuple[Kind, str, list[str]]
"""`read` and `write` show the real path, and `overlay` shows it but discards what is written. `only` leaves a folder
just the entries named, and a file no content. `blank` does the same to a folder, and takes new entries."""

CACHES = ".cache .npm .cargo go .m2 .gradle .ivy2 .bun .yarn .nuget .ccache .local/share/uv .local/share/pnpm"
CACHE_VARIABLES = "XDG_CACHE_HOME UV_CACHE_DIR PIP_CACHE_DIR CARGO_HOME CARGO_TARGET_DIR GOPATH GOCACHE GOMODCACHE \
GRADLE_USER_HOME npm_config_cache NPM_CONFIG_CACHE"
TOOLCHAINS = {
    "": ".local .config .pyenv .virtualenvs .venv .venvs .conda .pixi .rye .rustup .nvm .fnm .volta .nodenv .deno "
    ".node-gyp .pnpm-store .rbenv .rvm .sdkman .jdks .jenv .asdf .goenv .gvm .ghcup .cabal .stack .opam .dotnet .julia "
    ".nix-profile .linuxbrew .tool-versions .python-version .nvmrc .gitconfig .gitignore .gitignore_global " + CACHES,
    ".config": "git go uv pip nvm mise ruff fontconfig matplotlib",
    ".local/share": "uv pnpm pipx virtualenv virtualenvs pypoetry pdm hatch mamba micromamba mise rtx fnm nvm gem "
    "rbenv coursier NuGet cabal R renv aquaproj-aqua fonts mime",
}
"""Programs keep their logins in hidden entries of the home folder, under any name. Only these entries are shown."""
MOVED = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
LOGIN_FILE = re.compile(r"(?i)\.?(\w+[_-])?(auth|credentials?|tokens?|secrets?|cookies?)(\.(json|toml|ya?ml|txt|db))?")
"""A cache can have any name, so all are shown, less what is named like this at their top."""
CREDENTIALS = """.cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml
.ivy2/.credentials .gradle/gradle.properties .nuget/NuGet .npm/_logs .config/git/credentials .cache/mozilla .cache/git
.cache/google-chrome .cache/chromium .cache/microsoft-edge .cache/BraveSoftware .cache/thunderbird .conda/aau_token
.local/share/uv/credentials .local/share/gem/credentials .local/state .pixi/auth.json .stack/upload .julia/servers
.julia/logs snap"""
SETTINGS = ".gitconfig .config/git/config .config/pip/pip.conf .config/uv/uv.toml .config/go/env .cargo/config.toml \
.cargo/config .cabal/config .conda/.condarc .gradle/init.gradle .config/mise/config.toml"
"""Shown unless they hold a secret."""
SYSTEM_SECRETS = "/etc/shadow /etc/shadow- /etc/gshadow /etc/ssl/private /run/secrets /run/credentials /run/user"
CREDENTIAL_VARIABLES = re.compile(
    r"KUBECONFIG|GNUPGHOME|NETRC|DOCKER_CONFIG|AWS_CONFIG_FILE|(GH|AZURE)_CONFIG_DIR|PGPASSFILE"
)
MOST_CACHE_ENTRIES = 1000
MOST_TEMPORARY_ENTRIES = 500
"""Each is a mount. A /tmp with more is read-only as a whole."""


async def plan(
    worktree: Worktree,
    checkout: Path,
    hidden: Iterable[Path],
    writable: Iterable[str],
    words: Sequence[str],
    env: Mapping[str, str],
) -> list[Mount]:
    """Outermost first. Of two mounts at one path, the later is on top."""
    programs = _programs(words, env)
    elsewhere = [each for each in programs if not _inside(os.path.realpath(each), str(checkout))]
    mounts = [
        *_temporary(),
        *(mount for home in _homes() for mount in _home(home, elsewhere, env)),
        *_at("overlay", (env.get(name, "") for name in CACHE_VARIABLES.split())),
        *_at("only", [*map(str, hidden), *SYSTEM_SECRETS.split(), *_named_credentials(env), *_sockets()]),
        ("only", str(checkout), []),
        *_at("read", [*await _installed(checkout, worktree.path, [*programs, *words]), *_object_stores(worktree)]),
        *_at("read", (f"{worktree.shared}/{name}" for name in ("info", "shallow"))),
        *_at("overlay", [str(worktree.git_dir), f"{worktree.shared}/objects", f"{worktree.shared}/lfs"]),
        *_at("write", [str(worktree.path), str(worktree.tmp)]),
        *_at("read", [f"{worktree.path}/.git"]),
    ]
    granted = _at("write", writable)
    # A grant opens the caches inside it, but no secret: that takes a grant of its own.
    opened = [path for _, path, _ in granted if not _inside(str(worktree.git_dir), path)]
    mounts = [each for each in mounts if each[0] != "overlay" or not any(_inside(each[1], path) for path in opened)]
    granted = [each for each in granted if each[1] != str(checkout)]
    return sorted([*mounts, *granted], key=lambda mount: mount[1].count("/"))


def _at(kind: Kind, paths: Iterable[str]) -> list[Mount]:
    real = dict.fromkeys(os.path.realpath(path) for path in paths if path.startswith("/") and os.path.exists(path))
    return [(kind, path, []) for path in real if path != "/"]


def _inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _programs(words: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The folders that the command's programs come from, each `bin` with the installation round it."""
    program = shutil.which(words[0], path=env.get("PATH")) or ""
    searched = f"{env.get('PATH', '')}:{env.get('PYTHONPATH', '')}".split(":")
    folders = [*searched, os.path.dirname(program), os.path.dirname(os.path.realpath(program))]
    folders = [folder for folder in folders if folder.startswith("/")]
    prefixes = [os.path.dirname(folder) for folder in folders if folder.endswith("/bin")]
    return [*folders, *(prefix for prefix in prefixes if os.path.isdir(f"{prefix}/lib"))]


def _temporary() -> Iterator[Mount]:
    """A /tmp that takes new files, for programs that ignore TMPDIR. What others keep there stays read-only."""
    with suppress(OSError), os.scandir("/tmp") as entries:
        names = [e.name for e in entries if (e.is_dir() or e.is_file()) and not re.match(_PRIVATE_TMP, e.name)]
        if len(names) <= MOST_TEMPORARY_ENTRIES:
            yield "blank", os.path.realpath("/tmp"), names


_PRIVATE_TMP = r"signoff-([0-9a-f]{10}|tests|sandbox)-|ssh-|tmux-|krb5cc|\.X11-unix|\.ICE-unix"


def _homes() -> set[str]:
    import pwd

    homes = {os.path.expanduser("~")}
    with suppress(KeyError):  # a container's user may have no entry
        homes.add(pwd.getpwuid(os.geteuid()).pw_dir)
    return {path for _, path, _ in _at("only", homes) if os.access(path, os.R_OK) and os.path.isdir(path)}


def _home(home: str, programs: Sequence[str], env: Mapping[str, str]) -> Iterator[Mount]:
    for folder, shown in TOOLCHAINS.items():
        moved = [env.get(name, "") for name in MOVED if MOVED[name] == folder]
        apart = [each for each in moved if not any(_inside(at, each.rstrip("/")) for at in (home, "/tmp"))]
        for _, path, _ in _at("only", [f"{home}/{folder}", *apart]):
            names = os.listdir(path)
            gone = [name for name in names if name not in shown.split() and (folder or name.startswith("."))]
            yield "only", path, [name for name in names if name not in gone]
            for entry in (f"{path}/{name}" for name in gone):
                yield from _at("read", (each for each in programs if _inside(each, entry)))
                if os.path.islink(entry) and not any(_inside(at, os.path.realpath(entry)) for at in [home, *programs]):
                    yield from _at("only", [entry])  # where a folder of dotfiles really keeps it
    for name in CACHES.split():
        if os.path.isdir(path := f"{home}/{name}"):
            yield from _at("overlay", [path])
        elif "/" not in name and not os.path.lexists(path):
            yield "blank", path, []
    yield from _at("only", (f"{home}/{name}" for name in CREDENTIALS.split()))
    yield from _at("only", (file for cache in {f"{home}/.cache", env.get("XDG_CACHE_HOME")} for file in _logins(cache)))
    yield from _at("only", (f"{home}/{name}" for name in SETTINGS.split() if holds_a_secret(Path(home, name))))
    yield from _at("only", (f"{env.get('CARGO_HOME')}/{name}" for name in ("credentials", "credentials.toml")))


def _logins(cache: str | None) -> Iterator[str]:
    def entries(folder: str) -> list[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as found:
            return list(islice(found, MOST_CACHE_ENTRIES))
        return []

    for tool in entries(cache) if cache else ():
        yield from (each.path for each in (tool, *entries(tool.path)) if LOGIN_FILE.fullmatch(each.name))


def _named_credentials(env: Mapping[str, str]) -> Iterator[str]:
    """Files that variables such as GOOGLE_APPLICATION_CREDENTIALS point to, unless the variable was passed on."""
    for name, value in os.environ.items():
        if CREDENTIAL_VARIABLES.fullmatch(name) or (SECRET_NAME.search(name) and name not in env):
            paths = value.split(":")
            yield from (path for path in paths if CREDENTIAL_VARIABLES.fullmatch(name) or os.path.isfile(path))


def _sockets() -> Iterator[str]:
    """Those that are listened on now: an SSH agent, Docker, a database."""
    with suppress(OSError):
        for path in {*re.findall(r"(?m) (/.*)$", os.fsdecode(Path("/proc/net/unix").read_bytes()))}:
            with suppress(OSError):
                if stat.S_ISSOCK(os.stat(path).st_mode):
                    yield path


async def _installed(checkout: Path, worktree: Path, named: Sequence[str]) -> list[str]:
    """What stays of the checkout: installed packages, and programs that the command names but git does not have."""
    kept = []
    names = [name.rstrip("/") for name in fields(await git(checkout, "ls-files", "-z", "--others", "--directory"))]
    while names:
        name = names.pop()
        path = f"{checkout}/{name}"
        marked = any(os.path.exists(f"{path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        is_named = any(path in word for word in named) and not os.path.lexists(worktree / name)
        if marked or is_named or os.path.basename(path) in ("node_modules", ".pixi"):
            kept.append(path)
        elif os.path.isdir(worktree / name) and os.path.isdir(path) and not os.path.islink(path):  # uncommitted work
            names += [f"{name}/{entry}" for entry in os.listdir(path)]
    return kept


def _object_stores(worktree: Worktree) -> list[str]:
    """The user's git objects, which the worktree borrows. The rest of their git folder may hold a token."""
    return os.fsdecode((worktree.shared / "objects/info/alternates").read_bytes()).splitlines()
