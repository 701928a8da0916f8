"""How often the faulty function comes first, on the faults that `plant_faults.py` or `mine_bugs.py` wrote.

    python benchmarks/locate_faults.py MANIFEST... [--fit]

Each fault goes through the tools of `signoff debug` that need no model and no history. Its clues are kept beside the
manifest, so a second run only ranks. `--fit` prints the weights that explain these faults best, and their accuracy
on each package when fitted on the others.
"""

import argparse
import asyncio
import json
import shlex
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from signoff.teams.debug.localization import signals
from signoff.teams.debug.localization.coverage import cover
from signoff.teams.debug.localization.experiments import experiment
from signoff.teams.debug.localization.ranking import FITTED, gather, rank
from signoff.teams.debug.localization.spectra import read_spectra, trace
from signoff.teams.debug.state import Findings
from signoff.tools.source import Sources
from signoff.tools.testing.failures import group
from signoff.tools.testing.run import Suite, run_tests


@contextmanager
def copied(fault, work):
    """The faulty repository, below the folder that holds the tests' dependencies."""
    with tempfile.TemporaryDirectory(dir=work) as folder:
        copy = shutil.copytree(work / fault["repo"], Path(folder, "copy"), symlinks=True)
        for name, text in fault.get("files", {}).items():
            (copy / name).write_text(text)
        yield copy


async def investigate(fault, work, through_make):
    with copied(fault, work) as copy:
        command = shlex.join(word.replace("{work}", str(work)) for word in fault["test"])
        if through_make:
            (copy / "Makefile").write_text(f"test:\n\tPYTHONPATH=. {command.replace('$', '$$')}\n")
            command = "make test"
        suite, sources = Suite(command, copy, copy), Sources(copy)
        plain = await run_tests(command, copy, copy)
        failing = [each.id for each in plain.failures]
        if plain.pytest:
            spectra = read_spectra(await trace(suite, plain, failing), sources)
        else:
            spectra, _ = await cover(suite, plain, failing)
        clues = [*signals.from_spectra(spectra), *signals.from_names(spectra, sources)]
        files = [path.relative_to(copy).as_posix() for path in copy.rglob("*.*")]
        clues += signals.from_tracebacks(group(plain, plain.failures, files), sources)
        done = await experiment(suite, plain, spectra, rank(clues)) if plain.pytest else []
        return Findings(clues=[*clues, *signals.from_experiments(done, sources)])


def cases(manifest, through_make=False):
    """Each fault's package, clues and faulty functions."""
    for fault in json.loads(manifest.read_text()):
        kept = manifest.with_name(f"clues-{'make-' * through_make}{fault['id']}.json")
        if not kept.exists():
            found = asyncio.run(investigate(fault, manifest.parent.resolve(), through_make))
            kept.write_text(found.model_dump_json())
        gold = {(each["file"], each["function"]) for each in fault["gold"]}
        clues = Findings.model_validate_json(kept.read_text()).clues
        print(fault["id"], place(clues, gold), file=sys.stderr)
        yield fault["id"].rsplit("-", 2)[0], clues, gold


def place(clues, gold, weights=FITTED):
    order = [(each.file, each.function) for each in rank(clues, weights)]
    return next((n for n, key in enumerate(order, 1) if key in gold), len(order) + 99)


def fit(examples, ridge=0.5):
    """A conditional logit, by Newton's method."""
    tables = []
    for _, clues, gold in examples:
        ran = {key: found for key, found in gather(clues).items() if "line" in found}
        if gold & ran.keys():
            rows = [[found[name].strength if name in found else 0 for name in FITTED] for found in ran.values()]
            tables.append((np.array(rows), np.array([key in gold for key in ran])))
    weights = np.zeros(len(FITTED))
    for _ in range(12):
        slope, curvature = -ridge * weights, ridge * np.eye(len(weights))
        for rows, faulty in tables:
            belief = np.exp(rows @ weights - (rows @ weights).max())
            belief /= belief.sum()
            mean = belief @ rows
            slope += (belief * faulty) @ rows / (belief @ faulty) - mean
            curvature += (rows.T * belief) @ rows - np.outer(mean, mean)
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1, abs(step).max())
    return dict(zip(FITTED, weights.round(1).tolist(), strict=True))


def show(label, places):
    print(f"{label:32}", *(f"top {k}: {sum(n <= k for n in places)}/{len(places)} " for k in (1, 3, 5)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", type=Path, nargs="+")
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--make", action="store_true", help="run each command through a Makefile that sets PYTHONPATH")
    args = parser.parse_args()
    found = [case for manifest in args.manifests for case in cases(manifest, args.make)]
    variants = {
        "Ochiai alone (ties by name)": {"line": 1},
        "Without experiments": FITTED | {"repair": 0, "inert": 0},
        "All signals": FITTED,
    }
    for label, weights in variants.items():
        show(label, [place(clues, gold, weights) for _, clues, gold in found])
    if args.fit:
        apart = {name: fit([case for case in found if case[0] != name]) for name in {case[0] for case in found}}
        show("Fitted on the other packages", [place(clues, gold, apart[name]) for name, clues, gold in found])
        print(fit(found))


if __name__ == "__main__":
    main()
