"""Reading team files: what is refused, and how the error points at it."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from signoff.api import teams
from signoff.state.errors import BadInput

ROOT = Path(__file__).parents[3]
HEAD = "name: t\nagents:\n  writer:\n    command: echo hi\ntasks:\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "  a:\n    agent: writer\n    neds: [b]\n", 8, "Did you mean 'needs'?"),
        (HEAD + "  a:\n    goal: x\n    agent: writr\n", 8, "Did you mean 'writer'?"),
        (HEAD + "  draft: {agent: writer}\n  b:\n    agent: writer\n    needs: [drat]\n", 9, "Did you mean 'draft'?"),
        (HEAD + "  a: {agent: writer, needs: b}\n  b: {agent: writer, needs: a}\n", 6, "cycle"),
        (HEAD + "  a: {agent: writer}\n  a: {agent: writer}\n", 7, "appears twice"),
        (HEAD + "  a: {agent: writer, writes: src}\n  b: {agent: writer, writes: 'src/*.py'}\n", 6, "same files"),
        (HEAD + "  a:\n    agent: writer\n    goal: '{{ input.x }}'\n", 8, "Did you mean 'inputs'?"),
        (HEAD + "  a: {agent: writer}\n  b: {agent: writer, goal: '{{ needs.a }}'}\n", 7, "Add it to `needs`"),
        (HEAD + "  a: {agent: writer, goal: '{{ oops'}\n", 6, "template cannot be read"),
        (HEAD + "  a:\n    agent: writer\n    goal: {{ inputs.x }}\n", 8, "in quotes"),
        (HEAD + "  a: {agent: writer, retries: -1}\n", 6, "greater than or equal to 0"),
        (HEAD + "  a: {agent: writer, output: {type: strng}}\n", 6, "JSON schema"),
        (HEAD + "  a: {agent: writer, ask: why}\n", 6, "exactly one of"),
        (HEAD + "  a: {capability: fly}\n", 6, "No agent has the capability"),
        (HEAD + "\ta: {}\n", 6, "spaces, not tabs"),
        (HEAD + "  a: {agent: writer}\npublish: {webhook: example}\n", 7, "http://"),
        (
            "agents:\n  a: {instructions: x, tools: [read_fil]}\ntasks: {t: {agent: a}}\n",
            2,
            "Did you mean 'read_file'?",
        ),
        ("agents:\n  a: {function: 'nowhere.py:f'}\ntasks: {t: {agent: a}}\n", 2, "Cannot load nowhere.py"),
        ("agents:\n  a: {team: team.yaml}\ntasks: {t: {agent: a}}\n", 2, "holds itself"),
        ('{"agents": {"a": {"command": "x"}},\n "tasks": {"t": {"agnt": "a"}}}', 2, "Did you mean 'agent'?"),
        ('{\n\t"tasks": {\n\t\t"t": {"agnt":\t"a"}}}', 3, "Did you mean 'agent'?"),
        (HEAD + "  a:\n    agent: writer\n    Timeout: 30s\n", 8, "with no unit"),
        (HEAD + "  a: {agent: writer, Agent: writer}\n", 6, "appears twice"),
        (HEAD + "  a:\n    agent: writer\n    goal: Fix: it\n", 8, "colon in it must be in quotes"),
        (HEAD + "  a:\n\u3000agent: writer\n", 7, "full-width"),
        (HEAD + "  a: {agent: writer}\npublish:\n  file: a\n  idempotent: true\n", 9, "Only a `webhook`"),
        ("agents:\n  a: {command: x, max_steps: 3}\ntasks: {t: {agent: a}}\n", 2, "Only a model agent"),
        ('// a note\n{"tasks":\n{}}', 2, "not //"),
        (HEAD + "  a:\n    agent: writer\n    writes: *.md\n", 8, "starts with *"),
        ("name: t\n", 1, "'tasks' is missing"),
        ("- a list\n", 1, "must be a mapping"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_way_out(tmp_path, text, line, words):
    (tmp_path / "team.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(BadInput) as caught:
        teams.load(tmp_path / "team.yaml")
    assert f"team.yaml:{line}:" in str(caught.value) and words in str(caught.value)


BOMBS = {
    "aliases": BOMB,
    "aliases of a long text": "a: &a " + "x" * 10_000 + "\nb: [" + "*a, " * 600 + "]",
    "an alias of itself": "a: &a [*a]",
    "open brackets": "a: " + "[" * 5000,
    "deep JSON": "[" * 100 + "]" * 100,
    "deep lists": "- " * 5000,
    "a long file": "#" * 5_000_001,
    "a long template": json.dumps({"tasks": {"a": {"value": "{{ 1 }}" * 20_000}}}),
    "a deep template": json.dumps({"tasks": {"a": {"value": "{{ " + "(" * 5000 + " }}"}}}),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(tmp_path, name):
    (tmp_path / "team.yaml").write_text(BOMBS[name])
    with pytest.raises(BadInput, match="limit"):
        teams.load(tmp_path / "team.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    goal = "请把这三份合同的付款条件整理成一张表格，并注明每一条的出处和日期。"
    text = HEAD + f"  a:\n    agent: writer\n    goal: {goal}\n"
    (tmp_path / "team.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert teams.load(tmp_path / "team.yaml").tasks["a"].goal == goal


@pytest.mark.parametrize(
    "changes",
    [
        {" ": "\u00a0"},
        {": ": ":\t", "\n": "\t\n\t\n"},
        {"tasks": "Tasks", "command": "COMMAND", "context: all": "Context: All"},
        {"😀": "\\ud83d\\ude00"},
        {"name: t": "$schema: team.schema.json\nname: t"},
    ],
)
def test_a_file_reads_the_same_however_it_was_typed(tmp_path, changes):
    text = HEAD.replace("echo hi", "[echo, 1.10]") + '  a:\n    agent: writer\n    context: all\n    goal: "😀"\n'
    (tmp_path / "clean.yaml").write_text(text, encoding="utf-8")
    for old, new in changes.items():
        text = text.replace(old, new)
    (tmp_path / "TYPED.YML").write_text(text, encoding="utf-8")
    assert teams.load(tmp_path / "TYPED.YML") == teams.load(tmp_path / "clean.yaml")


def test_words_and_dates_stay_as_typed(tmp_path):
    text = "agents: {a: {command: [true, 1.10, 010]}}\ntasks: {1: {agent: a, inputs: {day: 2026-01-02, ok: no, n: 2}}}"
    (tmp_path / "team.yaml").write_text(text)
    team = teams.load(tmp_path / "team.yaml")
    assert team.agents["a"].command == ["true", "1.10", "010"]
    assert team.tasks["1"].inputs == {"day": "2026-01-02", "ok": "no", "n": 2}


def test_the_shipped_schema_is_current_and_accepts_the_examples():
    schema = json.loads((ROOT / "docs/team.schema.json").read_text())
    assert schema == teams.json_schema(), "Run: signoff check --schema > docs/team.schema.json"
    for path in (ROOT / "examples/teams").glob("*.yaml"):
        jsonschema.validate(YAML(typ="safe").load(path), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"tasks": {"a": {"agnt": "x"}}}, schema)
