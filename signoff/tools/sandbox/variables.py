"""Which settings confined code may see. A secret can have any name, so a value must be known to be harmless."""

import os
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from signoff.tools import secrets

SECRET_NAME = re.compile(
    r"pass(w|phrase|code|_|$)|secret|token(?!izer)|credential|cookie|(key|auth|_pat|pin|pwd|pw|dsn|salt|otp)s?(_|$)",
    re.IGNORECASE,
)
_TOOLCHAIN = re.compile(
    r"\w*PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG(UAGE)?|CC|CXX|\w*FLAGS|\w*_OPTS|\w*_PROXY|GO[A-Z0-9]+|PYTHON\w+|RUST\w+"
    r"|(LC|XDG|CARGO|CGO|NODE|NPM_CONFIG|UV|PIP|PYTEST|PYENV|CONDA|JAVA|CMAKE|ASDF|MISE|TOX|GIT_(AUTHOR|COMMITTER))_\w+",
    re.IGNORECASE,
)
_PLAIN = re.compile(
    r"|\d{1,5}(\.\d{1,3}){0,3}|[A-Z]{1,8}|[A-Z]?[a-z]{1,11}|[a-z_]{1,20}(\.[a-z_]{1,20}){1,4}"
    r"|https?://(localhost|127\.0\.0\.1)(:\d+)?/?"
)
"""Nothing, a small number, a word, a module's name, a local address."""
_LOGIN_IN_URL = re.compile(r"://[^/\s]*@|://\S*(\?|/t/)")
_ASSIGNMENT = re.compile(r"""(?m)^(?:export +)?(\w+) *= *("[^"]*"|'[^']*'|.*?)[ \t\r]*(?: #.*)?$""")
_CREDENTIALS = re.compile(
    r"\.(npmrc|netrc|pypirc|envrc|pgpass|git-credentials|dev\.vars)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|.*\.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate(\.backup)?)|\.?(secrets?|credentials?|tokens?)(\.(?!py$)\w+)?"
)
LONGEST_SETTINGS_FILE = 64_000

OFFLINE = {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true", "npm_config_offline": "true", "PIP_RETRIES": "0"}
"""With no network, package managers are to use their caches at once."""


@lru_cache(1000)
def is_harmless(name: str, value: str) -> bool:
    if SECRET_NAME.search(name) or secrets.find(value):
        return False
    is_path = value.startswith("/") and all(map(os.path.exists, value.split(os.pathsep)))
    return bool(is_path or _PLAIN.fullmatch(value) or (_TOOLCHAIN.fullmatch(name) and not _may_hold_a_login(value)))


def _may_hold_a_login(setting: str) -> bool:
    """As an index's address may, or an option such as `-Dtoken=`. A path may hold a hash, as in Nix's store."""
    options = re.findall(r"(?<![\w-])([\w-]+)=", setting)
    words = [word for word in setting.split() if "://" in word or "/" not in word]
    return bool(
        _LOGIN_IN_URL.search(setting)
        or any(SECRET_NAME.search(option) for option in options)
        or any(secrets.looks_random(part) for word in words if word[0] != "-" for part in re.split(r"[/.:,=]", word))
    )


def inherited(passed: Collection[str], network: bool) -> dict[str, str]:
    """This process's variables, less those that may hold a secret and were not passed by name."""
    kept = {name: value for name, value in os.environ.items() if is_harmless(name, value)}
    if not network:  # a proxy cannot be reached, and would stand between a test and its own server
        kept = {name: value for name, value in kept.items() if not name.upper().endswith("_PROXY")} | OFFLINE
    return kept | {name: os.environ[name] for name in passed if name in os.environ}


def withheld(given: Mapping[str, str], checkout: Path) -> list[str]:
    """The names of the variables that the command would have had outside, from here or from a `.env` file."""
    in_files = [found for file in checkout.glob(".env*") if file.is_file() for found in _assignments(file)]
    return sorted({*os.environ, *(found[1] for found in in_files if not _is_harmless_line(found))} - {*given})


def without_secrets(file: Path, passed: Collection[str]) -> bytes | None:
    """What stands in for a file that git ignores: part of a `.env` file, or nothing at all. None if it may be read."""
    if re.fullmatch(r"\.env([._-].*)?|.*\.env", file.name):
        kept = (found[0] for found in _assignments(file) if found[1] in passed or _is_harmless_line(found))
        return "".join(f"{line}\n" for line in kept).encode()
    return b"" if _CREDENTIALS.fullmatch(file.name) or holds_a_secret(file) else None


def holds_a_secret(file: Path) -> bool:
    is_small = file.is_file() and file.stat().st_size < LONGEST_SETTINGS_FILE and os.access(file, os.R_OK)
    return is_small and b"\0" not in (data := file.read_bytes()) and bool(secrets.find(data.decode(errors="replace")))


def _assignments(file: Path) -> list[re.Match[str]]:
    return list(_ASSIGNMENT.finditer(file.read_text("utf-8-sig", "replace")))


def _is_harmless_line(found: re.Match[str]) -> bool:
    return is_harmless(found[1], found[2].strip("\"'"))
