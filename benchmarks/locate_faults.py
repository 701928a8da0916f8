"""How often the faulty function comes first, on the faults that `plant_faults.py` or `mine_bugs.py` wrote.

    python benchmarks/locate_faults.py MANIFEST... [--fit]

Each fault goes through the tools of `signoff debug` that need no model and no history. What they saw is kept beside
the manifest, so a second run only ranks. `--fit` prints the weights that explain these faults best, and their accuracy
on each package when fitted on the others.
"""

import argparse
import asyncio
import json
import pickle
import shlex
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from signoff.teams.debug.localization import experiments, signals
from signoff.teams.debug.localization.coverage import cover
from signoff.teams.debug.localization.ranking import FITTED, gather, rank
from signoff.teams.debug.localization.spectra import read_spectra, trace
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


def clues_of(spectra, failures, done, sources):
    clues = [*signals.from_spectra(spectra), *signals.from_names(spectra, sources)]
    return [*clues, *signals.from_tracebacks(failures, sources), *signals.from_experiments(done, sources)]


async def observe(command, copy):
    """The spectra, the failures and the experiments."""
    suite, sources = Suite(command, copy, copy), Sources(copy)
    plain = await run_tests(command, copy, copy)
    failing = [each.id for each in plain.failures]
    failures = group(plain, plain.failures, [path.relative_to(copy).as_posix() for path in copy.rglob("*.*")])
    if not plain.pytest:
        return (await cover(suite, plain, failing))[0], failures, []
    spectra = read_spectra(await trace(suite, plain, failing), sources)
    suspects = rank(clues_of(spectra, failures, [], sources))
    return spectra, failures, await experiments.experiment(suite, plain, spectra, suspects)


def cases(manifest, through_make=False):
    """Each fault's package, clues and faulty functions."""
    work = manifest.parent.resolve()
    for fault in json.loads(manifest.read_text()):
        kept = work / f"seen-{'make-' * through_make}{fault['id']}.pickle"
        command = shlex.join(word.replace("{work}", str(work)) for word in fault["test"])
        with copied(fault, work) as copy:
            if through_make:
                (copy / "Makefile").write_text(f"test:\n\tPYTHONPATH=. {command.replace('$', '$$')}\n")
            if not kept.exists():
                kept.write_bytes(pickle.dumps(asyncio.run(observe("make test" if through_make else command, copy))))
            clues = clues_of(*pickle.loads(kept.read_bytes()), Sources(copy))
        gold = {(each["file"], each["function"]) for each in fault["gold"]}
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
    parser.add_argument(
        "--seconds", type=float, default=experiments.SECONDS, help="for experiments: more on a busy machine"
    )
    args = parser.parse_args()
    experiments.SECONDS = args.seconds
    found = [case for manifest in args.manifests for case in cases(manifest, args.make)]
    variants = {
        "Ochiai alone (ties by name)": {"line": 1},
        "Without experiments": FITTED | {"repair": 0, "inert": 0},
        "All signals": FITTED,
    }
    for label, weights in variants.items():
        show(label, [place(clues, gold, weights) for _, clues, gold in found])
    sure = [place(clues, gold) for _, clues, gold in found if clues and rank(clues)[0].share >= 0.7]
    print(f"First suspects with a share of 0.7 or more: {sure.count(1)} of {len(sure)} are right")
    if args.fit:
        apart = {name: fit([case for case in found if case[0] != name]) for name in {case[0] for case in found}}
        show("Fitted on the other packages", [place(clues, gold, apart[name]) for name, clues, gold in found])
        print(fit(found))


if __name__ == "__main__":
    main()
