"""Keeping keys off the network in the clear."""

import os
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies

from signoff.state.errors import BadInput

ALLOWED = "SIGNOFF_ALLOW_HTTP"


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def require_private(url: str, key: str) -> None:
    """Refuse to send the secret called `key` to another machine over plain HTTP, unless the user named that host."""
    parts = urlsplit(url)
    if parts.scheme != "http" or is_this_machine(url):
        return
    allowed = os.environ.get(ALLOWED, "").lower().replace(",", " ").split()
    if parts.hostname not in allowed and parts.netloc.lower() not in allowed:
        raise BadInput(
            f"{parts.hostname} would be sent {key} over plain HTTP, where others on the network can read it. Use an "
            f"https address, or remove the key if the server needs none, or set {ALLOWED}={parts.hostname}."
        )


def past_the_proxy(url: str) -> dict[str, None]:
    """The `mounts` of an HTTP client, which would otherwise send even a request for this machine to the proxy."""
    return {f"all://{urlsplit(url).netloc.rpartition('@')[2]}": None} if is_this_machine(url) and getproxies() else {}
