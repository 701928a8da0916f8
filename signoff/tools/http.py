"""Downloads with limits on time and size, and a guard that keeps strangers' URLs off private networks."""

import asyncio
import ipaddress
import socket
from dataclasses import dataclass
from functools import cache

import httpx

from signoff.state.errors import BadInput

SIZE_LIMIT = 100_000_000
TIME_LIMIT = 60.0
REDIRECTS = 8
_HEADERS = {"User-Agent": "signoff", "Accept-Encoding": "gzip"}
_CARRY_IPV4 = (ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("::ffff:0:0/96"))
_tls = cache(httpx.create_ssl_context)
"""Loading the certificates takes longer than most requests, and each redirect has a client of its own."""


@dataclass(frozen=True)
class Fetched:
    url: str
    """After redirects."""
    data: bytes
    content_type: str
    charset: str | None = None


class _Refused(Exception):
    """Why a download stopped, as the end of a sentence."""


async def fetch(url: str, *, trusted: bool, limit: int = SIZE_LIMIT, timeout: float = TIME_LIMIT) -> Fetched:
    """GET a URL. `trusted` says that the user typed it: then its host, and only that, may be private."""
    try:
        async with asyncio.timeout(timeout):
            return await _follow(httpx.URL(url), trusted, limit)
    except TimeoutError:
        cause = f"it did not finish within {timeout:g} s. Try again, or download it and pass the file"
    except _Refused as refusal:
        cause = str(refusal)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, OverflowError) as error:
        cause = f"{str(error).rstrip('.') or type(error).__name__}. Check the address and your connection"
    raise BadInput(f"Cannot fetch {url}: {cause}.")


async def _follow(url: httpx.URL, trusted: bool, limit: int) -> Fetched:
    typed_host = url.host if trusted else None
    cookies = httpx.Cookies()  # for this download only
    for _ in range(REDIRECTS + 1):
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise _Refused(f"{url} is not an http or https address")
        is_typed = url.host == typed_host  # no other host goes through a proxy, which would look its name up again
        async with httpx.AsyncClient(headers=_HEADERS, timeout=None, verify=_tls(), trust_env=is_typed) as client:
            request = client.build_request("GET", url)
            cookies.set_cookie_header(request)
            if not is_typed:
                await _pin(request)
            response = await client.send(request, stream=True)
            if not response.has_redirect_location:
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                return Fetched(str(url), await _body(response, limit), kind, response.charset_encoding)
            response.request = httpx.Request("GET", url)  # a cookie belongs to the name, not to the pinned address
            cookies.extract_cookies(response)
            url = url.join(response.headers["location"])
    raise _Refused(f"it redirects more than {REDIRECTS} times")


async def _pin(request: httpx.Request) -> None:
    """Send it to the address that was checked, so that a second look-up cannot give another."""
    host = request.url.raw_host.decode("ascii")
    addresses = await resolve(host)
    if not all(map(is_public, addresses)):
        raise _Refused(f"{request.url.host} is a private address. To read it, pass that URL yourself with --source")
    request.url = request.url.copy_with(host=addresses[0])
    request.extensions["sni_hostname"] = host


async def resolve(host: str) -> list[str]:
    answers = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(answer[4][0]) for answer in answers]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _CARRY_IPV4):
            ip = ipaddress.IPv4Address(ip.packed[-4:])
        elif ip.sixtofour or ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _advice(response: httpx.Response) -> str:
    if response.status_code in (401, 403):
        return "Save it from your browser and pass the file"
    return "Try again later" if response.status_code == 429 or response.is_server_error else "Check the address"


async def _body(response: httpx.Response, limit: int) -> bytes:
    if not response.is_success:
        raise _Refused(f"the server answered {response.status_code} {response.reason_phrase}. {_advice(response)}")
    # One layer of gzip grows a chunk at most a thousandfold. Other codings have no such bound.
    if (coding := response.headers.get("content-encoding", "").lower()) not in ("", "identity", "gzip", "deflate"):
        raise _Refused(f"it came compressed as '{coding}', which was not asked for. Download it and pass the file")
    too_large = _Refused(f"it is larger than the limit of {limit / 1e6:g} MB")
    if int(response.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)
