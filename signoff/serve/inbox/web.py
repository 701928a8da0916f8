"""What the inbox's routes share: the visitor, reading a form, and drawing a page."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from signoff.api.client import Client
from signoff.api.display.markup import templates
from signoff.api.uploads import Uploads
from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.serve.inbox.access import Access, Visitor
from signoff.serve.inbox.recent import RecentRuns
from signoff.state.contract import digest
from signoff.state.display import plain
from signoff.state.errors import BadInput, explain
from signoff.state.runs import Event
from signoff.state.views import tally

M = TypeVar("M", bound=BaseModel)
OUTCOME_SECONDS = 2
"""How long a reply waits for the run to act, so that the page can show the outcome in one step."""


class Malformed(BadInput):
    """A request that no page of the inbox would send."""


class Forbidden(BadInput):
    """Something that only the server's owner may do."""


@dataclass(frozen=True)
class Site:
    background: Background
    grants: Grants
    access: Access
    uploads: Uploads
    url: str
    """Where people reach the server."""

    @cached_property
    def runs(self) -> RecentRuns:
        return RecentRuns(self.background)

    def client(self, request: Request) -> Client:
        return self.background.client.acting_as(visitor(request).name)

    async def go_on(self, request: Request, run: str, notice: str) -> Response:
        """Drive the run after a change, and tell the page. A script gets its reply at once."""
        driver = self.background.drive(run)
        if "x-open-page" not in request.headers:
            return JSONResponse({"run": run})
        await asyncio.wait([driver], timeout=OUTCOME_SECONDS)
        return JSONResponse({"run": run, "notice": notice})


def visitor(request: Request) -> Visitor:
    found: Visitor = request.scope["visitor"]
    return found


async def body(request: Request, model: type[M]) -> M:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        raise Malformed(explain(error)) from None


def number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 8 else default


def page(request: Request, template: str, **values: object) -> Response:
    """An open page asks for itself again and again, and is sent only when it has changed."""

    def link(**changes: object) -> str:
        query = {name: value for name, value in {**request.query_params, **changes, "token": ""}.items() if value}
        return quote(request.scope["path"]) + (f"?{urlencode(query)}" if query else "")

    html = draw(template, me=visitor(request), link=link, query=request.query_params, **values).encode()
    headers = {"ETag": f'"{digest(html)[:32]}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return HTMLResponse(html, headers=headers)


def draw(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def filename(source: str) -> str:
    return source if "://" in source else PurePath(source).name


def _said(event: Event) -> str:
    """An event's facts as a line of the log. Sentences need no label, and ids say nothing to a reader."""
    facts = []
    for name, value in event.data.items():
        if value and name not in ("digest", "key", "id", "artifacts"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            facts.append(text if name in ("why", "text", "summary") else f"{name}: {text}")
    return " · ".join(facts)


def _for_browser(note: str) -> Markup:
    """With its commands as code, and without a pointer to one whose work the page does."""
    text = escape(plain(re.sub(r" To [\w ]+: signoff (settle|drop) \w+$", "", note)))
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(text)))


def _edit_in_words(text: str) -> str:
    """Which cells were reviewed, or which tasks were dropped. Any other edit is in the result itself."""
    with suppress(ValueError, KeyError, TypeError):
        return "\n".join(f"The cell {each['subject']}: {each['question']}" for each in json.loads(text)["corrections"])
    return "\n".join(f"Dropped {task}" for task in re.findall(r"^drop (.+)", text, re.MULTILINE))


def _is_a_drop(text: str) -> bool:
    """A task of a stage is dropped by sending the stage back with these lines."""
    return bool(re.fullmatch(r"(drop .+\n)+", text))


def _moment(at: Any) -> Markup:
    """From seconds or an ISO text. The page's script puts it in the reader's own time."""
    when = (datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)).astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(f"{when:%Y-%m-%dT%H:%M:%SZ}", f"{when:%Y-%m-%d %H:%M} UTC")


_TEMPLATES = templates("signoff.serve.inbox")
_TEMPLATES.filters.update(said=_said, verbatim=escape, filename=filename, tally=tally, moment=_moment, key=digest)
_TEMPLATES.filters.update(for_browser=_for_browser, edit_in_words=_edit_in_words, is_a_drop=_is_a_drop)
