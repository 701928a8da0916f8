import asyncio
import json
import sys

import pytest

from signoff.agents import reviewer
from signoff.agents.coder import write_code
from signoff.agents.coder_command import find_command
from signoff.agents.coding_env import CodingEnv
from signoff.agents.model.errors import ModelFailed
from signoff.state.coding import Coder, CodingTask
from signoff.state.errors import BadInput
from signoff.tools.git import Scratch
from tests.support.jobs import open_desk, serving
from tests.support.model_server import call, error
from tests.support.repos import commit, git, make_repo, write

FILES = {
    "src/a.py": "x = 1\n",
    "check.py": "open('litter', 'w'); from src.a import x; assert x == 2, 'x is wrong'",
    "AGENTS.md": "Use short names.",
    "src/AGENTS.md": "No globals here.",
    "docs/AGENTS.md": "Write plainly.",
    ".agents/skills/naming/SKILL.md": "---\nname: naming\ndescription: How to name\n---\nPrefer nouns.",
}
TASK = CodingTask(id="a", goal="Make x 2", paths=["src"])


@pytest.fixture
def shop(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    return CodingEnv(asyncio.run(Scratch.create(repo, tmp_path / "scratch")), repo, f"{sys.executable} check.py")


def test_the_model_reads_edits_and_tests_and_keeps_its_edits_when_cut_off(shop, home):
    script = [
        call("run_tests") + call("load_skill", name="naming") + call("write_file", path="check.py", content=""),
        call("edit_file", path="src/a.py", old="1", new="2"),
        error(400),
        call("run_tests"),
        {"summary": "Set x", "assumptions": ["x is an int"]},
    ]

    async def work():
        base = git(shop.origin, "rev-parse", "HEAD")
        async with serving(home, script) as (server, desk):
            with pytest.raises(ModelFailed):
                await write_code(desk.job(), shop, Coder(), TASK, base)
            return await write_code(desk.job(), shop, Coder(), TASK, base), server.requests

    done, requests = asyncio.run(work())
    assert (done.files, done.notes.assumptions) == (["src/a.py"], ["x is an int"])
    assert all(text in requests[0].system for text in ("Use short names.", "No globals here."))
    assert "Write plainly." not in requests[0].system
    failed, skill, refused, _, passed = requests[-1].results
    assert "x is wrong" in failed and "Prefer nouns." in skill and "You may write src" in refused
    assert passed.startswith("exit code 0")


def coded(shop, home, script, task=TASK):
    """The work, its diff, and what the tools replied."""

    async def work():
        base = git(shop.origin, "rev-parse", "HEAD")
        write(shop.origin, {".gitignore": "local.py\n", "local.py": "y = 'ignored by the user alone'\n"})
        async with serving(home, [*script, {"summary": "Done"}]) as (server, desk):
            done = await write_code(desk.job(), shop, Coder(), task, base)
        return done, (await shop.scratch.diff(base, done.commit)).decode(), server.requests[-1].results

    return asyncio.run(work())


def test_the_shell_is_confined_and_bounded_and_its_stray_writes_are_undone(shop, home, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-agents")
    stray = "sed -i s/1/2/ src/a.py; echo x >> AGENTS.md; rm check.py; touch 'new *.txt'"
    script = [
        call("shell", command=stray) + call("shell", command="git log --format=%s; git status --short; cat local.py"),
        call("shell", command=f'echo "<$SHOP_TOKEN>"; touch {shop.origin}/made'),
        call("shell", command="seq 100000; exit 3") + call("shell", command="echo begun; sleep 99", timeout=1),
    ]
    done, diff, (edited, history, confined, long, slow) = coded(shop, home, script)
    assert (done.files, done.ignored) == (["src/a.py"], []) and "+x = 2" in diff
    assert "may not write AGENTS.md, check.py" in edited and "Changed: src/a.py." in edited
    assert history.startswith("Start\n M src/a.py\n?? local.py\ny = 'ignored")
    assert confined.startswith("<>") and not (shop.origin / "made").exists()
    assert len(long) < 17_000 and long.startswith("1\n2\n") and long.endswith("100000\n[Exit code 3.]")
    assert slow.endswith("[Stopped after 1 s.]")


def test_edits_of_several_files_are_all_made_or_none(shop, home):
    commit(shop.origin, {"src/b.py": b"x = 1\r\ny = x\r\n", "src/c.py": "z = 0\n"})
    rename, then = {"path": "src/*.py", "old": "x", "new": "n"}, {"path": "src/b.py", "old": "y = n", "new": "y = 2"}
    script = [call("edit_files", edits=[rename, then | {"path": "check.py"}]), call("edit_files", edits=[rename, then])]
    done, diff, (refused, _) = coded(shop, home, script)
    assert "not check.py" in refused and done.files == ["src/a.py", "src/b.py"] and "+n = 1\r\n+y = 2\r\n" in diff


def test_commands_get_the_task_and_folders_and_ports_of_their_own(shop, home, tmp_path):
    worker = """import json, os, sys, tempfile, time
task = json.load(sys.stdin)
open("src/new.py", "w").write(task["goal"])
time.sleep(0.5)
seen = [sys.argv[1], os.getcwd(), tempfile.gettempdir(), os.environ["SIGNOFF_PORTS"]]
print(json.dumps({"status": "completed", "output": seen, "findings": ["one"], "changes": ["invented.py"]}))"""
    write(tmp_path, {"worker.py": worker})
    coder = Coder(command=find_command([sys.executable, "worker.py", "{task}: {goal}"], shop.origin, tmp_path))

    async def work():
        base = git(shop.origin, "rev-parse", "HEAD")
        async with open_desk(home) as desk:
            tasks = (CodingTask(id=id, goal="$(x) {task}") for id in "ab")
            return await asyncio.gather(*(write_code(desk.job(t.id), shop, coder, t, base) for t in tasks))

    a, b = asyncio.run(work())
    assert (a.files, a.notes.findings, a.output[0]) == (["src/new.py"], ["one"], "a: $(x) {task}")
    assert not set(a.output) & set(b.output), json.dumps([a.output, b.output])


@pytest.mark.parametrize("command", ["no-such-program", "./missing.sh", "true && true", "'", ""])
def test_a_command_that_cannot_run_is_refused_early(command, tmp_path):
    with pytest.raises(BadInput):
        find_command(command, tmp_path, tmp_path)


def test_the_reviewer_reads_all_of_a_long_diff_and_cannot_write(shop, home, monkeypatch):
    monkeypatch.setattr(reviewer, "PART", 100)
    script = [{"objections": [{"task": id, "problem": "Wrong"}]} for id in ("nobody", "a")] + [{"objections": []}] * 2

    async def work():
        async with serving(home, script) as (server, desk):
            base = git(shop.origin, "rev-parse", "HEAD")
            diffs = {"a": "+" * 195 + "END", "b": "+last"}
            return await reviewer.review(desk.job(), shop.scratch, base, "Goal", diffs), server.requests

    verdict, requests = asyncio.run(work())
    assert [objection.task for objection in verdict.objections] == ["a"]
    assert "END" in requests[-2].prompt and "+last" in requests[-1].prompt
    assert set(requests[0].tools) == {"list_files", "read_file", "search", "submit_answer"}


def test_a_committed_script_runs_from_the_worktree_and_not_from_the_checkout(shop, home):
    commit(shop.origin, {"mod.py": "import pathlib; pathlib.Path(__file__).with_name('made').touch()"})
    coder = Coder(command=find_command([sys.executable, "-u", "mod.py"], shop.origin, shop.origin))

    async def work():
        async with open_desk(home) as desk:
            return await write_code(desk.job(), shop, coder, TASK, git(shop.origin, "rev-parse", "HEAD"))

    assert asyncio.run(work()).files == ["made"]
    assert not (shop.origin / "made").exists()
