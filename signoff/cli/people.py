"""Commands for the people who have a link of their own to the inbox."""

from typing import TYPE_CHECKING, Annotated

import typer

from signoff.cli.flags import Json
from signoff.cli.granting import say

if TYPE_CHECKING:
    from signoff.api.people import People

app = typer.Typer(help="Give people a link of their own to the inbox, or revoke one.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="What their decisions are signed with.")]


@app.callback(invoke_without_command=True)
def list_(ctx: typer.Context, json: Json = False) -> None:
    from signoff.cli.screen import print_json

    if ctx.invoked_subcommand:
        return
    people = _people().all()
    if json:
        print_json([vars(person) for person in people])
    else:
        say("\n".join(person.name for person in people) or "Nobody has a link yet: signoff people add NAME")


@app.command()
def add(
    name: Name,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Where they reach it.")] = "http://127.0.0.1:8765",
) -> None:
    """Print a new link, once."""
    say(f"{url.rstrip('/')}/?token={_people().add(name)}")


@app.command()
def revoke(name: Name) -> None:
    """End a person's link at once. Their decisions stay."""
    _people().revoke(name)
    say(f"The link of {name} no longer works.")


def _people() -> "People":
    from signoff.api.people import People
    from signoff.ledger.home import home, make_private

    make_private(home())
    return People(home())
