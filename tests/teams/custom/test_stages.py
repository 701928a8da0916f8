"""Built-in teams as agents of a team file."""

import asyncio
import json
import sys

import pytest

import signoff
from signoff.api import teams
from signoff.runtime.permissions import Permissions
from signoff.state.errors import BadInput
from tests.support import cli
from tests.support.repos import git
from tests.support.stages import TEST, Shop
from tests.support.teams import says, statuses

AGENTS = {"finder": {"team": "debug"}, "editor": {"team": "change"}, "reader": {"team": "research"}}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def find(inputs, **step):
    return {"agent": "finder", "inputs": inputs} | step


def edit(inputs, **step):
    return {"agent": "editor", "goal": inputs.pop("goal"), "inputs": inputs} | step


def standing(run):
    return {stage.id: stage.status for stage in run.stages}


def fix_and_rename(shop):
    return {"find": find(shop.fix(branch="first")), "tidy": edit(shop.edit(branch="tidy"), needs=["find"])}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_kill_in_each_stage_costs_no_work_and_the_run_asks_once(request, database, shop):
    if database == "postgres":
        request.getfixturevalue("postgres")
    desk, holds = request.getfixturevalue("desk"), {name: shop.folder / f"hold-{name}" for name in ("fix", "rename")}
    note = {"needs": ["find", "tidy"], "value": "Fixed: {{ needs.find.tested }}. Renamed: {{ needs.tidy.tested }}."}
    file = desk.write(fix_and_rename(shop) | {"note": note}, AGENTS, publish={"file": "note.md"})
    for hold in holds.values():
        hold.touch()
    for command, (name, hold) in zip([("run", file), ("resume", "last")], holds.items(), strict=True):
        with cli.spawn(*command, cwd=shop.repo) as driver:
            cli.until(lambda name=name: name in shop.edits() or driver.poll() is not None)
            driver.kill()
        hold.unlink()
    run = cli.signoff("resume", "last", "--json", code=3).json
    assert [(stage["id"], stage["team"], stage["status"]) for stage in run["stages"]] == [
        ("find", "debug", "done"),
        ("tidy", "change", "done"),
    ]
    assert shop.edits() == ["fix", "fix", "rename", "rename"]
    assert {task["id"]: task["attempts"] for task in run["tasks"]}["find/triage"] == 1
    assert (len(run["pending"]), git(shop.repo, "branch", "--list")) == (1, "* main")

    page = run["pending"][0]["content"]
    with pytest.raises(BadInput, match="only what is published"):
        desk.decide("edited", page.replace("a + b", "b + a"))
    desk.decide("edited", page.replace("Fixed:", "Mended:"))
    assert desk.decide("approved").status == "done"
    assert git(shop.repo, "branch", "--list").split() == ["*", "main", "tidy"]
    assert git(shop.repo, "rev-list", "--count", "main..tidy") == "2"
    assert git(shop.repo, "show", "tidy:calc.py") == "def add(a, b):\n    return a + b"
    assert (desk.folder / "note.md").read_text() == "Mended: true. Renamed: true.\n"


def test_only_what_depended_on_a_stage_is_done_again(desk, shop):
    desk.run(fix_and_rename(shop) | {"aside": {}}, AGENTS)
    with pytest.raises(BadInput, match="--stage tidy"):
        desk.decide("edited", "Something else")
    desk.decide("redo", "Use a clearer name.", stage="tidy")
    assert shop.edits() == ["fix", "rename", "rename"]
    assert "Use a clearer name." in shop.edits("task")[-1]

    run = desk.then(desk.client.revise("last", {}))
    assert (len(shop.edits()), run.status) == (3, "waiting")

    worker = shop.worker("better", "a - b", "b + a").replace("editor.py", str(desk.folder / "editor.py"))
    run = desk.then(desk.client.revise("last", {"worker": worker}, stage="find"))
    assert shop.edits()[3:5] == ["better", "rename"]
    assert "b + a" in shop.edits("calc")[-1]

    before = len(shop.edits())
    run = desk.decide("redo", "Look again.", stage="find")
    assert (shop.edits()[before], "Look again." in shop.edits("task")[before]) == ("better", True)
    assert (desk.called(), standing(run)) == (["aside"], {"find": "done", "tidy": "done"})


def test_debug_after_change_looks_at_the_changed_tree(desk, shop):
    breaks = edit(shop.edit("break", "a - b", "a * b"))
    mends = find(shop.fix(worker=shop.worker("fix", "a * b", "a + b"), branch="mended"), needs=["break"])
    run = desk.run({"break": breaks, "mend": mends}, AGENTS, options={"yes": True})
    assert (run.status, "-    return a * b" in run.result["outputs"]["mend"]["patch"]) == ("done", True)
    assert git(shop.repo, "rev-list", "--count", "main..mended") == "2"


def test_debug_with_nothing_to_find_leaves_the_change_as_it_is(desk, shop):
    tasks = {"mend": edit(shop.edit("mend", "a - b", "a + b", branch="b")), "look": find(shop.fix(), needs=["mend"])}
    run = desk.run(tasks, AGENTS, options={"yes": True})
    assert (run.status, "no failure to follow" in run.content) == ("done", True)
    assert git(shop.repo, "rev-list", "--count", "main..b") == "1"
    assert {"suspects": [], "patch": None, "tested": False}.items() <= run.result["outputs"]["look"].items()


def test_the_branch_has_the_last_name_given_and_not_the_untracked_team_file(shop):
    idle = edit(shop.edit("idle", "absent", "x", repo=".", branch="tidy"), needs=["find"])
    tasks = {"find": find(shop.fix(repo=".", branch="first")), "tidy": idle}
    text = json.dumps({"agents": AGENTS, "tasks": tasks}).replace("editor.py", str(shop.folder / "editor.py"))
    (shop.repo / "job.json").write_text(text)
    assert signoff.run(shop.repo / "job.json", yes=True).status == "done"
    assert git(shop.repo, "branch", "--format=%(refname:short)").split() == ["main", "tidy"]
    assert git(shop.repo, "diff", "--name-only", "main", "tidy") == "calc.py"


@pytest.mark.parametrize(
    ("pairs", "gap", "commits"),
    [
        (("import calc", "import calc  # ours"), None, "2"),
        (("2, 3", "2, 4"), "does not pass", "2"),
        (("a - b", "0"), "same lines", "1"),
    ],
)
def test_stages_side_by_side_are_merged_and_tested_together(desk, shop, pairs, gap, commits):
    tasks = {"find": find(shop.fix()), "other": edit(shop.edit("other", *pairs, branch="all"))}
    run = desk.run(tasks, AGENTS, options={"yes": True})
    assert [gap in each for each in run.gaps] == [True] * bool(gap)
    assert git(shop.repo, "rev-list", "--count", "main..all") == commits
    assert commits == "1" or run.result["branches"][0]["tested"] == (not gap)


def test_stages_work_within_loops_and_groups_and_pause_there(desk, shop):
    gated = {"paths": ["*.py"], "approve": True}
    (desk.folder / "plan.yaml").write_text(json.dumps({"tasks": {"step": gated}}))
    rounds = edit(shop.edit("grow", "total", "total_", plan="plan.yaml", branch="grown"), repeat={"max": 2})
    run = desk.run({"group": {"tasks": {"grow": rounds}}, "aside": {}}, AGENTS, options={"concurrency": 1})
    assert (run.pending[0].task, statuses(run)["aside"]) == ("group/grow#1/step", "verified")
    assert standing(run) == {"group/grow#1": "waiting"}
    assert desk.decide("approved").pending[0].task == "group/grow#2/step"
    desk.decide("approved")
    assert desk.decide("approved").status == "done"
    assert "def total__(" in git(shop.repo, "show", "grown:calc.py")


def test_a_stage_at_work_can_be_cancelled_and_the_rest_goes_on(desk, shop):
    (shop.folder / "hold-fix").touch()
    file = desk.write(fix_and_rename(shop) | {"aside": {}}, AGENTS)

    async def cancel_midway():
        driver = asyncio.ensure_future(desk.client.drive(id := await desk.client.create("team", {"file": str(file)})))
        while not shop.edits():
            await asyncio.sleep(0.05)
        desk.client.cancel_stage(id, "find")
        await driver
        return id

    run = desk.then(cancel_midway())
    assert (run.status, standing(run)) == ("partial", {"find": "cancelled"})
    assert [statuses(run)[id] for id in ("find/fix#1", "tidy", "aside")] == ["cancelled", "skipped", "verified"]


@pytest.mark.parametrize(
    ("claim", "complaint"),
    [
        ({"text": "Notice is 30 days.", "quote": "notice period is 30 days"}, None),
        ({"text": "Notice is 60 days.", "quote": "notice period is 30 days"}, "gives 60"),
        ({"text": "It is asked.", "quote": "What is the notice period?"}, "not among the checked quotes"),
        ({"text": "Notice is short."}, "quotes nothing"),
    ],
)
def test_a_writer_after_research_is_held_to_the_checked_cells(desk, claim, complaint):
    (desk.folder / "acme.txt").write_text("The notice period is 30 days.\n")
    inputs = {"subject": "Acme=acme.txt", "ask": "What is the notice period?", "out": "cells.md"}
    evidence = [{"source": "read", "quote": claim["quote"]}] if "quote" in claim else []
    writer = says(status="completed", output="A memo", claims=[{"text": claim["text"], "evidence": evidence}])
    writer["inputs"]["code"] = writer["inputs"]["code"].replace("}}", "} }")
    run = desk.run({"read": {"agent": "reader", "inputs": inputs}, "memo": writer | {"needs": ["read"]}}, AGENTS)
    assert desk.calls("memo")[0]["needs"]["read"]["cells"][0]["status"] == "found"
    assert [complaint in gap for gap in run.gaps] == [True] * bool(complaint)
    assert [effect.target for effect in run.effects] == [str(desk.folder / "cells.md")]


@pytest.mark.parametrize(
    ("agent", "step", "words"),
    [
        ("debgu", {}, "Did you mean 'debug'"),
        ("debug", {"inputs": {"tset": "x"}}, "Did you mean 'test'"),
        ("debug", {"inputs": {"max-calls": 3}}, "`limits`"),
        ("debug", {"inputs": {"rounds": 0}}, "rounds"),
        ("debug", {"timeout": 3}, "takes no `timeout`"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(desk, agent, step, words):
    file = desk.write({"a": {"agent": "it"} | step}, {"it": {"team": agent}})
    for attempt in (teams.load, desk.start):
        with pytest.raises(BadInput, match=words):
            attempt(file)
    assert desk.client.runs() == []


def test_a_taken_branch_is_refused_before_the_stage_ahead_of_it_runs(desk, shop):
    tasks = {"find": find(shop.fix()), "tidy": edit(shop.edit(branch="main", test=TEST), needs=["find"])}
    with pytest.raises(BadInput, match="Task 'tidy': The branch 'main' already exists"):
        desk.run(tasks, AGENTS)
    assert (desk.client.runs(), shop.edits()) == ([], [])


def test_a_stage_has_no_more_permissions_than_the_agents_above_it(desk, shop):
    run = desk.run({"tidy": edit(shop.edit())}, {"editor": {"team": "change", "permissions": ["read"]}})
    assert ("needs 'execute'" in run.gaps[0], shop.edits()) == (True, [])


def test_a_remote_caller_gets_only_what_the_operator_wrote(desk, shop):
    file = desk.write({"tidy": edit(shop.edit())}, AGENTS)
    granted = Permissions(teams=(file,)).stored()
    run = desk.start(file, {"worker": f"{sys.executable} -c pass"}, granted=granted)
    assert "--allow execute" in run.gaps[0]
    assert standing(desk.start(file, granted=granted)) == {"tidy": "done"}


def test_a_built_in_team_is_an_agent_in_python(shop):
    team = signoff.Team(
        folder=str(shop.folder),
        agents={"finder": signoff.Agent(team="debug")},
        tasks={"find": signoff.Step(agent="finder", goal="The price is wrong", inputs={"repo": "repo", "test": TEST})},
    )
    [stage] = signoff.run(team).stages
    assert (stage.team, stage.title, bool(stage.result["suspects"])) == ("debug", "The price is wrong", True)
