"""Have the runners of JavaScript, Go and Rust name every test and go on past failures, whatever wraps them."""

import os
import shlex
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from signoff.tools.git.command import GitError, git

_NODE = Path(__file__).with_name("hooks") / "node"
_SHIM = """\
#!/bin/sh
case " $* " in *" test "*|*" t "*) ;; *) exec {program} "$@" ;; esac
seen=
for word do
  shift
  case "$seen:$word" in
{cases}
    :-*|:+*) set -- "$@" "$word" ;;
    :*) seen=other; set -- "$@" "$word" ;;
    *) set -- "$@" "$word" ;;
  esac
done
[ "$seen" = test ] || exec {program} "$@"
PATH=${{PATH#{folder}:}}
[ -n "$SIGNOFF_TEST_GO_ON" ] || exec {program} "$@" {streams}
SIGNOFF_TEST_GO_ON= {program} "$@" {streams} || echo $? >> "$SIGNOFF_TEST_GO_ON"
"""
_CASES = {
    "go": """\
    :test) seen=test; set -- "$@" test; [ "$1" = -C ] || set -- "$@" -v ;;
    test:-failfast) ;;""",
    "cargo": """\
    :test|:t) seen=test; set -- "$@" test --no-fail-fast ;;
    test:--no-fail-fast|test:-q|test:--quiet|:-q|:--quiet) ;;""",
}


async def variables(env: Mapping[str, str | None], command: Sequence[str], origin: Path, bin: Path) -> dict[str, str]:
    """What to add to `env`. `bin` is a folder to make, for scripts that stand in for `go` and `cargo`."""
    path, options = (env.get(name) or os.environ.get(name, "") for name in ("PATH", "NODE_OPTIONS"))
    if await _takes_a_reporter(origin, " ".join([*command, options])):
        options += f" --test-reporter={(_NODE / 'node_test.cjs').as_uri()}"
    added = {"NODE_OPTIONS": f'{options} --require "{(_NODE / "preload.cjs").as_posix()}"'.strip()}
    if os.name == "posix":
        bin.mkdir()
        for name, cases in _CASES.items():
            if program := shutil.which(name, path=path):
                streams = "2>&1" if name == "cargo" else ""  # it names each test program on the other stream
                quoted = {"program": shlex.quote(program), "folder": shlex.quote(str(bin))}
                (bin / name).write_text(_SHIM.format(cases=cases, streams=streams, **quoted))
                (bin / name).chmod(stat.S_IRWXU)
        added["PATH"] = f"{bin}{os.pathsep}{path}"
    return added


async def _takes_a_reporter(origin: Path, command: str) -> bool:
    """Whether the project uses node:test and names no reporter. Node refuses a second that has no destination."""
    scripts = ("*.js", "*.[cm]js", "*.ts", "*.[cm]ts", "*package.json", "*[Mm]akefile", "*.sh", "*justfile")
    try:
        found = await git(origin, "grep", "-hoF", "-e", "node:test", "-e", "test-reporter", "--", *scripts)
    except GitError:  # no match
        return False
    return b"test-reporter" not in found + command.encode(errors="replace")
