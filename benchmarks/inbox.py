"""How the inbox's pages scale, from a real `signoff serve`: a large grid against a small one, and 10,000 runs
against 1,000. Each page is opened in Chromium, and also fetched alone to show the server's CPU time.

python benchmarks/inbox.py [FOLDER]

The runs take a few minutes to make. A FOLDER keeps them for the next time.
"""

import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from signoff.api.client import Client
from signoff.state.runs import Ask, Options
from signoff.teams.research.request import Request

REPEATS, REQUESTS = 15, 50
TOPICS = "price uptime refund storage support backup export audit renewal notice".split()  # noqa: SIM905
TERMS = [f"{topic} {aspect}" for topic in TOPICS for aspect in ("period", "deadline")]
PAIRS = [("/runs/last", "3 by 4", "200 by 20", 3), ("/", "1,000 runs", "10,000 runs", 2)]
"""A page, its small and its large size, and how many times as long the large one may take."""


def fill_list(home: Path, runs: int) -> None:
    """Nine in ten wait for approval of a 20 kB report. The rest are done, or have lost their driver."""
    with closing(Client(home)) as client, client.ledger.transaction("benchmark"):
        ledger = client.ledger
        for number in range(runs):
            title = f"What do the terms of vendor {number} say?"
            run = ledger.runs.create("research", "research", title, Request(), Options())
            ledger.runs.claim(run.id)
            if number % 10:
                report = f"Finding {number}. " * 1500
                ledger.pauses.ask(run, Ask(kind="approval", slot="result", summary="Write report.md", content=report))
                ledger.runs.park(run.id)
            elif number % 50:
                ledger.runs.end(run.id, "done")


def fill_grid(home: Path, subjects: int, questions: int) -> None:
    """A real run with no model, which waits for approval. 3 by 4 is the size of the demo's grid."""
    (folder := home / "contracts").mkdir(parents=True)
    for number in range(subjects):
        clauses = (
            f"## {term.title()}\n\nThe {term} under this agreement is {number + at + 2} days, counted from the day on "
            "which the customer's written request reaches the supplier at its registered office."
            for at, term in enumerate(TERMS)
        )
        (folder / f"Vendor {number}.md").write_text("\n\n".join(clauses), "utf-8")
    fields = {
        "subjects": {file.stem: [str(file)] for file in sorted(folder.iterdir())},
        "asks": [f"How long is the {term}?" for term in TERMS[:questions]],
    }

    async def run(client: Client) -> None:
        await client.drive(id := await client.create("research", fields, {"model": "none"}))
        assert client.get(id).status == "waiting" and len(client.get(id).result["cells"]) == subjects * questions

    with closing(Client(home)) as client:
        asyncio.run(run(client))


@contextmanager
def serving(home: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Gives the link and the server."""
    command, env = [sys.executable, "-m", "signoff", "serve", "--port", "0"], os.environ | {"SIGNOFF_HOME": str(home)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1], psutil.Process(server.pid)
        finally:
            server.terminate()


def opened(page: Page, link: str, rows: int = 12) -> float:
    """Milliseconds from the start of the navigation to the frame after the page's script is ready."""
    page.goto(link)
    took = page.evaluate("""async () => {
        const frame = () => new Promise(requestAnimationFrame);
        while (!("ready" in document.body.dataset)) await frame();
        await frame();
        return performance.now();
    }""")
    assert page.locator("[data-step]").count() >= rows
    page.goto("about:blank")
    return took


def cpu_per_request(link: str, server: psutil.Process) -> float:
    with httpx.Client(timeout=120) as http:
        before = sum(server.cpu_times()[:2])
        for _ in range(REQUESTS):
            http.get(link).raise_for_status()
        return (sum(server.cpu_times()[:2]) - before) * 1000 / REQUESTS


def compare(page: Page, homes: list[Path], path: str) -> dict[str, list[float]]:
    """Each measure, for each of the data folders. They take turns, so that other load hits both alike."""
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(home)) for home in homes]
        for link, _ in servers:
            opened(page, link, rows=1)  # the list, from which a person would come
        links = [link.replace("/?", f"{path}?") for link, _ in servers]
        rounds = [[opened(page, link) for link in links] for _ in range(REPEATS)]
        return {
            "the first opening": rounds[0],
            "the median opening": [*map(statistics.median, zip(*rounds, strict=True))],
            "the server's CPU": [
                cpu_per_request(link, server) for link, (_, server) in zip(links, servers, strict=True)
            ],
        }


def main() -> None:
    os.environ["SIGNOFF_ENCODER"] = "off"
    fill = {
        "3 by 4": lambda home: fill_grid(home, 3, 4),
        "200 by 20": lambda home: fill_grid(home, 200, 20),
        "1,000 runs": lambda home: fill_list(home, 1000),
        "10,000 runs": lambda home: fill_list(home, 10_000),
    }
    with ExitStack() as stack:
        folder = Path(sys.argv[1] if sys.argv[1:] else stack.enter_context(tempfile.TemporaryDirectory())).absolute()
        for size in fill:
            if not (folder / size).exists():
                fill[size](folder / size)
        chromium = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
        page, missed = chromium.new_page(), False
        for path, small, large, target in PAIRS:
            for measure, (a, b) in compare(page, [folder / small, folder / large], path).items():
                print(f"{measure}: {small} {a:.0f} ms, {large} {b:.0f} ms, {b / a:.1f} times as long")
                missed |= "median" in measure and b / a > target
    sys.exit(missed)


if __name__ == "__main__":
    main()
