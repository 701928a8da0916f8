"""`signoff demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.cli.start import starts

DEMO = Path(__file__).parents[1] / "demo"


@starts("research")
def demo(
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: signoff-demo.html.")] = None,
) -> dict[str, Any]:
    """Compare three invented products, with no key, and stop for your approval."""
    return {
        "question": "Which backup service should we buy?",
        "subjects": {name: [str(DEMO / name.lower())] for name in ("Larkspur", "Quillon", "Tidewren")},
        "asks": [
            "What is the price per seat?",
            "What uptime is guaranteed?",
            "Within how many days can I ask for a refund?",
            "Where is customer data stored?",
        ],
        "out": out or "signoff-demo.html",
    }
