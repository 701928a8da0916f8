import asyncio
import json
import re
import shlex
import sys

import pytest

from signoff.state.errors import BadInput
from tests.support.changes import PYTHON, Project, conflicts, statuses
from tests.support.model_server import ModelServer, call
from tests.support.repos import fingerprint, git, write


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def notes(run):
    return "\n".join(run.pending[0].notes)


def test_approval_creates_a_commit_per_task_and_touches_nothing_else(project, home):
    write(project.repo, {"README": "dirty\n", "untracked": "u"})
    before = fingerprint(project.repo)
    idle = {"paths": ["none"], "do": "pass"}
    run = project.start(project.fields({"a": "目录/a b.txt", "b": "b", "idle": idle}, "open('litter', 'w')"))
    assert (run.status, run.result["tested"], run.result["conflicts"]) == ("waiting", True, [])
    assert [change["files"] for change in run.result["changes"]] == [["目录/a b.txt"], ["b"], []]
    assert "uncommitted work is untouched" in notes(run)
    assert fingerprint(project.repo) == before
    assert not list(home.glob("work/*/scratch/worktrees/*"))

    assert project.decide("approved").status == "done"
    assert git(project.repo, "log", "--format=%(trailers:key=Task,valueonly)", "main..work").split() == ["b", "a"]
    assert project.files() == ["README", "b", "目录/a b.txt"]


def test_a_guilty_pair_is_named_once_and_the_rest_is_offered_tested(project):
    run = project.start(project.fields({name: name for name in "abcdefgh"}, "assert not has('b', 'g')"))
    assert conflicts(run) == [("semantic", ["b", "g"], False)]
    trials = len(project.lines("tested")) - 1  # one run shows that the sandbox is not the cause
    assert run.result["tested"] and run.result["test_runs"] == trials <= 15
    assert project.lines("worked").count("g") == 2, "a redo that changes nothing ends the loop"
    assert {task.id for task in run.tasks if task.status == "failed"} == {"g", "g#2"}
    assert project.decide("approved").status == "partial"
    assert " ".join(project.files()) in project.lines("tested") and "g" not in project.files()


def test_a_conflicting_task_is_redone_on_the_integrated_work(project):
    adapts = "put('b/new' if Path('a').exists() and task['feedback'][0].count('together with') == 2 else 'b/old')"
    tasks = {"a": "a", "z": "z", "b": {"paths": ["b"], "do": adapts}, "c": {"paths": ["c"], "needs": ["b"]}}
    run = project.start(project.fields(tasks, "assert not has('a', 'b/old') and not has('z', 'b/old')"), yes=True)
    assert (run.status, conflicts(run)) == ("done", [("semantic", ["a", "b"], True), ("semantic", ["z", "b"], True)])
    assert project.files() == ["README", "a", "b/new", "c", "z"]


def test_failures_stay_with_their_tasks(project):
    tasks = {
        "strays": {"paths": ["s"], "do": "put('s'); put('README')", "retries": 1},
        "crashes": {"paths": ["shared/*"], "do": "sys.exit('no luck')", "retries": 0},
        "hangs": {"paths": ["h"], "do": "time.sleep(99)", "timeout": 0.3, "retries": 0},
        "needy": {"paths": ["n"], "needs": ["crashes"]},
        "next": "shared/x",
        "breaks": "bad",
        "unchecked": {"paths": ["u"], "check": [*PYTHON, "-c", "exit(3)"], "retries": 0},
    }
    run = project.start(project.fields(tasks, "assert not has('bad')"), yes=True)
    failed = dict.fromkeys(["strays", "crashes", "hangs", "breaks", "unchecked"], "failed")
    assert statuses(run) == failed | {"needy": "skipped", "next": "verified"}
    assert (run.status, conflicts(run)) == ("partial", [("scope", ["strays"], False)])
    assert project.files() == ["README", "shared/x"]
    assert "no luck" in " ".join(run.gaps) and project.lines("worked").count("strays") == 2


def test_halves_of_a_refactor_need_only_pass_together(project):
    tasks = {"callers": {"paths": ["c"], "needs": ["split"], "do": "put('c', Path('s').read_text())"}, "split": "s"}
    run = project.start(project.fields(tasks, "assert has('s') == has('c')"), yes=True)
    assert (run.status, run.result["tested"], project.files()) == ("done", True, ["README", "c", "s"])


def test_overlapping_tasks_run_in_sequence_and_one_can_be_dropped(project):
    append = "put('README', Path('README').read_text() + task['task_id'] + '\\n')"
    tasks = {"a": {"paths": ["README"], "do": append}, "b": {"paths": ["READ*"], "do": append}, "c": "c", "d": "d"}
    first = project.start(project.fields(tasks))
    assert "+a\n+b\n" in first.result["diff"] and not first.result["conflicts"]
    for refused in ("drop z", first.content, first.content.replace("+a", "+z"), "drop a\ndrop b\ndrop c\ndrop d"):
        with pytest.raises(BadInput):
            project.decide("edited", refused)

    run = project.decide("edited", first.content.replace("keep a", "drop a").replace("\n", "\r\n"))
    assert run.pending[0].digest != first.pending[0].digest
    assert conflicts(run) == [("file", ["a", "b"], True)]
    run = project.decide("edited", run.content.replace(run.content[run.content.index("keep d") :].split("\n\n")[0], ""))
    assert statuses(run) == {"a": "cancelled", "b": "verified", "c": "verified", "d": "cancelled"}
    assert project.lines("tested")[-1] == "README c"
    assert project.decide("approved").status == "done"
    assert git(project.repo, "show", "work:README") == "start\nb"
    assert sorted(project.lines("worked")) == ["a", "b", "b", "c", "d"]


def test_a_reason_goes_back_to_the_task_that_it_names(project):
    project.start(project.fields({"one": {"paths": ["1"], "do": "put('1', str(task['feedback']))"}, "two": "2"}))
    run = project.decide("redo", "one should be louder")
    assert "should be louder" in run.result["diff"] and sorted(project.lines("worked")) == ["one", "one", "two"]
    assert project.decide("rejected").status == "rejected"
    assert git(project.repo, "branch", "--list", "work") == ""


def test_tests_that_failed_before_blame_nobody_and_hide_nothing(tmp_path):
    suite = "import os\ndef test_old(): assert 0\ndef test_new(): assert not os.path.exists('b')\n"
    project = Project(tmp_path, {"test_it.py": suite})
    test = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -x"
    run = project.start(project.fields({"a": "a", "b": "b"}, test=test, retries=0))
    assert statuses(run) == {"a": "verified", "b": "failed"}
    assert (run.result["failed_before"], run.result["tested"]) == (["test_it.py::test_old"], True)
    assert "Failed before the change (1): test_it.py::test_old" in notes(run)


def test_a_useless_test_command_is_a_gap_and_revising_it_keeps_the_work(project):
    fields = project.fields({"a": "a"})
    run = project.start(fields | {"test": "false"})
    assert (run.result["tested"], statuses(run)) == (False, {"a": "verified"}) and "show nothing" in run.gaps[0]
    run = project.then(project.client.revise("last", {"test": fields["test"]}))
    assert (run.result["tested"], run.gaps, project.lines("worked")) == (True, [], ["a"])


def test_a_branch_that_appears_meanwhile_is_not_overwritten(project):
    project.start(project.fields({"a": "a"}))
    git(project.repo, "branch", "work")
    run = project.decide("approved")
    assert run.status == "failed" and "never overwritten" in run.error and project.files() == ["README"]
    assert project.then(project.client.revise("last", {"branch": "other"}, {"yes": True})).status == "done"
    assert (project.files("other"), project.lines("worked")) == (["README", "a"], ["a"])


def test_a_blocked_worker_asks_and_differing_assumptions_are_shown(project):
    def says(**report):
        return f"put(task['paths'][0]); print(json.dumps({report}))"

    asks = f"if task['answers']: {says(status='completed', assumptions=['`Amounts` are in dollars.'])}\n"
    asks += f"else: {says(status='blocked', questions=['Which unit?'])}"
    cents = says(status="completed", assumptions=["amounts are cents", "a.txt has no header"])
    run = project.start(project.fields({"a": {"paths": ["a.txt"], "do": asks}, "b": {"paths": ["b"], "do": cents}}))
    assert run.pending[0].summary == "Which unit?"
    differ, overtaken = project.decide("answered", "dollars").result["doubts"]
    assert "dollars" in differ and "cents" in differ and "meanwhile a changed a.txt" in overtaken


def test_a_task_that_changes_nothing_still_passes_on_what_it_needs(project):
    tasks = {"a": "a", "idle": {"paths": ["i"], "needs": ["a"], "do": "pass"}, "c": {"paths": ["c"], "needs": ["idle"]}}
    run = project.start(project.fields(tasks | {"d": "d"}, "assert not has('a')", retries=0))
    assert statuses(run) == {"a": "failed", "idle": "skipped", "c": "skipped", "d": "verified"}
    assert not any("c" in files.split() and "a" not in files.split() for files in project.lines("tested"))


def test_a_plan_can_gate_a_task_and_give_it_to_a_model(project):
    fields = project.fields({"a": {"paths": ["a"], "approve": True}})
    plan = json.loads((project.side / "plan.json").read_text())
    plan["agents"]["m"] = {"instructions": "Be brief."}
    plan["tasks"]["b"] = {"agent": "m", "paths": "b"}
    write(project.side, {"plan.json": json.dumps(plan)})
    with ModelServer([call("write_file", path="b", content="b"), {}, {"objections": []}]) as server:
        run = project.start(fields, model=server.model, base_url=server.url)
        assert (run.pending[0].task, project.lines("worked")) == ("a", [])
        run = project.decide("rejected")
    assert statuses(run) == {"a": "cancelled", "b": "verified"} and "Be brief." in server.requests[0].system


@pytest.mark.parametrize(
    ("each", "tasks"),
    [
        ("src/**/*.py", ["src/[id].py", "src/p/a.py", "src/p/b.py"]),
        ("src/*", ["src/[id].py", "src/p"]),
        ("src/*/", ["src/p"]),
    ],
)
def test_each_makes_a_task_per_file_or_folder(tmp_path, each, tasks):
    project = Project(tmp_path, {"src/[id].py": "", "src/p/a.py": "", "src/p/b.py": "", "top.py": ""})
    worker = """sh -c 'find "$1" -type f -exec chmod +x {} +' - {path}"""
    run = project.start({"goal": "Mark", "repo": str(project.repo), "each": each, "worker": worker})
    assert statuses(run) == dict.fromkeys(tasks, "verified") and all(c["files"] for c in run.result["changes"])
    assert not run.result["tested"] and "no --test" in notes(run)


@pytest.mark.parametrize(
    ("tasks", "change", "message"),
    [
        ({"a": "a"}, {"goal": " "}, "Say what should change"),
        ({"a": "a"}, {"branch": "main"}, "never overwritten"),
        ({"a": "a"}, {"test": "no-such-runner -q"}, "no-such-runner"),
        ({"a": "a"}, {"each": "*"}, "Give one of them"),
        ({"a": "a"}, {"plan": None}, "--worker"),
        ({"a": "a"}, {"plan": None, "each": "*.rs", "worker": "true"}, "No committed file"),
        ({"a": "../a"}, {}, "leaves the project"),
        ({"a": {"paths": []}}, {}, "has no paths"),
        ({"a": {"paths": ["a"], "need": ["b"]}}, {}, "need"),
        (
            {"a": {"paths": ["a"], "repeat": {"max": 2}}},
            {},
            r"plan.json:1: tasks.a.repeat: `repeat` works with `signoff run`",
        ),
        ({"a": {"paths": ["a"], "goal": "{{ inputs.nope }}"}}, {}, "tasks.a.goal: 'nope' is not among the inputs"),
        ({"a": {"paths": ["a"], "goal": "Use {{ needs.b }}"}}, {}, "on standard input"),
        ({"@plan": "a"}, {}, "cannot be a task's id"),
        ({"a": {"paths": ["a"], "agent": "x"}}, {}, "no agent 'x'"),
        ({"a": {"paths": ["a"], "needs": ["b"]}, "b": {"paths": ["b"], "needs": ["a"]}}, {}, "cycle"),
    ],
)
def test_bad_requests_are_refused_before_a_run_exists(project, tasks, change, message):
    with pytest.raises(BadInput, match=message):
        asyncio.run(project.client.create("change", project.fields(tasks) | change))
    assert project.client.runs() == []


def test_drops_and_send_backs_outlive_a_revision(project):
    project.start(project.fields({"a": "a", "b": {"paths": ["b"], "do": "put('b', str(task['feedback']))"}}))
    project.decide("edited", "drop a")
    project.decide("redo", "b should be louder")
    run = project.then(project.client.revise("last", {"branch": "other"}))
    assert statuses(run) == {"a": "cancelled", "b": "verified"} and "louder" in run.result["diff"]
    assert sorted(project.lines("worked")) == ["a", "b", "b"]
    assert statuses(project.decide("redo", "Bring a back")) == {"a": "verified", "b": "verified"}


def test_dropping_the_winner_of_a_conflict_lets_the_loser_in(project):
    tasks = {"a": "a", "b": "b", "c": {"paths": ["c"], "needs": ["b"]}}
    project.start(project.fields(tasks, "assert not has('a', 'b')"))
    run = project.decide("edited", "drop a")
    assert statuses(run) == {"a": "cancelled", "b": "verified", "c": "verified"} and run.result["tested"]
    assert project.decide("approved").status == "done" and project.files() == ["README", "b", "c"]
    assert git(project.repo, "log", "--format=%s", "main..work").splitlines() == ["Change it (c)", "Change it (b)"]


def test_reports_are_read_as_in_a_team_file(project):
    def says(text):
        return f"put(task['paths'][0]); print({text!r})"

    loose = json.dumps({"status": "completed", "output": 7, "findings": "one", "assumptions": {"unit": "cents"}})
    sees = "import json, sys; r = json.load(sys.stdin); assert (r['task_id'], r['needs']) == ('next', {'loose': 7})"
    tasks = {
        "loose": {"paths": ["a"], "do": says(f"starting\n{loose}"), "output": {"type": "integer"}},
        "foreign": {"paths": ["b"], "do": says('{"status": "ok"}')},
        "failed": {"paths": ["c"], "do": says('starting\n{"status": "failed", "error": "no luck"}')},
        "bare": {"paths": ["f"], "do": says("starting\n7"), "output": {"enum": [7]}},
        "misfit": {"paths": ["d"], "do": says("words"), "output": {"type": "integer"}},
        "next": {"paths": ["e"], "needs": "loose", "check": [*PYTHON, "-c", sees]},
    }
    run = project.start(project.fields(tasks, retries=0))
    assert [id for id, status in statuses(run).items() if status != "verified"] == ["failed", "misfit"]
    assert [run.result["changes"][0][name] for name in ("findings", "assumptions")] == [["one"], ["unit: cents"]]


def test_a_plan_takes_the_templates_loops_and_limits_of_a_team_file(project):
    alone = 'mkdir "$2/busy" && sleep 0.1 && rmdir "$2/busy" && echo "$1 {{x}}" > {path}'
    command = ["sh", "-c", alone, "-", "{{ inputs.word }}", str(project.side)]
    each = {"for_each": "{{ inputs.names }}", "writes": "{{ item }}.txt", "inputs": {"word": "{{ item | upper }}"}}
    plan = {
        "inputs": {"names": {"default": ["a", "b"]}, "word": {"default": "end"}},
        "agents": {"w": {"command": command, "capabilities": "writing", "concurrency": 1, "retries": 0}},
        "tasks": {"make": each | {"capability": "writing"}, "last": {"agent": "w", "needs": "make", "paths": "z"}},
    }
    plan["tasks"]["nobody's"] = {"writes": "zz", "goal": "{% c %} {{{d}}}"}
    fields = project.fields({}, worker="""sh -c 'echo "of $SIGNOFF_GOAL" > {path}'""")
    write(project.side, {"plan.json": json.dumps(plan)})
    run = project.start(fields)
    assert statuses(run) == dict.fromkeys(["make[a]", "make[b]", "last", "nobody's"], "verified")
    assert re.findall(r"(?m)^\+(\w.*)", run.result["diff"]) == ["A {{x}}", "B {{x}}", "end {{x}}", "of {% c %} {{{d}}}"]


def test_each_and_the_tests_start_in_the_subfolder_unless_they_fit_only_the_root(tmp_path):
    project = Project(tmp_path, {"top.py": "", "pkg/a.py": ""})
    fields = {"goal": "Mark", "repo": str(project.repo / "pkg"), "worker": "chmod +x {path}"}
    for each, test in (("pkg/*.py", "ls top.py"), ("*.py", "ls a.py")):
        run = project.start(fields | {"each": each, "test": test})
        assert list(statuses(run)) == ["pkg/a.py"] and run.result["tested"]
    assert "`ls a.py` in pkg/ gave" in notes(project.then(project.client.revise("last", {"branch": "other"})))


def test_the_usual_surprises_are_explained(tmp_path):
    project = Project(tmp_path, {".gitignore": "lib/\n*.log\n", ".gitattributes": "*.bin filter=crypt\n"})
    tasks = {
        "lost": {"paths": ["lib/new.py"], "do": "put('lib/new.py'); put('debug.log')"},
        "exits": {"paths": ["e"], "do": "put('e'); sys.exit(1)", "retries": 0},
    }
    run = project.start(project.fields(tasks, test=None))
    assert "in a submodule: lib/." in run.content and "--exit-zero" in run.gaps[0]
    write(project.repo, {"rules.sed": "s/a/b/"})
    run = project.start({"goal": "Go", "repo": str(project.repo), "worker": "sed -f rules.sed", "retries": 0})
    assert "rules.sed is not committed" in run.gaps[0] and "--exit-zero" not in run.gaps[0]
    run = project.start(project.fields({"lost": tasks["lost"], "big": "big.bin"}, test=None))
    assert "in a submodule: lib/." in notes(run) and "git filter (crypt): big.bin" in notes(run)


def test_an_agent_whose_command_is_missing_does_not_become_a_model(project):
    fields = project.fields({})
    write(project.side, {"plan.json": "agents: {w: {command: }}\ntasks: {a: {agent: w, paths: a}}"})
    with pytest.raises(BadInput, match="exactly one of command"):
        project.start(fields)
