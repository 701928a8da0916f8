"""The public API, used as a program would use it."""

import asyncio
import inspect
import os
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import signoff
from signoff import Agent, BadInput, Report, Step, Team
from signoff.graphs import registry
from tests.support import cli
from tests.support.changes import Project
from tests.support.model_server import ModelServer, call
from tests.support.repos import make_repo

ROOT = Path(__file__).parents[2]
SLEEPER = [sys.executable, "-c", "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(100)"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def greeter(function=lambda task: " ".join([task.goal, *task.feedback])):
    return Team(
        inputs={"name": {"default": "Ada"}},
        agents={"writer": Agent(function=function)},
        tasks={"greet": Step(agent="writer", goal="Hello {{ inputs.name }}")},
        publish={"file": "out.md"},
    )


def sleeper():
    return Team(agents={"a": Agent(command=SLEEPER)}, tasks={"sleep": Step(agent="a")})


def child():
    return psutil.Process(int(cli.until(lambda: Path("pid").exists() and Path("pid").read_text())))


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_importing_the_package_imports_nothing_else():
    code = "import sys, signoff; print([m for m in sys.modules if m.startswith(('signoff.', 'pydantic', 'lang'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_type_checkers_and_the_manual_know_every_export():
    source, manual = inspect.getsource(signoff), (ROOT / "docs/reference/python.md").read_text("utf-8")
    for name in signoff.__all__:
        assert getattr(signoff, name).__doc__
        assert f"import {name} as {name}\n" in source
        assert f"## signoff.{name}\n" in manual
    assert not hasattr(signoff, "reserch")


@pytest.mark.parametrize("verb", ["research", "debug", "change"])
def test_a_team_takes_each_of_its_fields_as_a_keyword(verb):
    keywords = inspect.signature(getattr(signoff, verb)).parameters.keys() - {"wait", "options"}
    assert keywords == registry.request(verb).flags().keys()


def test_send_back_edit_and_approve():
    run = signoff.run(greeter())
    assert (run.status, run.content, Path("out.md").exists()) == ("waiting", "Hello Ada", False)
    assert "warmer" in run.reject("warmer", redo=True).content
    assert run.edit("Dear Ada").pending[0].content == "Dear Ada"
    assert run.approve() is run
    assert (run.status, Path("out.md").read_text()) == ("done", "Dear Ada\n")
    assert run.to_dict() == cli.signoff("show", run.id, "--json").json


def test_revise_fork_reject_cancel_and_list():
    run = signoff.run(greeter()).revise(inputs={"name": "Bo"}, max_calls=3)
    fork = run.fork(inputs={"name": "Cy"})
    assert (run.content, fork.content, fork.budget["calls"].limit) == ("Hello Bo", "Hello Cy", 3)
    assert [each.id for each in signoff.runs("waiting")] == [fork.id, run.id]
    assert (run.reject().status, fork.cancel().status) == ("rejected", "cancelled")
    assert signoff.runs("waiting") == [] and signoff.get().id == signoff.runs(limit=1)[0].id == fork.id


@pytest.mark.parametrize("change", [lambda run: run.edit("Other"), lambda run: run.revise(inputs={"name": "Bo"})])
def test_a_handle_decides_only_what_it_showed(change):
    run = signoff.run(greeter())
    change(signoff.get(run.id))
    for _ in range(2):
        with pytest.raises(BadInput, match="no longer pending"):
            run.approve()
    assert not Path("out.md").exists()
    assert run.refresh().approve().status == "done"


def test_the_terminal_and_python_take_turns():
    run = signoff.run(greeter())
    cli.signoff("approve", run.id, code=0)
    with pytest.raises(BadInput, match="Already done"):
        run.approve()
    Path("ask.yaml").write_text("tasks: {one: {ask: 'Which?', choices: [a, b]}, two: {ask: 'Why?'}}")
    cli.signoff("run", "ask.yaml", code=3)
    asked = signoff.get("last")
    with pytest.raises(BadInput, match="Pick one"):
        asked.answer("a")
    with pytest.raises(BadInput, match="answer any other kind"):
        asked.approve("one")
    assert asked.answer("A", id="one").answer("Because").result["outputs"] == {"one": "a", "two": "Because"}


def test_async_calls_run_on_the_callers_loop_and_blocking_ones_work_inside_it():
    loops = []

    async def agent(task):
        loops.append(asyncio.get_running_loop())
        return Report(output="text")

    async def main():
        first, second = await asyncio.gather(signoff.run.aio(greeter(agent)), signoff.run.aio(greeter(agent)))
        assert loops == [asyncio.get_running_loop()] * 2
        assert "asked" in [event.kind async for event in first.watch()]
        return (await first.approve.aio()).status, second.reject().status

    assert asyncio.run(main()) == ("done", "rejected")


def test_a_blocking_call_from_an_async_agent_is_refused_rather_than_hanging():
    async def agent(task):
        return signoff.run(greeter())

    assert ".aio" in signoff.run(greeter(agent)).tasks[0].error


def test_a_background_run_is_watched_and_approved_while_a_sibling_works():
    release = threading.Event()
    agents = {"slow": Agent(function=lambda task: release.wait(60)), "quick": Agent(function=lambda task: 1)}
    tasks = {"slow": Step(agent="slow"), "gated": Step(agent="quick", approve=True)}
    run = signoff.run(Team(agents=agents, tasks=tasks), wait=False)
    assert run.status == "running"
    with pytest.raises(BadInput, match="refresh"):
        run.approve()
    for event in run.watch():
        if event.kind == "asked":
            run.refresh().approve(wait=False)
        if (event.kind, event.task) == ("verified", "gated"):
            release.set()
    assert run.resume().result["outputs"] == {"slow": True, "gated": 1}


def test_ctrl_c_stops_the_work_before_it_is_raised():
    found = []
    threading.Thread(target=lambda: (found.append(child()), os.kill(os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        signoff.run(sleeper())
    assert is_gone(found[0])
    assert signoff.get().status == "interrupted"
    assert f'signoff.get("{signoff.get().id}").resume()' in raised.value.__notes__[0]


def test_a_forked_child_can_make_blocking_calls():
    code = """
import multiprocessing, signoff.api.python.blocking as blocking
async def one(): return 1
blocking.block(one())
child = multiprocessing.get_context("fork").Process(target=lambda: print(blocking.block(one())), daemon=True)
child.start(); child.join(30)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_a_program_that_ends_leaves_no_child_behind():
    Path("team.json").write_text(sleeper().model_dump_json(exclude_defaults=True))
    code = "import signoff; signoff.run('team.json', wait=False); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        process = child()
        assert program.communicate(b"\n")[1] == b""
    assert is_gone(process) and signoff.get().status == "interrupted"


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda: signoff.run(greeter(), max_call=3), "max_calls"),
        (lambda: signoff.run("nowhere.yaml"), "nowhere.yaml"),
        (lambda: signoff.run(greeter(), {"nam": "x"}), "name"),
        (lambda: signoff.research("Why?", sources=Path("missing.pdf")), "missing.pdf"),
        (lambda: signoff.run("reserch"), "Did you mean 'research'"),
        (lambda: signoff.run(greeter(), ["Bo"]), "must be an object"),
        (lambda: signoff.run("research", {"source": "a.md"}), "Did you mean 'sources'"),
        (lambda: signoff.runs("wating"), "waiting"),
        (lambda: signoff.get("zz"), "no run"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(start, message):
    with pytest.raises(BadInput, match=message):
        start()
    assert signoff.runs() == []


def test_research_cells_become_a_frame():
    demo = ROOT / "signoff/demo"
    run = signoff.research(subjects={"Larkspur": demo / "larkspur"}, asks="What is the price per seat?")
    frame = run.revise(subjects={"Tidewren": demo / "tidewren"}).to_frame()
    assert list(frame.subject) == ["Larkspur", "Tidewren"]
    assert all(quote in Path(source).read_text() for quote, source in zip(frame.quote, frame.source, strict=True))


def test_change_offers_a_diff(tmp_path):
    project = Project(tmp_path)
    run = signoff.change(**project.fields({"a": "a.txt"}), allow_write=[tmp_path / "tested"])
    assert '<span class="added">+x' in run.content._repr_html_()
    assert list(run.approve().to_frame().task) == ["a"] and "a.txt" in project.files()


def test_debug_ranks_suspects(tmp_path):
    repo = make_repo(tmp_path / "repo", {"shop.py": "def total():\n    return 1 / 0\n"})
    frames = '  File "shop.py", line 2, in total\n    return 1 / 0\n'
    Path("app.log").write_text(f"Traceback (most recent call last):\n{frames}ZeroDivisionError: division by zero\n")
    assert signoff.debug(repo=repo, log=Path("app.log")).to_frame().function[0] == "total"


def test_a_lead_with_three_subagents_takes_fourteen_lines(monkeypatch):
    def script(request):
        if not request.tools:
            return f"From: {request.system[:20]}"
        if request.results:
            return "\n".join(request.results)
        first, second, third = (call(name, goal="Help.") for name in ("researcher", "critic", "editor"))
        return first + second + third

    example, shown = ROOT / "examples/lead.py", []
    monkeypatch.setattr("builtins.input", lambda prompt: shown.append((prompt, Path("brief.md").exists())) or "y")
    with ModelServer(script) as server:
        monkeypatch.setenv("SIGNOFF_MODEL", server.model)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "scripted-key")
        runpy.run_path(str(example))
    brief = Path("brief.md").read_text()
    assert brief.count("From: ") == 3 and len(signoff.get().tasks) == 4
    assert [(brief in prompt, published) for prompt, published in shown] == [(True, False)]
    assert len(example.read_text().splitlines()) <= 14
