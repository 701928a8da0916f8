"""Telling callers apart. Each has a token of its own, and sees only its own tasks."""

import re
from collections.abc import Collection, Sequence

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from signoff.serve.a2a.agent import Agent
from signoff.serve.guard import CARD, Guard, is_same, load_token
from signoff.state.errors import BadInput


def serving(agent: Agent, names: Sequence[str], url: str, hosts: Collection[str], inbox_token: str) -> ASGIApp:
    """`agent` for the server's own token, and one like it for each name. Their runs that were cut off are taken up."""
    if bad := [name for name in names if not re.fullmatch("[a-z][a-z0-9]{0,31}", name)]:
        raise BadInput(f"A caller cannot be named '{bad[0]}'. Use up to 32 small letters and digits, a letter first.")
    tokens = {name: load_token(agent.client.home, f"a2a_{name}" if name else "a2a") for name in ("", *names)}
    if inbox_token in tokens.values():
        raise BadInput("The inbox and A2A have the same token, so any caller could approve. Change one.")
    if len(set(tokens.values())) < len(tokens):
        raise BadInput("Two A2A callers have the same token, so each would see the other's tasks. Change one.")
    guards = {}
    for name, token in tokens.items():
        own = Agent(agent.background, agent.grants, agent.skills, name)
        own.resume()
        guards[token] = Guard(own.app(url), token, hosts=hosts, public=[CARD])

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        offered = Headers(scope=scope).get("authorization", "").partition(" ")[2]
        token = next((each for each in guards if is_same(offered, each)), tokens[""])
        await guards[token](scope, receive, send)

    return route
