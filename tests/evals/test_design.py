from pathlib import Path

import pytest

from signoff.evals.design import Design
from signoff.state.errors import BadInput
from tests.support.evals import PIPELINE, numbered, write

EXAMPLES = Path(__file__).parents[2] / "examples"
SCRIPT = {"command": "echo hi"}


def test_the_sides_alternate_and_every_round_has_every_case(tmp_path):
    design = Design(write(tmp_path, PIPELINE, numbered(5), control=True))
    slots = design.slots(2, seed=0)
    pairs = list(zip(slots[::2], slots[1::2], strict=True))
    assert all((a.name, a.repeat) == (b.name, b.repeat) and a.arm != b.arm for a, b in pairs)
    assert len({(first.name, first.arm) for first, _ in pairs}) == 12
    assert [first.repeat for first, _ in pairs] == [1] * 6 + [2] * 6
    assert slots == design.slots(2, seed=0) != design.slots(2, seed=1)


def test_a_serial_case_takes_the_place_of_the_built_in_control(tmp_path):
    cases = numbered(1) | {"chain": {"equals": 1, "serial": True}}
    slots = Design(write(tmp_path, PIPELINE, cases, control=True)).slots(1, 0)
    assert {slot.name for slot in slots if slot.case.serial} == {"chain"}


def test_the_one_agent_has_every_tool_and_role_and_the_same_raw_material(tmp_path):
    team = {
        "inputs": {"topic": {}},
        "agents": {
            "lister": SCRIPT,
            "reader": {"instructions": "Read {{ item }} on {{ inputs.topic }}.", "tools": ["read_file"]},
            "lead": {"instructions": "Lead.", "subagents": ["scout"], "model": "openai:big"},
            "scout": {"instructions": "Scout.", "tools": ["search", "read_file"]},
        },
        "tasks": {
            "files": {"agent": "lister"},
            "read": {"agent": "reader", "needs": "files", "for_each": "needs.files", "evidence": True},
            "sum": {"agent": "lead", "needs": "read", "inputs": {"tone": "dry"}, "output": {"type": "integer"}},
        },
    }
    alone = Design(write(tmp_path, team, {"a": {"inputs": {"topic": "x", "tone": "warm"}, "equals": 1}})).sides["solo"]
    task = alone.team.tasks["sum"]
    agent = alone.team.agents[task.agent]
    assert list(alone.team.tasks) == ["files", "sum"]
    assert (task.needs, task.output, task.evidence) == (["files"], {"type": "integer"}, True)
    assert "dry" not in task.goal + str(task.inputs)
    assert (sorted(agent.tools), agent.subagents, agent.model) == (["read_file", "search"], [], "openai:big")
    assert all(words in agent.instructions for words in ("Read <item> on {{ inputs.topic }}.", "Lead.", "Scout."))


@pytest.mark.parametrize("name", ["planner", "subagents"])
def test_one_agent_is_derived_from_the_example_teams_that_have_models(name):
    design = Design({"team": EXAMPLES / "teams" / f"{name}.yaml", "cases": {"a": {"equals": 1}}})
    assert sum(agent.instructions is not None for agent in design.agents("solo")) == 1
    assert sum(agent.instructions is not None for agent in design.agents("team")) > 1


def test_expected_words_stay_as_they_were_typed(tmp_path):
    file = write(tmp_path, PIPELINE, {})
    file.write_text("team: team.yaml\ncases:\n  a: {contains: [1.10, true], excludes: 007, answers: {price: 12.50}}\n")
    case = Design(file).suite.cases["a"]
    assert (case.contains, case.excludes, case.answers) == (["1.10", "true"], ["007"], {"price": "12.50"})


GATED = PIPELINE | {"tasks": PIPELINE["tasks"] | {"draft": {"agent": "drafter", "approve": True}}}


@pytest.mark.parametrize(
    ("team", "cases", "suite", "words"),
    [
        (PIPELINE, {"a": {}}, {}, "cases.a: Say how success is judged"),
        (PIPELINE, {"a": {"contain": "x"}}, {}, "Did you mean 'contains'"),
        (PIPELINE, {"a": {"contains": " "}}, {}, "empty text"),
        (PIPELINE, {"a": {"matches": "("}}, {}, "not a regular expression"),
        (PIPELINE, {"a": {"equals": 1, "serial": True}}, {}, "Add one that is not"),
        (PIPELINE, {"a": {"equals": 1, "inputs": {"m": 1}}}, {}, "cases.a.inputs: .* no input 'm'"),
        (PIPELINE, {}, {}, "cases"),
        (PIPELINE, [{"equals": 1}], {}, "under its name"),
        (PIPELINE, numbered(1), {"answer": "finl"}, "Did you mean 'final'"),
        (PIPELINE, numbered(1), {"solo": "editr"}, "Did you mean 'editor'"),
        (PIPELINE, numbered(1), {"repeats": 0}, "repeats"),
        (GATED, numbered(1), {}, r"add `approve: \[draft\]`"),
        (PIPELINE | {"agents": {"drafter": SCRIPT, "editor": SCRIPT}}, numbered(1), {}, "name it under `solo`"),
        (PIPELINE | {"tasks": {"a": {"value": 1}, "b": {"value": 2}}}, numbered(1), {}, "one of: a, b"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, team, cases, suite, words):
    with pytest.raises(BadInput, match=rf"cases\.yaml:1: .*{words}"):
        Design(write(tmp_path, team, cases, **suite))
