"""Who may talk to a server: the holder of its token, under a name of this machine, and no other site's page."""

import os
import re
import secrets
from collections.abc import Collection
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
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
ASSETS = ("/static/inbox.js", "/static/inbox.css", "/static/icon.svg")
LOCKED = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>signoff</title><link rel="icon" href="/static/icon.svg"><link rel="stylesheet" href="/static/inbox.css">
<script type="module" src="/static/inbox.js"></script>
<main id="locked" hidden>This needs a token. Open the link that <code>signoff serve</code> printed.</main>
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


class Guard:
    """The token comes as `Authorization: Bearer`. With `browser`, a link's `?token=` also opens a page.

    There is no cookie, because browsers send one to every port of its host. The page's script keeps the token in the
    storage of its own origin, and fetches with it whatever page the browser was refused.

    `hosts` are further names under which a tunnel or proxy reaches us. `public` paths need no token.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        *,
        hosts: Collection[str] = (),
        public: Collection[str] = (),
        browser: bool = False,
    ) -> None:
        self.app = RequestBodyLimitMiddleware(app, BODY_LIMIT)  # for a body that comes in chunks, with no length
        self.token, self.public, self.browser = token, {*public, *(ASSETS if browser else ())}, browser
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
                headers.update(HEADERS)
                if (cookie := f"signoff-{scope['server'][1]}") in request.cookies:  # 1.0.0 left the token in it
                    headers.append("Set-Cookie", f"{cookie}=; Path=/; Max-Age=0")
            await send(message)

        await (refusal or self.app)(scope, receive, harden)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in LOOPBACK and host not in self.hosts:
            return PlainTextResponse("This server does not answer to that host name. Use 127.0.0.1.", 403)
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self.hosts):
            return PlainTextResponse("Requests from another site's page are refused.", 403)
        if request.scope["path"] not in self.public and not self._has_token(request):
            challenge = {"WWW-Authenticate": "Bearer"}
            if self.browser and request.method == "GET":
                return HTMLResponse(LOCKED, 401, challenge)
            return PlainTextResponse("This needs a token. Send it as a bearer token.", 401, challenge)
        if int(request.headers.get("content-length", 0)) > BODY_LIMIT:
            return PlainTextResponse(f"The request is larger than the limit of {BODY_LIMIT // 10**6} MB.", 413)
        return None

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered: list[str | None] = [bearer] if scheme.lower() == "bearer" else []
        if self.browser and request.method in ("GET", "HEAD"):
            offered.append(request.query_params.get("token"))
        return any(map(self._is_token, offered))

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self.token.encode())
