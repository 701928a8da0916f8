"""What `signoff serve` puts on one port. The inbox and A2A have a token each, so a caller cannot reach the inbox."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.api.client import Client
from signoff.api.people import People
from signoff.api.uploads import Uploads
from signoff.serve import loopback
from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.serve.guard import CARD, Guard, load_token
from signoff.serve.inbox.access import Access
from signoff.serve.inbox.app import inbox
from signoff.serve.inbox.web import Site
from signoff.state.errors import BadInput, needs_extra
from signoff.tools.urls import is_web_address

if TYPE_CHECKING:
    from signoff.serve.a2a.agent import Agent


async def run_site(
    client: Client,
    port: int,
    public_url: str | None,
    grants: Grants,
    say: Callable[[str], None],
    callers: Sequence[str] = (),
) -> None:
    hosts = [_host(public_url)] if public_url else []
    token = load_token(client.home, "inbox")
    listener, local_url = loopback.listen(port)
    url = (public_url or local_url).rstrip("/")
    lines = [f"Inbox: {address}/?token={token}" for address in dict.fromkeys([local_url, url])]
    with listener:
        async with Background(client) as background:
            access = Access(client.user, token, People(client.home))
            pages = inbox(Site(background, grants, access, Uploads(client.home), url))
            app: ASGIApp = Guard(pages, access.identify, hosts=hosts, uploads="/uploads/")
            if agent := _agent(background, replace(grants, commands=())):
                from signoff.serve.a2a.callers import serving

                app = _either(serving(agent, callers, url, hosts, token), app)
                lines += _about(agent, callers, url, client.home)
            elif grants.roots or grants.teams or callers:
                lines.append("A2A:   off. It needs the `a2a` extra.")
            say("\n".join([*lines, "Ctrl-C stops the server."]))
            await loopback.serve(app, listener)


def _agent(background: Background, grants: Grants) -> "Agent | None":
    """None without the `a2a` extra."""
    try:
        with needs_extra("a2a"):
            from signoff.serve.a2a.agent import Agent
            from signoff.serve.a2a.card import skills
    except BadInput:
        return None
    return Agent(background, grants, skills(grants))


def _about(agent: "Agent", callers: Sequence[str], url: str, home: Path) -> list[str]:
    offered = ", ".join(id for id, skill in agent.skills.items() if agent.grants.fields(skill.kind))
    return [
        f"A2A:   {url}{CARD}",
        f"       Callers may start: {offered or 'nothing, until you give --root DIR or --team FILE'}.",
        f"       Their token is $SIGNOFF_A2A_TOKEN if set, else in {home / 'tokens' / 'a2a'}",
        *(
            f"       {name}'s own is $SIGNOFF_A2A_{name.upper()}_TOKEN, or in {home / 'tokens'}/a2a_{name}"
            for name in callers
        ),
    ]


def _either(agent: ASGIApp, pages: ASGIApp) -> ASGIApp:
    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (agent if scope.get("path", "").startswith(("/a2a", CARD)) else pages)(scope, receive, send)

    return route


def _host(url: str) -> str:
    if not is_web_address(url) or urlsplit(url).path.strip("/"):
        raise BadInput(f"--public-url takes a scheme and a host with no path, as in https://box.example, not '{url}'.")
    return urlsplit(url).netloc
