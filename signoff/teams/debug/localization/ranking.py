"""One order from all clues. A function's log odds of holding the fault are the weighted sum of its signals."""

import math
from collections.abc import Iterable, Mapping, Sequence

from signoff.teams.debug.state import Clue, Suspect

FITTED = {
    "line": 1.5,
    "behaviour": 1.2,
    "common": 2.6,
    "size": 0.3,
    "cleared": -2.5,
    "name": 2.9,
    "vocabulary": 1.8,
    "traceback": 1.4,
    "repair": 1.8,
    "inert": -1.1,
}
"""A conditional logit: see benchmarks/locate_faults.py."""
JUDGED = {"hypothesis": 12.0, "culprit": 7.0, "recent": 1.5, "mention": 1.0}
"""Set by judgement. The benchmarks have no model and no history to fit them on."""
UNSEEN = 6.0
"""How far behind the best a place starts when no failing test was seen to run it."""
ELSEWHERE = 4.0
"""The score of all places that no clue names, when nothing shows which code ran."""

Signals = dict[str, Clue]


def gather(clues: Iterable[Clue]) -> dict[tuple[str, str], Signals]:
    """Each function's strongest clue of each signal."""
    found: dict[tuple[str, str], Signals] = {}
    for clue in sorted(clues, key=lambda clue: -clue.strength):
        found.setdefault((clue.file, clue.function), {}).setdefault(clue.signal, clue)
    return found


def rank(clues: Sequence[Clue], fitted: Mapping[str, float] = FITTED) -> list[Suspect]:
    """Best first."""
    if any(clue.signal == "line" for clue in clues):  # spectra say what a search can, and better
        clues = [clue for clue in clues if clue.signal != "mention"]
    found = gather(clues)
    ran = {key for key, signals in found.items() if "line" in signals}
    weights = {**fitted, **JUDGED}

    def score(signals: Signals, among: Mapping[str, float]) -> float:
        return sum(among.get(name, 0) * clue.strength for name, clue in signals.items())

    floor = max((score(found[key], fitted) - UNSEEN for key in ran), default=0)
    scores = {key: score(signals, weights) + (0 if key in ran else floor) for key, signals in found.items()}
    best = max(scores.values(), default=0)
    total = sum(math.exp(each - best) for each in [*scores.values(), *([] if ran else [ELSEWHERE])])
    order = sorted(found, key=lambda key: (-scores[key], key))
    return [_suspect(found[key], math.exp(scores[key] - best) / total) for key in order]


def contenders(suspects: Sequence[Suspect]) -> list[Suspect]:
    """The first three, and any other that experiments could still put first."""
    reach = math.exp(FITTED["repair"] - FITTED["inert"])
    return [each for n, each in enumerate(suspects) if n < 3 or each.share * reach >= suspects[0].share]


def _suspect(signals: Signals, share: float) -> Suspect:
    telling = ("hypothesis", "culprit", "traceback", "repair", "line", "behaviour", "recent", "mention", "name")
    clues = [signals[name] for name in (*telling, "cleared", "inert", *signals) if name in signals]
    evidence = list(dict.fromkeys(clue.note for clue in clues if clue.note))
    first = clues[0]
    return Suspect(file=first.file, function=first.function, line=first.line, evidence=evidence, share=round(share, 3))
