"""`signoff chat`, which is also what `signoff` does alone."""

from typing import Annotated, Any

import typer

from signoff.cli.start import starts


def _open(kind: str, fields: dict[str, Any], options: dict[str, Any], json: bool) -> None:
    from signoff.cli.chat.opening import list_chats, sit

    if "list" in fields:
        return list_chats(json=json)
    raise typer.Exit(sit(fields.get("thread"), options, json=json))


@starts("chat", _open)
def chat(
    thread: Annotated[str | None, typer.Argument(help="A chat to pick up: its id, `last`, or a name of yours.")] = None,
    list_: Annotated[bool, typer.Option("--list", help="List past chats.")] = False,
) -> dict[str, Any]:
    """Talk to the supervisor, which routes each request to a team. The default command.

    Limits hold for the chat and all of its runs together. With no terminal, each line of input is a message.
    """
    return {"thread": thread, "list": list_}
