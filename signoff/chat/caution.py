"""Which commands may start unconfirmed, when it was not the person who wrote them."""

from pathlib import Path

from signoff.chat.context import ChatContext, Order, transcript
from signoff.chat.reading import Message
from signoff.tools.templates import strings


def only_reads(ctx: ChatContext, order: Order) -> bool:
    """Whether it only reads documents: the project's own, or those that the person named.

    Any other command could run a program, write somewhere or send something, and so is confirmed first.
    """
    request = ctx.form_of(order.kind).request
    flags = request.flags()
    reads_documents = any(flag.names == "sources" for flag in flags.values()) and not request.needs
    approves_itself = ctx.record.options.yes or (order.target and order.target.options.yes)
    if not reads_documents or approves_itself or order.options:
        return False
    if any(flags[name].needs or flags[name].names not in (None, "sources") for name in order.fields):
        return False
    sources = strings([value for name, value in order.fields.items() if flags[name].names])
    unseen = {place for place in sources if not _in_plain_sight(place, ctx.folder)}
    return not unseen or unseen <= _named_by_the_person(ctx)


def _in_plain_sight(place: str, folder: Path) -> bool:
    """Below the folder, links followed, and not hidden as `.env` is."""
    try:
        inner = (folder / Path(place).expanduser()).resolve(strict=True).relative_to(folder.resolve())
    except (OSError, ValueError, RuntimeError):
        return False
    return "://" not in place and not any(part.startswith(".") for part in inner.parts)


def _named_by_the_person(ctx: ChatContext) -> set[str]:
    """A stray `/` or `..` in a sentence names nothing."""
    said = [line.text for line in transcript(ctx.ledger, ctx.chat) if line.kind == "person"]
    return {place for text in said for place in Message.read(text, ctx.folder).places if any(map(str.isalnum, place))}
