"""Where the parts of a team file meet: gates in loops, checks on groups, and commands that print plain JSON."""

import json
import sys
import time

import pytest

from signoff.api import teams
from signoff.state.errors import BadInput
from signoff.teams.custom import lint
from tests.support.cli import Receiver
from tests.support.model_server import ModelServer, call
from tests.support.teams import says, statuses

ECHO = {"command": [sys.executable, "-S", "-c", "import sys; print(*sys.argv[1:])", "{{ inputs.to }}"]}
TOLD = {"inputs": {"code": "inputs['say'] = task['feedback']"}}
WANTS_FEEDBACK = [sys.executable, "-S", "-c", "import sys; sys.exit(0 if 'again' in sys.stdin.read() else 'again')"]


def prints(text):
    return {"inputs": {"code": f"print({text!r}); sys.exit()"}}


def test_an_edit_at_a_gate_reaches_the_commands_arguments(desk):
    desk.run({"a": {"agent": "echo", "inputs": {"to": "production"}, "approve": True}}, {"echo": ECHO})
    [item] = desk.decide("edited", json.dumps({"inputs": {"to": "staging"}})).pending
    assert item.notes[0].startswith("Before the edit")
    assert desk.decide("approved").result["outputs"] == {"a": "staging"}


@pytest.mark.parametrize("whole", [{"tasks": {"b": {"agent": "w"} | TOLD}}, {"agent": "inner"}])
def test_a_group_and_an_inner_team_are_checked_and_sent_back(desk, whole):
    inner = {"inner": {"team": {"agents": {"w": desk.worker}, "tasks": {"b": {"agent": "w"} | TOLD}}}}
    inner["inner"]["team"]["folder"] = str(desk.folder)
    assert statuses(desk.run({"a": whole | {"check": WANTS_FEEDBACK}}, inner))["a"] == "failed"
    run = desk.run({"a": whole | {"check": WANTS_FEEDBACK, "retries": 1}}, inner)
    assert run.status == "done" and "again" in run.result["outputs"]["a"]["b"][0]


@pytest.mark.parametrize(
    "gated",
    [
        {"needs": "draft", "for_each": ["x"], "approve": True},
        {"needs": "draft", "tasks": {"first": {"agent": "w", "approve": True}}},
        {"needs": "copy", "approve": True},
    ],
)
def test_redo_at_a_gate_goes_back_to_whoever_did_the_work(desk, gated):
    desk.run({"draft": TOLD, "copy": {"needs": "draft", "value": "{{ needs.draft }}"}, "send": gated})
    [item] = desk.decide("redo", "shorter").pending
    assert "shorter" in item.content and len(desk.calls("draft")) == 2


def test_redo_of_a_publication_goes_back_to_the_tasks_that_it_quotes(desk):
    desk.run({"draft": TOLD, "count": {"needs": "draft"}}, publish={"file": "o.sh", "content": "{{ needs.draft }}"})
    [item] = desk.decide("redo", "shorter").pending
    assert "shorter" in item.content and item.format == "text"


def test_a_fork_asks_a_gate_again_and_a_revision_does_not(desk):
    desk.run({"go": {"ask": "Ship?", "choices": ["yes", "no"]}, "ship": {"needs": "go", "when": "needs.go"}})
    assert statuses(desk.decide("answered", "no"))["ship"] == "not_needed"
    assert desk.then(desk.client.revise("last", {})).status == "done"
    assert desk.then(desk.client.fork("last", {})).status == "waiting"
    assert statuses(desk.decide("answered", "yes"))["ship"] == "verified"


def test_what_a_command_prints_can_be_routed_on(desk):
    run = desk.run(
        {
            "no": prints("False"),
            "json": prints('{"title": "T", "tags": ["a"]}'),
            "one": prints("42"),
            "never": {"needs": "no", "when": "needs.no", "value": 1},
            "fields": {"needs": "json", "value": "{{ needs.json.title }} {{ needs.json['tags'][0] }}"},
            "each": {"needs": "one", "for_each": "needs.one", "value": "{{ item }}"},
            "vote": {"needs": "json", "vote": {"field": "title"}},
            "untyped": prints("text") | {"output": {"required": ["title"]}},
            "either": prints("3") | {"output": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
        }
    )
    outputs = run.result["outputs"]
    assert (statuses(run)["never"], statuses(run)["untyped"]) == ("not_needed", "failed")
    assert (outputs["fields"], outputs["each"], outputs["vote"]["winner"], outputs["either"]) == ("T a", ["42"], "T", 3)


def test_a_report_is_read_as_commands_really_print_it(desk):
    run = desk.run(
        {
            "indented": prints('starting\n{\n  "status": "failed",\n  "error": {"code": 7}\n}'),
            "reason": says(status="failed", output="no disk"),
            "fields": says(status="completed", total=2),
            "cause": says(status="failed", cause="disk full"),
            "cut": says(status="completed", output="a\ud83d"),
            "logged": prints("[info] counting\r\n[\r\n  1\r\n]\r") | {"output": {"type": "array"}},
            "deep": prints('{"status": "completed", "output": ' + "[" * 300 + "]" * 300 + "}"),
        }
    )
    errors = {task.id: task.error for task in run.tasks}
    assert run.result["outputs"] == {"fields": {"total": 2}, "cut": "a?", "logged": [1]}
    assert errors["cause"] == "disk full"
    assert '"code": 7' in errors["indented"] and errors["reason"] == "no disk" and "JSON" in errors["deep"]


def test_no_item_can_take_the_id_of_another_or_of_a_round(desk):
    items = ["a", "a", "a#2", "two\nlines"]
    run = desk.run({"t": {"for_each": items, "repeat": {"max": 2}, "value": "{{ index }}.{{ round }}"}})
    assert run.result["outputs"]["t"] == ["0.2", "1.2", "2.2", "3.2"]
    assert all(task.id.isprintable() for task in run.tasks)


def test_each_instance_may_write_its_own_files(desk):
    def script(request):
        return "done" if request.step else call("write_file", path=f"{request.prompt[0]}.md", content="x")

    step = {"agent": "m", "for_each": ["a", "b"], "goal": "{{ item }}", "writes": "{{ item }}.md"}
    with ModelServer(script) as server:
        options = {"model": server.model, "base_url": server.url, "yes": True}
        run = desk.run({"t": step}, {"m": {"instructions": "Write.", "tools": ["write_file"]}}, options)
    assert run.status == "done" and sorted(path.name for path in desk.folder.glob("*.md")) == ["a.md", "b.md"]


def test_a_weight_holds_for_a_loop_and_for_instances(desk):
    voters = {"senior": {"value": "x", "repeat": {"max": 1}}, "crowd": {"value": "y", "for_each": [1, 2]}}
    vote = {"needs": [*voters, "crowd"], "vote": {"weights": {"senior": 5, "crowd": 2, "crowd[2]": 0.5}}}
    verdict = desk.run(voters | {"vote": vote}).result["outputs"]["vote"]
    assert [ballot["weight"] for ballot in verdict["support"] + verdict["dissent"]] == [5, 2, 0.5]


def test_criteria_are_filled_in_for_an_agent_that_may_hand_off(desk):
    desk.run({"t": {"agent": "h", "criteria": "{{ 1 + 1 }}"}}, {"h": desk.worker | {"handoffs": "w"}})
    assert desk.calls()[0]["criteria"] == "2"


def test_reads_takes_a_folder_a_deep_glob_and_an_absolute_path(desk):
    file = desk.folder / "data" / "deep" / "a.txt"
    file.parent.mkdir(parents=True)
    file.write_text("1")
    desk.run({"a": {"reads": "data"}, "b": {"reads": "data/**"}, "c": {"reads": str(file)}, "d": {"reads": "*.csv"}})
    file.write_text("2")
    desk.then(desk.client.revise("last", {}))
    assert desk.called() == [*"aabbccd"]


def test_revise_forgets_an_input_that_the_file_no_longer_has(desk):
    desk.run({"a": {"value": "{{ inputs.old }}"}}, inputs={"old": None, "kept": 1}, given={"old": "x", "kept": "2"})
    desk.write({"a": {"value": "{{ inputs.kept }}"}}, inputs={"kept": 1})
    assert desk.then(desk.client.revise("last", {})).result["outputs"] == {"a": 2}


def test_a_function_that_raises_or_exits_fails_only_its_task(desk):
    (desk.folder / "f.py").write_text("async def quits(task): raise SystemExit(1)\ndef breaks(task): return 1 / 0\n")
    agents = {name: {"function": f"f.py:{name}"} for name in ("quits", "breaks")}
    run = desk.run({name: {"agent": name} for name in agents} | {"fine": {"value": 1}}, agents)
    assert statuses(run) == {"quits": "failed", "breaks": "failed", "fine": "verified"}
    assert any('f.py", line 2' in e.data.get("traceback", "") for e in desk.client.trace("last", "breaks").events)


def test_a_word_stays_as_typed_and_data_keeps_its_type_whatever_its_key(tmp_path):
    (tmp_path / "t.yaml").write_text(
        "agents: {value: {command: [env, 1.10], env: {V: 1.10, DEBUG: true}}}\n"
        "tasks:\n"
        "  check: {agent: value, retries: 1, inputs: {check: false, command: [1]}}\n"
        "  pick: {ask: Which?, choices: [3.10, true]}\n"
    )
    team = teams.load(tmp_path / "t.yaml")
    assert (team.agents["value"].command, team.agents["value"].env) == (["env", "1.10"], {"V": "1.10", "DEBUG": "true"})
    assert team.tasks["check"].inputs == {"check": False, "command": [1]}
    assert team.tasks["pick"].choices == ["3.10", "true"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"output": {"score": {"type": "number"}}}, "under `properties`"),
        ({"output": {"properties": {"n": {"minimun": 1}}}}, "Did you mean 'minimum'?"),
        ({"depends_on": "a"}, "Did you mean 'needs'?"),
        ({"key": "item"}, "`for_each`"),
        ({"choices": ["x"]}, "`ask`"),
        ({"value": 1, "timeout": 5}, "can have `timeout`"),
        ({"on_failure": "fail_fast"}, "can have `on_failure`"),
        ({"evidence": True}, "a model agent"),
        ({"for_each": [1, 2], "writes": "out.md"}, "same files"),
        ({"needs": "a", "vote": {"weights": {"b": 2}}}, "does not vote here"),
        ({"when": "{{ 1 }} and {{ 2 }}"}, "one expression"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(desk, step, words):
    with pytest.raises(BadInput, match=words):
        teams.load(desk.write({"a": {}, "b": step}))


def test_check_warns_of_a_missing_program_and_of_a_pipe_with_no_shell(desk):
    team = teams.load(desk.write({"a": {"check": "./nowhere.sh"}}, {"piped": {"command": "echo a | wc"}}))
    piped, missing = lint.warnings(team)
    assert "'|'" in piped and "./nowhere.sh" in missing


def test_a_peer_that_takes_over_has_its_own_timeout(desk):
    agents = {
        "hasty": desk.worker | {"capabilities": "k", "timeout": 0.001},
        "calm": desk.worker | {"capabilities": "k"},
    }
    [task] = desk.run({"a": {"capability": "k"}}, agents).tasks
    assert (task.status, task.agent, task.attempts) == ("verified", "calm", 2)


def test_an_answer_that_does_not_fit_is_asked_for_again(desk):
    desk.run({"n": {"ask": "How many?", "output": {"type": "integer"}}})
    [item] = desk.decide("answered", "many").pending
    assert "integer" in item.summary
    assert desk.decide("answered", "3").result["outputs"] == {"n": 3}


def test_a_rejected_question_stops_a_group_that_fails_fast(desk):
    desk.run({"q": {"for_each": [1, 2], "ask": "{{ item }}?", "on_failure": "fail_fast"}})
    run = desk.decide("rejected", id="q[1]")
    assert (run.status, statuses(run)) == ("partial", {"q": "failed", "q[1]": "cancelled", "q[2]": "cancelled"})


@pytest.mark.parametrize(("inputs", "words"), [({}, "needs the input 'topic'"), ({"topc": 1}, "Did you mean 'topic'")])
def test_an_inner_teams_inputs_are_checked_before_the_run(desk, inputs, words):
    inner = {"team": {"inputs": {"topic": None}, "tasks": {"b": {"value": 1}}}}
    with pytest.raises(BadInput, match=words):
        teams.load(desk.write({"a": {"agent": "inner", "inputs": inputs}}, {"inner": inner}))


def test_what_ran_while_a_gate_waited_is_not_on_its_critical_path(desk):
    desk.run({"gated": {"approve": True}, "other": {}})
    assert desk.client.trace(desk.decide("approved").run).critical_path == ["gated"]


def test_a_groups_timeout_is_shared_by_its_tasks_and_revise_raises_it(desk):
    (desk.folder / "f.py").write_text("import asyncio\nasync def nap(task): await asyncio.sleep(task.inputs['s'])\n")

    def team(timeout, last):
        naps = {"a": {"inputs": {"s": 0.2}}, "b": {"needs": "a", "inputs": {"s": last}, "retries": 2}}
        naps = {name: step | {"agent": "nap"} for name, step in naps.items()}
        return {"g": {"tasks": naps, "timeout": timeout}}, {"nap": {"function": "f.py:nap"}}

    run = desk.run(*team(1.5, last=1.4))
    assert statuses(run) == {"g": "failed", "g/a": "verified", "g/b": "failed"}
    assert "'g' has used its timeout of 1.5 s" in run.tasks[2].error and run.tasks[2].attempts == 1
    desk.write(*team(60, last=0))
    run = desk.then(desk.client.revise("last", {}))
    assert (run.status, run.tasks[1].attempts) == ("done", 1)


def test_a_wait_for_a_person_costs_a_group_no_time(desk):
    desk.run({"g": {"timeout": 60, "tasks": {"q": {"ask": "Go?"}, "b": {"agent": "w", "needs": "q"}}}})
    desk.client.ledger.db.all("UPDATE attempts SET started = started - 3600, ended = ended - 3600")
    assert desk.decide("answered", "yes").status == "done"
    assert 0 < desk.calls()[0]["deadline"] - time.time() < 60


def test_an_inner_team_keeps_its_limits_unless_its_agent_sets_others(desk):
    inner = {"tasks": {"each": {"for_each": [1, 2], "value": 1}}, "limits": {"tasks": 1}, "publish": {"file": "o"}}
    agents = {"tight": {"team": inner}, "loose": {"team": inner, "limits": {"tasks": 3}}}
    run = desk.run({name: {"agent": name} for name in agents}, agents)
    assert (statuses(run)["tight"], statuses(run)["loose"]) == ("failed", "verified")
    assert "publishes nothing" in next(lint.warnings(teams.load(desk.file)))


def test_a_task_can_be_handed_to_a_team(desk):
    inner = {"team": {"inputs": {"goal": None}, "tasks": {"b": {"value": "{{ inputs.goal }}"}}}}
    step = says(status="completed", handoff={"to": "inner", "goal": "Yours"}) | {"agent": "h"}
    run = desk.run({"t": step}, {"h": desk.worker | {"handoffs": "inner"}, "inner": inner})
    assert run.result["outputs"]["t"] == {"b": "Yours"}


def test_revise_sees_a_changed_script_but_not_a_file_that_a_command_writes(desk):
    (desk.folder / "f.py").write_text("def f(task): return 1\n")
    agents = {"f": {"function": "f.py:f"}, "logs": {"command": [*desk.worker["command"], "calls.log"]}}
    desk.run({"a": {"agent": "logs"}, "b": {"agent": "f"}}, agents)
    (desk.folder / "f.py").write_text("def f(task): return 22\n")
    assert desk.then(desk.client.revise("last", {})).result["outputs"]["b"] == 22
    with (desk.folder / "worker.py").open("a") as script:
        script.write("# changed\n")
    assert [task.attempts for task in desk.then(desk.client.revise("last", {})).tasks] == [2, 2]


def test_a_no_at_a_gate_shows_the_work_so_far_and_then_publishes_nothing(desk):
    tasks = {
        "notes": {"value": "Release notes"},
        "go": {"ask": "Ship it?", "choices": ["yes", "no"], "needs": "notes"},
        "final": {"value": "{{ needs.notes }}", "needs": ["go", "notes"], "when": "needs.go == 'yes'"},
    }
    waiting = desk.run(tasks, options={"yes": True}, publish={"file": "notes.md"})
    assert waiting.result == {"outputs": {"notes": "Release notes"}}
    assert desk.decide("answered", "no").status == "done"
    assert not (desk.folder / "notes.md").exists()


def test_a_text_file_stays_text_beside_a_webhook(desk):
    with Receiver() as receiver:
        desk.run({"a": {"value": "Hello"}}, options={"yes": True}, publish={"file": "a.md", "webhook": receiver.url})
    assert (desk.folder / "a.md").read_text() == "Hello\n"
    assert receiver.received[0]["body"]["result"] == {"content": "Hello"}


def test_a_run_warns_of_slips_and_of_an_edit_that_a_revision_drops(desk):
    run = desk.run({"a": {"agent": "piped"}}, {"piped": {"command": "echo a | cat"}}, publish={"file": "a.md"})
    assert "has no shell" in desk.client.ledger.events.of_kind(run.run, "note")[0].data["text"]
    desk.decide("edited", "My own words")
    assert "without your edit" in desk.then(desk.client.revise("last", {})).pending[0].notes[0]


@pytest.mark.parametrize(("quote", "status"), [("is 45\ndays", "verified"), ("5 days", "failed")])
def test_a_quote_is_whole_words_and_numbers(desk, quote, status):
    claims = [{"text": "It is short.", "evidence": [{"source": "terms", "quote": quote}]}]
    claimant = says(status="completed", claims=claims) | {"needs": "terms"}
    assert statuses(desk.run({"terms": {"value": "The notice is 45 days."}, "a": claimant}))["a"] == status
