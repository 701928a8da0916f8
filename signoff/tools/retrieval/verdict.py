"""Which candidate is best, how likely it is to answer, and how likely that nothing does.

Each is a linear model over the candidates' signals. `benchmarks/research_fit.py` fits them and writes `verdict.json`.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from signoff.tools.retrieval.signals import Candidate, Mode

WEIGHTS = Path(__file__).with_name("verdict.json")

FOUND_FROM: dict[Mode, float] = {"question": 0.8, "claim": 0.7, "foreign": 0.75, "across": 0.8, "words": 0.75}
"""The chance of answering from which a passage is found."""
ABSENT_FROM: dict[Mode, float] = {"question": 0.85, "claim": 0.85, "foreign": 0.75, "across": 0.8, "words": 1.0}
"""The chance that nothing answers from which the sources are said to be silent. Words alone need no match at all."""
DECOY = 2.0
"""What a heading, definition or pointer loses in rank. Too few labelled cells have one for this to be fitted."""

Signals = Mapping[str, float]


class Verdict(NamedTuple):
    rank: Signals
    answers: Signals
    present: Signals

    def score(self, candidate: Candidate) -> float:
        return weigh(self.rank, candidate.signals) - DECOY * (not candidate.signals["plain"])

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return sorted(candidates, key=self.score, reverse=True)

    def against_rivals(self, candidate: Candidate, rivals: Sequence[Candidate]) -> Signals:
        """Its signals, with its lead over the best of the others in its document that is no decoy."""
        lead = self.score(candidate) - max((self.score(each) for each in rivals if each.signals["plain"]), default=-99)
        return {**candidate.signals, "lead": math.tanh(lead / 3)}

    def confidence(self, candidate: Candidate, rivals: Sequence[Candidate]) -> float:
        return chance(self.answers, self.against_rivals(candidate, rivals))

    def absence(self, candidates: Sequence[Candidate]) -> float:
        return 1 - chance(self.present, strongest(candidates)) if candidates else 1.0


def strongest(candidates: Sequence[Candidate]) -> Signals:
    """Each signal at its best. An answer in other words shows as one candidate whose meaning stands out."""
    values = {name: [each.signals[name] for each in candidates] for name in candidates[0].signals}
    best = {name: max(own) for name, own in values.items()}
    meanings = values.keys() & {"likeness", "span_relevance"}
    return best | {f"{name}_stands_out": best[name] - median(values[name]) for name in meanings}


def weigh(weights: Signals, signals: Signals) -> float:
    return sum(weight * (1.0 if name == "bias" else signals[name]) for name, weight in weights.items())


def chance(weights: Signals, signals: Signals) -> float:
    return (1 + math.tanh(weigh(weights, signals) / 2)) / 2


@cache
def verdict_for(mode: Mode) -> Verdict:
    return Verdict(**json.loads(WEIGHTS.read_bytes())[mode])
