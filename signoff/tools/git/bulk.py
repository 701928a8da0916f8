"""Work on many commits in a few git processes, however many there are."""

import re
from collections.abc import Mapping, Sequence

from signoff.tools.git.scratch import Scratch, message_of

_BRANCH = b"refs/stack"


async def patches(scratch: Scratch, commits: Sequence[str]) -> list[bytes]:
    """What each commit changed, for `git apply`."""
    return await _diffs(scratch, commits, "-p", "-M", "--binary")


async def readable(scratch: Scratch, commits: Mapping[str, str]) -> dict[str, str]:
    """The same for a reader, under each commit's key. Binary files are only named."""
    diffs = await _diffs(scratch, list(commits.values()), "-p", "-M")
    return {key: diff.decode(errors="replace") for key, diff in zip(commits, diffs, strict=True)}


async def stack(scratch: Scratch, onto: str, changes: Sequence[tuple[str, str]]) -> list[str]:
    """A line of commits on `onto`, one for each commit and message. Changed files are copied, never merged."""
    if not changes:
        return []
    people = b"author " + await scratch.git("var", "GIT_AUTHOR_IDENT")
    people += b"committer " + await scratch.git("var", "GIT_COMMITTER_IDENT")
    listings = await _diffs(scratch, [commit for commit, _ in changes], "--no-renames")
    script = [b"reset %s\nfrom %s\n" % (_BRANCH, onto.encode())]
    for (_, message), listing in zip(changes, listings, strict=True):
        text = message_of(message)
        script.append(b"commit %s\nmark :1\n%sdata %d\n%s" % (_BRANCH, people, len(text), text))
        script += sorted(map(_file_command, listing.splitlines()))  # deletions first, as a file may become a folder
        script.append(b"\nget-mark :1\n")  # prints the commit's id
    script.append(b"reset %s\n" % _BRANCH)  # so no ref is written, and a crash leaves no lock
    return (await scratch.git("fast-import", "--quiet", stdin=b"".join(script))).decode().split()


def _file_command(row: bytes) -> bytes:
    """A row of diff-tree's raw output as a command for fast-import."""
    facts, _, path = row.partition(b"\t")
    _, mode, _, blob, status = facts.split()
    return b"D %s\n" % path if status == b"D" else b"M %s %s %s\n" % (mode, blob, path)


async def _diffs(scratch: Scratch, commits: Sequence[str], *flags: str) -> list[bytes]:
    """The output of diff-tree for each commit. It prints a commit's id on a line before that commit's part."""
    if not commits:
        return []
    wanted = "".join(f"{commit}\n" for commit in commits).encode()
    output = await scratch.git("diff-tree", "--stdin", "--always", "-r", *flags, stdin=wanted)
    return re.split(rb"(?m)^[0-9a-f]{%d}\n" % len(commits[0]), output)[1:]
