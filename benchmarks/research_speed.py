"""A cold `signoff research --grid`, against a bare pypdfium2 loop over the same PDFs.

    python benchmarks/research_speed.py FOLDER [--keep RUN.json]

FOLDER holds grid.csv and its PDFs. Cold means an empty data folder; the local model is downloaded beforehand.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pypdfium2

from signoff.teams.research.gridfile import read_grid
from signoff.tools.retrieval.encoder import load_encoder

BARE = """
import sys, pypdfium2
for path in sys.argv[1:]:
    for page in pypdfium2.PdfDocument(path):
        page.get_textpage().get_text_range()
"""


def measure(arguments, home, code):
    """The output; and seconds, CPU seconds and peak memory, summed over the process and its children."""
    began, before, peak = time.monotonic(), os.times(), 0
    with tempfile.TemporaryFile() as out:
        process = psutil.Popen(
            [sys.executable, *arguments],
            stdout=out,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"SIGNOFF_HOME": home, "SIGNOFF_MODEL": ""},
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        if process.returncode != code:
            sys.exit(f"{arguments[:3]} exited with {process.returncode}.")
        after = os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        out.seek(0)
        return out.read(), {
            "seconds": round(time.monotonic() - began, 1),
            "cpu_seconds": round(cpu, 1),
            "peak_mb": peak // 10**6,
        }


def stored(home):
    return {
        path: path.stat().st_mtime_ns for folder in ("documents", "indexes") for path in Path(home, folder).iterdir()
    }


def on_its_page(evidence):
    """Checked against the PDF itself, not against what signoff stored."""
    text = pypdfium2.PdfDocument(evidence["source"])[evidence["page"] - 1].get_textpage().get_text_range()
    return "".join(evidence["quote"].split()) in "".join(text.replace("\ufffe", "-").split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="save the cold run's document here")
    options = parser.parse_args()
    grid = options.folder / "grid.csv"
    files = sorted({file for row in read_grid(grid) for file in row.sources})
    encoder, _ = load_encoder()
    command = ["-m", "signoff", "research", "--grid", str(grid), "--json"]
    with tempfile.TemporaryDirectory() as home:
        _, bare = measure(["-c", BARE, *files], home, 0)
        run, cold = measure(command, home, 3)
        first = stored(home)
        _, again = measure(command, home, 3)
        rewritten = len(stored(home).items() - first.items())
    if options.keep:
        options.keep.write_bytes(run)
    result = json.loads(run)["result"]
    quotes = [evidence for cell in result["cells"] for evidence in cell["evidence"]]
    figures = {
        "pages": sum(source["pages"] for source in result["sources"]),
        "cells": len(result["cells"]),
        "missing": sum(cell["status"] == "missing" for cell in result["cells"]),
        "local_model": encoder is not None,
        "bare": bare,
        "cold": cold,
        "cold_over_bare": round(cold["seconds"] / bare["seconds"], 2),
        "again": again | {"files_parsed_or_indexed": rewritten},
        "quotes": len(quotes),
        "quotes_on_their_page": sum(map(on_its_page, quotes)),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
