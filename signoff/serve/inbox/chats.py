"""The chat in a browser, on the same threads as in a terminal. A chat is seen only by the person whose it is."""

import asyncio
import re
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from signoff.chat.context import Front, transcript
from signoff.chat.state import Line, Stop
from signoff.chat.thread import Chat
from signoff.graphs import registry
from signoff.serve.background import Background, load_team
from signoff.serve.inbox import start
from signoff.serve.inbox.forms import Field, Form
from signoff.serve.inbox.web import OUTCOME_SECONDS, Site, body, page, visitor
from signoff.state.commands import join
from signoff.state.contract import Contract, digest
from signoff.state.errors import BadInput, describe
from signoff.state.runs import RunRecord
from signoff.tools.secrets import redact

MESSAGE = Form("chat", registry.ROUTED, "", "", [Field("files", "sources", "Documents")])
LISTED = 30
_GUESTS = "web-"
_UPLOAD = re.compile(r"""[^\s'"]*/uploads/[0-9a-f]{16}/""")


class Message(Contract):
    fields: dict[str, list[str]] = {}
    """`text`, the attached `files`, and the command that was `shown` if the text answers that. With no text, a turn
    that was cut short goes on."""


@dataclass
class Turn(Front):
    """The latest turn of a chat, as far as this server knows more of it than the ledger."""

    work: asyncio.Task[None] | None = None
    draft: str = ""
    confirm: str | None = None
    error: str = ""
    last_event: int = 0
    """Of the chat when the turn ended. Any later one is from a terminal."""

    @property
    def is_busy(self) -> bool:
        return bool(self.work and not self.work.done())

    def show(self, line: Line) -> None:
        self.draft = ""

    def drafting(self, text: str) -> None:
        self.draft = redact(text)


_turns: dict[str, Turn] = {}


def show(site: Site, request: Request) -> Response:
    ledger, own = site.background.client.ledger, _own(site, request)
    chat = _find(own, request) if "chat" in request.path_params else None
    turn = _turns.get(chat.team or chat.id, Turn()) if chat else Turn()
    if chat and not turn.is_busy and turn.last_event != ledger.events.last(chat.id):
        turn = Turn()
    lines = transcript(ledger, chat.id) if chat else []
    last = {line.run: line for line in lines if line.run}
    lines = [line for line in lines if not line.run or line is last[line.run]]
    return page(
        request,
        "chat.html",
        chats=own[:LISTED],
        chat=chat,
        lines=lines,
        runs={id: ledger.views.summary(ledger.runs.get(id)) for id in last if ledger.runs.exists(id)},
        used=ledger.budget.used(chat.id) if chat else {},
        turn=turn,
        form=MESSAGE,
        short=lambda text: _UPLOAD.sub("", text),
        **start.widgets(site),
    )


async def send(site: Site, request: Request) -> Response:
    fields = (await body(request, Message)).fields
    text, shown = ("".join(fields.pop(name, [])).strip() for name in ("text", "shown"))
    attached, batches = MESSAGE.request(fields, site.uploads)
    text = f"{text} {join(attached.get('files', []))}".strip()
    record = _find(_own(site, request), request) if "chat" in request.path_params else None
    if not (record or text):
        raise BadInput("Write a message first.")
    await load_team(registry.ROUTED, "signoff.chat.graph")
    name = (record.team or record.id) if record else _prefix(request) + secrets.token_hex(4)
    if name in _turns and _turns[name].is_busy:
        raise BadInput("The supervisor is still at work on your last message. Send this when it has finished.")
    chat, turn = _open(site, request, record, name, batches), Turn()
    step = chat.send(text, turn, shown or None) if text else chat.go_on(turn)
    _turns[name], before = turn, site.background.client.ledger.events.last(chat.id or "")
    turn.work = asyncio.create_task(_carry(site.background, chat, turn, step))
    await asyncio.wait([turn.work], timeout=OUTCOME_SECONDS)
    if turn.error and turn.last_event == before:  # nothing was said, so the page keeps the message
        raise BadInput(_turns.pop(name).error)
    return JSONResponse({} if record else {"goto": f"/chats/{chat.id}"})


def _open(site: Site, request: Request, record: RunRecord | None, name: str, batches: tuple[Path, ...]) -> Chat:
    """Held to what the server was given, even if it began in a terminal."""
    earlier = (record.options.granted or {}).get("uploads", []) if record else []
    grants = start.with_uploads(site, (*map(Path, earlier), *batches))
    kept = ("approver", "other_approver") if record else grants.options
    flags = {option: grants.options.get(option) for option in kept} | {"granted": grants.stored()}
    return Chat(site.client(request), name, flags, next(iter(grants.roots), site.uploads.folder))


async def _carry(background: Background, chat: Chat, turn: Turn, step: Awaitable[Stop | None]) -> None:
    """Take the turn to its end, or to a command that the person must confirm."""
    try:
        while (stop := await step) and stop.follow:
            await background.drive(stop.follow, patient=True)
            step = chat.go_on(turn, followed=True)
        turn.confirm = stop.confirm if stop else None
    except Exception as error:
        turn.error = redact(describe(error))
    finally:
        turn.last_event = chat.ledger.events.last(chat.id or "")
        chat.close()


def _prefix(request: Request) -> str:
    """What the names of a visitor's new chats start with."""
    who = visitor(request)
    return "browser-" if who.is_owner else f"{_GUESTS}{digest(who.name.casefold())[:12]}-"


def _own(site: Site, request: Request) -> list[RunRecord]:
    """The owner's include those of the terminal, whose settings may allow more than the server's."""
    chats = site.background.client.ledger.runs.chats()
    if visitor(request).is_owner:
        return [chat for chat in chats if not re.match(f"{_GUESTS}[0-9a-f]{{12}}-", chat.team)]
    return [chat for chat in chats if chat.team.startswith(_prefix(request))]


def _find(own: list[RunRecord], request: Request) -> RunRecord:
    if not (chat := next((each for each in own if each.id == request.path_params["chat"]), None)):
        raise BadInput(f"You have no chat '{request.path_params['chat']}'.")
    return chat
