"""Settings files, `signoff doctor` and `signoff init`."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import signoff
from signoff.api import doctor, examples
from signoff.api.client import Client
from signoff.api.settings import with_defaults
from signoff.cli.main import build
from tests.support.model_server import ModelServer, call, error

TEAM = {"agents": {"a": {"command": ["echo", "done"]}}, "tasks": {"t": {"agent": "a"}}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/src").mkdir()
    monkeypatch.chdir(tmp_path / "project/src")
    return tmp_path / "project/signoff.toml"


@pytest.fixture
def user(home):
    return Path(os.environ["SIGNOFF_SETTINGS"])


def invoke(*arguments):
    return CliRunner().invoke(build(arguments[:1]), arguments, catch_exceptions=False)


def options_of(run):
    return Client().ledger.runs.get(run.id).options


def test_a_flag_wins_over_the_team_then_the_project_then_the_user(user, project):
    user.write_text("max_calls = 9\nmax_tools = 9\nmax_tasks = 9\nconcurrency = 1\n")
    project.write_text("max-calls = 2\nmax_tools = 2\nmax_tasks = 2\n")
    options = options_of(signoff.run(signoff.Team(**TEAM, limits={"calls": 3, "tools": 3}), max_calls=4))
    assert (options.limits.calls, options.limits.tools, options.limits.tasks, options.concurrency) == (4, 3, 2, 1)


@pytest.mark.parametrize(("asked", "used"), [("openai:x", "ollama:a"), ("ollama:b", "ollama:b"), ("none", "none")])
def test_a_project_cannot_raise_the_users_limit_or_change_their_provider(user, project, asked, used):
    user.write_text('model = "ollama:a"\nmax_calls = 5')
    project.write_text(f'model = "{asked}"\nmax_calls = 5000')
    assert with_defaults({}) == {"model": used, "max_calls": 5}


def test_a_file_above_the_repository_is_not_the_projects(tmp_path):
    (tmp_path / "signoff.toml").write_text("max_calls = 1")
    assert with_defaults({}) == {}


def test_the_address_serves_only_its_own_provider(user, monkeypatch):
    user.write_text('model = "ollama:qwen3"\nbase_url = "http://127.0.0.1:9/v1"')
    assert with_defaults({"model": "ollama:llama3"})["base_url"] == "http://127.0.0.1:9/v1"
    monkeypatch.setenv("SIGNOFF_MODEL", "openai:gpt-5")
    assert with_defaults({}) == {"model": "openai:gpt-5"}


def test_a_run_can_do_without_the_default_model(user):
    user.write_text('model = "ollama:qwen3"\nbase_url = "http://127.0.0.1:9/v1"')
    assert options_of(signoff.run(signoff.Team(**TEAM))).model == "ollama:qwen3"
    options = options_of(signoff.run(signoff.Team(**TEAM), model="none"))
    assert (options.model, options.base_url) == (None, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(project, encoding):
    project.write_bytes("# Zoë's\r\nmax_cost = 2\r\n".encode(encoding))
    assert with_defaults({}) == {"max_cost": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "openai:x"\nbase_url = "https://example.com/v1"', "may not set base_url"),
        ("no_sandbox = true", "has no setting 'no_sandbox'"),
        ("yes = true", "has no setting 'yes'"),
        ("max_cots = 1", "Did you mean 'max_cost'"),
        ("max_calls = -1", "max_calls: Input should be greater"),
        ("model = ollama:qwen3", "not valid TOML"),
        ('model = "gpt-5"', "is not a model"),
    ],
)
def test_bad_settings_start_no_run(project, text, message):
    project.write_text(text)
    with pytest.raises(signoff.BadInput, match=message) as raised:
        signoff.run(signoff.Team(**TEAM))
    assert str(project) in str(raised.value) and not signoff.runs()


def test_doctor_reports_every_part_and_no_key(monkeypatch, project):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-screen-0123456789")
    with ModelServer([call("report_number", number=42)]) as server:
        done = invoke("doctor", "--model", server.model, "--base-url", server.url, "--json")
    checks = {check["name"]: check for check in json.loads(done.stdout)}
    assert done.exit_code == 0 and "not-for-the-screen" not in done.stdout
    assert {name for name in checks if checks[name]["status"] != "ok"} == {"settings", "local models"}
    assert "OPENAI_API_KEY" in checks["keys"]["detail"]

    project.write_text("model =")
    monkeypatch.setenv("PATH", "")
    done = invoke("doctor")
    assert done.exit_code == 4 and "apt install git" in " ".join(done.stdout.split()) and "TOML" in done.stdout


@pytest.mark.parametrize(("reply", "advice"), [("42", "can call tools"), (error(401), "Check the key")])
def test_doctor_says_why_a_model_will_not_do(reply, advice):
    with ModelServer([reply]) as server, pytest.raises(Exception, match=advice):
        asyncio.run(doctor._model({"model": server.model, "base_url": server.url}))


@pytest.mark.parametrize("name", examples.descriptions())
def test_init_writes_a_valid_team(name):
    assert f"signoff run new/{name}.yaml" in invoke("init", name, "new").stdout
    signoff.check(f"new/{name}.yaml")


def test_a_team_from_init_runs_and_later_edits_are_kept():
    invoke("init", "hierarchy")
    assert signoff.run("hierarchy.yaml").status == "done"
    invoke("init", "debate")
    Path("agents.py").write_text("mine")
    with pytest.raises(signoff.BadInput, match=r"agents\.py exists"):
        invoke("init", "voting")
    assert Path("agents.py").read_text() == "mine" and not Path("voting.yaml").exists()
