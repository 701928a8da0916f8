"""A chat with no model, fed as a pipe would feed it."""

import asyncio
import json
import re
import sys

import pytest

from signoff.api.client import Client
from signoff.state.errors import BadInput
from signoff.teams.do import drafts
from signoff.teams.do.message import Message
from signoff.teams.do.project import Project
from tests.support.chats import NOTICE, make_project, pipe, runs
from tests.support.repos import git, make_repo, write

COMPARE = f"Compare vendors/acme.md, vendors/bolt.md and vendors/core.md. {NOTICE}"
GREETER = {
    "name": "greeter",
    "inputs": {"who": {}},
    "agents": {"echo": {"command": [sys.executable, "-c", "import json, sys; print(json.load(sys.stdin)['goal'])"]}},
    "tasks": {"greet": {"agent": "echo", "goal": "Hello {{ inputs.who }}"}},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    return make_project(tmp_path / "project", monkeypatch)


def test_a_fourth_vendor_reopens_only_the_new_cell():
    assert pipe(COMPARE).code == 3
    assert "Where should I look?" in pipe("add a fourth vendor", "vendors/dune.md").text
    [run] = runs()
    assert [cell["subject"] for cell in run.result["cells"]] == ["acme", "bolt", "core", "dune"]
    assert "45 days" in run.result["cells"][3]["evidence"][0]["quote"]
    assert run.revision == 2
    assert [task.attempts for task in run.tasks if task.agent == "reader"] == [1, 1, 1, 1]


def test_a_further_question_goes_to_the_same_run():
    pipe(f"{NOTICE} vendors/acme.md", "And what's the price per seat?")
    [run] = runs()
    assert [cell["question"] for cell in run.result["cells"]] == [NOTICE, "what's the price per seat?"]


def test_what_is_missing_is_asked_for_even_in_a_later_sitting():
    assert "Where should I look?" in pipe(NOTICE).text
    assert "names no file" in pipe("nowhere.md").text
    assert not runs()
    pipe("vendors")
    assert runs()[0].result["cells"][0]["question"] == NOTICE


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("what about Dune=vendors/dune.md?", "--subject Dune=vendors/dune.md"),
        ("What happens if a payment fails?", '--ask "What happens if a payment fails?"'),
        ("compare vendors/ on price", "What do you want to know?"),
        ("What is the price in vendors/nope.md?", "There is no file 'vendors/nope.md'"),
        ("how do I fix the failing test?", "Which command shows the failure"),
        ("fix the typo in vendors/acme.md", "Which command runs the tests"),
        ("what can you do?", "A model would"),
        ("Hello, what can you do?", "A model would"),
        ("what is waiting for me?", "`/list` shows"),
        ("is it done?", "`/list` shows"),
        ("What is the waiting period?", '--ask "What is the waiting period?"'),
        ("What do you pay per seat?", '--ask "What do you pay per seat?"'),
        ("Compare vendors/bolt.md and vendors/nope.md. What is the price?", "There is no file 'vendors/nope.md'"),
        ("add vendors/bolt.md and vendors/nope.md", "There is no file 'vendors/nope.md'"),
    ],
)
def test_after_research_a_message_still_finds_its_team(message, reply):
    assert reply in pipe(f"{NOTICE} Acme=vendors/acme.md", message).text.partition(f"> {message}")[2]


@pytest.mark.parametrize(
    "messages",
    [
        ["What is the price?", COMPARE],
        ["the tests fail", COMPARE],
        ["/research", COMPARE],
        [NOTICE, "compare vendors/acme.md, vendors/bolt.md and vendors/core.md"],
        ["/research", "compare vendors/acme.md, vendors/bolt.md and vendors/core.md", NOTICE],
    ],
)
def test_a_comparison_is_the_same_whatever_was_being_asked(messages):
    pipe(*messages)
    [run] = runs()
    assert [(cell["subject"], cell["question"]) for cell in run.result["cells"]] == [
        (name, NOTICE) for name in ("acme", "bolt", "core")
    ]


def test_a_chat_in_chinese_compares_and_follows_up(project):
    write(
        project,
        {
            f"合同/{name}.md": f"# 条款\n\n退款期限为{days}天。\n"
            for name, days in zip("甲乙丙", (7, 14, 30), strict=True)
        },
    )
    pipe("请对比合同/甲.md和合同/乙.md，退款期限是多少天？", "再加一家", "合同/丙.md")
    [run] = runs()
    assert [(cell["subject"], cell["question"]) for cell in run.result["cells"]] == [
        (name, "退款期限是多少天？") for name in "甲乙丙"
    ]


@pytest.mark.parametrize(
    ("text", "places", "questions"),
    [
        ("vendors/acme.md里的价格是多少", ["vendors/acme.md"], ["价格是多少"]),
        ("根据vendors/，通知期多久？谁付款？", ["vendors/"], ["通知期多久？", "谁付款？"]),
        ("看一下https://a.example/terms。是否可以退款？", ["https://a.example/terms"], ["是否可以退款？"]),
        ("甲=vendors/acme.md 的价格是多少？", ["vendors/acme.md"], ["价格是多少？"]),
        ("那vendors/bolt.md呢？", ["vendors/bolt.md"], []),
        ("I need a host. Compare vendors/. How much is it?", ["vendors/"], ["How much is it?"]),
        ("Our terms are in vendors/acme.md, what is the price?", ["vendors/acme.md"], ["what is the price?"]),
        ("If I leave, what does A Inc. charge in vendors?", ["vendors"], ["If I leave, what does A Inc. charge?"]),
        ("对比vendors/nope.md", [], []),
    ],
)
def test_places_and_questions_are_told_apart(project, text, places, questions):
    message = Message.read(text, Project(project))
    assert (message.places, message.questions) == (places, questions)


def test_chinese_keywords_reach_each_team(project):
    write(project, {"hello.json": json.dumps(GREETER)})
    said = pipe("你好", "测试从昨天开始失败", "算了", "把fetch重命名为load", "取消", "运行greeter", "小明", "不").text
    replies = ["A model would", "Which command shows", "Dropped", "Which command runs", "`who`", "Not run: /run"]
    assert re.search(".*".join(replies), said)


def test_a_team_with_no_keywords_is_reached_by_its_name_and_asks_for_its_argument(monkeypatch):
    monkeypatch.delitem(drafts.QUESTIONS, "debug")
    said = pipe("/debug", "slow pages", "n", "debug slow queries").text
    assert re.search('What goes wrong.*Not run: /debug "slow pages".*Proposed: /debug "slow queries"', said)


def test_no_is_no_test_command_but_may_be_an_input(project):
    assert "Dropped." in pipe("the tests fail", "I don't know").text
    write(project, {"hello.json": json.dumps(GREETER)})
    assert "who=no" in pipe("run the greeter", "no").text


def test_it_says_what_a_model_would_add():
    said = pipe("good morning")
    assert said.code == 0 and "A model would" in said.text


def test_plain_routing_reaches_debug_and_confirms_the_command(project):
    test = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"
    make_repo(project, {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": test})
    asked = pipe("the tests fail since yesterday", f"{sys.executable} -m pytest -q")
    assert asked.code == 3 and "Proposed: /debug" in asked.text and not runs()
    pipe("y")
    assert runs()[0].result["suspects"][0]["function"] == "add"


def test_plain_routing_reaches_change(project):
    make_repo(project, {"a.txt": "fetch", "edit.py": "open('a.txt', 'w').write('load')"})
    said = pipe("rename fetch to load", f"{sys.executable} -c pass", f"{sys.executable} edit.py", "y", "/approve")
    assert said.code == 0, said.text
    assert git(project, "show", f"{runs()[0].effects[0].target}:a.txt") == "load"
    assert f"--base {runs()[0].run}" in pipe("rename load to get", "true", "true").text


def test_a_team_file_is_listed_and_reached_by_its_name(project):
    write(project, {"teams/hello.json": json.dumps(GREETER), "other.yaml": "agents: [", "package.json": "{}"})
    said = pipe("/help", "run the greeter", "Ada", "y")
    assert "/run teams/hello.json" in said.text and "other.yaml" not in said.text
    assert runs()[0].result["outputs"] == {"greet": "Hello Ada"}


def test_a_slash_command_needs_no_quotes_and_decisions_need_no_run(project):
    said = pipe("/research what's the notice period? --source vendors/acme.md --out terms.md", "approve it")
    assert "/approve" in said.text and not (project / "terms.md").exists()
    assert pipe("/approve").code == 0
    assert "30 days" in (project / "terms.md").read_text()


def test_the_words_after_reject_are_the_reason():
    pipe(f"{NOTICE} vendors/acme.md", "/reject a poor source")
    assert runs()[0].status == "rejected"
    assert [e.data["text"] for e in Client().trace("last").events if e.kind == "decided"] == ["a poor source"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/reserch x", "Did you mean 'research'?"),
        ("/research x --sorce a", "--sorce"),
        ("/research x --source nowhere.md", "nowhere.md"),
        ("/approve", "Which run?"),
        ("/reject last year's prices", "could be the run"),
        ("/revise nosuch --ask x", "no run 'nosuch'"),
        ("/model gpt", "PROVIDER:NAME"),
        ("/budget --max-calls -1", "calls"),
        ("/budget 50", "with its flag"),
        ("/evidence x", "evidence id"),
        ("x" * 30_000, "20,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_named_and_the_chat_goes_on(line, message):
    said = pipe(line, "/help")
    assert said.code == 2 and message in said.text and "/history" in said.text


def test_after_a_refused_start_a_bare_approve_does_not_fall_to_an_older_run():
    pipe(f"{NOTICE} vendors/acme.md", "/research x --source nowhere.md", "/approve")
    assert runs()[0].status == "waiting"


def test_a_chat_is_no_run_and_works_in_its_own_folder(tmp_path, monkeypatch):
    pipe("hello")
    client = Client()
    [chat] = client.ledger.runs.chats()
    assert client.summaries() == []
    for name in ("last", chat.id):
        with pytest.raises(BadInput):
            client.get(name)
    monkeypatch.chdir(tmp_path)
    pipe(f"{NOTICE} vendors/acme.md", thread="last")
    assert len(runs()) == len(client.ledger.runs.chats()) == 1


def test_prune_keeps_a_chat_while_one_of_its_runs_is_kept():
    pipe(f"{NOTICE} vendors/acme.md")
    client = Client()
    assert asyncio.run(client.prune(0)) == []
    pipe("/reject")
    assert len(asyncio.run(client.prune(0))) == 2
    assert client.ledger.runs.chats() == []


def test_a_chat_revises_forks_and_is_pruned_on_postgresql(postgres, home):
    pipe(f"{NOTICE} Acme=vendors/acme.md")
    assert pipe("add vendors/bolt.md", "/reject", "/fork", "/trace", "/approve").code == 0
    assert [(run.status, run.revision) for run in runs()] == [("done", 1), ("rejected", 2)]
    assert len(asyncio.run(Client().prune(0))) == 3 and not list(home.glob("*.db"))


def test_a_pasted_key_is_stored_nowhere(home):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    pipe(f"my token is {key}")
    assert not [path for path in home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
