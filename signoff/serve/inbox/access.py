"""Whose token it is: the owner's, a person's, or a ticket that opens one file."""

import secrets
import time
from dataclasses import dataclass

from signoff.api.people import People
from signoff.serve.guard import is_same

TICKET_SECONDS = 300


@dataclass(frozen=True)
class Visitor:
    name: str
    token: str
    is_owner: bool = False
    """They hold the link that the server printed."""


class Access:
    def __init__(self, owner: str, token: str, people: People) -> None:
        self.owner, self.people = Visitor(owner, token, is_owner=True), people
        self._tickets: dict[str, tuple[str, str, float]] = {}

    def identify(self, token: str, path: str) -> Visitor | None:
        issuer, opens, until = self._tickets.get(token, ("", "", 0))
        if opens == path and time.monotonic() < until:
            token = issuer
        if is_same(token, self.owner.token):
            return self.owner
        return Visitor(name, token) if (name := self.people.holder(token)) else None

    def ticket(self, visitor: Visitor, path: str) -> str:
        """A token for one path, for a short while. A download's address stays in the browser's history."""
        now, ticket = time.monotonic(), secrets.token_urlsafe(24)
        current = {key: each for key, each in self._tickets.items() if each[2] > now}
        self._tickets = current | {ticket: (visitor.token, path, now + TICKET_SECONDS)}
        return ticket
