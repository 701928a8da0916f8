"""A cold `signoff research --grid`, against a bare pypdfium2 loop over the same PDFs.

    python benchmarks/research_speed.py FOLDER [--keep RUN.json]

FOLDER holds grid.csv and its PDFs. Cold means an empty data folder; the local models are downloaded beforehand.
Start-up is a whole run on one line of text, with no local model. The tenth is the grid's first files, also cold.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
import time
import unicodedata
from contextlib import suppress
from pathlib import Path

import psutil
import pypdfium2

from signoff.teams.research.gridfile import read_grid
from signoff.tools.retrieval.encoder import fetch_english

NEW_QUESTION = "What are the main risks to the business?"
BARE = """
import sys, pypdfium2
for path in sys.argv[1:]:
    for page in pypdfium2.PdfDocument(path):
        page.get_textpage().get_text_range()
"""


def measure(arguments, home, code, **settings):
    """The output; and seconds, CPU seconds and peak memory, summed over the process and its children."""
    began, before, peak, first_cell = time.monotonic(), os.times(), 0, None
    with tempfile.TemporaryFile() as out, tempfile.NamedTemporaryFile() as shown:
        process = psutil.Popen(
            [sys.executable, *arguments],
            stdout=out,
            stderr=shown,
            env=os.environ | {"SIGNOFF_HOME": home, "SIGNOFF_MODEL": ""} | settings,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            if first_cell is None and " → ".encode() in Path(shown.name).read_bytes():
                first_cell = round(time.monotonic() - began, 1)
            time.sleep(0.05)
        if process.returncode != code:
            sys.exit(f"{arguments[:3]} exited with {process.returncode}.")
        after = os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        out.seek(0)
        return out.read(), {
            "seconds": round(time.monotonic() - began, 1),
            "cpu_seconds": round(cpu, 1),
            "peak_mb": peak // 10**6,
            "first_cell_seconds": first_cell,
        }


def stored(home):
    return {
        path: path.stat().st_mtime_ns for folder in ("documents", "indexes") for path in Path(home, folder).iterdir()
    }


def on_its_page(evidence):
    """Checked against the PDF itself, not against what signoff stored."""
    text = pypdfium2.PdfDocument(evidence["source"])[evidence["page"] - 1].get_textpage().get_text_range()
    quote, page = (unicodedata.normalize("NFKC", each) for each in (evidence["quote"], text))  # lowers raised marks
    return "".join(quote.split()) in "".join(page.replace("\ufffe", "-").split())


def a_tenth(grid, files, folder):
    """A grid of the rows on as many of the first files as hold a tenth of the pages, and their share of the pages."""
    pages = [len(pypdfium2.PdfDocument(file)) for file in files]
    count = next(count for count in range(1, len(files) + 1) if sum(pages[:count]) >= sum(pages) / 10)
    rows = [
        (row.subject, row.question, file) for row in read_grid(grid) for file in row.sources if file in files[:count]
    ]
    with (folder / "tenth.csv").open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([("subject", "question", "source"), *rows])
    return str(folder / "tenth.csv"), round(sum(pages[:count]) / sum(pages), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="save the cold run's document here")
    options = parser.parse_args()
    grid = options.folder / "grid.csv"
    files = sorted({file for row in read_grid(grid) for file in row.sources})
    notice = fetch_english()
    research = ["-m", "signoff", "research", "--json"]
    command = [*research, "--grid", str(grid)]
    with tempfile.TemporaryDirectory() as home:
        _, bare = measure(["-c", BARE, *files], home, 0)
        run, cold = measure(command, home, 3)
        first = stored(home)
        _, again = measure(command, home, 3)
        rewritten = len(stored(home).items() - first.items())
        Path(home, "line.txt").write_text("The price is $5.")
        one_line = [*research, "What is the price?", "--source", f"{home}/line.txt"]
        _, start_up = measure(one_line, home, 3, SIGNOFF_ENCODER="off")
        _, new = measure([*research, NEW_QUESTION, "--source", files[0]], home, 3)
        small, share = a_tenth(grid, files, Path(home))
        _, tenth = measure([*research, "--grid", small], f"{home}/tenth", 3)
    if options.keep:
        options.keep.write_bytes(run)
    result = json.loads(run)["result"]
    quotes = [evidence for cell in result["cells"] for evidence in cell["evidence"]]
    figures = {
        "pages": sum(source["pages"] for source in result["sources"]),
        "cells": len(result["cells"]),
        "missing": sum(cell["status"] == "missing" for cell in result["cells"]),
        "local_model": notice is None,
        "bare": bare,
        "cold": cold,
        "cold_over_bare": round(cold["seconds"] / bare["seconds"], 2),
        "again": again | {"files_parsed_or_indexed": rewritten},
        "again_over_cold": round(again["seconds"] / cold["seconds"], 2),
        "start_up": start_up,
        "new_question": new,
        "new_over_start_up": round(new["seconds"] / start_up["seconds"], 2),
        "tenth": tenth | {"share_of_pages": share},
        "quotes": len(quotes),
        "quotes_on_their_page": sum(map(on_its_page, quotes)),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
