"""`signoff doctor`."""

import typer

from signoff.cli.flags import BaseUrl, Json, Model

STYLES = {"ok": "green", "off": "dim", "failed": "bold red"}


def doctor(model: Model = None, base_url: BaseUrl = None, json: Json = False) -> None:
    """Say what works on this machine, and how to fix what does not.

    It sends the model one short request, and downloads the local models if they are missing.
    """
    import asyncio

    from rich.table import Table
    from rich.text import Text

    from signoff.api.doctor import Check, examine
    from signoff.cli import screen

    checks: list[Check] = []

    async def report() -> None:
        async for check in examine({"model": model, "base_url": base_url}):
            checks.append(check)
            if not json:
                row = Table.grid(padding=(0, 1))
                for width in (6, 12, None):
                    row.add_column(width=width, overflow="fold")
                row.add_row(Text(check.status, STYLES[check.status]), check.name, screen.plain(check.detail))
                screen.out.print(row)

    asyncio.run(report())
    if json:
        screen.print_json([check._asdict() for check in checks])
    raise typer.Exit(4 if any(check.status == "failed" for check in checks) else 0)
