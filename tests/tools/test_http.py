import asyncio
import gzip
import itertools
import time

import pytest

from signoff.state.errors import BadInput
from signoff.tools import http
from tests.support.documents import site


def fetch(url, trusted=True, **limits):
    return asyncio.run(http.fetch(url, trusted=trusted, **limits))


@pytest.fixture
def names(monkeypatch):
    """A stub resolver. Each look-up takes a name's next answer."""
    answers = {}

    async def resolve(host):
        return answers[host].pop(0)

    monkeypatch.setattr(http, "resolve", resolve)
    return answers


def test_a_typed_url_may_be_private_and_redirect_within_its_host():
    with site({"/old": (302, {"Location": "/new"}, ""), "/new": "Hello"}) as server:
        assert fetch(f"{server.url}/old") == http.Fetched(f"{server.url}/new", b"Hello", "text/html")


def test_any_other_url_may_not_by_address_by_name_or_by_redirect(names):
    with site({"/": "secret"}) as private:
        inside = f"http://inside.test:{private.server_port}/"
        names.update({"127.0.0.1": [["127.0.0.1"]], "inside.test": [["127.0.0.1"], ["127.0.0.1"]]})
        with site({"/": (302, {"Location": inside}, "")}) as typed:
            for url, trusted in [(private.url, False), (inside, False), (typed.url, True)]:
                with pytest.raises(BadInput, match="is a private address"):
                    fetch(url, trusted)
        assert not private.requests


def test_the_request_goes_to_the_address_that_was_checked_and_each_hop_is_checked_again(names, monkeypatch):
    monkeypatch.setattr(http, "is_public", lambda address: address == "127.0.0.1")
    names["shifty.test"] = [["127.0.0.1"], ["127.0.0.1", "inner address"]]
    with site({"/": (302, {"Location": "/again"}, "")}) as server, pytest.raises(BadInput, match="private address"):
        fetch(f"http://shifty.test:{server.server_port}/", trusted=False)
    assert [request.headers["Host"] for request in server.requests] == [f"shifty.test:{server.server_port}"]


def test_only_a_typed_url_goes_through_the_users_proxy(monkeypatch):
    monkeypatch.setattr(http, "is_public", lambda address: address == "127.0.0.1")
    with site({"/": "direct"}) as server, site({f"{server.url}/": "proxied"}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert [fetch(server.url, trusted).data for trusted in (True, False)] == [b"proxied", b"direct"]


def test_which_addresses_are_public():
    """Classifies text only: nothing is contacted."""
    private = "127.0.0.1 10.1.2.3 192.168.0.9 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.9 ::1 fe80::1 fd12::1 fec0::1"
    wrapped = "::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: ::127.0.0.1"
    assert not list(filter(http.is_public, f"{private} {wrapped}".split()))
    assert all(map(http.is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


def drip():
    while True:
        time.sleep(0.05)
        yield b"."


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, itertools.repeat(b"." * 1000)), "larger than the limit"),
        ((200, {"Content-Length": "999999999"}, ""), "larger than the limit"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"." * 1_000_000)), "larger than the limit"),
        ((200, {"Content-Encoding": "gzip, gzip"}, ""), "not asked for"),
        ((200, {"Content-Length": "50"}, "cut short"), "without sending complete"),
        ((200, {}, drip()), "did not finish within 2 s"),
        ((302, {"Location": "/"}, ""), "redirects more than"),
        ((302, {"Location": "file:///notes.txt"}, ""), "not an http or https address"),
        ((503, {}, ""), "answered 503"),
    ],
)
def test_a_bad_reply_is_named(page, cause):
    with site({"/": page}) as server, pytest.raises(BadInput, match=cause):
        fetch(server.url, limit=10_000, timeout=2)
