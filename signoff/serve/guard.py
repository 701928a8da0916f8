"""Who may talk to a server: the holder of its token, under a name of this machine, and no other site's page."""

import os
import re
import secrets
from collections.abc import Callable, Collection
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from signoff.state.errors import BadInput

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
BODY_LIMIT = 10_000_000
MIN_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
CARD = "/.well-known/agent-card.json"
ASSETS = "/static/"
LOCKED = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>signoff</title><link rel="icon" href="/static/icon.svg"><link rel="stylesheet" href="/static/inbox.css">
<script type="module" src="/static/inbox.js"></script>
<main id="locked" hidden><h1>This needs a link of your own</h1>
<p>Open the link that you were sent, or the one that <code>signoff serve</code> printed.
A revoked link no longer works.</p></main>
<p id="loading" class="empty"><span class="spinner"></span> Loading</p>
"""


def load_token(home: Path, name: str) -> str:
    """`SIGNOFF_<NAME>_TOKEN`, or else one that is made once and kept in the data folder for its owner alone."""
    variable, path = f"SIGNOFF_{name.upper()}_TOKEN", home / "tokens" / name
    if not (token := os.environ.get(variable)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        if not (token := path.read_text("utf-8").strip()):
            path.write_text(token := secrets.token_urlsafe(24), "utf-8")
    if len(token) < MIN_TOKEN or not re.fullmatch("[A-Za-z0-9_-]+", token):
        raise BadInput(
            f"A token needs {MIN_TOKEN} or more letters, digits, - or _. Change {variable} or delete {path}."
        )
    return token


def is_same(offered: str, token: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), token.encode())


class Guard:
    """The token comes as `Authorization: Bearer`.

    For browsers, `token` is a function from a token and a path to their visitor, who is put in the request's scope.
    A link's `?token=` then also opens a page.

    There is no cookie, because browsers send one to every port of its host. The page's script keeps the token in the
    storage of its own origin, and fetches with it whatever page the browser was refused.

    `hosts` are further names under which a tunnel or proxy reaches us. `public` paths need no token.
    `uploads` starts the paths that limit their bodies by themselves.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str | Callable[[str, str], object],
        *,
        hosts: Collection[str] = (),
        public: Collection[str] = (),
        uploads: str | None = None,
    ) -> None:
        self.app, self.uploads = app, uploads
        self.limited = RequestBodyLimitMiddleware(app, BODY_LIMIT)  # for a body that comes in chunks, with no length
        self.token, self.public, self.browser = token, public, callable(token)
        self.hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._http(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self.app(scope, receive, send)

    async def _http(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._refusal(request)

        async def harden(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (
                    HEADERS | {"Cache-Control": "no-cache"} if self._is_asset(scope) else HEADERS
                ).items():
                    headers.setdefault(name, value)
                if (cookie := f"signoff-{scope['server'][1]}") in request.cookies:  # 1.0.0 left the token in it
                    headers.append("Set-Cookie", f"{cookie}=; Path=/; Max-Age=0")
            await send(message)

        await (refusal or (self.app if self._is_upload(scope) else self.limited))(scope, receive, harden)

    def _is_asset(self, scope: Scope) -> bool:
        return self.browser and scope["path"].startswith(ASSETS)

    def _is_upload(self, scope: Scope) -> bool:
        return bool(self.uploads and scope["path"].startswith(self.uploads))

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in LOOPBACK and host not in self.hosts:
            return PlainTextResponse("This server does not answer to that host name. Use 127.0.0.1.", 403)
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self.hosts):
            return PlainTextResponse("Requests from another site's page are refused.", 403)
        if not (request.scope["path"] in self.public or self._is_asset(request.scope) or self._has_token(request)):
            challenge = {"WWW-Authenticate": "Bearer"}
            if self.browser and request.method == "GET":
                return HTMLResponse(LOCKED, 401, challenge)
            return PlainTextResponse("This needs a token. Send it as a bearer token.", 401, challenge)
        if int(request.headers.get("content-length", 0)) > BODY_LIMIT and not self._is_upload(request.scope):
            return PlainTextResponse(f"The request is larger than the limit of {BODY_LIMIT // 10**6} MB.", 413)
        return None

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = [bearer] if scheme.lower() == "bearer" else []
        if isinstance(self.token, str):
            return any(is_same(each, self.token) for each in offered)
        if request.method in ("GET", "HEAD") and "token" in request.query_params:
            offered.append(request.query_params["token"])
        visitors = (self.token(each, request.scope["path"]) for each in offered)
        request.scope["visitor"] = next(filter(None, visitors), None)
        return request.scope["visitor"] is not None
