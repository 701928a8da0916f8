"""The inbox's routes."""

import mimetypes
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from signoff.api.uploads import TooLarge
from signoff.serve.inbox import actions, chats, downloads, pages, people, start
from signoff.serve.inbox.web import Forbidden, Malformed, Site, draw, visitor
from signoff.state.errors import BadInput, SignoffError, Stale, describe
from signoff.tools.secrets import redact

# Windows takes these from its registry, which may call a script plain text. A browser would then refuse to run it.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")

ROUTES: dict[str, Callable[[Site, Request], Response | Awaitable[Response]]] = {
    "GET /": pages.listing,
    "GET /new": start.choice,
    "GET /new/{team}": start.form,
    "POST /new/{team}": start.start,
    "PUT /uploads/{name:path}": start.upload,
    "POST /browse": start.browse,
    "POST /questions/read": start.read_questions,
    "POST /questions": start.keep_questions,
    "GET /runs/{run}": pages.review,
    "GET /runs/{run}/work": pages.work,
    "GET /runs/{run}/picture": pages.picture,
    "GET /runs/{run}/files/{name}": downloads.file,
    "POST /runs/{run}/files/{name}/ticket": downloads.ticket,
    "POST /runs/{run}/decide": actions.decide,
    "POST /runs/{run}/correct": actions.correct,
    "POST /runs/{run}/drop": actions.drop,
    "POST /runs/{run}/comment": actions.comment,
    "POST /runs/{run}/add": start.add,
    "POST /runs/{run}/resume": actions.resume,
    "POST /runs/{run}/cancel": actions.cancel,
    "GET /chats": chats.show,
    "GET /chats/{chat}": chats.show,
    "POST /chats": chats.send,
    "POST /chats/{chat}": chats.send,
    "GET /people": people.listing,
    "POST /people": people.add,
    "POST /people/revoke": people.revoke,
}
STATUS = {Malformed: 400, Forbidden: 403, TooLarge: 413}


def inbox(site: Site) -> Starlette:
    routes = [Route(key.split()[1], partial(answer, site), methods=key.split()[:1]) for key, answer in ROUTES.items()]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    handlers = {SignoffError: _refuse, Exception: _refuse, ClientDisconnect: _gone}
    return Starlette(routes=[*routes, static], exception_handlers=handlers)


def _refuse(request: Request, error: Exception) -> Response:
    is_page = request.method in ("GET", "HEAD")
    usual = 500 if not isinstance(error, BadInput) else 404 if is_page else 409
    status = next((code for kind, code in STATUS.items() if isinstance(error, kind)), usual)
    message = str(error) if isinstance(error, SignoffError) else redact(describe(error))
    if is_page:
        return HTMLResponse(draw("problem.html", message=message, me=visitor(request)), status)
    return JSONResponse({"error": message, "stale": isinstance(error, Stale)}, status)


def _gone(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
