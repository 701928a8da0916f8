import os

import pytest

import signoff.tools.a2a  # noqa: F401  it sets the SDK up, which some tests import first


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own data folder, and none of the developer's settings or keys."""
    for name in list(os.environ):
        if name.startswith(("SIGNOFF_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SIGNOFF_SETTINGS", str(tmp_path / "settings.toml"))
    monkeypatch.setenv("SIGNOFF_ENCODER", "off")
    return tmp_path / "home"


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.postgres import Server

    with Server() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, home, monkeypatch):
    """SIGNOFF_DB names an empty database, on a server that the tests have started."""
    postgres_server.empty()
    monkeypatch.setenv("SIGNOFF_DB", postgres_server.url)
    return postgres_server


@pytest.fixture
def desk(home, tmp_path):
    from tests.support.teams import Desk

    desk = Desk(tmp_path)
    yield desk
    desk.client.close()
