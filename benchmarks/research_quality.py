"""Score the evidence that `signoff research` finds with no key, and check every quote against its source.

    python benchmarks/research_quality.py DATA [SET ...] [--scorer FILE]

DATA holds a folder for each set, with `grid.csv`, `gold.json` and the documents. The exit status is 1 if a quote is
not in its source or a figure is below its target. The verdict was fitted on these sets, so take published
figures from research_fit.py, which leaves documents out.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import unicodedata
from functools import cache
from pathlib import Path

import pypdfium2

TARGETS = {
    "financebench": {"found_precision": 0.85, "decided": 0.30, "hit_at_3": 0.80},
    "contractnli": {"found_precision": 0.85, "not_found_precision": 0.85, "decided": 0.50, "hit_at_3": 0.85},
    "cmrc2018": {"found_precision": 0.94, "not_found_precision": 0.90, "decided": 0.90, "hit_at_3": 0.97},
}
WAITING = 3


def research(folder: Path, home: Path) -> str:
    """The run document of a cold, keyless run."""
    settings = {name: value for name, value in os.environ.items() if name not in ("SIGNOFF_MODEL", "SIGNOFF_DB")}
    command = [Path(sysconfig.get_path("scripts"), "signoff"), "research", "--grid", folder / "grid.csv", "--json"]
    done = subprocess.run(command, env=settings | {"SIGNOFF_HOME": str(home)}, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, WAITING):
        sys.exit(f"signoff research exited with {done.returncode} on {folder.name}:\n{done.stderr}")
    return done.stdout


def squeezed(text: str) -> str:
    """Without white space, or the hyphens and marks that PDF text has where a word is broken across lines."""
    text = unicodedata.normalize("NFKC", text)  # lowers raised marks
    return "".join(character for character in text if character.isprintable() and character not in " -")


@cache
def source_text(path: Path, page: int | None) -> str:
    """Read without signoff's parser, so that its faults show."""
    if path.suffix.lower() != ".pdf":
        return path.read_bytes().decode()
    with pypdfium2.PdfDocument(path) as pdf:
        return squeezed(pdf[page - 1].get_textpage().get_text_range()) if page else ""


def in_source(evidence: dict, folder: Path) -> bool:
    path, quote = folder / evidence["source"], evidence["quote"]
    quote = squeezed(quote) if path.suffix.lower() == ".pdf" else quote
    return bool(quote) and quote in source_text(path, evidence["page"])


def measure(folder: Path, scorer: Path) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        run = research(folder, Path(scratch, "home"))
        seconds = round(time.perf_counter() - started, 1)
        Path(scratch, "run.json").write_text(run, encoding="utf-8")
        scores = subprocess.check_output([sys.executable, scorer, folder / "gold.json", Path(scratch, "run.json")])
    quotes = [in_source(item, folder) for cell in json.loads(run)["result"]["cells"] for item in cell["evidence"]]
    return json.loads(scores) | {
        "quotes": len(quotes),
        "in_source": sum(quotes) / max(1, len(quotes)),
        "seconds": seconds,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="default: every set in DATA")
    parser.add_argument("--scorer", type=Path, help="default: the score_research.py in DATA or a folder above it")
    options = parser.parse_args()
    data = options.data.resolve()
    scorers = [options.scorer] if options.scorer else [folder / "score_research.py" for folder in (data, *data.parents)]
    scorer = next((path for path in scorers if path.is_file()), None) or parser.error(
        "no scorer: name it with --scorer"
    )
    names = options.sets or sorted(gold.parent.name for gold in data.glob("*/gold.json"))
    if not names:
        parser.error(f"no folder in {data} holds a gold.json")
    failed = False
    for name in names:
        figures = measure(data / name, scorer)
        targets = TARGETS.get(name, {}) | {"in_source": 1}
        unmet = {figure: target for figure, target in targets.items() if (figures[figure] or 0) < target}
        print(json.dumps({"set": name, **figures, "unmet": unmet}), flush=True)
        failed |= bool(unmet)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
