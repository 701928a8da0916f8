"""Who may talk to a server: the holder of its token, under a name of this machine, and no other site's page."""

import os
import re
import secrets
from collections.abc import Collection
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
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
    """The token comes as `Authorization: Bearer`. With `browser`, `?token=` also works, and leaves a cookie.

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
        self.token, self.public, self.browser = token, public, browser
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
                if not refusal and self.browser and self._is_token(request.query_params.get("token")):
                    cookie = f"{_cookie(request)}={self.token}; Path=/; Max-Age=2592000; HttpOnly; SameSite=Lax"
                    headers.append("Set-Cookie", cookie)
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
            advice = "Open the link that `signoff serve` printed." if self.browser else "Send it as a bearer token."
            return PlainTextResponse(f"This needs a token. {advice}", 401, {"WWW-Authenticate": "Bearer"})
        if int(request.headers.get("content-length", 0)) > BODY_LIMIT:
            return PlainTextResponse(f"The request is larger than the limit of {BODY_LIMIT // 10**6} MB.", 413)
        return None

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered: list[str | None] = [bearer] if scheme.lower() == "bearer" else []
        # A browser adds the cookie to any page's request, so a change must also say which page it came from.
        if self.browser and (request.method in ("GET", "HEAD") or "origin" in request.headers):
            offered += [request.query_params.get("token"), request.cookies.get(_cookie(request))]
        return any(map(self._is_token, offered))

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self.token.encode())


def _cookie(request: Request) -> str:
    """Browsers share cookies among a host's ports."""
    return f"signoff-{request.scope['server'][1]}"
