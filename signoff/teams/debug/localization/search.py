"""Code search, in any language: where the error's words are written, and what the symptom and the tests name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from signoff.state.testing import Failure
from signoff.teams.debug.localization.signals import words
from signoff.teams.debug.state import Clue
from signoff.tools.git import GitError, Scratch
from signoff.tools.source import Sources, is_code
from signoff.tools.testing.guard import is_test

TERMS, HITS = 40, 300
TELLING_LENGTH = 25
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{2,}")
_CALL = re.compile(r"([A-Za-z_]\w{2,})\(")


async def search(
    scratch: Scratch, base: str, sources: Sources, symptom: str, failures: Sequence[Failure]
) -> list[Clue]:
    """A long phrase that few lines hold is the strongest clue."""
    clues = []
    phrases = list(dict.fromkeys(_phrases([symptom, *(failure.error for failure in failures)])))[:TERMS]
    hits = [hit for hit in await _grep(scratch, base, phrases) if not sources[hit[0]].is_comment(hit[1])]
    for file, line, text in hits:
        phrase = max((each for each in phrases if each in text), key=len, default="")
        strength = min(len(phrase) / TELLING_LENGTH, 1) / sum(phrase in other for _, _, other in hits)
        note = f'Line {line} holds words of the error: "{phrase}".'
        clues.append(Clue(**sources.place(file, line).plain(), signal="mention", strength=strength, note=note))
    names = _names(symptom, failures, sources)
    for file, line, _ in await _grep(scratch, base, list(names), "--word-regexp"):
        place = sources.place(file, line)
        if (name := place.function.rpartition(".")[2]) in names:
            note = "The failing tests or the symptom name it."
            clues.append(Clue(**place.plain(), signal="mention", strength=names[name], note=note))
    return clues


def _phrases(texts: Sequence[str]) -> Iterator[str]:
    """Runs of plain words: the parts of a message that are not filled-in values."""
    for text in texts:
        for match in re.finditer(r"[^\W\d]+(?: [^\W\d]+){2,}|[\u4e00-\u9fff]{4,}", text[:500]):
            parts = match[0].split()
            yield match[0]
            yield from (" ".join(parts[start : start + 4]) for start in range(len(parts) - 3))


def _names(symptom: str, failures: Sequence[Failure], sources: Sources) -> dict[str, float]:
    """Identifiers in the symptom and the tests' names, and calls on or just above the lines where tests failed."""
    titles = " ".join(test for failure in failures for test in failure.tests[:5])
    found = Counter(dict.fromkeys(_IDENTIFIER.findall(f"{symptom} {re.sub(r'(?i)test_?', ' ', titles)}"), 2))
    for frame in (frame for failure in failures for frame in failure.frames if is_test(frame.file)):
        lines = sources.lines(frame.file)[: frame.line]
        found.update(dict.fromkeys(_CALL.findall("\n".join(lines[-1:])), 2))
        found.update(dict.fromkeys(_CALL.findall("\n".join(lines[-6:])), 1))
    return {name: count / (count + 2) for name, count in found.most_common(TERMS) if words(name)}


async def _grep(scratch: Scratch, base: str, terms: list[str], *flags: str) -> list[tuple[str, int, str]]:
    """The file, number and text of the lines of code, outside the tests, that hold a term."""
    if not terms:
        return []
    try:
        found = await scratch.git("grep", "-nIzF", *flags, "-f", "-", base, stdin="\n".join(terms).encode())
    except GitError:  # nothing matched
        return []
    rows = (row.removeprefix(f"{base}:").split("\0") for row in found.decode(errors="replace").split("\n"))
    hits = [(row[0], int(row[1]), row[2]) for row in rows if len(row) == 3 and is_code(row[0])]
    return [hit for hit in hits if not is_test(hit[0])][:HITS]
