"""What a remote caller is refused."""

import asyncio
from pathlib import Path

import pytest

from signoff.api.client import Client
from signoff.serve.grants import Grants
from signoff.state.errors import BadInput
from tests.support.repos import make_repo
from tests.support.serving import team_file


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "root").mkdir()
    (tmp_path / "root2").mkdir()
    for file in (root / "terms.md", tmp_path / "private.md", tmp_path / "root2" / "near.md"):
        file.write_text("Refunds take 30 days.")
    (root / "linked").mkdir()
    (root / "linked" / "link.md").symlink_to(tmp_path / "private.md")
    (root / "grid.csv").write_text("subject,question,source\nA,When?,../private.md\n")
    return root


def start(grants, kind, fields, options=None):
    client = Client()
    return client.ledger.runs.get(asyncio.run(grants.start(client, kind, fields, options or {})))


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"sources": ["../private.md"]}, "--root"),
        ({"sources": ["../absent.md"]}, "--root"),
        ({"sources": ["../root2/near.md"]}, "--root"),
        ({"sources": ["linked/link.md"]}, "--root"),
        ({"sources": ["linked"]}, "--root"),
        ({"sources": ["a\0b"]}, "--root"),
        ({"subjects": {"A": ["../private.md"]}}, "--root"),
        ({"grid": "grid.csv"}, "--root"),
        ({"out": "../report.md"}, "--root"),
        ({"sources": ["http://127.0.0.1:9/page"]}, "--allow network"),
        ({"webhook": "http://127.0.0.1:9/hook"}, "--allow network"),
        ({"web": True}, "--allow network"),
        ({"seen": ["x"]}, "takes no `seen`"),
        ({"sources": 7}, "valid list"),
    ],
)
def test_research_stays_within_what_was_granted(root, fields, advice):
    with pytest.raises(BadInput, match=advice):
        start(Grants(roots=(root,)), "research", {"question": "When?", "sources": ["terms.md"]} | fields)
    assert Client().summaries() == []


def test_commands_need_execute(root):
    file = team_file(root, {"a": {"agent": "echoes"}})
    for kind, fields in [
        ("debug", {"test": "true"}),
        ("debug", {"worker": "true"}),
        ("change", {}),
        ("team", {"file": file}),
    ]:
        with pytest.raises(BadInput, match="--allow execute"):
            start(Grants(roots=(root,)), kind, fields)
    assert start(Grants(roots=(root,), rights=["execute"]), "team", {"file": "crew.yaml"}).team == "crew"


def test_a_named_team_file_grants_no_other(root):
    grants = Grants(roots=(root,), teams=(root / "crew.yaml",))
    assert start(grants, "team", {"file": team_file(root, {"a": {"agent": "echoes"}})}).team == "crew"
    with pytest.raises(BadInput, match="--allow execute"):
        start(grants, "team", {"file": team_file(root, {"a": {"agent": "echoes"}}, name="other")})


def test_a_wide_root_gives_away_neither_a_token_nor_a_named_team(tmp_path):
    grants = Grants(roots=(tmp_path,), teams=(tmp_path / "crew.json",))
    for path in ("home/tokens/inbox", "crew.json"):
        with pytest.raises(BadInput, match="own settings"):
            grants.path(path)


def test_a_root_inside_a_repository_does_not_grant_the_repository(tmp_path):
    repo = make_repo(tmp_path / "repo", {"public/a.log": "x", "private.py": "y"})
    with pytest.raises(BadInput, match="--root"):
        start(Grants(roots=(repo / "public",)), "debug", {"log": "a.log"})


def test_a_caller_cannot_raise_the_limits_of_a_named_team_or_the_default_concurrency(root):
    file = team_file(root, {"a": {"agent": "echoes"}}, limits={"calls": 5, "tokens": 90})
    asked = {"max_calls": 50, "max_tokens": 9, "concurrency": 500}
    options = start(Grants(teams=(Path(file),)), "team", {"file": file}, asked).options
    assert (options.limits.calls, options.limits.tokens, options.concurrency) == (5, 9, 8)


def test_a_caller_cannot_lift_the_default_allowance_with_a_high_limit(root):
    fields = {"question": "When?", "sources": ["terms.md"]}
    for asked, calls in (({"max_calls": 10**6}, 500), ({"max_tokens": 10**9}, 500), ({"max_calls": 7}, 7), ({}, None)):
        assert start(Grants(roots=(root,)), "research", fields, asked).options.limits.calls == calls


def test_a_caller_can_only_lower_the_operators_limits(root):
    grants = Grants(roots=(root,), options={"max_calls": 5, "max_tokens": 90})
    fields = {"question": "When?", "sources": ["terms.md"]}
    limits = start(grants, "research", fields, {"max_calls": 50, "max_tokens": 9}).options.limits
    assert (limits.calls, limits.tokens) == (5, 9)
    for options in ({"yes": True}, {"yes": "true"}, {"model": "openai:x"}, {"base_url": "x"}, {"max_calls": "9"}):
        with pytest.raises(BadInput, match=next(iter(options))):
            start(grants, "research", fields, options)
