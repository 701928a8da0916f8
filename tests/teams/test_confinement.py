"""Debug and change keep an agent's code in the sandbox, and say so when the sandbox is why tests fail."""

import asyncio
import shlex
import sys

import pytest

from signoff import graph
from signoff.api.client import Client
from signoff.cli import prompts, session
from signoff.serve.grants import Grants
from signoff.state.errors import BadInput
from signoff.state.sandbox import NoSandbox
from signoff.tools.sandbox import confine
from tests.support.changes import PYTHON, Project, statuses
from tests.support.cli import signoff
from tests.support.repos import make_repo, write


def worker(path, text):
    return shlex.join([*PYTHON, "-c", f"open({path!r}, 'w').write({text!r})"])


def finish(kind, options=None, **fields):
    async def go():
        await client.drive(id := await client.create(kind, fields, options))
        return client.get(id)

    client = Client()
    return asyncio.run(go())


@pytest.mark.parametrize("kind", ["change", "debug"])
def test_a_patch_under_test_gets_no_key_and_writes_nowhere_else(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "hush")
    files = {"app.py": f"ok = {kind == 'change'}", "test_app.py": "from app import ok\nassert ok", ".gitignore": ".env"}
    write(repo := make_repo(tmp_path / "repo", files), {".env": "OTHER_KEY=hush\nDEBUG=1\n"})
    patch = (
        f"import os\nos.system('touch {tmp_path}/outside')\n"
        "ok = 'SERVICE_KEY' not in os.environ and open('.env').read() == 'DEBUG=1\\n'"
    )
    fields = {"repo": str(repo), "test": shlex.join([*PYTHON, "test_app.py"]), "worker": worker("app.py", patch)}
    assert finish(kind, **fields, **{"goal": "Edit"} if kind == "change" else {}).result["tested"]
    assert not (tmp_path / "outside").exists()


def test_what_unchanged_code_is_refused_is_named_with_its_flag_and_blames_no_task(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "hush")
    project = Project(tmp_path)
    (out := tmp_path / "out").mkdir()
    run = project.start(project.fields({"a": "a"}, f"import os; open('{out}/log', 'w'); os.environ['SERVICE_KEY']"))
    assert run.status == "failed"
    assert f"--allow-write {out}" in run.error
    assert next(task.status for task in run.tasks if task.id == "a") == "verified"
    run = project.then(project.client.revise("last", {}, {"allow_write": [out]}))
    assert "--pass-env SERVICE_KEY" in run.error
    shown = signoff("revise", "last", "--pass-env", "SERVICE_KEY", "--allow-network", "--json", code=3).json
    assert shown["result"]["tested"]
    assert f"--allow-write {out} --allow-network --pass-env SERVICE_KEY" in " ".join(shown["pending"][0]["notes"])
    assert project.lines("worked") == ["a"]


def test_a_tasks_check_is_confined_too(tmp_path):
    project = Project(tmp_path)
    check = ["sh", "-c", f"! test -e a || ! touch {tmp_path}/outside"]
    needy = ["sh", "-c", f"touch {tmp_path}/needed"]
    run = project.start(project.fields({"a": {"paths": ["a"], "check": check}, "b": {"paths": ["b"], "check": needy}}))
    assert statuses(run)["a"] == "verified"
    assert not (tmp_path / "outside").exists()
    assert f"no task is at fault. It was refused writing in {tmp_path} (--allow-write" in " ".join(run.gaps)
    assert statuses(project.then(project.client.revise("last", {}, {"allow_write": tmp_path})))["b"] == "verified"


def test_debug_refuses_no_patch_for_what_the_sandbox_withholds(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "hush")
    tests = """import os, unittest, app
class Tests(unittest.TestCase):
    def test_ok(self): assert app.ok
    def test_key(self): os.environ['SERVICE_KEY']
"""
    repo = make_repo(tmp_path / "repo", {"app.py": "ok = False", "test_app.py": tests})
    run = finish("debug", repo=str(repo), test=f"{sys.executable} -m unittest -v", worker=worker("app.py", "ok = True"))
    assert "no task is at fault. It was refused the variable SERVICE_KEY (--pass-env" in " ".join(run.gaps)
    client = Client()
    asyncio.run(client.drive(asyncio.run(client.revise("last", {}, {"pass_env": ["SERVICE_KEY"]}))))
    assert client.get("last").result["tested"]


@pytest.mark.parametrize(
    "option", [{"no_sandbox": True}, {"allow_write": ["."]}, {"allow_network": 1}, {"pass_env": ["A"]}]
)
def test_a_remote_caller_cannot_widen_it_whatever_its_rights(option):
    grants = Grants(roots=(), teams=(), rights={"write", "approve", "execute", "network"}, options={})
    with pytest.raises(BadInput, match="A caller cannot set"):
        grants._options(option, {})


@pytest.mark.parametrize("no_sandbox", [False, True])
def test_tests_that_import_the_checkout_never_vouch_for_a_change(tmp_path, no_sandbox):
    """As after `pip install -e .`, behind a wrapper that sets PYTHONPATH."""
    repo = tmp_path / "repo"
    test = f"import sys; sys.path.append({str(repo / 'src')!r}); import app; assert app.ok"
    make_repo(repo, {"src/app.py": "ok = True", "test_app.py": test})
    command = f"sh -c 'PYTHONPATH=. {sys.executable} -S test_app.py'"
    fields = {"goal": "Edit", "repo": str(repo), "test": command, "worker": worker("src/app.py", "ok = False")}
    run = finish("change", {"no_sandbox": no_sandbox}, **fields)
    assert not run.result["tested"]
    assert ("may load your checkout" if no_sandbox else "is left out") in " ".join(run.gaps)
    fields |= {"test": f"{sys.executable} test_app.py", "worker": worker("src/app.py", "ok = 1")}
    assert finish("change", {"no_sandbox": no_sandbox}, **fields).result["tested"]


def test_lines_that_are_reached_through_the_checkouts_path_count_as_run(tmp_path):
    repo = make_repo(tmp_path / "repo", {"src/app.py": "ok = True"})
    test = shlex.join([sys.executable, "-c", f"import sys; sys.path.append({str(repo / 'src')!r}); import app"])
    run = finish("change", goal="Edit", repo=str(repo), test=test, worker=worker("src/app.py", "ok = 1"))
    assert (run.result["verification"]["measured"], run.result["verification"]["not_run"]) == (["src/app.py"], {})


def test_with_no_sandbox_a_terminal_is_asked_once_and_a_script_is_refused(tmp_path, monkeypatch):
    def unavailable():
        raise NoSandbox("it needs Linux")

    monkeypatch.setattr(confine, "_require_linux", unavailable)
    project, asked = Project(tmp_path), []
    fields = project.fields({"a": "a"})
    with pytest.raises(BadInput, match="--no-sandbox"):
        session.launch("change", fields, {}, False, None)
    assert not project.client.runs()
    monkeypatch.setattr(session, "is_interactive", lambda: True)
    monkeypatch.setattr(prompts, "agrees", lambda question: not asked.append(question))
    with pytest.raises(session.typer.Exit):
        session.launch("change", fields, {"yes": True}, False, None)
    assert (len(asked), project.client.get("last").status) == (1, "done")


def test_a_graphs_input_cannot_widen_it():
    with pytest.raises(BadInput, match="cannot widen"):
        asyncio.run(graph("change").ainvoke({"inputs": {"goal": "Edit"}, "options": {"no_sandbox": True}}))


@pytest.mark.parametrize("flag", [{"allow_write": ["missing"]}, {"allow_write": "/"}, {"pass_env": ["KEY=hush"]}])
def test_a_bad_flag_is_refused(tmp_path, flag):
    project = Project(tmp_path)
    with pytest.raises(BadInput, match=next(iter(flag)).replace("_", "-")) as refused:
        project.start(project.fields({"a": "a"}), **flag)
    assert "hush" not in str(refused.value)
