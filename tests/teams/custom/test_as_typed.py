"""What is put into text stays as it was typed, and still counts as its number."""

import json
import sys

import pytest

from signoff.evals.judge import same
from signoff.state import numerals
from signoff.state.teamfile import Team
from signoff.teamfiles import inputs
from signoff.tools import templates
from signoff.tools.yamlfile import YamlFile

SPELLINGS = ["3.10", "01234", "1e3", "0x1F", "1_000", "+5", "1.", "0.50", "-0", "12345678901234567.25", "3.9", "7"]


def load(tmp_path, text):
    (file := tmp_path / "team.yaml").write_text(text)
    return YamlFile(file).load(Team)


@pytest.mark.parametrize("typed", SPELLINGS)
def test_every_place_keeps_a_spelling(tmp_path, typed):
    step = f"{{value: {typed}, for_each: [{typed}], inputs: {{a: {{b: {typed}}}}}, criteria: {typed}}}"
    team = load(tmp_path, f"inputs: {{v: {typed}, w: 2.5}}\ntasks: {{a: {step}}}")
    values = json.loads(json.dumps(inputs.values(team, {"w": typed})))
    stored = Team.model_validate(team.plain()).tasks["a"]
    for value in (*values.values(), stored.value, *stored.for_each, stored.inputs["a"]["b"], stored.criteria):
        assert templates.text("<{{ v }}>", {"v": value}) == f"<{typed}>"


def test_json_keeps_a_spelling_and_settings_stay_numbers(tmp_path):
    step = '{"value": 1, "for_each": [3.9, 3.10, 2], "timeout": 1.50, "output": {"minimum": 0.50}}'
    step = load(tmp_path, f'{{"tasks": {{"a": {step}}}}}').tasks["a"]
    assert json.dumps([step.for_each, step.timeout, step.output]) == '[[3.9, "3.10", 2], 1.5, {"minimum": 0.5}]'


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        *{"x * 2": 1.0, "2 * x": 1.0, "1 - x": 0.5, "x + row.y": 2.0, "0.7 > x": True, "x == 0.5": True}.items(),
        *{"x == '0.50'": True, "x == '0.5'": False, "x != 0.5": False, "'v' + x": "v0.50", "x ~ 1": "0.501"}.items(),
        *{"x.split('.')": ["0", "50"], "all | sum": 12.5, "all | max": 10, "'%.1f' % x": "0.5", "x": "0.50"}.items(),
        ("x | round(1)", 0.5),
    ],
)
def test_it_is_text_and_counts_as_its_number(expression, value):
    assert templates.evaluate(expression, {"x": "0.50", "row": {"y": "1.50"}, "all": ["2.50", 10]}) == value


def test_a_run_gives_commands_what_was_typed(desk):
    desk.file.write_text(f"""
inputs: {{zip: 01234, version: 3.9, rate: {{type: number}}, count: {{type: integer, default: 007}}}}
agents:
  echo:
    command: [{sys.executable}, -S, -c, "import sys; print(*sys.argv[1:])", "{{{{ inputs.item }}}}",
              "{{{{ inputs.zip }}}}", "{{{{ inputs.version }}}}", "{{{{ inputs.rate }}}}", "{{{{ inputs.n }}}}"]
tasks:
  each: {{agent: echo, for_each: [3.9, 3.10], inputs: {{rate: "{{{{ inputs.rate }}}}", n: "{{{{ inputs.count }}}}"}}}}
  numbers: {{value: ["{{{{ inputs.rate }}}}", "{{{{ inputs.count }}}}", "#{{{{ inputs.count }}}}",
                    "{{{{ inputs.count + 1 }}}}", "{{{{ inputs | tojson }}}}"]}}
""")
    run = desk.start(desk.file, {"version": "3.20", "rate": "1.10"})
    assert not run.gaps
    outputs = run.result["outputs"]
    assert outputs["each"] == ["3.9 01234 3.20 1.10 007", "3.10 01234 3.20 1.10 007"]
    assert outputs["numbers"][:4] == [1.1, 7, "#007", 8]
    assert json.loads(outputs["numbers"][4])["count"] == 7


def test_an_eval_expects_the_spelling_of_text_and_the_value_of_a_number():
    expected = numerals.read("3.10")
    assert same("3.10", expected) and same(3.1, expected) and not same("3.1", expected)
