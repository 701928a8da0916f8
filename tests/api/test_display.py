from pathlib import Path

import pytest
from ipywidgets import HTML, Button, Text, Textarea
from lxml import html

import signoff
from signoff import Agent, Report, Step, Team
from signoff.api.python.buttons import Panel

HOSTILE = "<img src=x onerror=alert(1)> ![p](http:p.png) [l](javascript:alert(1)) \u202e \x1b[2J"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def waiting():
    agents = {"a": Agent(function=lambda task: " ".join(["Draft", *task.feedback]))}
    return signoff.run(Team(agents=agents, tasks={"t": Step(agent="a")}, publish={"file": "out.md"}))


def find(widget, kind):
    inner = [found for child in getattr(widget, "children", ()) for found in find(child, kind)]
    return [widget, *inner] if isinstance(widget, kind) else inner


def press(panel, label):
    next(button for button in find(panel.box, Button) if button.description == label).click()


def shown(panel):
    return "".join(part.value for part in find(panel.box, HTML))


def test_every_display_keeps_text_as_text():
    agents = {HOSTILE: Agent(function=lambda task: HOSTILE), "b": Agent(function=lambda task: Report.failure(HOSTILE))}
    tasks = {"<img src=x": Step(agent=HOSTILE, goal=HOSTILE), "fails": Step(agent="b")}
    team = Team(name=HOSTILE, agents=agents, tasks=tasks, publish={"file": "<img src=x>.md"})
    run = signoff.run(team)
    values = [run, run.content, run.plan(), run.trace(), run.trace("<img src=x"), signoff.runs(), signoff.check(team)]
    pages = [*(value._repr_html_() for value in values), shown(Panel(run)), run.approve()._repr_html_()]
    for page in pages:
        tree = html.fromstring(page)
        assert "<img src=x" in tree.text_content()
        assert not tree.xpath("//img | //a | //script | //*[@onerror]")
        assert not {"\u202e", "\x1b"} & set(page + repr(run))


def test_a_list_of_runs_prints_one_line_for_each():
    older, newer = waiting(), waiting()
    lines = repr(signoff.runs()).splitlines()
    assert len(lines) == 2 and newer.id in lines[0] and older.id in lines[1]


def test_a_timeline_has_a_bar_for_each_attempt_and_a_plan_an_edge_for_each_need():
    agents = {"a": Agent(function=lambda task: 1 / (task.attempt - 1), retries=1)}
    run = signoff.run(Team(agents=agents, tasks={"x": Step(agent="a"), "y": Step(agent="a", needs=["x"])}))
    assert run.trace()._repr_html_().count('<rect class="ran') == 4
    assert run.plan()._repr_html_().count('<path class="edge need"') == 1


def test_buttons_send_back_edit_and_approve():
    panel = Panel(run := waiting())
    find(panel.box, Text)[0].value = "shorter"
    press(panel, "Send back")
    assert "shorter" in shown(panel)
    press(panel, "Edit")
    find(panel.box, Textarea)[0].value = ""
    press(panel, "Save")
    assert "The edit is empty" in shown(panel)
    find(panel.box, Textarea)[0].value = "Mine"
    press(panel, "Save")
    press(panel, "Approve")
    assert (run.status, Path("out.md").read_text(), find(panel.box, Button)) == ("done", "Mine\n", [])


def test_a_button_is_bound_to_what_was_drawn_above_it():
    panel = Panel(run := waiting())
    old = find(panel.box, Button)[0]
    run.edit("Changed behind the button")
    for _ in range(2):  # the second click of a double click arrives after the panel was redrawn
        old.click()
        assert "no longer pending" in shown(panel) and "Changed behind" in shown(panel)
        assert not Path("out.md").exists()


def test_a_double_click_does_not_approve_the_next_item_unseen():
    tasks = {"first": Step(agent="a", approve=True), "second": Step(agent="a", approve=True, needs=["first"])}
    panel = Panel(run := signoff.run(Team(agents={"a": Agent(function=lambda task: 1)}, tasks=tasks)))
    approve = find(panel.box, Button)[0]
    approve.click()
    approve.click()
    assert [item.task for item in run.refresh().pending] == ["second"]


def test_a_question_offers_its_choices():
    run = signoff.run(Team(tasks={"pick": Step(ask="Which?", choices=["red", "blue"]), "say": Step(ask="Why?")}))
    assert list(run._repr_mimebundle_()) == ["application/vnd.jupyter.widget-view+json"]
    press(panel := Panel(run), "blue")
    find(panel.box, Text)[0].value = "It is calm"
    press(panel, "Answer")
    assert run.result["outputs"] == {"pick": "blue", "say": "It is calm"}
    assert run._repr_mimebundle_() == {}
