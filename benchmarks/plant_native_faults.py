"""Plant seeded faults in the Go and Rust libraries whose sources Debian ships, for `locate_faults.py` to find.

    python benchmarks/plant_native_faults.py WORK [--seed N] [--each N] [LIBRARY...]

A fault is kept if it compiles and one to three test functions fail. Writes WORK/faults-LIBRARY.json, with the
repository in WORK/repos. The libraries are downloaded, never stored here.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from signoff.tools.source import Sources

GO, CARGO = ["go", "test", "."], ["cargo", "test", "--offline", "--lib", "--tests", "--no-fail-fast"]
LIBRARIES = {  # name: Debian's package, what to delete because it needs other libraries, the test command
    "humanize": ("golang-github-dustin-go-humanize-dev", [], GO),
    "shellwords": ("golang-github-mattn-go-shellwords-dev", [], GO),
    "goversion": ("golang-github-hashicorp-go-version-dev", [], GO),
    "gosemver": ("golang-github-blang-semver-dev", ["v4"], GO),
    "strsim": ("librust-strsim-dev", [], CARGO),
    "semver": ("librust-semver-dev", [], CARGO),
    "glob": ("librust-glob-dev", ["tests"], [*CARGO, "--", "--skip", "test_iteration_errors"]),
    "shlex": ("librust-shlex-dev", [], CARGO),
}
OPERATORS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "+": "-", "-": "+", "*": "+"}


def faults(node):
    """Ways to break one node: (kind, the node to replace, its replacement)."""
    field = node.child_by_field_name
    if node.type in ("if_statement", "if_expression") and field("condition").type != "let_condition":
        yield "missing case", field("condition"), b"false"
    elif node.type == "binary_expression" and field("operator").type in ("&&", "||"):
        yield from (("missing condition", node, field(side).text) for side in ("left", "right"))
    elif node.type == "binary_expression" and field("operator").type in OPERATORS:
        yield "wrong operator", field("operator"), OPERATORS[field("operator").type].encode()
    elif node.type in ("assignment_statement", "inc_statement", "expression_statement") and b"\n" not in node.text:
        yield "missing statement", node, b""
    elif node.type in ("int_literal", "integer_literal") and node.text.isdigit():
        yield "wrong constant", node, b"%d" % (int(node.text) + 1)


def sites(root):
    """Every possible fault by kind: (file, function's name, node, replacement)."""
    found, sources = {}, Sources(root)
    for path in sorted([*root.glob("*.go"), *root.glob("src/*.rs")]):
        source = sources[path.relative_to(root).as_posix()]
        stack = [] if path.stem.endswith("_test") else [source.root]
        while stack:
            stack += (node := stack.pop()).children
            row, column = node.start_point
            if (function := source.at(row + 1, column)) and not function.is_test:
                for kind, *change in faults(node):
                    found.setdefault(kind, []).append((source, function.name, *change))
    return found


def failing(command, root):
    """The failing test functions. A fault may loop for ever, so time and memory are limited."""
    limits = ["timeout", "-sKILL", "120", "prlimit", "--cpu=20", "--data=4000000000"]
    done = subprocess.run([*limits, *command], cwd=root, capture_output=True)
    if re.search(rb"signal: ", done.stdout + done.stderr):
        return set()
    return set(re.findall(rb"(?m)^--- FAIL: \S+|^test \S+ \.\.\. FAILED", done.stdout))


def unpack(name, work):
    package, unwanted, _ = LIBRARIES[name]
    root, cache = work / "repos" / name, work / "packages" / package
    if not root.exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=cache, check=True)
        subprocess.run(["dpkg", "-x", next(cache.glob("*.deb")), cache], check=True)
        shutil.copytree(next(cache.glob("usr/share/*/registry/*"), None) or next(cache.glob("usr/*/*/src/*/*/*")), root)
        for folder in unwanted:
            shutil.rmtree(root / folder)
        if (manifest := root / "Cargo.toml").exists():
            manifest.write_text(re.sub(r"(?m)^\[[\w-]*dependencies.*\n(?:[^\[\n].*\n)*", "", manifest.read_text()))
        elif not (root / "go.mod").exists():
            (root / "go.mod").write_text(f"module example.com/{name}\n")
    return root


def plant(name, work, seed, wanted):
    command, root = (
        LIBRARIES[name][2],
        shutil.copytree(unpack(name, work), work / "planting" / name, dirs_exist_ok=True),
    )
    if subprocess.run(command, cwd=root, capture_output=True).returncode:
        sys.exit(f"The tests of {name} do not pass here.")
    choices, dice, used = sites(root), random.Random(f"{seed} {name}"), set()
    for _ in range(wanted * 6):
        kind = dice.choice(sorted(choices))
        source, function, node, replacement = dice.choice(choices[kind])
        if (source.file, function) in used or len(used) == wanted:
            continue
        text = source.text.encode()
        (root / source.file).write_bytes(broken := text[: node.start_byte] + replacement + text[node.end_byte :])
        failed = failing(command, root)
        (root / source.file).write_bytes(text)
        if 0 < len(failed) <= 3:
            used.add((source.file, function))
            yield {
                "id": f"{name}-{seed}-{len(used)}",
                "kind": kind,
                "repo": f"repos/{name}",
                "test": command,
                "files": {source.file: broken.decode()},
                "gold": [{"file": source.file, "function": function}],
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=5, help="faults for each library")
    args = parser.parse_args()
    work = args.work.resolve()
    for name in args.libraries:
        unpack(name, work)
        if not (manifest := work / f"faults-{name}.json").exists():
            manifest.write_text(json.dumps(planted := list(plant(name, work, args.seed, args.each))))
            print(name, len(planted), file=sys.stderr)


if __name__ == "__main__":
    main()
