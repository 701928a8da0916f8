"""Which candidate is best, how likely it is to answer, and how likely that nothing does.

Each is a linear model over the candidates' signals. `benchmarks/research_fit.py` fits them and writes `verdict.json`.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from signoff.tools.retrieval.signals import Candidate, Mode

WEIGHTS = Path(__file__).with_name("verdict.json")

Signals = Mapping[str, float]


class Verdict(NamedTuple):
    rank: Signals
    answers: Signals
    present: Signals
    found_from: float
    """The chance of answering from which a passage is found."""
    absent_from: float
    """The chance that nothing answers from which the sources are said to be silent."""

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return sorted(candidates, key=lambda each: -weigh(self.rank, each.signals))

    def against_rivals(self, candidate: Candidate, rivals: Sequence[Candidate]) -> Signals:
        """Its signals, with its lead over the best of the others in its document."""
        lead = weigh(self.rank, candidate.signals) - max(
            (weigh(self.rank, each.signals) for each in rivals), default=-99
        )
        return {**candidate.signals, "lead": math.tanh(lead / 3)}

    def confidence(self, candidate: Candidate, rivals: Sequence[Candidate]) -> float:
        return chance(self.answers, self.against_rivals(candidate, rivals))

    def absence(self, candidates: Sequence[Candidate]) -> float:
        return 1 - chance(self.present, strongest(candidates)) if candidates else 1.0


def strongest(candidates: Sequence[Candidate]) -> Signals:
    """Each signal at its best among the candidates."""
    return {name: max(each.signals[name] for each in candidates) for name in candidates[0].signals}


def weigh(weights: Signals, signals: Signals) -> float:
    return sum(weight * (1.0 if name == "bias" else signals[name]) for name, weight in weights.items())


def chance(weights: Signals, signals: Signals) -> float:
    return (1 + math.tanh(weigh(weights, signals) / 2)) / 2


@cache
def verdict_for(mode: Mode) -> Verdict:
    return Verdict(**json.loads(WEIGHTS.read_bytes())[mode])
