"""Finds and hides secrets in text, and keeps secret inputs out of what is stored. Patterns run in linear time."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from secrets import token_hex
from typing import Any
from urllib.parse import quote

from signoff.state.contract import map_text
from signoff.state.errors import BadInput

HIDDEN = "[REDACTED]"

# Formats that give themselves away. Group 1 is the secret; each pattern starts at a word's first character.
_FORMATS = {
    "an AWS access key": r"((?:AKIA|ASIA)[A-Z0-9]{16})\b",
    "an Alibaba or Tencent access key": r"(LTAI[A-Za-z0-9]{12,20}|AKID[A-Za-z0-9]{32})\b",
    "a GitHub token": r"(gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{22,}+)",
    "a GitLab token": r"(glpat-[\w-]{20,}+)",
    "a Slack token": r"(xox[abeprs]-[\w-]{10,}+|xapp-\d-[\w-]{10,}+)",
    "a Google key": r"(AIza[\w-]{35}|ya29\.[\w-]{20,}+|GOCSPX-[\w-]{20,}+)",
    "a Stripe key": r"([sr]k_(?:live|test)_[A-Za-z0-9]{16,}+|whsec_[A-Za-z0-9]{24,}+)",
    "an API key": r"(sk-(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}+|gsk_[A-Za-z0-9]{30,}+|lsv2_[a-z]{2}_\w{30,}+)",
    "a registry token": r"((?:npm|hf)_[A-Za-z0-9]{30,}+|pypi-[\w-]{50,}+|dckr_pat_[\w-]{20,}+)",
    "a SendGrid key": r"(SG\.[\w-]{16,32}\.[\w-]{16,}+)",
    "a Vault token": r"(hv[sbr]\.[\w-]{24,}+)",
    "a Telegram bot token": r"(?:bot)?(\d{8,10}:AA[\w-]{33})",
    "a JSON web token": r"(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+)",
    "a webhook's secret path": r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,}+)",
}
_FORMAT = re.compile(rf"(?:(?<![\w-])|(?<=\\[nt]))(?:{'|'.join(_FORMATS.values())})", re.ASCII)

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----).){40,16000}+-----END [A-Z ]{7,40}-----|(?:(?:\s|\\[nr])++[A-Za-z0-9+/=]{16,}+)++)",
    re.DOTALL,
)
_IN_CONTEXT = {
    "a password in a URL": r"://[^\s:/@\"']{0,100}:([^\s/\"']{1,200})@",
    "a token in a URL": r"https?://(?=[A-Za-z]{0,40}\d)([A-Za-z0-9]{24,200}+)@",
    "an authorization header": r"(?i:authorization)[\\\"' :=]{1,8}(?i:basic|bearer|token) ([\w.~+/=-]{6,}+)",
    "a bearer token": r"[Bb]earer (?=[\w.~+/-]{0,40}\d)([\w.~+/=-]{12,}+)",
    "a cookie": r"(?i:cookie)[\\\"']{0,2}: ?[\\\"']{0,2}([\w.-]{1,60}=[^\s\"'\\;]{8,}+(?:; [^\s\"'\\;]++)*+)",
    "a signature in a URL": r"[?&](?i:sig|signature|x-amz-signature|key)=([\w%+/=-]{20,}+)",
    "a password on a command line": r"--(?:password|token|api-key) (?=\S{0,40}\d)([^\s\"']{6,}+)",
    "a webhook's address": r"--webhook[ =][\"']?https?://[^\s/?\"']{1,400}+[/?]([^\s\"']++)",
    "a password given to curl": r"curl [^\n]{0,200}?(?<= )(?:-u|--user) [\"']?[\w.@-]{1,60}:([^\s\"';]{4,}+)",
    "a password given to mysql": r"mysql(?:dump|admin)? [^\n]{0,200}?(?<= )-p[\"']?([^\s\"';]{4,}+)",
    "a password in SQL": r"(?:IDENTIFIED BY|identified by|PASSWORD|with password) '([^\s']{4,200}+)'",
    "a password in XML": r"<(?i:password)>([^\s<>]{4,200}+)</",
}
_CONTEXTS = {what: re.compile(pattern, re.ASCII) for what, pattern in _IN_CONTEXT.items()}

_SETTING = re.compile(
    r"(?P<name>(?P<password>pass(?:word|wd|phrase)|[_;]pwd|_pass|密码|口令)|secret|token|credentials?|密钥"
    r"|(?:api|access|account|private|secret|signing|encryption|app|auth)[_.-]?key)"
    r"(?:\\?[\"'])?(?P<sign>[ \t]{0,8}(?::=|=>|[:=：])[ \t]{0,8})"
    r"(?:\\?(?P<quote>[\"'])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,2000}+)\\?(?P=quote)"
    r"|(?P<bare>[^\s\"'`,;&=()\[\]{}<>\\，。][^\s\"'`,;&()\[\]{}<>\\，。]{0,2000}+)(?![(\[]))",
    re.IGNORECASE | re.ASCII,
)
_PLACEHOLDER = re.compile(
    r"\[REDACTED\].*|\[secret:.*|[<{%].*[>}s]|\$[{(].*|\$[A-Z_]+|[*x.•_-]+|.*\.\.\.|your[_ -].*"
    r"|none|null|nil|true|false|undefined|yes|no|pass(?:word)?|secret|token",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_$][\w$]*(?:\??\.[A-Za-z_]\w*)+[.:!]?|[A-Za-z]*(?:_[A-Za-z]+\d?)+|[A-Za-z_]+[.:!?]?")
_YAML_WORD = re.compile(r"(?!string|required|optional|missing|invalid|incorrect|unknown)[a-z]{6,}+\r?$", re.MULTILINE)
# The names of variables whose values `redact` hides, and the fewer that `without_keys` is sure of.
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:\w*(?:PASSWORD|PASSWD|SECRET|TOKEN|APIKEY)|KEY|PASS|CREDENTIALS?)(?:_\d+)?$")
_KEY_NAME = re.compile(r"((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_KEY = 12  # shorter values are placeholders such as "ollama", which also occur in ordinary text


_given: dict[str, str] = {}
"""The secret inputs that this process was given, by their stand-ins."""
_known: dict[str, str] = {}
"""Each form in which a secret input may be echoed, with the name of its variable."""


def stand_in(variable: str, value: str) -> str:
    """What a run stores in place of a secret input. Another process finds the value in the variable."""
    token = f"[secret:{variable}]"
    if os.environ.get(variable) != value:
        token = f"[secret:{variable}:{token_hex(4)}]"
        _given[token] = value
    _remember(variable, value)
    return token


def reveal(value: Any, stand_ins: Mapping[str, str]) -> Any:
    """A JSON value with the secrets put back. `stand_ins` has the variable of each. Never store or show the result."""

    def secret(found: re.Match[str]) -> str:
        variable = stand_ins[found[0]]
        if not (text := _given.get(found[0]) or os.environ.get(variable)):
            raise BadInput(f"A secret input is needed again, since it is never stored. Set the variable {variable}.")
        _remember(variable, text)
        return text

    pattern = "|".join(map(re.escape, stand_ins))
    return map_text(value, lambda text: re.sub(pattern, secret, text)) if stand_ins else value


def keys_in(value: Any) -> dict[str, str]:
    """The environment's keys that occur in a JSON value, longest first, each with the name of its variable."""
    text = json.dumps(value, default=str)
    keys = {os.environ[name]: name for name in sorted(os.environ, reverse=True) if _names_a_secret(name)}
    return {
        key: keys[key]
        for key in sorted(keys, key=len, reverse=True)
        if len(key) >= _SHORTEST_KEY and json.dumps(key)[1:-1] in text and key[0] not in "/~."  # SSH_KEY names a file
    }


def _remember(variable: str, value: str) -> None:
    value = value.strip()
    forms = (value, quote(value, safe="", errors="replace"), json.dumps(value)[1:-1], repr(value)[1:-1])
    _known.update(dict.fromkeys(filter(None, forms), variable))


def without_keys(text: str, keys: Iterable[str] = ()) -> str:
    """`text` less the given keys and those in the environment, which servers and tools both echo.

    Unlike `redact`, it guesses nothing, so it is safe for code that a model is to edit.
    """
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "[key removed]")
    known = [os.environ[name].strip() for name in os.environ if _KEY_NAME.search(name)]
    for key in sorted([*keys, *known], key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key removed]")
    return text


def redact(text: str) -> str:
    """The text with each secret replaced by `[REDACTED]`. Redacting twice changes nothing more."""
    parts, position = [], 0
    for start, end, _ in _secrets(text):
        parts += [text[position:start], HIDDEN]
        position = end
    return "".join([*parts, text[position:]])


def find(text: str) -> list[str]:
    """One short description per secret, such as 'a GitHub token (line 3)'. Never the secret itself."""
    found, line, position = [], 1, 0
    for start, _, what in _secrets(text):
        line += text.count("\n", position, start)
        position = start
        found.append(f"{what} (line {line})")
    return list(dict.fromkeys(found))


def _secrets(text: str) -> list[tuple[int, int, str]]:
    """Spans in order, with overlapping ones joined."""
    spans: list[tuple[int, int, str]] = []
    for start, end, what in sorted([*_from_environment(text), *_by_shape(text)], key=lambda span: span[0]):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]), spans[-1][2])
        else:
            spans.append((start, end, what))
    return spans


@cache
def _names_a_secret(variable: str) -> bool:
    return _SECRET_VARIABLE.search(variable.upper()) is not None


def _from_environment(text: str) -> Iterator[tuple[int, int, str]]:
    for secret, name in list(_known.items()):
        for match in re.finditer(re.escape(secret), text):
            yield *match.span(), f"the value of ${name}"
    for name in filter(_names_a_secret, os.environ):
        value = os.environ.get(name, "").strip()
        # A plain short word ("postgres", "changeme") would be hidden wherever it is used as a word.
        if len(value) < 6 or (len(value) < _SHORTEST_KEY and value.isalpha() and value.islower()):
            continue
        for form in {value, quote(value, safe="", errors="replace")}:
            for match in re.finditer(re.escape(form), text):
                yield *match.span(), f"the value of ${name}"


def _by_shape(text: str) -> Iterator[tuple[int, int, str]]:
    for match in _PRIVATE_KEY.finditer(text):
        yield *match.span(), "a private key"
    for match in _FORMAT.finditer(text):
        group = match.lastindex or 1
        yield *match.span(group), list(_FORMATS)[group - 1]
    for what, pattern in _CONTEXTS.items():
        for match in pattern.finditer(text):
            if not _PLACEHOLDER.fullmatch(match[1]):
                yield *match.span(1), what
    for match in _SETTING.finditer(text):
        if _is_literal_secret(match):
            what = "a password" if match["password"] else "a key or token"
            yield *match.span("quoted" if match["quote"] else "bare"), what


def _is_literal_secret(setting: re.Match[str]) -> bool:
    """Tells `password=hunter2` from `password=password`, `token: str` and `"token": "identifier"`."""
    value = setting["quoted"] or setting["bare"]
    if setting.string.endswith("[", 0, setting.start()) and setting[0].startswith("secret:"):  # a stand-in
        return False
    if len(value) < 4 or _PLACEHOLDER.fullmatch(value):
        return False
    if setting["bare"] and _CODE.fullmatch(value) and not looks_random(value):
        return _is_configuration(setting)
    if setting["password"]:
        return value.isascii() and (" " not in value or "phrase" in setting["name"].lower())
    return len(value) >= 8 and " " not in value and (looks_random(value) or bool(re.search(r"\d", value)))


def _is_configuration(setting: re.Match[str]) -> bool:
    """In `DB_PASSWORD=word`, `?password=word`, `db.password=word` and YAML, a bare word is the value."""
    if setting["password"] and setting["sign"] == ": ":
        return bool(_YAML_WORD.match(setting.string, setting.start("bare")))
    if setting["sign"] != "=":
        return False
    before = setting.string[max(setting.start() - 1, 0) : setting.start() + 1]
    in_a_list = bool(setting["password"]) and any(mark in before for mark in "?&;.")
    return (in_a_list and setting["bare"].isalpha()) or (setting["name"].isupper() and not setting["bare"].isupper())


def looks_random(value: str) -> bool:
    """Long, and changing between lower case, upper case and digits more often than a name does."""
    return len(value) >= 16 and len(re.findall(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]", value)) >= len(value) / 5
