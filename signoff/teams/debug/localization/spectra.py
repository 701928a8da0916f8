"""Per-test spectra: what the failing tests made each function do, and which passing tests did the same."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from signoff.tools.source import Function, Sources
from signoff.tools.testing.outcomes import SuiteRun, from_journal
from signoff.tools.testing.run import Suite, probe

PROBES = Path(__file__).with_name("probes")
FAILING_LIMIT = 30
SLOW = 0.25
"""Seconds, above which a passing test is not run more often, or watched more closely, than it must be."""

Key = tuple[str, int, str, int, str]
"""A file and the first line of a function in it, then an observation's kind, line and detail."""


@dataclass
class Observation:
    """Something that a failing test did, with the tests that did it too."""

    kind: str
    """line; under pytest also jump, argument or result; otherwise also branch or skip."""
    line: int
    detail: str
    failing: set[str] = field(default_factory=set)
    passing: list[str] = field(default_factory=list)
    fresh: bool = False
    """First seen after the last assertion that held."""


@dataclass
class Spectra:
    failing: list[str]
    likeness: dict[str, float]
    """For each passing test, the share of the failing tests' observations that it made too."""
    observations: dict[Function, list[Observation]]
    titles: list[str]
    """What the failing tests are called."""
    unit: str = "tests"

    def ochiai(self, seen: Observation) -> float:
        return len(seen.failing) / math.sqrt(len(self.failing) * (len(seen.failing) + len(seen.passing)))

    def lines(self, function: Function) -> list[Observation]:
        """The most suspicious first."""
        return sorted((o for o in self.observations[function] if o.kind == "line"), key=self.ochiai, reverse=True)


async def trace(suite: Suite, plain: SuiteRun, failing: Sequence[str], *, reorder: bool = True) -> list[dict[str, Any]]:
    """Run the tests under the tracer, in a few times the time of the `plain` run. Other failing tests are left out."""
    seconds = 3.5 * plain.seconds + 3
    chosen = spread(failing, FAILING_LIMIT)
    options = {
        "failing": chosen,
        "skip": sorted({each.id for each in plain.failures} - set(chosen)),
        "slow": [name for name, outcome in plain.outcomes.items() if outcome.seconds > SLOW],
        "reorder": reorder,
        "seconds": seconds,
    }
    # What pytest would call to explain a failed assertion is no part of the test.
    suite = replace(
        suite, env={**suite.env, "PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} --assert=plain"}
    )
    _, events = await probe(suite, PROBES / "signoff_spectra.py", options, seconds + plain.seconds + 4)
    return [event | {"detail": ""} for event in events if event["event"] != "exception"]  # those may hold secrets


def spread(tests: Sequence[str], count: int) -> list[str]:
    """The first `count`, but each test function once before any of them again with other parameters."""
    firsts: dict[str, str] = {}
    for name in tests:
        firsts.setdefault(name.partition("[")[0], name)
    return list(dict.fromkeys([*firsts.values(), *tests]))[:count]


def read_spectra(events: Sequence[dict[str, Any]], sources: Sources) -> Spectra:
    status = {name: outcome.status for name, outcome in from_journal(events).items()}
    failing = [event for event in events if event["event"] == "failing"]
    numbered = dict.fromkeys(tuple(seen) for event in failing for seen in event["seen"])  # as the tracer numbers them
    failing = [event for event in failing if status.get(event["id"]) == "failed"]
    table = _table(failing)
    likeness, keys = {}, [_keys(seen) for seen in numbered]
    for event in events:
        if event["event"] == "passing" and status.get(event["id"]) == "passed":
            shared = {keys[n][0] for n in _bits(event["shared"])} | {keys[n][1] for n in _bits(event["lines"])}
            likeness[event["id"]] = len(shared) / max(len(table), 1)
            for key in shared & table.keys():
                table[key].passing.append(event["id"])

    observations: dict[Function, list[Observation]] = {}
    for (file, first, *_), observation in table.items():
        if function := sources.at(file, first):
            observations.setdefault(function, []).append(observation)
    ran = {function: seen for function, seen in observations.items() if any(each.kind == "line" for each in seen)}
    names = [event["id"] for event in failing]
    return Spectra(names, likeness, ran, [name.partition("::")[2].partition("[")[0] for name in names])


def _table(failing: Sequence[dict[str, Any]]) -> dict[Key, Observation]:
    table: dict[Key, Observation] = {}
    for event in failing:
        earlier = {key for seen in event["seen"][: event["cleared"]] for key in _keys(seen)}
        for key in (key for seen in event["seen"] for key in _keys(seen)):
            observation = table.setdefault(key, Observation(*key[2:]))
            observation.failing.add(event["id"])
            observation.fresh |= key not in earlier
    return table


def _keys(seen: Sequence[Any]) -> list[Key]:
    """A jump also shows that the line it leads to ran."""
    file, first, kind, line, detail = seen
    key = (file, first, kind, line, str(detail))
    return [key, (file, first, "line", detail, "")] if kind == "jump" else [key]


def _bits(hexadecimal: str) -> Iterable[int]:
    """The positions of the bits that are set."""
    return (n for n, bit in enumerate(reversed(f"{int(hexadecimal, 16):b}")) if bit == "1")
