"""Observations, turned into clues about functions. `ranking` weighs them."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from signoff.state.testing import Failure
from signoff.teams.debug.localization.experiments import Experiment
from signoff.teams.debug.localization.spectra import Observation, Spectra
from signoff.teams.debug.state import Clue
from signoff.tools.source import Function, Sources
from signoff.tools.testing.guard import is_test


def words(text: str) -> set[str]:
    """The stems of the words in text or in identifiers."""
    return {word.lower().removesuffix("s")[:6] for word in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])", text)}


def _clue(function: Function, line: int, signal: str, strength: float, note: str = "") -> Clue:
    return Clue(file=function.file, function=function.name, line=line, signal=signal, strength=strength, note=note)


def from_tracebacks(failures: Sequence[Failure], sources: Sources) -> Iterator[Clue]:
    """The nearer to where the error was raised, the stronger."""
    most = max((failure.count for failure in failures), default=1)
    for failure in failures:
        error = failure.error.partition("\n")[0][:160]
        for depth, frame in enumerate(frame for frame in reversed(failure.frames) if not is_test(frame.file)):
            place = sources.place(frame.file, frame.line, frame.function)
            note = f"Line {frame.line} is {depth} above the end" if depth else f"Line {frame.line} is at the end"
            strength = (1 + failure.count / most) / 2 / (1 + depth)
            yield Clue(**place.plain(), signal="traceback", strength=strength, note=f"{note} of the trace of: {error}")


def from_spectra(spectra: Spectra) -> Iterator[Clue]:
    for function, observations in spectra.observations.items():
        lines = spectra.lines(function)
        best, oddest = lines[0], max(observations, key=spectra.ochiai)
        yield _clue(function, best.line, "line", math.log(spectra.ochiai(best)), _told(best, spectra))
        odd = _told(oddest, spectra) if spectra.ochiai(oddest) > spectra.ochiai(best) else ""
        yield _clue(function, best.line, "behaviour", math.log(spectra.ochiai(oddest)), odd)
        shared = max(len(seen.failing) for seen in lines) / len(spectra.failing)
        yield _clue(function, best.line, "common", math.log(shared))
        yield _clue(function, best.line, "size", math.log(len(lines)))
        if not any(seen.fresh for seen in observations):
            yield _clue(function, best.line, "cleared", 1, "Against: it did nothing new in the step that failed.")


def _told(seen: Observation, spectra: Spectra) -> str:
    what = {
        "line": f"Line {seen.line} runs",
        "jump": f"Line {seen.line} leads straight to line {seen.detail}",
        "branch": f"The branch at line {seen.line}, column {seen.detail} runs",
        "skip": f"Line {seen.line} runs without the code at {seen.detail}",
        "argument": f"Its argument {seen.detail}",
        "result": f"It leaves at line {seen.line} with {seen.detail}",
    }[seen.kind]
    failing = f"{len(seen.failing)} of {len(spectra.failing)} failing {spectra.unit}"
    return f"{what} in {failing} and {len(seen.passing)} of {len(spectra.likeness)} passing ones."


def from_names(spectra: Spectra, sources: Sources) -> Iterator[Clue]:
    """Tests are named after what they test. A word counts by how rare it is in the code that ran."""
    titles = words(" ".join(spectra.titles)) - {"test"}
    files = {function.file for function in spectra.observations}
    texts = {function: words(sources.text(function)) for file in files for function in sources.functions(file)}
    counts = Counter(word for text in texts.values() for word in text)

    def rarity(found: set[str]) -> float:
        return sum(math.log((len(texts) + 1) / (counts[w] + 0.5)) for w in found) / math.log(2 * len(texts) + 2)

    for function in spectra.observations:
        line = spectra.lines(function)[0].line
        if named := (words(function.name) - {"init", "call"}) & titles:
            yield _clue(function, line, "name", rarity(named), "Its name shares a word with a failing test's.")
        if used := texts[function] & titles:
            yield _clue(function, line, "vocabulary", rarity(used) / max(rarity(titles), 0.1))


def from_experiments(experiments: Sequence[Experiment], sources: Sources) -> Iterator[Clue]:
    grouped: dict[Function, list[Experiment]] = {}
    for each in experiments:
        if function := sources.at(each.file, each.line):
            grouped.setdefault(function, []).append(each)
    for function, tried in grouped.items():
        best = max(tried, key=_repair)
        if _repair(best):
            yield _clue(function, best.line, "repair", _repair(best), _mends(best))
        elif len(tried) >= 3 and not any({"passes", "further", "altered"} & set(each.effects) for each in tried):
            note = f"Against: none of {len(tried)} small changes to it moved the wrong result."
            yield _clue(function, function.first, "inert", 1, note)


def _mends(experiment: Experiment) -> str:
    gain = "pass" if "passes" in experiment.effects else "get further"
    note = f"Experiment: at line {experiment.line}, {experiment.change} makes the failing tests that were tried {gain}"
    if experiment.witnesses:
        note += f", and breaks {experiment.broken} in a sample of {experiment.witnesses} passing ones"
    return f"{note}. That is a clue, not a fix."


def _repair(experiment: Experiment) -> float:
    """How far a change mends the failing tests without breaking others."""
    mended = sum(effect in ("passes", "further") for effect in experiment.effects) / len(experiment.effects)
    return mended * (1 - experiment.broken / max(experiment.witnesses, 1)) ** 2
