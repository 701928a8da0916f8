"""What only a server can do: be misnamed, restart, and outlast a frozen client."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import closing

import psycopg
import pytest

from signoff.ledger.database import Disconnected
from signoff.ledger.store import Ledger
from signoff.state.errors import BadInput, SignoffError
from tests.support.ledgers import race, winners
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.parametrize("connect", ["postgres"], indirect=True)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://signoff:hunter2@{at}/postgres", "not a PostgreSQL URL"),
        ("postgresql://signoff:hunter2@hunter2@{at}/postgres", "not a PostgreSQL URL"),
        ("postgresql://signoff:hunter2/hunter2@{at}/postgres", "not a PostgreSQL URL"),
        ("postgresql://signoff:hunter2%zz@{at}/postgres", "not a PostgreSQL URL"),
        ("postgresql://signoff:hunter2@{at}/postgres?nonsense=1", "not a PostgreSQL URL"),
        ("postgresql://signoff:hunter2@{at}/postgres", "password authentication failed"),
        ("postgres://signoff:{password}@{at}/absent", '"absent" does not exist'),
    ],
)
def test_a_bad_url_is_explained_without_its_password(connect, postgres, monkeypatch, url, message):
    monkeypatch.setenv("SIGNOFF_DB", url.format(at=f"127.0.0.1:{postgres.port}", password=PASSWORD))
    with pytest.raises(BadInput, match=message) as raised:
        connect()
    assert "hunter2" not in str(raised.value)
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize(
    ("setup", "user", "message"),
    [
        ("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0", "signoff", "encoding LATIN1"),
        ("CREATE DATABASE full_up CONNECTION LIMIT 0", "guest", "too many connections .* fewer workers"),
        ("CREATE DATABASE not_mine", "guest", "permission denied for database not_mine"),
    ],
)
def test_a_database_that_will_not_do_is_refused_at_once(connect, postgres, monkeypatch, setup, user, message):
    with psycopg.connect(postgres.url, autocommit=True) as owner:
        owner.execute(f"DROP ROLE IF EXISTS guest; CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
        owner.execute(setup)
    monkeypatch.setenv("SIGNOFF_DB", f"postgresql://{user}:{PASSWORD}@127.0.0.1:{postgres.port}/{setup.split()[2]}")
    with pytest.raises(SignoffError, match=message):
        connect()


def test_a_server_that_cannot_be_written_to_is_not_used(connect, postgres, monkeypatch):
    monkeypatch.setenv("SIGNOFF_DB", f"{postgres.url}?options=-cdefault_transaction_read_only%3Don")
    with pytest.raises(BadInput, match="read-only"):
        connect()


def test_of_several_hosts_one_that_answers_is_used(connect, postgres, monkeypatch):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SIGNOFF_DB", postgres.url.replace("@", f"@127.0.0.1:{down.getsockname()[1]},"))
        assert connect().runs.all() == []


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs PgBouncer on the PATH")
def test_a_pooler_must_be_in_session_mode(connect, postgres, monkeypatch):
    with postgres.pooler() as url:
        monkeypatch.setenv("SIGNOFF_DB", f"{url}/transaction")
        with pytest.raises(BadInput, match="session mode"):
            connect()
        monkeypatch.setenv("SIGNOFF_DB", f"{url}/session")
        assert [bool(connect().db.lock("name", 0)) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_bad_stall_time_is_refused(connect, monkeypatch, seconds):
    monkeypatch.setenv("SIGNOFF_STALL_SECONDS", seconds)
    with pytest.raises(BadInput, match="SIGNOFF_STALL_SECONDS"):
        connect()


def test_a_missing_extra_names_its_install_command(connect):
    code = "import sys; sys.modules['psycopg'] = None; from signoff.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[postgres]"' in done.stderr


def test_another_programs_tables_are_left_alone(connect):
    with psycopg.connect(os.environ["SIGNOFF_DB"], autocommit=True) as theirs:
        theirs.execute("CREATE TABLE public.runs AS SELECT 1 AS n; CREATE TABLE public.migrations AS SELECT 1 AS n")
        assert connect().runs.all() == []
        assert theirs.execute("SELECT * FROM public.runs").fetchall() == [(1,)]


def test_a_server_that_stays_away_is_an_error_until_it_is_back(connect, postgres, ledger, run, monkeypatch):
    monkeypatch.setattr("signoff.ledger.postgres.OUTAGE_SECONDS", 0)
    postgres.stop()
    try:
        with pytest.raises(BadInput, match="Cannot connect to PostgreSQL"):
            connect()
        with pytest.raises(Disconnected, match="Nothing is lost"):
            ledger.runs.signal(run.id)
    finally:
        postgres.start()
    assert ledger.runs.get(run.id) == run


def test_a_restart_is_waited_out_but_costs_locks_and_open_transactions(connect, postgres, ledger, run):
    driver, restart = connect(), threading.Timer(0.3, postgres.start)
    release = driver.db.lock(run.id, 0)
    with pytest.raises(Disconnected), ledger.transaction(run.id):
        ledger.runs.change(run.id, title="half")
        postgres.stop()
        restart.start()
        ledger.runs.change(run.id, error="the other half")
    assert driver.runs.get(run.id) == run
    restart.join()
    successor = ledger.db.lock(run.id, 0)
    with pytest.raises(Disconnected, match="lock"):
        driver.runs.park(run.id)
    release()
    assert driver.db.unlocked([run.id, "other"]) == ["other"]
    successor()
    assert driver.db.lock(run.id, 0)
    driver.runs.claim(run.id)


def test_a_client_that_stops_inside_a_transaction_is_cut_off(connect, ledger, run, monkeypatch):
    monkeypatch.setenv("SIGNOFF_STALL_SECONDS", "1")
    frozen = connect()
    with pytest.raises(Disconnected), frozen.transaction(run.id):
        frozen.runs.change(run.id, title="late")
        ledger.runs.signal(run.id)
    assert (frozen.runs.get(run.id).title, frozen.runs.get(run.id).signals) == (run.title, run.signals + 1)


def test_a_driver_that_freezes_loses_its_lock_and_can_write_no_more(connect, ledger, run, monkeypatch):
    monkeypatch.setenv("SIGNOFF_STALL_SECONDS", "1")
    frozen = connect()
    assert frozen.db.lock(run.id, 0)
    assert ledger.db.lock(run.id, 60)
    with pytest.raises(Disconnected):
        frozen.runs.end(run.id, "done")


def test_a_lock_goes_with_its_session(connect, ledger, home):
    with closing(Ledger.open(home).db) as other:
        other.lock("name", 0)
        assert not ledger.db.lock("name", 0)
    assert ledger.db.lock("name", 30)


def test_of_two_runs_in_a_deadlock_one_goes_on_and_one_may_try_again(connect):
    both = threading.Barrier(2)

    def store(writer):
        ledger, run, (first, second) = writer
        with ledger.transaction(run):
            ledger.artifacts.put(run, first)
            both.wait()
            return ledger.artifacts.put(run, second)

    results = race([(connect(), "one", "ab"), (connect(), "two", "ba")], store)
    assert len(winners(results)) == 1
    assert Disconnected in map(type, results)
