"""The real command, killed for real during work, integration and branch creation."""

import os
import shutil

from tests.support.changes import Project
from tests.support.cli import signoff, spawn, until
from tests.support.repos import git, write

STALL = """
if {when} and not (side / "{name}").exists():
    (side / "{name}").touch()
    time.sleep(200)
"""


def killed(process, condition):
    until(condition)
    process.kill()
    process.communicate()


def test_kill_9_loses_no_finished_task_and_creates_the_branch_once(tmp_path, home):
    project = Project(tmp_path)
    slow = {"paths": ["c"], "needs": ["a", "b"], "do": "put('c')" + STALL.format(when=True, name="working")}
    fields = project.fields({"a": "a", "b": "b", "c": slow}, STALL.format(when="has('c')", name="integrating"))
    flags = [f"--{name}={value}" for name, value in fields.items() if name != "goal"]
    flags.append(f"--allow-write={tmp_path}")

    killed(spawn("change", "Change it", *flags), (tmp_path / "working").exists)
    assert list(home.glob("work/*/scratch/worktrees/*"))
    killed(spawn("resume", "last"), (tmp_path / "integrating").exists)
    assert signoff("drop", "last", "a", code=2).stderr
    assert signoff("resume", "last", "--json", code=3).json["result"]["tested"]
    assert not list(home.glob("work/*/scratch/worktrees/*"))

    for step in ("unpack-objects", "update-ref"):  # before the ref is written, and after
        stall = f'case "$*" in *{step}*) touch "{tmp_path}/{step}"; sleep 200;; esac'
        write(tmp_path, {"bin/git": f'#!/bin/sh\n"{shutil.which("git")}" "$@" || exit\n{stall}\n'})
        (tmp_path / "bin/git").chmod(0o755)
        env = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
        killed(spawn("resume" if step == "update-ref" else "approve", "last", env=env), (tmp_path / step).exists)
    run = signoff("resume", "last", "--json", code=0).json

    assert [effect["state"] for effect in run["effects"]] == ["confirmed"]
    assert sorted(project.lines("worked")) == ["a", "b", "c", "c"]
    assert project.lines("tested").count("README") == 1
    assert project.files() == ["README", "a", "b", "c"]
    assert len(git(project.repo, "reflog", "work").splitlines()) == 1
    assert len(git(project.repo, "worktree", "list").splitlines()) == 1
