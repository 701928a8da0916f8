"""`signoff demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.cli.start import starts

DEMO = Path(__file__).parents[1] / "demo"


@starts("do")
def demo(
    out: Annotated[str | None, typer.Option(metavar="FILE", help="The report. Default: signoff-demo.html.")] = None,
) -> dict[str, Any]:
    """Have two teams compare three invented products and write a memo, with no key, for one approval."""
    report = Path(out or "signoff-demo.html").expanduser().absolute()
    return {
        "goal": "Compare three backup services, and write a memo",
        "subjects": {name: [str(DEMO / name.lower())] for name in ("Larkspur", "Quillon", "Tidewren")},
        "asks": [
            "What is the price per seat?",
            "What uptime is guaranteed?",
            "Within how many days can I ask for a refund?",
            "Where is customer data stored?",
        ],
        "out": str(report),
        "teams": [str(DEMO / "memo.yaml")],
        "inputs": {"file": str(report.with_name(f"{report.stem}-memo.md"))},
    }
