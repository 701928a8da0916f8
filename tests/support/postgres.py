"""A real, throwaway PostgreSQL server on a loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.cli import until

PASSWORD = "open-sesame-7"


def binaries():
    """The folder of `initdb` and `postgres`. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests start a PostgreSQL server. Install one (`apt-get install postgresql`)."
    return Path(found).resolve().parent


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, *, fsync=False):
        self.folder, self.fsync = Path(tempfile.mkdtemp(prefix="signoff-postgres-")), fsync
        self.account = {"user": "nobody"} if os.geteuid() == 0 else {}  # the server refuses to run as root
        if self.account:
            shutil.chown(self.folder, "nobody")
        self.port = _free_port()
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        flags = ["-Ddata", "-Usignoff", "-Apassword", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [binaries() / "initdb", *flags], cwd=self.folder, check=True, capture_output=True, **self.account
        )
        self.start()

    @property
    def url(self):
        return f"postgresql://signoff:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def empty(self):
        """End every other session, and drop all that signoff has stored."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'signoff'"
            )
            connection.execute("DROP SCHEMA IF EXISTS signoff CASCADE")

    @contextmanager
    def pooler(self):
        """A PgBouncer's URL. Its databases are named after their modes: `session` and `transaction`."""
        port, target = _free_port(), f"host=127.0.0.1 port={self.port} dbname=postgres user=signoff password={PASSWORD}"
        databases = "".join(f"{mode} = {target} pool_mode={mode}\n" for mode in ("session", "transaction"))
        settings = f"listen_addr = 127.0.0.1\nlisten_port = {port}\nauth_type = any\nunix_socket_dir =\n"
        (file := self.folder / "pooler.ini").write_text(f"[databases]\n{databases}[pgbouncer]\n{settings}")
        with subprocess.Popen(["pgbouncer", file], stderr=subprocess.PIPE, text=True, **self.account) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                yield f"postgresql://signoff@127.0.0.1:{port}"
            finally:
                pooler.kill()

    def start(self):
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *([] if self.fsync else ["-F"])]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [binaries() / "postgres", *flags], cwd=self.folder, stderr=log, **self.account
            )
        until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self):
        """As a crash does: with no checkpoint, and no word to the clients."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
