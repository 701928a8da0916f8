"""`python -m tests.released.make` packs data folders with paused runs, and the project that they work on.

Run it once for each release. An archive that has been released is never made again.
"""

import os
import re
import socket
import sqlite3
import sys
import tarfile
import zlib
from contextlib import chdir, closing
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from signoff.tools.cases.case import Case
from signoff.tools.cases.store import CaseStore
from tests.released import midway
from tests.released.place import HERE, PLACE, PROJECT, emptied_place, model_server, start
from tests.support.chats import NOTICE, TERMS, pipe
from tests.support.model_server import call
from tests.support.repos import PLAIN, make_repo, write

TEAM = """\
tools:
  send: {command: "sh -c 'cat >> sent'", effect: true, parameters: {to: {type: string}}}
agents:
  clerk: {command: [echo, Order 7 is late]}
  mailer: {instructions: Tell the customer., tools: [send]}
tasks:
  facts: {agent: clerk}
  mail: {agent: mailer, needs: facts, goal: Send the news}
publish: {file: mailed.md}
"""
FILES = {
    "acme.md": TERMS.format(30, 12),
    "bolt.md": TERMS.format(60, 15),
    "mail.yaml": TEAM,
    "fix.sh": "echo 50 > limit.txt\n",
    "stamp.sh": 'echo checked >> "$1"\n',
}
SHOP = {"limit.txt": "49\n", "notes/a.md": "a\n", "notes/b.md": "b\n", "test.sh": "grep -qx 50 limit.txt\n"}
RUNS = {
    "research": {"subjects": {"Acme": ["acme.md"], "Bolt": ["bolt.md"]}, "asks": [NOTICE], "out": "terms.md"},
    "debug": {"repo": ".", "test": "sh test.sh", "worker": f"sh {PROJECT}/fix.sh", "branch": "fix"},
    "change": {
        "goal": "Stamp the notes",
        "repo": ".",
        "each": "notes/*.md",
        "worker": f"sh {PROJECT}/stamp.sh {{path}}",
        "test": "test -f limit.txt",
        "branch": "stamps",
    },
}


def pause_everything(home):
    for kind, fields in RUNS.items():
        start(kind, fields)
    with model_server([call("send", to="ann")]) as server:
        start("team", {"file": "mail.yaml"}, model=server.model)
    assert pipe(f"/research {NOTICE} --source acme.md --out chat.md", thread="reading").code == 3
    assert "sh test.sh" in pipe("debug `sh test.sh`", thread="confirming").text
    case = Case(title="Invoices are sent twice", symptoms="Customers get two mails", root_cause="A retry has no key")
    CaseStore(home / "cases").save(case)


def compact(home):
    for path in home.glob("*.db"):
        with closing(sqlite3.connect(path)) as db:
            if path.name == "ledger.db":  # the drivers that were killed knew the host by its real name
                db.execute("UPDATE attempts SET worker = 'laptop:1'")
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def refuse_traces(traces):
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, traces))})(?!\w)".encode())
    for path in (path for path in PLACE.rglob("*") if path.is_file()):
        is_git_object = path.parent.parent.name == "objects" and len(path.parent.name) == 2
        data = zlib.decompress(path.read_bytes()) if is_git_object else path.read_bytes()
        found = pattern.search(data)
        assert not found, f"{path} tells of this machine: {data[max(found.start() - 40, 0) : found.end() + 40]}"


def anonymous(entry):
    if entry.name.endswith(("-wal", "-shm", ".sample")):
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(archive, files, pause):
    home = PLACE / "home"
    traces = [socket.gethostname(), str(Path.home()), sys.prefix, str(HERE.parents[1])]
    settings = {"PATH": os.defpath, "LOGNAME": "user", "SIGNOFF_HOME": str(home), "SIGNOFF_ENCODER": "off", **PLAIN}
    for role in ("AUTHOR", "COMMITTER"):
        settings |= {f"GIT_{role}_NAME": "user", f"GIT_{role}_EMAIL": "user@example.com"}
    with emptied_place(), patch.dict(os.environ, settings, clear=True), patch("socket.gethostname", lambda: "laptop"):
        write(PROJECT, files)
        with chdir(make_repo(PROJECT, SHOP)):
            pause(home)
        compact(home)
        refuse_traces(traces)
        with tarfile.open(archive, "w:xz") as tar:
            for folder in (home, PROJECT):
                tar.add(folder, folder.name, filter=anonymous)
    print(f"Wrote {archive.name}, {archive.stat().st_size:,} bytes.")


if __name__ == "__main__":
    for suffix, *parts in (("", FILES, pause_everything), ("-midway", midway.FILES, midway.pause_midway)):
        if not (path := HERE / f"{version('signoff')}{suffix}.tar.xz").exists():
            pack(path, *parts)
