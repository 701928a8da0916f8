"""A run that needs a certain person's approval."""

import asyncio

import pytest

from signoff.api.people import People
from signoff.state.errors import BadInput, Stale

PUBLISH = {"file": "out.txt"}


def decide(desk, person, verdict="approved", text="", **which):
    return desk.then(desk.client.acting_as(person).decide("last", verdict, text, **which))


def test_only_a_named_approver_opens_a_gate_or_publishes(desk):
    run = desk.run({"a": {"approve": True}}, options={"approver": ["Legal", "Finance"]}, publish=PUBLISH)
    for approver in ("legal", "Finance"):
        assert "Only Legal or Finance can approve this." in run.pending[0].notes
        with pytest.raises(BadInput, match="You are Sales"):
            decide(desk, "Sales")
        with pytest.raises(BadInput, match="A program cannot"):
            desk.decide("approved", by="Legal")
        assert not (desk.folder / "out.txt").exists()
        run = decide(desk, approver, text="Read it")
    assert (desk.folder / "out.txt").exists()
    assert [(each.by, each.verdict, each.text) for each in run.decisions] == [
        ("legal", "approved", "Read it"),
        ("Finance", "approved", "Read it"),
    ]


def test_whoever_started_a_run_may_answer_and_edit_but_not_approve(desk):
    desk.client.user = "Sales"
    desk.run({"a": {"ask": "Which?"}}, options={"other_approver": True}, publish=PUBLISH)
    [first] = decide(desk, "Sales", "answered", "Teal").pending
    assert decide(desk, "Sales", "edited", "Mine").started_by == "Sales"
    with pytest.raises(BadInput, match="Someone other than Sales"):
        decide(desk, "SALES")
    with pytest.raises(Stale, match="This changed since you opened it"):
        decide(desk, "Legal", id=first.id)
    assert decide(desk, "Legal").status == "done"


@pytest.mark.parametrize("verb", ["revise", "fork"])
def test_the_rule_cannot_be_loosened(desk, verb):
    desk.run({"a": {}}, options={"approver": "Legal", "other_approver": True}, publish=PUBLISH)
    change = getattr(desk.client, verb)
    for options in ({"approver": ["Sales"]}, {"approver": ["Legal", "Sales"]}, {"yes": True}):
        with pytest.raises(BadInput, match=r"Nobody can be added|--yes cannot"):
            asyncio.run(change("last", {}, options))
    run = desk.then(change("last", {}, {"approver": [], "other_approver": False}))
    assert "Only Legal can approve this." in run.pending[0].notes
    assert desk.client.ledger.runs.get(run.run).options.other_approver


def test_a_rule_that_nobody_could_meet_is_refused(desk):
    with pytest.raises(BadInput, match="Nobody could approve"):
        desk.run({"a": {}}, options={"approver": [desk.client.user], "other_approver": True})
    with pytest.raises(BadInput, match="no option 'started_by'"):
        desk.run({"a": {}}, options={"started_by": "Legal"})


def test_a_link_names_its_holder_until_it_is_revoked(home):
    people = People(home)
    token = people.add(" Équipe  d'achat ")
    assert (people.holder(token), people.holder(token + "x")) == ("Équipe d'achat", None)
    assert not any(token in file.name + file.read_text() for file in people.folder.iterdir())
    for name in ("équipe d'achat", "", "policy (--yes)"):
        with pytest.raises(BadInput):
            people.add(name)
    people.revoke("ÉQUIPE D'ACHAT")
    assert (people.holder(token), people.all()) == (None, [])
