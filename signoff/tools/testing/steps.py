"""Whether a failing test command left steps out, as `pytest && npm test` does.

The runners that signoff has a hook in can withhold their exit code, and the command then shows by its own that it came
to its end. For any other runner, the wrapper is read.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

GO_ON = "SIGNOFF_TEST_GO_ON"
"""Names the file in which a runner writes the code that it would have exited with."""

_SHELL = re.compile(r"(?:ba|da|z|k)?sh")
_UNREAD = re.compile(r"tox|nox|just|task|rake|invoke|turbo|nx|lerna|run-s|npm-run-all|hatch|pdm|poe")
_MAY_STOP = re.compile(r"&&|\bset +-\w*e|\berrexit\b|\A#!.* -\w*e|\bexit\b.*[;\n]\s*\S")
_SETUP = re.compile(r"(?m)^\s*#(?!!).*|(?<![\w-])(?:cd|export|source|\.) [^&|;\n]*(?:&&|\|\| *exit.*)")
_MAKE_ERROR = re.compile(r"(?m)^g?make: \*\*\* \[(.+):(\d+): (.+)\]")
_DEEPEST = 5


def withheld_codes(file: Path) -> list[int]:
    return [int(code) for code in re.findall(rb"\d{1,9}", file.read_bytes())] if file.exists() else []


def may_have_stopped(words: Sequence[str], start: Path, output: str, depth: int = 0) -> bool:
    """Whether the command is a wrapper that is not seen to end with the step that failed."""
    if depth > _DEEPEST:
        return True

    def stops(script: str) -> bool:
        script = _SETUP.sub("", script).strip()
        commands = [each.split() for each in re.split(r"[;|\n]", script) if each.strip() and each[0] != "#"]
        return bool(_MAY_STOP.search(script)) or any(may_have_stopped(c, start, output, depth + 1) for c in commands)

    for at, word in enumerate(words):  # it may follow `env`, `timeout 60` or `uv run`
        name, rest = Path(word).name, [each for each in words[at + 1 :] if not each.startswith("-")]
        flags = "".join(each[1:] for each in words[at + 1 :] if re.fullmatch(r"-[a-z]+", each))
        if _SHELL.fullmatch(name):
            script = (rest[0] if "c" in flags else _text(start / rest[0])) if rest else ""
            return "e" in flags or not script or stops(script)
        if name in ("make", "gmake"):
            return any(step is None or stops(step) for step in _last_recipe_lines(start, rest, flags, output))
        if name in ("npm", "yarn", "pnpm", "bun"):
            return (step := _last_script(start, rest)) is None or stops(step)
        if word in ("--failfast", "--fail-fast", "--bail") or (word == "unittest" and "f" in flags):
            return True
        if _UNREAD.fullmatch(word if at else name):
            return True
        if "/" in word and re.match(r"#!.*\b(?:ba|da|z|k)?sh\b", script := _text(start / word)):
            return name not in ("mvnw", "gradlew") and stops(script)
    return False


def _last_recipe_lines(start: Path, arguments: Sequence[str], flags: str, output: str) -> list[str | None]:
    """The lines that make says failed. None for one that anything was to follow."""
    goals, found = [each for each in arguments if "=" not in each], []
    for file, number, target in _MAKE_ERROR.findall(output):
        line, after = [*_text(start / file).splitlines()[int(number) - 1 :], "", ""][:2]
        is_last = target in (goals if "k" in flags else goals[-1:]) and not after.startswith("\t")
        found.append(line.lstrip("\t@") if is_last and "$(MAKE)" not in line else None)
    return found or [None]


def _last_script(start: Path, arguments: Sequence[str]) -> str | None:
    """Of package.json. None if another script comes before or after it."""
    with suppress(ValueError, LookupError, TypeError):
        manifest = json.loads(_text(start / "package.json"))
        name = next(iter(each for each in arguments if each not in ("run", "run-script")), "")
        if not {f"pre{name}", f"post{name}"} & {*manifest["scripts"]}:
            return str(manifest["scripts"][name])
    return None


def _text(file: Path) -> str:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(200_000).decode("utf-8-sig", "replace")
    return ""
