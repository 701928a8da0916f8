"""Telling web addresses from paths and from typos."""

from urllib.parse import urlsplit


def is_url(location: str) -> bool:
    """Whether it is meant as one, and not as a path."""
    return location.lower().startswith(("http://", "https://"))


def is_web_address(url: str) -> bool:
    """Whether it is well formed."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
