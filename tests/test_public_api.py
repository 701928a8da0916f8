"""What was released stays. After adding to the API, run `python -m tests.released.surface` to freeze that too."""

import pytest

import signoff
from signoff.api.python.handle import Run
from signoff.cli.main import COMMANDS
from tests.released.surface import breaks, current, released


def test_the_released_api_is_whole():
    assert {fact.split(" > ")[0] for fact in released()} == {"python", "command", "json", "file", "inbox", "mcp"}
    assert breaks(released(), current()) == []


def test_a_removal_is_caught(monkeypatch):
    monkeypatch.delattr(Run, "approve")
    monkeypatch.delitem(COMMANDS, "trace")
    assert {"python > Run > approve", "command > trace > --task"} <= set(breaks(released(), current()))


@pytest.mark.parametrize(
    ("get", "is_broken"),
    [
        (lambda run="last", added=None: None, False),
        (lambda id="last": None, True),
        (lambda added=None, run="last": None, True),
        (lambda run="last", *, added: None, True),
        (lambda run="first": None, True),
    ],
    ids=["added", "renamed", "moved", "demanded", "another default"],
)
def test_a_signature_may_only_grow(monkeypatch, get, is_broken):
    monkeypatch.setattr("signoff.api.python.library.get", get)
    assert signoff.get is get
    assert any(fact.startswith("python > get >") for fact in breaks(released(), current())) == is_broken
